use bytes::Bytes;
use serde_json::{Value, json};

use crate::json::{Json, with};
use crate::request::Request;
use crate::wire::{Events, deltas};

pub(super) fn events(interaction: &Value, _: &Request, size: usize) -> Events {
    let id = interaction.str("id");
    let mut started = only(interaction, &["object", "model", "agent"]);
    (started["id"], started["status"]) = (id.into(), "in_progress".into());
    let mut content = vec![
        event("interaction.created", json!({"interaction": started})),
        event("interaction.status_update", json!({"interaction_id": id, "status": "in_progress"})),
    ];
    for (index, step) in interaction.list("steps").iter().enumerate() {
        let (start, pieces) = take_apart(step, size);
        content.push(event("step.start", json!({"index": index, "step": start})));
        content.extend(pieces.into_iter().map(|delta| event("step.delta", json!({"index": index, "delta": delta}))));
        content.push(event("step.stop", json!({"index": index})));
    }

    // The last event does not repeat the steps.
    let keys: Vec<&str> = interaction.keys().filter(|key| *key != "steps").collect();
    let completed = event("interaction.completed", json!({"interaction": only(interaction, &keys)}));
    Events { content, closing: vec![completed, "event: done\ndata: [DONE]\n\n".into()] }
}

pub(super) fn event(name: &str, fields: Value) -> Bytes {
    format!("event: {name}\ndata: {}\n\n", with(&fields, json!({"event_type": name}))).into()
}

/// A step as it starts, and the deltas that make it whole.
fn take_apart(step: &Value, size: usize) -> (Value, Vec<Value>) {
    match step.kind() {
        "model_output" => {
            (only(step, &["type", "error"]), step.list("content").iter().flat_map(|it| content(it, size)).collect())
        }
        "thought" => {
            let summary = step.list("summary").iter().flat_map(|block| content(block, size));
            let summary = summary.map(|piece| json!({"type": "thought_summary", "content": piece}));
            let signature = json!({"type": "thought_signature", "signature": step["signature"]});
            (only(step, &["type"]), summary.chain(step.has("signature").then_some(signature)).collect())
        }
        "function_call" => {
            let arguments = step["arguments"].to_string();
            let pieces = deltas(&arguments, size).map(|piece| json!({"type": "arguments_delta", "arguments": piece}));
            (with(step, json!({"arguments": {}})), pieces.collect())
        }
        _ if step.has("signature") => {
            let rest: Vec<&str> = step.keys().filter(|key| !matches!(*key, "id" | "call_id")).collect();
            (with(&only(step, &["type", "id", "call_id"]), json!({"signature": ""})), vec![only(step, &rest)])
        }
        _ => (step.clone(), Vec::new()),
    }
}

/// Text comes in pieces, and its citations after them. A file comes whole.
fn content(block: &Value, size: usize) -> Vec<Value> {
    let Some(text) = block["text"].as_str() else { return vec![block.clone()] };
    let citations = json!({"type": "text_annotation_delta", "annotations": block["annotations"]});
    let pieces = deltas(text, size).map(|piece| json!({"type": "text", "text": piece}));
    pieces.chain(block.has("annotations").then_some(citations)).collect()
}

fn only(object: &Value, keys: &[&str]) -> Value {
    keys.iter().filter(|key| object.has(key)).map(|key| (*key, object[key].clone())).collect()
}
