//! OpenAI Responses.

mod compaction;
mod response;
pub(super) mod rules;
mod stream;

use serde_json::{Value, json};

pub(super) use self::response::usage;
use super::Dialect;
use crate::json::{Json, text_of};
use crate::rejection::{Failure, Rejection};
use crate::request::{Hosted, Summary};

pub(super) static DIALECT: Dialect = Dialect {
    path_endings: &["/responses", "/responses/compact"],
    summarize,
    check: rules::check,
    overflow,
    render: |steps, turn| match turn.request.is_compaction() {
        true => compaction::render(steps, turn),
        false => response::render(steps, turn),
    },
    stream: stream::events,
    stream_type: "text/event-stream; charset=utf-8",
    stream_error: stream::error,
    ping: "event: keepalive\ndata: {\"type\":\"keepalive\"}\n\n",
    request_id_header: Some("x-request-id"),
    error,
};

fn summarize(_: &str, body: &Value) -> Summary {
    let (input, tools) = (body.list("input"), body.list("tools"));
    let declares = |family| tools.iter().any(|tool| tool.kind().trim_start_matches("openrouter:").starts_with(family));
    let user_text = input.iter().rev().filter(|item| item.role() == "user").find_map(|item| text_of(&item["content"]));
    Summary {
        model: body.str("model").into(),
        streamed: body["stream"] == true,
        user_text: user_text.or_else(|| body["input"].as_str().map(Into::into)),
        ends_in_results: input.last().is_some_and(is_answer),
        functions: tools.iter().filter(|tool| tool.kind() == "function").map(|tool| tool.str("name").into()).collect(),
        tools_disabled: body["tool_choice"] == "none",
        hosted: Hosted {
            search: declares("web_search"),
            fetch: declares("web_search"),
            code: declares("code_interpreter"),
            mcp: declares("mcp"),
            programs: declares("programmatic_tool_calling"),
            max_calls: body["max_tool_calls"].as_u64(),
            ..Hosted::default()
        },
        ..Summary::default()
    }
}

/// Whether the item answers a call or a request for approval.
fn is_answer(item: &Value) -> bool {
    item.kind().ends_with("_output") || item.kind() == "mcp_approval_response"
}

/// Whether the model is another vendor's, served over this wire with looser rules.
fn is_third_party(model: &str) -> bool {
    ["grok", "deepseek", "kimi", "qwen", "sonar"].iter().any(|family| model.contains(family))
}

fn overflow(_: u64, _: u64) -> Rejection {
    let message = "Your input exceeds the context window of this model. Please adjust your input and try again.";
    Rejection::new("context-overflow", message).with_code("context_length_exceeded")
}

/// OpenAI's envelope, which Chat Completions shares.
pub(super) fn error(failure: Failure) -> Value {
    let (kind, code) = match failure.status {
        401 => ("invalid_request_error", Some("invalid_api_key")),
        429 => ("rate_limit_error", Some("rate_limit_exceeded")),
        503 | 529 => ("server_error", Some("server_is_overloaded")),
        500.. => ("server_error", Some("server_error")),
        _ => ("invalid_request_error", None),
    };
    json!({"error": {"message": failure.message, "type": kind, "param": null, "code": failure.code.or(code)}})
}
