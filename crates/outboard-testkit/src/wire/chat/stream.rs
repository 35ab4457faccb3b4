use bytes::Bytes;
use serde_json::{Value, json};

use crate::json::{Json, is_one_of, with};
use crate::request::Request;
use crate::wire::{Events, deltas};

pub(super) fn events(completion: &Value, _: &Request, size: usize) -> Events {
    let head = json!({
        "id": completion["id"], "object": "chat.completion.chunk",
        "created": completion["created"], "model": completion["model"],
    });
    let chunk = |delta: Value, finish_reason: &Value| {
        event(&with(&head, json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})))
    };
    let choice = &completion["choices"][0];
    let content = take_apart(&choice["message"], size).into_iter().map(|delta| chunk(delta, &Value::Null)).collect();

    let mut closing = vec![chunk(json!({}), &choice["finish_reason"])];
    if completion.has("usage") {
        closing.push(event(&with(&head, json!({"choices": [], "usage": completion["usage"]}))));
    }
    closing.push(Bytes::from_static(b"data: [DONE]\n\n"));
    Events { content, closing }
}

pub(super) fn event(data: &Value) -> Bytes {
    format!("data: {data}\n\n").into()
}

fn take_apart(message: &Value, size: usize) -> Vec<Value> {
    let pieces = |key: &'static str| deltas(message.str(key), size).map(move |piece| json!({key: piece}));
    let mut all = vec![json!({"role": "assistant", "content": message["content"].as_str().map(|_| "")})];
    all.extend(pieces("reasoning_content").chain(pieces("reasoning")));
    // Groq sends each entry twice: as it starts, and whole.
    for tool in message.list("executed_tools") {
        let start =
            json!({"index": tool["index"], "type": "function", "name": tool["name"], "arguments": tool["arguments"]});
        all.extend([json!({"executed_tools": [start]}), json!({"executed_tools": [tool]})]);
    }
    all.extend(pieces("content"));
    for (index, call) in message.list("tool_calls").iter().enumerate() {
        let function = &call["function"];
        let start = with(call, json!({"index": index, "function": {"name": function["name"], "arguments": ""}}));
        all.push(json!({"tool_calls": [start]}));
        for piece in deltas(function.str("arguments"), size) {
            all.push(json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}));
        }
    }
    let sent = |key: &str| {
        is_one_of(key, "role reasoning_content reasoning executed_tools tool_calls")
            || (key == "content" && !message[key].is_array())
    };
    all.extend(message.keys().filter(|key| !sent(key)).map(|key| json!({key: message[key]})));
    all
}
