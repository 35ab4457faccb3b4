use bytes::Bytes;
use serde_json::{Value, json};

use crate::json::{Json, with};
use crate::request::Request;
use crate::wire::{Events, deltas};

pub(super) fn events(response: &Value, _: &Request, size: usize) -> Events {
    let candidate = &response["candidates"][0];
    let chunk = |part: Value| {
        event(&json!({
            "candidates": [{"content": {"role": "model", "parts": [part]}, "index": 0}],
            "modelVersion": response["modelVersion"], "responseId": response["responseId"],
        }))
    };
    let parts = candidate["content"].list("parts").iter().flat_map(|part| take_apart(part, size));

    // The last chunk has the finish reason, grounding and usage, beside an empty text.
    let last = with(candidate, json!({"content": {"role": "model", "parts": [{"text": ""}]}}));
    Events { content: parts.map(chunk).collect(), closing: vec![event(&with(response, json!({"candidates": [last]})))] }
}

pub(super) fn event(data: &Value) -> Bytes {
    format!("data: {data}\r\n\r\n").into()
}

/// Text comes in pieces, and its signature after them on an empty one. Other parts come whole.
fn take_apart(part: &Value, size: usize) -> Vec<Value> {
    let Some(text) = part["text"].as_str() else { return vec![part.clone()] };
    let piece =
        |text| if part["thought"] == true { json!({"text": text, "thought": true}) } else { json!({"text": text}) };
    let signature = part.has("thoughtSignature").then(|| with(part, json!({"text": ""})));
    deltas(text, size).map(piece).chain(signature).collect()
}
