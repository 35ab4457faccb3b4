//! Ollama's native chat.

mod response;
mod rules;
mod stream;

use serde_json::{Value, json};

use super::{Dialect, chat};
use crate::rejection::{Failure, Rejection};
use crate::request::{Hosted, Summary};

pub(super) static DIALECT: Dialect = Dialect {
    path_endings: &["/api/chat"],
    summarize,
    check: rules::check,
    overflow,
    render: response::render,
    stream: stream::events,
    stream_type: "application/x-ndjson",
    stream_error: |failure| vec![stream::line(&error(failure))],
    ping: "{\"message\":{\"role\":\"assistant\",\"content\":\"\"},\"done\":false}\n",
    request_id_header: None,
    error,
};

/// Messages and functions look as they do on Chat Completions, but streaming is the default.
fn summarize(path: &str, body: &Value) -> Summary {
    Summary {
        streamed: body["stream"] != false,
        tools_disabled: false,
        hosted: Hosted::default(),
        omits_usage: false,
        ..chat::summarize(path, body)
    }
}

/// The hosted service's wording. A local server truncates in silence instead.
fn overflow(tokens: u64, limit: u64) -> Rejection {
    let message = format!("prompt too long; exceeded max context length by {} tokens", tokens - limit);
    Rejection::new("context-overflow", message)
}

fn error(failure: Failure) -> Value {
    json!({"error": failure.message})
}
