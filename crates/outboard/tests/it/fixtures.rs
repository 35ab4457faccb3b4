//! Synthetic responses, for shapes that the fake's scripts do not have.

use outboard_testkit::{Reply, Request};
use serde_json::{Value, json};

pub(crate) fn plain(body: Value) -> Reply {
    failure(200, body)
}

pub(crate) fn failure(status: u16, body: Value) -> Reply {
    Reply::raw(status, "application/json", body.to_string())
}

pub(crate) fn events(events: impl IntoIterator<Item = Value>) -> Reply {
    Reply::raw(
        200,
        "text/event-stream",
        events.into_iter().map(|event| format!("data: {event}\n\n")).collect::<String>(),
    )
}

/// A whole response of the Responses API.
pub(crate) fn response(output: Value) -> Value {
    json!({"id": "resp_1", "status": "completed", "output": output, "usage": {"input_tokens": 10, "output_tokens": 5}})
}

/// A whole response of Chat Completions.
pub(crate) fn completion(message: Value, usage: Value) -> Value {
    json!({"id": "chat_1", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": usage})
}

pub(crate) fn message(text: &str) -> Value {
    let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
    json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content})
}

/// One field of each element of a list in a request, as a JSON array.
pub(crate) fn column(request: &Request, list: &str, field: &str) -> Value {
    request.body()[list].as_array().unwrap().iter().map(|element| element[field].clone()).collect()
}
