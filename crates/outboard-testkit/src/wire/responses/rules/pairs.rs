//! Items that need each other: calls and outputs, approvals, and reasoning with its neighbour.

use serde_json::Value;

use crate::json::{Json, duplicate, is_one_of};
use crate::ledger::Ledger;
use crate::rejection::{Verdict, refuse, require};
use crate::request::Request;
use crate::wire::responses::{is_answer, is_third_party};

const CALLS: &str = "function_call custom_tool_call shell_call local_shell_call apply_patch_call computer_call";

pub(super) fn check(request: &Request, ledger: &Ledger) -> Verdict {
    let input = request.body().list("input");
    calls(request, input)?;
    if is_third_party(request.model()) {
        return Ok(());
    }
    refuse!(
        id = duplicate(input.iter().map(|item| item.str("id"))),
        "duplicate-id",
        "Duplicate item found with id {id}. Remove duplicate items from your input and try again."
    );
    neighbours(input, ledger)
}

/// <https://developers.openai.com/api/docs/guides/function-calling>, and `tools-connectors-mcp` beside it
fn calls(request: &Request, input: &[Value]) -> Verdict {
    // The calls that these items answer may be in a stored response.
    let chained = request.body().has("previous_response_id") || request.body().has("conversation");
    let mut waiting: Vec<(&str, &Value)> = Vec::new();
    for item in input {
        if let Some(id) = call_id(item) {
            waiting.push((id, item));
        } else if let Some(id) = answered_id(item) {
            let call = waiting.iter().position(|(waiting, _)| *waiting == id).map(|call| waiting.remove(call));
            let what = item.kind().replace('_', " ");
            require!(call.is_some() || chained, "orphan-result", "No tool call found for {what} with call_id {id}.");
        } else if request.model().contains("deepseek") && !item.role().is_empty() {
            // DeepSeek wants the outputs before any further message.
            refuse!((id, _) = waiting.first(), "unanswered-call", "No tool output found for tool call {id}.");
        }
    }
    let Some((id, call)) = waiting.first() else { return Ok(()) };
    require!(
        call.kind() != "mcp_approval_request",
        "unanswered-call",
        "The following MCP approval requests do not have an approval: {id}."
    );
    Err(crate::rejection::Rejection::new(
        "unanswered-call",
        format!("No tool output found for {} {id}.", call.kind().replace('_', " ")),
    ))
}

/// The id under which an item waits for an answer. xAI reports its own X search as a custom call.
fn call_id(item: &Value) -> Option<&str> {
    match item.kind() {
        "mcp_approval_request" => item["id"].as_str(),
        "tool_search_call" => item["call_id"].as_str().filter(|_| item["execution"] == "client"),
        kind => item["call_id"].as_str().filter(|id| is_one_of(kind, CALLS) && !id.starts_with("xs_call")),
    }
}

fn answered_id(item: &Value) -> Option<&str> {
    match item.kind() {
        "mcp_approval_response" => Some(item.str("approval_request_id")),
        "tool_search_output" => item["call_id"].as_str().filter(|_| item["execution"] == "client"),
        kind => kind.strip_suffix("_output").is_some_and(|call| is_one_of(call, CALLS)).then(|| item.str("call_id")),
    }
}

/// <https://developers.openai.com/api/docs/guides/reasoning>: a reasoning item and the next are one unit.
fn neighbours(input: &[Value], ledger: &Ledger) -> Verdict {
    for (index, item) in input.iter().enumerate() {
        let (id, kind) = (item.str("id"), item.kind());
        if kind == "reasoning" {
            let followed = input.get(index + 1).is_some_and(|next| match ledger.followers.get(id) {
                Some(follower) => next.str("id") == follower,
                None => !is_answer(next) && matches!(next.role(), "" | "assistant"),
            });
            require!(
                followed,
                "missing-neighbour",
                "Item '{id}' of type 'reasoning' was provided without its required following item."
            );
        } else if let Some(reasoning) = ledger.reasons.get(id) {
            require!(
                input[..index].last().is_some_and(|previous| previous.str("id") == reasoning),
                "missing-neighbour",
                "Item '{id}' of type '{kind}' was provided without its required 'reasoning' item: '{reasoning}'."
            );
        }
    }
    Ok(())
}
