//! What the tests of the two browser dialects share.

use std::time::Duration;

use outboard_testkit::{Reply, Wire};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::harness::{Replica, World, each};

pub(crate) const CHAT: &str = "/v1/agents/assistant/chat";
pub(crate) const SESSION: &str = "/v1/sessions/c";

/// A response in either dialect.
pub(crate) struct Chunks {
    response: reqwest::Response,
    unread: Vec<u8>,
    pub(crate) seen: Vec<Value>,
}

impl Chunks {
    pub(crate) async fn open(request: RequestBuilder) -> Chunks {
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), 200, "{}", response.text().await.unwrap());
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Chunks { response, unread: Vec::new(), seen: Vec::new() }
    }

    pub(crate) async fn post(server: &Replica, path: &str, body: &Value) -> Chunks {
        Chunks::open(server.request(Method::POST, path).body(body.to_string())).await
    }

    /// The next frame as it was sent, which may be a comment.
    pub(crate) async fn frame(&mut self) -> Option<String> {
        loop {
            let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") else {
                self.unread.extend(self.response.chunk().await.unwrap()?);
                continue;
            };
            let frame = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
            if let Some(data) = frame.trim_end().strip_prefix("data: ").filter(|data| *data != "[DONE]") {
                let chunk: Value = serde_json::from_str(data).unwrap();
                assert!(!chunk.as_object().unwrap().values().any(Value::is_null), "clients throw on a null: {chunk}");
                self.seen.push(chunk);
            }
            return Some(frame);
        }
    }

    pub(crate) async fn until_text(&mut self, expected: &str) {
        while text(&self.seen) != expected {
            self.frame().await.unwrap_or_else(|| panic!("the stream ended with {:?}", self.seen));
        }
    }

    pub(crate) async fn rest(mut self) -> Vec<Value> {
        while self.frame().await.is_some() {}
        self.seen
    }
}

pub(crate) async fn chat(server: &Replica, body: &Value) -> Vec<Value> {
    Chunks::post(server, CHAT, body).await.rest().await
}

pub(crate) fn user(id: &str, text: &str) -> Value {
    json!({"id": id, "role": "user", "parts": [{"type": "text", "text": text}]})
}

pub(crate) fn submit(messages: &[Value]) -> Value {
    json!({"id": "c", "messages": messages, "trigger": "submit-message"})
}

/// The text that a page shows after these chunks of one step or more.
pub(crate) fn text(chunks: &[Value]) -> String {
    let (mut shown, mut step) = (String::new(), 0);
    for chunk in chunks {
        match chunk["type"].as_str().unwrap() {
            "text-delta" | "TEXT_MESSAGE_CONTENT" => shown += chunk["delta"].as_str().unwrap(),
            "start-step" => step = shown.len(),
            "reset-step" | "MESSAGES_SNAPSHOT" => shown.truncate(step),
            _ => {}
        }
    }
    shown
}

/// The chunks' types, with each run of one type as one.
pub(crate) fn types(chunks: &[Value]) -> String {
    let mut types: Vec<_> = chunks.iter().map(|chunk| chunk["type"].as_str().unwrap()).collect();
    types.dedup();
    types.join(" ")
}

pub(crate) fn first<'a>(chunks: &'a [Value], kind: &str) -> &'a Value {
    chunks.iter().find(|chunk| chunk["type"] == kind).unwrap_or_else(|| panic!("no {kind} in {chunks:?}"))
}

pub(crate) fn joined(chunks: &[Value], kind: &str, field: &str) -> String {
    each(chunks, kind, field).iter().map(|piece| piece.as_str().unwrap()).collect()
}

/// A response whose connection breaks after it has said `text`.
pub(crate) fn cut_after(text: &str) -> Reply {
    let whole = String::from_utf8(Reply::say(text).delta_size(4).render(Wire::Anthropic, true).into()).unwrap();
    let end = whole.find("event: content_block_stop").unwrap();
    slowly(Reply::raw(200, "text/event-stream", whole).cut_at(end))
}

/// Leaves a stream the time to open. One that opens after a response has ended gets none of its deltas.
pub(crate) fn slowly(reply: Reply) -> Reply {
    reply.delay(Duration::from_millis(500))
}

/// Registers the agent `other`, which has a fallback and two functions that the client runs. `pay` needs approval.
pub(crate) async fn register_other(server: &Replica) {
    let tool = |name| json!({"name": name, "description": "", "input": {"type": "object"}, "runBy": "caller"});
    let agent = json!({
        "model": "anthropic/claude-sonnet-4-5", "fallback": ["openai/gpt-5.6"], "system": "Be kind.",
        "tools": [tool("locate"), tool("pay")], "policies": {"toolCalls": {"ask": ["pay"]}},
    });
    let (status, body) = server.put("/v1/agents/other", agent).await;
    assert_eq!(status, 201, "{body}");
}

pub(crate) fn assert_requests(world: &World, count: usize) {
    assert_eq!(world.fake.rejections(), []);
    assert_eq!(world.fake.requests().len(), count);
}
