//! Calls and their results, by `agents-and-tools/tool-use/server-tools`.

use serde_json::Value;

use super::tools::runs_code;
use crate::json::{Json, duplicate};
use crate::ledger::Ledger;
use crate::rejection::{Verdict, refuse, reject, require};
use crate::request::Request;
use crate::wire::anthropic::container_id;
use crate::wire::anthropic::history::{self, Placed};
use crate::wire::claude;

pub(super) fn check(request: &Request, blocks: &[Placed], ledger: &Ledger) -> Verdict {
    let calls = blocks.iter().filter(|at| at.block.kind().ends_with("tool_use"));
    refuse!(
        id = duplicate(calls.map(|at| at.block.str("id"))),
        "duplicate-id",
        "messages: `tool_use` ids must be unique: {id}"
    );
    client_calls(blocks)?;
    let open = hosted_calls(blocks)?;
    open.iter().try_for_each(|call| can_resume(request.body(), call, blocks))?;
    references(request.body(), blocks)?;

    // `api/errors`. A paused turn is the one case in which a history ends on the assistant.
    let Some(last) = history::joined(blocks).next_back().filter(|last| last[0].role == "assistant") else {
        return Ok(());
    };
    let block = last[last.len() - 1].block;
    let paused = !open.is_empty()
        || history::is_hosted_result(block)
        || block.kind() == "compaction"
        || ledger.paused.contains(&history::block_fingerprint(block))
        || ledger.served("pause_turn");
    require!(
        paused || request.is_compaction() || claude::takes_prefill(request.model()),
        "ends-on-assistant",
        "{}",
        claude::NO_PREFILL
    );
    Ok(())
}

/// The results of a message's calls open the next message, all of them and no others.
fn client_calls(blocks: &[Placed]) -> Verdict {
    let mut waiting: Vec<&Placed> = Vec::new();
    for message in history::joined(blocks) {
        for at in message {
            if at.block.kind() != "tool_result" {
                none_waiting(&waiting)?;
                continue;
            }
            let id = at.block.str("tool_use_id");
            let Some(call) = waiting.iter().position(|call| call.block.str("id") == id) else {
                reject!(
                    "orphan-result",
                    "{at}: unexpected `tool_use_id` found in `tool_result` blocks: {id}. Each `tool_result` block \
                     must have a corresponding `tool_use` block in the previous message."
                );
            };
            // `agents-and-tools/tool-use/programmatic-tool-calling`
            let from_code = waiting.remove(call).block["caller"].has("tool_id");
            let only_text = at.block.list("content").iter().all(|part| part.kind() == "text");
            require!(
                !from_code || only_text,
                "invalid-value",
                "{at}: the result of a call made by code execution must be text"
            );
        }
        none_waiting(&waiting)?;
        waiting.extend(message.iter().filter(|at| at.block.kind() == "tool_use"));
    }
    none_waiting(&waiting)
}

fn none_waiting(waiting: &[&Placed]) -> Verdict {
    refuse!(
        at = waiting.first(),
        "unanswered-call",
        "{at}: `tool_use` ids were found without `tool_result` blocks immediately after: {}. Each `tool_use` block \
         must have a corresponding `tool_result` block in the next message.",
        waiting.iter().map(|at| at.block.str("id")).collect::<Vec<_>>().join(", ")
    );
    Ok(())
}

/// Pairs hosted calls over the whole conversation, and returns those that are still open.
fn hosted_calls<'a>(blocks: &[Placed<'a>]) -> Result<Vec<Placed<'a>>, crate::rejection::Rejection> {
    let mut open: Vec<Placed> = Vec::new();
    for at in blocks {
        let (block, kind) = (at.block, at.block.kind());
        // `agents-and-tools/tool-use/programmatic-tool-calling`
        if let Some(source) = block["caller"]["tool_id"].as_str().filter(|_| kind.ends_with("tool_use")) {
            let found = open.iter().any(|call| call.block.str("id") == source);
            require!(
                found,
                "orphan-call",
                "{at}: source tool `{source}` not found for tool use block `{}`",
                block.str("id")
            );
        }
        if history::is_hosted_call(block) {
            open.push(*at);
        } else if history::is_hosted_result(block) {
            let id = block.str("tool_use_id");
            let Some(call) = open.iter().position(|call| call.block.str("id") == id) else {
                reject!(
                    "orphan-result",
                    "{at}: unexpected `tool_use_id` found in `{kind}` blocks: {id}. Each `{kind}` block must have a \
                     corresponding `server_tool_use` block before it."
                );
            };
            open.remove(call);
        } else if at.role != "assistant" && kind != "tool_result" {
            refuse!(
                call = open.first(),
                "open-hosted-call",
                "{call}: `{}` tool use with id `{}` was found without a corresponding `{}` block",
                call.block.str("name"),
                call.block.str("id"),
                history::result_type(call.block)
            );
        }
    }
    Ok(open)
}

/// An open call needs its tool, and code that waits for the client needs its container.
fn can_resume(body: &Value, call: &Placed, blocks: &[Placed]) -> Verdict {
    let (id, name, tools) = (call.block.str("id"), call.block.str("name"), body.list("tools"));
    let declared = match name {
        _ if call.block.kind() == "mcp_tool_use" => tools.iter().any(|tool| tool.kind() == "mcp_toolset"),
        _ if name.ends_with("code_execution") => runs_code(body),
        _ => {
            tools.iter().any(|tool| tool.str("name") == name || tool.kind() == name) && !history::is_removed(body, name)
        }
    };
    require!(
        declared,
        "undeclared-tool",
        "{call}: `{name}` tool use with id `{id}` was found, but no `{name}` tool was provided"
    );
    // `agents-and-tools/tool-use/programmatic-tool-calling`
    let waits = blocks.iter().any(|at| at.block.kind() == "tool_use" && at.block["caller"].str("tool_id") == id);
    require!(
        !waits || container_id(body).is_some(),
        "missing-container",
        "container_id is required when there are pending tool uses generated by code execution with tools."
    );
    Ok(())
}

/// `agents-and-tools/tool-use/tool-search-tool`
fn references(body: &Value, blocks: &[Placed]) -> Verdict {
    let tools = body.list("tools");
    // The members of a toolset are not listed in the request.
    if tools.iter().any(|tool| tool.kind().contains("toolset")) {
        return Ok(());
    }
    let nested =
        blocks.iter().flat_map(|at| at.block.list("content").iter().chain(at.block["content"].list("tool_references")));
    let references =
        nested.chain(blocks.iter().map(|at| &at.block["tool"])).filter(|part| part.kind() == "tool_reference");
    let mut names = references.filter_map(|reference| reference["tool_name"].as_str().or(reference["name"].as_str()));
    let missing = names.find(|name| !tools.iter().any(|tool| tool.str("name") == *name));
    refuse!(name = missing, "undeclared-tool", "Tool reference '{name}' not found in available tools");
    Ok(())
}
