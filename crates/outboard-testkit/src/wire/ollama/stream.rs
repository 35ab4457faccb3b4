use bytes::Bytes;
use serde_json::{Value, json};

use crate::json::{Json, is_one_of, with};
use crate::request::Request;
use crate::wire::{Events, deltas};

pub(super) fn events(response: &Value, _: &Request, size: usize) -> Events {
    let (message, empty) = (&response["message"], json!({"role": "assistant", "content": ""}));
    let pieces = |key: &'static str| deltas(message.str(key), size).map(move |piece| json!({key: piece}));
    // Calls, and anything else that is not text, arrive whole.
    let whole = message.keys().filter(|key| !is_one_of(key, "role content thinking"));
    let fields = pieces("thinking").chain(pieces("content")).chain(whole.map(|key| json!({key: message[key]})));
    let content = fields.map(|fields| {
        let message = with(&empty, fields);
        line(&json!({"model": response["model"], "created_at": response["created_at"], "message": message, "done": false}))
    });
    Events { content: content.collect(), closing: vec![line(&with(response, json!({"message": empty})))] }
}

pub(super) fn line(data: &Value) -> Bytes {
    format!("{data}\n").into()
}
