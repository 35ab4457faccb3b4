//! Amazon Bedrock Converse.

mod response;
mod rules;
mod stream;

use serde_json::{Value, json};

use super::Dialect;
use crate::json::{Json, fingerprint, text_of};
use crate::rejection::Rejection;
use crate::request::{Hosted, Summary};
use crate::seal::Binding;

pub(super) static DIALECT: Dialect = Dialect {
    path_endings: &["/converse", "/converse-stream"],
    summarize,
    check: rules::check,
    overflow,
    render: response::render,
    stream: stream::events,
    stream_type: "application/vnd.amazon.eventstream",
    stream_error: stream::error,
    ping: "",
    request_id_header: Some("x-amzn-requestid"),
    error: |failure| json!({"message": failure.message}),
};

/// Bedrock puts this before an error of the model's own vendor.
const MODEL_ERROR: &str = "The model returned the following errors:";

fn summarize(path: &str, body: &Value) -> Summary {
    let (messages, tools) = (body.list("messages"), body["toolConfig"].list("tools"));
    let declares = |name: &str| tools.iter().any(|tool| tool["systemTool"]["name"] == name);
    let model = path.rsplit('/').nth(1).unwrap_or_default();
    Summary {
        model: model.replace("%3A", ":").replace("%2F", "/"),
        streamed: path.contains("/converse-stream"),
        user_text: messages.iter().rev().filter(|m| m.role() == "user").find_map(|m| text_of(&m["content"])),
        ends_in_results: messages
            .last()
            .and_then(|last| last.list("content").iter().rfind(|block| !block.has("cachePoint")))
            .is_some_and(|block| block.has("toolResult")),
        functions: tools.iter().filter_map(|tool| tool["toolSpec"]["name"].as_str()).map(Into::into).collect(),
        hosted: Hosted {
            search: declares("nova_grounding"),
            code: declares("nova_code_interpreter"),
            ..Hosted::default()
        },
        ..Summary::default()
    }
}

fn is_claude(model: &str) -> bool {
    model.contains("claude")
}

/// Every block of the history, with its role.
fn blocks(body: &Value) -> impl Iterator<Item = (&str, &Value)> {
    body.list("messages").iter().flat_map(|message| message.list("content").iter().map(|block| (message.role(), block)))
}

/// What a reasoning signature is bound to before any message.
fn opening_binding(body: &Value) -> Binding {
    let mut binding = Binding::default();
    body.list("system").iter().for_each(|block| bind(&mut binding, "system", block));
    body["toolConfig"].list("tools").iter().for_each(|tool| bind(&mut binding, "tools", tool));
    binding
}

/// Claude sees neither cache points nor Nova's citations, and blank text cannot be sent back.
fn bind(binding: &mut Binding, role: &str, block: &Value) {
    let is_blank = block["text"].as_str().is_some_and(|text| text.trim().is_empty());
    if !is_blank && !block.has("cachePoint") && !block.has("citationsContent") {
        binding.push(role, fingerprint(block, ""), block.has("reasoningContent"));
    }
}

fn overflow(_: u64, _: u64) -> Rejection {
    let message = format!("{MODEL_ERROR} Input Tokens Exceeded: Number of input tokens exceeds maximum length.");
    Rejection::new("context-overflow", message)
}

/// The kind of an error, which travels in a header.
pub(super) fn exception(status: u16) -> &'static str {
    match status {
        401 | 403 => "AccessDeniedException",
        404 => "ResourceNotFoundException",
        408 => "ModelTimeoutException",
        424 => "ModelErrorException",
        429 => "ThrottlingException",
        503 | 529 => "ServiceUnavailableException",
        500.. => "InternalServerException",
        _ => "ValidationException",
    }
}
