use bytes::Bytes;
use serde_json::{Value, json};

use crate::json::{Json, with};
use crate::rejection::Failure;
use crate::request::Request;
use crate::wire::{Events, deltas, named_event};

pub(super) fn events(response: &Value, _: &Request, delta_size: usize) -> Events {
    let mut stream = Stream { events: Vec::new(), position: json!({}), delta_size };
    let started = json!({
        "id": response["id"], "object": "response", "created_at": response["created_at"], "model": response["model"],
        "status": "in_progress", "output": [], "usage": null, "error": null, "incomplete_details": null,
    });
    stream.send("created", json!({"response": started}));
    stream.send("in_progress", json!({"response": started}));
    for (index, item) in response.list("output").iter().enumerate() {
        stream.item(index, item);
    }
    stream.position = json!({});
    stream.send(response.str("status"), json!({"response": response}));
    let closing = stream.events.split_off(stream.events.len() - 1);
    Events { content: stream.events, closing }
}

pub(super) fn error(failure: Failure) -> Vec<Bytes> {
    let error = &super::error(failure)["error"];
    let reason = json!({"code": error["code"], "message": error["message"]});
    let failed = json!({"object": "response", "status": "failed", "error": reason, "output": [], "usage": null});
    let events = [json!({"type": "error", "error": error}), json!({"type": "response.failed", "response": failed})];
    events.iter().map(named_event).collect()
}

struct Stream {
    events: Vec<Bytes>,
    /// The fields that say which item and part the next events belong to.
    position: Value,
    delta_size: usize,
}

impl Stream {
    fn send(&mut self, name: &str, fields: Value) {
        let mut event = with(&self.position, fields);
        event["type"] = format!("response.{name}").into();
        event["sequence_number"] = self.events.len().into();
        self.events.push(named_event(&event));
    }

    /// Sends `name.delta` events, then `name.done` with the whole text under `key`.
    fn text(&mut self, name: &str, key: &str, text: &str) {
        self.deltas(name, text);
        self.send(&format!("{name}.done"), json!({key: text}));
    }

    fn deltas(&mut self, name: &str, text: &str) {
        let name = format!("{name}.delta");
        deltas(text, self.delta_size).for_each(|delta| self.send(&name, json!({"delta": delta})));
    }

    fn progress(&mut self, item: &Value, stages: &[&str]) {
        stages.iter().for_each(|stage| self.send(&format!("{}.{stage}", item.kind()), json!({})));
    }

    fn item(&mut self, index: usize, item: &Value) {
        self.position = json!({"output_index": index});
        self.send("output_item.added", json!({"item": stub(item)}));
        self.position["item_id"] = item["id"].clone();
        match item.kind() {
            "message" => item.list("content").iter().enumerate().for_each(|(index, part)| self.part(index, part)),
            "reasoning" => item.list("summary").iter().enumerate().for_each(|(index, part)| self.summary(index, part)),
            "function_call" => self.text("function_call_arguments", "arguments", item.str("arguments")),
            "web_search_call" => self.progress(item, &["in_progress", "searching", "completed"]),
            "code_interpreter_call" => {
                self.progress(item, &["in_progress"]);
                self.text("code_interpreter_call_code", "code", item.str("code"));
                self.progress(item, &["interpreting", "completed"]);
            }
            "mcp_call" => self.progress(item, &["in_progress", "completed"]),
            _ => {}
        }
        self.position = json!({"output_index": index});
        self.send("output_item.done", json!({"item": item}));
    }

    fn part(&mut self, index: usize, part: &Value) {
        self.position["content_index"] = index.into();
        if part.kind() == "refusal" {
            self.send("content_part.added", json!({"part": {"type": "refusal", "refusal": ""}}));
            self.text("refusal", "refusal", part.str("refusal"));
        } else {
            self.send("content_part.added", json!({"part": {"type": "output_text", "text": "", "annotations": []}}));
            self.deltas("output_text", part.str("text"));
            for (index, annotation) in part.list("annotations").iter().enumerate() {
                self.send("output_text.annotation.added", json!({"annotation_index": index, "annotation": annotation}));
            }
            self.send("output_text.done", json!({"text": part["text"]}));
        }
        self.send("content_part.done", json!({"part": part}));
    }

    fn summary(&mut self, index: usize, part: &Value) {
        self.position["summary_index"] = index.into();
        self.send("reasoning_summary_part.added", json!({"part": {"type": "summary_text", "text": ""}}));
        self.text("reasoning_summary_text", "text", part.str("text"));
        self.send("reasoning_summary_part.done", json!({"part": part}));
    }
}

/// An item as it is first announced.
fn stub(item: &Value) -> Value {
    let status = "in_progress";
    match item.kind() {
        "message" => with(item, json!({"status": status, "content": []})),
        "reasoning" => json!({"type": "reasoning", "id": item["id"], "summary": []}),
        "function_call" => with(item, json!({"status": status, "arguments": ""})),
        "web_search_call" => json!({"type": "web_search_call", "id": item["id"], "status": status}),
        "code_interpreter_call" => with(item, json!({"status": status, "code": "", "outputs": []})),
        "mcp_call" => with(item, json!({"status": status, "output": null})),
        _ => item.clone(),
    }
}
