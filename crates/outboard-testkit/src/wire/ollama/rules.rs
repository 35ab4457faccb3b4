//! What Ollama refuses, by <https://docs.ollama.com/api/chat>. Its decoder skips fields that it does not know.

use serde_json::Value;

use crate::Request;
use crate::json::Json;
use crate::ledger::Ledger;
use crate::rejection::{Verdict, refuse, reject, require};
use crate::wire::schema;

const UNMARSHAL: &str = "json: cannot unmarshal";

pub(super) fn check(request: &Request, _: &Ledger) -> Verdict {
    let body = request.body();
    require!(!request.model().is_empty(), "missing-field", "model is required");
    require!(
        !body.has("think") || body["think"] == false || !request.model().contains("llama"),
        "unsupported",
        "\"{}\" does not support thinking",
        request.model()
    );
    let hosted = body.list("tools").iter().find(|tool| tool["function"].str("name").is_empty());
    refuse!(tool = hosted, "unsupported", "tool of type '{}' has no function", tool.kind());
    let flaw = body.list("tools").iter().find_map(|tool| schema::ollama(&tool["function"]["parameters"]));
    refuse!(field = flaw, "invalid-schema", "{UNMARSHAL} into Go struct field tools.function.parameters.{field}");
    body.list("messages").iter().try_for_each(message)?;
    pairs(body.list("messages"))
}

fn message(message: &Value) -> Verdict {
    let text = message["content"].is_string() || !message.has("content");
    require!(
        text,
        "invalid-value",
        "{UNMARSHAL} array into Go struct field ChatRequest.messages.content of type string"
    );
    let objects = message.list("tool_calls").iter().all(|call| call["function"]["arguments"].is_object());
    require!(
        objects,
        "invalid-value",
        "{UNMARSHAL} string into Go struct field ChatRequest.messages.tool_calls.function.arguments of type \
         api.ToolCallFunctionArguments"
    );
    let bare = message.list("images").iter().all(|image| image.as_str().is_some_and(|image| !image.contains(':')));
    require!(bare, "invalid-value", "illegal base64 data at input byte 4");
    Ok(())
}

/// <https://docs.ollama.com/capabilities/tool-calling> has one result after each call. A local server would hand the
/// model a broken history in silence, so these two messages are the fake's own.
fn pairs(messages: &[Value]) -> Verdict {
    let mut waiting: Vec<&str> = Vec::new();
    for message in messages.iter().chain([&Value::Null]) {
        if message.role() == "tool" {
            let name = message["tool_name"].as_str();
            let Some(call) = waiting.iter().position(|waiting| name.is_none_or(|name| name == *waiting)) else {
                reject!("orphan-result", "a tool message must follow a call to that tool");
            };
            waiting.remove(call);
        } else {
            refuse!(name = waiting.first(), "unanswered-call", "the call to '{name}' has no tool message");
            waiting.extend(message.list("tool_calls").iter().map(|call| call["function"].str("name")));
        }
    }
    Ok(())
}
