use serde_json::{Value, json};

use crate::json::{Json, with};
use crate::request::Request;
use crate::wire::{Events, deltas, named_event};

pub(super) fn events(message: &Value, _: &Request, size: usize) -> Events {
    let mut start = json!({
        "id": message["id"], "type": "message", "role": "assistant", "model": message["model"],
        "content": [], "stop_reason": null, "stop_sequence": null,
    });
    let mut end =
        json!({"type": "message_delta", "delta": {"stop_reason": message["stop_reason"], "stop_sequence": null}});
    for key in ["container", "stop_details"].into_iter().filter(|key| message.has(key)) {
        end["delta"][key] = message[key].clone();
    }
    if let Some(usage) = message["usage"].as_object() {
        // The figures are running totals, and hosted calls have not been counted at the start.
        let mut early = usage.clone();
        early.remove("server_tool_use");
        start["usage"] = with(&early.into(), json!({"output_tokens": usage["output_tokens"].as_u64().min(Some(1))}));
        end["usage"] = message["usage"].clone();
    }

    let mut content = vec![named_event(&json!({"type": "message_start", "message": start}))];
    for (index, block) in message.list("content").iter().enumerate() {
        let (opening, deltas) = take_apart(block, size);
        content.push(named_event(&json!({"type": "content_block_start", "index": index, "content_block": opening})));
        for delta in deltas {
            content.push(named_event(&json!({"type": "content_block_delta", "index": index, "delta": delta})));
        }
        content.push(named_event(&json!({"type": "content_block_stop", "index": index})));
    }
    Events { content, closing: vec![named_event(&end), named_event(&json!({"type": "message_stop"}))] }
}

/// A block as it starts, and the deltas that complete it.
fn take_apart(block: &Value, size: usize) -> (Value, Vec<Value>) {
    let pieces = |kind: &str, key: &str, text: &str| -> Vec<Value> {
        deltas(text, size).map(|piece| json!({"type": kind, key: piece})).collect()
    };
    match block.kind() {
        "text" => {
            let citation = |citation| json!({"type": "citations_delta", "citation": citation});
            let mut deltas: Vec<Value> = block.list("citations").iter().map(citation).collect();
            let empty = if deltas.is_empty() { json!({"text": ""}) } else { json!({"text": "", "citations": []}) };
            deltas.extend(pieces("text_delta", "text", block.str("text")));
            (with(block, empty), deltas)
        }
        "thinking" => {
            let mut deltas = pieces("thinking_delta", "thinking", block.str("thinking"));
            deltas.push(json!({"type": "signature_delta", "signature": block["signature"]}));
            (with(block, json!({"thinking": "", "signature": ""})), deltas)
        }
        // Calls made from code arrive with their input filled in.
        "tool_use" | "server_tool_use" | "mcp_tool_use" if !block["caller"].has("tool_id") => {
            let deltas = pieces("input_json_delta", "partial_json", &block["input"].to_string());
            (with(block, json!({"input": {}})), deltas)
        }
        _ => (block.clone(), Vec::new()),
    }
}
