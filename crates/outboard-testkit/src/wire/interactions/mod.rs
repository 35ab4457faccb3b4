//! Gemini's Interactions API, in its revision of 2026-05-20.

mod response;
mod rules;
mod stream;

use serde_json::{Value, json};

pub(super) use self::response::usage;
use super::{Dialect, google::overflow};
use crate::json::{Json, fingerprint, text_of};
use crate::rejection::Failure;
use crate::request::{Hosted, Summary};

pub(super) static DIALECT: Dialect = Dialect {
    path_endings: &["/interactions"],
    summarize,
    check: rules::check,
    overflow,
    render: response::render,
    stream: stream::events,
    stream_type: "text/event-stream",
    stream_error: |failure| vec![stream::event("error", error(failure))],
    ping: ": keep-alive\n\n",
    request_id_header: None,
    error,
};

fn summarize(_: &str, body: &Value) -> Summary {
    let (input, tools) = (body.list("input"), body.list("tools"));
    // Deep Research has these three tools unless the request lists its own.
    let declares = |kind| tools.iter().any(|tool| tool.kind() == kind) || body.has("agent") && tools.is_empty();
    let from_user = input.iter().rev().filter(|step| step.kind() == "user_input");
    Summary {
        model: body["model"].as_str().unwrap_or(body.str("agent")).into(),
        streamed: body["stream"] == true,
        user_text: from_user.map(|step| &step["content"]).chain([&body["input"]]).find_map(text_of),
        ends_in_results: input.last().is_some_and(|step| step.kind() == "function_result"),
        functions: tools.iter().filter(|tool| tool.kind() == "function").map(|tool| tool.str("name").into()).collect(),
        tools_disabled: body["generation_config"]["tool_choice"] == "none",
        hosted: Hosted {
            search: declares("google_search"),
            fetch: declares("url_context"),
            code: declares("code_execution"),
            ..Hosted::default()
        },
        ..Summary::default()
    }
}

/// What a step's signature covers. A summary is not covered, because a stream splits it.
fn signed_content(step: &Value) -> u64 {
    fingerprint(step, "signature summary")
}

/// <https://ai.google.dev/gemini-api/docs/api-errors>
fn error(failure: Failure) -> Value {
    let code = match failure.status {
        401 => "authentication",
        402 => "payment_required",
        403 => "permission_denied",
        404 => "not_found",
        429 => "rate_limit_exceeded",
        503 | 529 => "service_unavailable",
        504 => "deadline_exceeded",
        500.. => "api_error",
        _ => "invalid_request",
    };
    json!({"error": {"code": failure.code.unwrap_or(code), "message": failure.message}})
}
