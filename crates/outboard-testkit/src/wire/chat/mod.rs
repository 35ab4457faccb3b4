//! Chat Completions, with the extensions of the vendors that speak it.

mod response;
mod rules;
mod stream;

use serde_json::Value;

use super::Dialect;
use super::responses::error;
use crate::json::{Json, text_of};
use crate::rejection::Rejection;
use crate::request::{Hosted, Summary};

pub(super) static DIALECT: Dialect = Dialect {
    path_endings: &["/chat/completions"],
    summarize,
    check: rules::check,
    overflow,
    render: response::render,
    stream: stream::events,
    stream_type: "text/event-stream; charset=utf-8",
    stream_error: |failure| vec![stream::event(&error(failure))],
    ping: ": keep-alive\n\n",
    request_id_header: Some("x-request-id"),
    error,
};

pub(super) fn summarize(_: &str, body: &Value) -> Summary {
    let (messages, tools) = (body.list("messages"), body.list("tools"));
    let declares = |kind| tools.iter().any(|tool| tool.kind() == kind);
    let (model, streamed) = (body.str("model"), body["stream"] == true);
    let search = body.has("web_search_options")
        || body["enable_search"] == true
        || tools.iter().any(|tool| tool.kind().contains("search"));
    Summary {
        model: model.into(),
        streamed,
        user_text: messages.iter().rev().filter(|m| m.role() == "user").find_map(|m| text_of(&m["content"])),
        ends_in_results: messages.last().is_some_and(|message| message.role() == "tool"),
        functions: tools.iter().filter_map(|tool| tool["function"]["name"].as_str()).map(Into::into).collect(),
        tools_disabled: body["tool_choice"] == "none",
        hosted: Hosted {
            search,
            fetch: declares("browser_search"),
            code: declares("code_interpreter"),
            shows_calls: declares("browser_search"),
            max_searches: tools.iter().find_map(|tool| tool["parameters"]["max_uses"].as_u64()),
            max_calls: body["max_tool_calls"].as_u64(),
            ..Hosted::default()
        },
        late_searches: 0,
        omits_usage: streamed && is_openai(model) && body["stream_options"]["include_usage"] != true,
    }
}

/// Many vendors share this wire, and only the model's name tells them apart. A gateway's has a slash in it.
fn is_from(model: &str, families: &[&str]) -> bool {
    !model.contains(['/', ':']) && families.iter().any(|family| model.starts_with(family))
}

fn is_openai(model: &str) -> bool {
    is_from(model, &["gpt-4", "gpt-5", "gpt-6", "o1", "o3", "o4"])
}

fn is_mistral(model: &str) -> bool {
    is_from(model, &["mistral", "ministral", "magistral", "codestral", "devstral", "pixtral"])
}

fn overflow(tokens: u64, limit: u64) -> Rejection {
    let message = format!(
        "This model's maximum context length is {limit} tokens. However, your messages resulted in {tokens} tokens. \
         Please reduce the length of the messages."
    );
    Rejection::new("context-overflow", message).with_code("context_length_exceeded")
}
