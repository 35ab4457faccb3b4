//! Gemini's `generateContent`, on the Gemini API and on Vertex.

mod response;
mod rules;
mod stream;

use serde_json::{Value, json};

use super::{Dialect, model_in_path};
use crate::json::{Json, fingerprint, hash, is_identifier, text_of};
use crate::rejection::{Failure, Rejection, Verdict, require};
use crate::request::{Hosted, Summary};

pub(super) static DIALECT: Dialect = Dialect {
    path_endings: &[":generateContent", ":streamGenerateContent"],
    summarize,
    check: rules::check,
    overflow,
    render: response::render,
    stream: stream::events,
    stream_type: "text/event-stream",
    stream_error: |failure| vec![stream::event(&error(failure))],
    ping: ": keep-alive\r\n\r\n",
    request_id_header: None,
    error,
};

fn summarize(path: &str, body: &Value) -> Summary {
    let (contents, tools) = (body.list("contents"), tools(body));
    let declares = |name| tools.iter().any(|tool| !field(tool, name).is_null());
    let config = field(body, "toolConfig");
    Summary {
        model: model_in_path(path).unwrap_or_default().into(),
        streamed: path.contains(":streamGenerateContent"),
        user_text: contents.iter().rev().filter(|c| c.role() != "model").find_map(|c| text_of(&c["parts"])),
        ends_in_results: contents.last().is_some_and(|last| parts(last, "functionResponse").next().is_some()),
        functions: functions(body).map(|function| function.str("name").into()).collect(),
        tools_disabled: field(config, "functionCallingConfig")["mode"] == "NONE",
        hosted: Hosted {
            search: declares("googleSearch") || declares("googleSearchRetrieval"),
            fetch: declares("urlContext"),
            code: declares("codeExecution"),
            shows_calls: field(config, "includeServerSideToolInvocations") == true && !path.contains("/publishers/"),
            ..Hosted::default()
        },
        ..Summary::default()
    }
}

/// Protobuf JSON takes each name in camel case or in snake case.
fn is_named(key: &str, camel: &str) -> bool {
    let letters = key.bytes().filter(|byte| *byte != b'_');
    key == camel || (key.contains('_') && letters.eq(camel.bytes().map(|byte| byte.to_ascii_lowercase())))
}

fn field<'a>(object: &'a Value, camel: &str) -> &'a Value {
    &object[object.keys().find(|key| is_named(key, camel)).unwrap_or(camel)]
}

/// Protobuf JSON also takes a lone object for a list.
fn repeated(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

fn tools(body: &Value) -> &[Value] {
    repeated(&body["tools"])
}

fn functions(body: &Value) -> impl Iterator<Item = &Value> {
    tools(body).iter().flat_map(|tool| repeated(field(tool, "functionDeclarations")))
}

/// The payloads of a content's parts of one kind.
fn parts<'a>(content: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    content.list("parts").iter().map(move |part| field(part, kind)).filter(|payload| !payload.is_null())
}

/// What a part's signature covers. Text is not covered, because clients join and split it.
fn signed_content(part: &Value) -> u64 {
    hash(["functionCall", "toolCall", "toolResponse"].map(|kind| fingerprint(field(part, kind), "id")))
}

/// Whether the model is older than Gemini 3.
fn is_legacy(model: &str) -> bool {
    model.starts_with("gemini-1") || model.starts_with("gemini-2")
}

pub(super) fn function_name(at: &str, name: &str) -> Verdict {
    require!(
        is_identifier(name, "_.:-", 128) && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_'),
        "invalid-name",
        "{at}.name: Invalid function name. Must start with a letter or an underscore."
    );
    Ok(())
}

pub(super) fn overflow(tokens: u64, limit: u64) -> Rejection {
    let message = format!("The input token count ({tokens}) exceeds the maximum number of tokens allowed ({limit}).");
    Rejection::new("context-overflow", message)
}

fn error(failure: Failure) -> Value {
    let status = match failure.status {
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 => "NOT_FOUND",
        429 => "RESOURCE_EXHAUSTED",
        503 | 529 => "UNAVAILABLE",
        504 => "DEADLINE_EXCEEDED",
        500.. => "INTERNAL",
        _ => "INVALID_ARGUMENT",
    };
    json!({"error": {"code": failure.status, "message": failure.message, "status": status}})
}
