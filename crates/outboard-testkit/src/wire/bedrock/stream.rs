use aws_smithy_eventstream::frame::write_message_to;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use bytes::Bytes;
use serde_json::{Value, json};

use crate::json::Json;
use crate::rejection::Failure;
use crate::request::Request;
use crate::wire::{Events, deltas};

pub(super) fn events(response: &Value, _: &Request, size: usize) -> Events {
    let mut content = vec![event("messageStart", json!({"role": "assistant"}))];
    for (index, block) in response["output"]["message"].list("content").iter().enumerate() {
        let (start, deltas) = take_apart(block, size);
        content
            .extend(start.map(|start| event("contentBlockStart", json!({"contentBlockIndex": index, "start": start}))));
        for delta in deltas {
            content.push(event("contentBlockDelta", json!({"contentBlockIndex": index, "delta": delta})));
        }
        content.push(event("contentBlockStop", json!({"contentBlockIndex": index})));
    }
    let mut metadata = json!({"metrics": response["metrics"]});
    if response.has("usage") {
        metadata["usage"] = response["usage"].clone();
    }
    let stop = event("messageStop", json!({"stopReason": response["stopReason"]}));
    Events { content, closing: vec![stop, event("metadata", metadata)] }
}

/// Inside a stream, the names of exceptions start in lower case.
pub(super) fn error(failure: Failure) -> Vec<Bytes> {
    let (first, rest) = super::exception(failure.status).split_at(1);
    vec![frame("exception", &(first.to_lowercase() + rest), json!({"message": failure.message}))]
}

/// A block's start, which only tool blocks have, and its deltas.
fn take_apart(block: &Value, size: usize) -> (Option<Value>, Vec<Value>) {
    let start_without = |kind: &str, streamed: &str| {
        let fields = block[kind].keys().filter(|key| *key != streamed);
        Some(json!({kind: fields.map(|key| (key, block[kind][key].clone())).collect::<Value>()}))
    };
    let text = |text: &str| -> Vec<Value> { deltas(text, size).map(|piece| json!({"text": piece})).collect() };
    let reasoning = &block["reasoningContent"]["reasoningText"];
    match block.keys().next().unwrap_or_default() {
        "text" => (None, text(block.str("text"))),
        "toolUse" => {
            let input = block["toolUse"]["input"].to_string();
            let deltas = deltas(&input, size).map(|piece| json!({"toolUse": {"input": piece}}));
            (start_without("toolUse", "input"), deltas.collect())
        }
        "toolResult" => {
            (start_without("toolResult", "content"), vec![json!({"toolResult": block["toolResult"]["content"]})])
        }
        "reasoningContent" if reasoning.is_object() => {
            let signature = reasoning.has("signature").then(|| json!({"signature": reasoning["signature"]}));
            let deltas = text(reasoning.str("text")).into_iter().chain(signature);
            (None, deltas.map(|delta| json!({"reasoningContent": delta})).collect())
        }
        "citationsContent" => {
            let cited = &block["citationsContent"];
            let words = cited.list("content").iter().flat_map(|part| text(part.str("text")));
            (None, words.chain(cited.list("citations").iter().map(|citation| json!({"citation": citation}))).collect())
        }
        _ => (None, vec![block.clone()]),
    }
}

fn event(name: &str, payload: Value) -> Bytes {
    frame("event", name, payload)
}

fn frame(message_type: &str, name: &str, payload: Value) -> Bytes {
    let header = |name: String, value: &str| Header::new(name, HeaderValue::String(value.to_owned().into()));
    let message = Message::new(payload.to_string())
        .add_header(header(format!(":{message_type}-type"), name))
        .add_header(header(":content-type".into(), "application/json"))
        .add_header(header(":message-type".into(), message_type));
    let mut bytes = Vec::new();
    write_message_to(&message, &mut bytes).expect("an event is smaller than the 4 GiB that a frame can hold");
    bytes.into()
}
