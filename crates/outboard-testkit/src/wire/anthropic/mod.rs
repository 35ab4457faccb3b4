//! Anthropic Messages.

mod compaction;
mod history;
mod response;
mod rules;
mod stream;

use serde_json::{Value, json};

use super::{Dialect, model_in_path, named_event};
use crate::json::{Json, text_of};
use crate::rejection::{Failure, Rejection};
use crate::request::{Hosted, Summary};

pub(super) static DIALECT: Dialect = Dialect {
    path_endings: &["/messages", ":rawPredict", ":streamRawPredict"],
    summarize,
    check: rules::check,
    overflow,
    render: |steps, turn| match turn.request.is_compaction() {
        true => compaction::render(steps, turn),
        false => response::render(steps, turn),
    },
    stream: stream::events,
    stream_type: "text/event-stream; charset=utf-8",
    stream_error: |failure| vec![named_event(&error(failure))],
    ping: "event: ping\ndata: {\"type\": \"ping\"}\n\n",
    request_id_header: Some("request-id"),
    error,
};

fn summarize(path: &str, body: &Value) -> Summary {
    let (messages, tools) = (body.list("messages"), body.list("tools"));
    let tool = |family: &str| {
        let declared = tools.iter().find(|tool| tool.kind().trim_start_matches("openrouter:").starts_with(family));
        declared.filter(|tool| !history::is_removed(body, tool.str("name")))
    };
    let (search, fetch, code) = (tool("web_search"), tool("web_fetch"), tool("code_execution"));
    let cap = |tool: Option<&Value>| tool.and_then(|tool| tool["max_uses"].as_u64());
    let last_blocks = messages.iter().rfind(|message| message.role() != "system").map(|last| last.list("content"));
    Summary {
        model: model_in_path(path).unwrap_or(body.str("model")).into(),
        streamed: body["stream"] == true,
        user_text: messages.iter().rev().filter(|m| m.role() == "user").find_map(|m| text_of(&m["content"])),
        ends_in_results: last_blocks.and_then(<[_]>::last).is_some_and(|block| block.kind() == "tool_result"),
        functions: tools.iter().filter(|tool| is_function(tool)).map(|tool| tool.str("name").into()).collect(),
        tools_disabled: body["tool_choice"].kind() == "none",
        hosted: Hosted {
            search: search.is_some(),
            fetch: fetch.is_some(),
            code: code.is_some(),
            programs: code.is_some(),
            max_searches: cap(search),
            max_fetches: cap(fetch),
            ..Hosted::default()
        },
        late_searches: history::open_calls(body).iter().filter(|call| call.str("name") == "web_search").count() as u64,
        omits_usage: false,
    }
}

fn is_function(tool: &Value) -> bool {
    matches!(tool.kind(), "" | "custom")
}

fn overflow(tokens: u64, limit: u64) -> Rejection {
    Rejection::new("context-overflow", format!("prompt is too long: {tokens} tokens > {limit} maximum"))
}

/// <https://platform.claude.com/docs/en/api/errors>
fn error(failure: Failure) -> Value {
    let kind = match failure.status {
        401 => "authentication_error",
        402 => "billing_error",
        403 => "permission_error",
        404 => "not_found_error",
        409 => "conflict_error",
        413 => "request_too_large",
        429 => "rate_limit_error",
        504 => "timeout_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json!({"type": "error", "error": {"type": kind, "message": failure.message}, "request_id": null})
}

/// The container that a request asks for, as a string or as an object.
fn container_id(body: &Value) -> Option<&str> {
    body["container"].as_str().or(body["container"]["id"].as_str())
}
