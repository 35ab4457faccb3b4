//! A client of each dialect. It folds a stream as the vendor's SDK does, and panics where that would fail.

use serde_json::{Value, json};

use crate::harness::{Got, World, list, text, with};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Api {
    Messages,
    Responses,
    Chat,
}

pub(crate) const APIS: [Api; 3] = [Api::Messages, Api::Responses, Api::Chat];

/// What a client read of one response.
#[derive(Debug, Default)]
pub(crate) struct Read {
    /// As it goes back in the history.
    pub(crate) entries: Vec<Value>,
    pub(crate) text: String,
    pub(crate) urls: Vec<String>,
    /// Each call's id, name and arguments.
    pub(crate) calls: Vec<(String, String, Value)>,
    pub(crate) usage: Value,
    /// The dialect's own word for why it ended. Empty if the stream did not end.
    pub(crate) reason: String,
    pub(crate) error: Value,
}

impl Api {
    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Messages => "/v1/messages",
            Self::Responses => "/v1/responses",
            Self::Chat => "/v1/chat/completions",
        }
    }

    pub(crate) fn body(self, model: &str, history: &[Value], is_streamed: bool) -> Value {
        let fields = match self {
            Self::Messages => json!({"messages": history, "max_tokens": 4096}),
            Self::Responses => json!({"input": history, "store": false, "include": ["reasoning.encrypted_content"]}),
            Self::Chat => json!({"messages": history}),
        };
        with(json!({"model": model, "stream": is_streamed}), fields)
    }

    /// A request with one question.
    pub(crate) fn question(self, model: &str, is_streamed: bool) -> Value {
        self.body(model, &[user("Hello?")], is_streamed)
    }

    /// The fields that declare these functions, and perhaps a search.
    pub(crate) fn tools(self, functions: &[&str], has_search: bool) -> Value {
        let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}});
        let functions = functions.iter().map(|name| match self {
            Self::Messages => json!({"name": name, "input_schema": schema}),
            Self::Responses => json!({"type": "function", "name": name, "parameters": schema, "strict": false}),
            Self::Chat => json!({"type": "function", "function": {"name": name, "parameters": schema}}),
        });
        let search = match self {
            Self::Messages => Some(json!({"type": "web_search_20250305", "name": "web_search"})),
            Self::Responses => Some(json!({"type": "web_search"})),
            Self::Chat => None,
        };
        let tools: Vec<_> = functions.chain(search.filter(|_| has_search)).collect();
        let fields = if tools.is_empty() { json!({}) } else { json!({"tools": tools}) };
        if self == Self::Chat && has_search { with(fields, json!({"web_search_options": {}})) } else { fields }
    }

    pub(crate) fn results(self, read: &Read, output: &str) -> Vec<Value> {
        let results = read.calls.iter().map(|(id, ..)| match self {
            Self::Messages => json!({"type": "tool_result", "tool_use_id": id, "content": output}),
            Self::Responses => json!({"type": "function_call_output", "call_id": id, "output": output}),
            Self::Chat => json!({"role": "tool", "tool_call_id": id, "content": output}),
        });
        if self == Self::Messages {
            vec![json!({"role": "user", "content": Vec::from_iter(results)})]
        } else {
            results.collect()
        }
    }

    /// An answer as a client sends it back that keeps only `said` and the calls.
    pub(crate) fn bare(self, said: &str, read: &Read) -> Vec<Value> {
        let (said, calls) = (Some(said).filter(|said| !said.trim().is_empty()), read.calls.iter());
        match self {
            Self::Messages => {
                let calls =
                    calls.map(|(id, name, input)| json!({"type": "tool_use", "id": id, "name": name, "input": input}));
                let content: Vec<_> =
                    said.map(|said| json!({"type": "text", "text": said})).into_iter().chain(calls).collect();
                vec![json!({"role": "assistant", "content": content})]
            }
            Self::Responses => {
                let calls = calls.map(|(id, name, input)| json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()}));
                said.map(|said| json!({"role": "assistant", "content": said})).into_iter().chain(calls).collect()
            }
            Self::Chat => {
                let calls = calls.map(|(id, name, input)| json!({"id": id, "type": "function", "function": {"name": name, "arguments": input.to_string()}}));
                let calls = Some(Vec::from_iter(calls)).filter(|calls| !calls.is_empty());
                vec![with(
                    json!({"role": "assistant", "content": said}),
                    calls.map_or(json!({}), |calls| json!({"tool_calls": calls})),
                )]
            }
        }
    }

    /// Sends `body`, which must get a whole answer.
    pub(crate) async fn ask(self, world: &World, body: Value) -> Read {
        let got = world.post(self.path(), body).await;
        assert_eq!(got.status, 200, "{self:?}: {}", got.text);
        let read = self.read(&got);
        assert!(read.error.is_null() && !read.reason.is_empty(), "{self:?}: {}", got.text);
        read
    }

    pub(crate) fn read(self, got: &Got) -> Read {
        match got.header("content-type") {
            "text/event-stream" => self.fold(&got.events()),
            _ => self.of_body(got.json()),
        }
    }

    pub(crate) fn fold(self, events: &[Value]) -> Read {
        let (body, error) = match self {
            Self::Messages => fold_message(events),
            Self::Responses => fold_response(events),
            Self::Chat => fold_completion(events),
        };
        Read { error, ..self.of_body(body) }
    }

    fn of_body(self, body: Value) -> Read {
        let mut read = Read { usage: body["usage"].clone(), ..Read::default() };
        let (entries, reason) = match self {
            Self::Messages => (vec![json!({"role": "assistant", "content": body["content"]})], &body["stop_reason"]),
            Self::Responses => (list(&body["output"]).to_vec(), &body["status"]),
            Self::Chat => (vec![body["choices"][0]["message"].clone()], &body["choices"][0]["finish_reason"]),
        };
        for entry in &entries {
            read.text += text(&entry["content"]);
            for part in std::iter::once(entry).chain(list(&entry["content"])).chain(list(&entry["tool_calls"])) {
                read.add(part);
            }
        }
        Read { entries, reason: text(reason).into(), ..read }
    }
}

impl Read {
    fn add(&mut self, part: &Value) {
        let notes = list(&part["citations"]).iter().chain(list(&part["annotations"]));
        self.urls.extend(notes.map(|note| text(&note.get("url_citation").unwrap_or(note)["url"]).to_owned()));
        let parsed = |arguments: &Value| serde_json::from_str(text(arguments)).unwrap_or_default();
        let (id, name, input) = match text(&part["type"]) {
            "text" | "output_text" => return self.text += text(&part["text"]),
            "tool_use" => (&part["id"], &part["name"], part["input"].clone()),
            "function_call" => (&part["call_id"], &part["name"], parsed(&part["arguments"])),
            "function" => (&part["id"], &part["function"]["name"], parsed(&part["function"]["arguments"])),
            _ => return,
        };
        self.calls.push((text(id).into(), text(name).into(), input));
    }
}

pub(crate) fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn append(to: &mut Value, more: &Value) {
    *to = format!("{}{}", text(to), text(more)).into();
}

fn push(to: &mut Value, item: &Value) {
    *to = list(to).iter().chain([item]).cloned().collect();
}

fn fold_message(events: &[Value]) -> (Value, Value) {
    let (mut message, mut open, mut arguments, mut reason) = (Value::Null, None, Value::Null, Value::Null);
    for event in events {
        let (index, delta) = (event["index"].as_u64().map(|index| index as usize), &event["delta"]);
        match text(&event["type"]) {
            "ping" => {}
            "error" => return (message, event["error"].clone()),
            "message_start" => assert!(std::mem::replace(&mut message, event["message"].clone()).is_null()),
            "content_block_start" => {
                assert_eq!((open.replace(index.unwrap()), index), (None, Some(list(&message["content"]).len())));
                push(&mut message["content"], &event["content_block"]);
            }
            "content_block_delta" => {
                assert_eq!(index, open);
                let block = &mut message["content"][open.unwrap()];
                match text(&delta["type"]).trim_end_matches("_delta") {
                    "input_json" => append(&mut arguments, &delta["partial_json"]),
                    "citations" => push(&mut block["citations"], &delta["citation"]),
                    key => append(&mut block[key], &delta[key]),
                }
            }
            "content_block_stop" => {
                assert_eq!(index, open.take());
                if let Ok(input) = serde_json::from_str(text(&arguments.take())) {
                    message["content"][index.unwrap()]["input"] = input;
                }
            }
            "message_delta" => (reason, message["usage"]) = (delta["stop_reason"].clone(), event["usage"].clone()),
            "message_stop" => {
                assert_eq!(open, None);
                message["stop_reason"] = reason.take();
            }
            other => panic!("the event {other} is unknown"),
        }
    }
    (message, Value::Null)
}

fn fold_response(events: &[Value]) -> (Value, Value) {
    assert!(events.first().is_none_or(|first| first["type"] == "response.created"));
    let (mut items, mut done) = (Vec::<Value>::new(), Vec::new());
    for event in events {
        let index = event["output_index"].as_u64().unwrap_or_default() as usize;
        assert!(event["response"].is_null() || event["response"]["id"] == events[0]["response"]["id"]);
        match text(&event["type"]) {
            "response.output_item.added" => {
                assert_eq!(index, items.len());
                items.push(event["item"].clone());
            }
            "response.content_part.added" => push(&mut items[index]["content"], &event["part"]),
            "response.output_text.delta" => {
                append(
                    &mut items[index]["content"][event["content_index"].as_u64().unwrap() as usize]["text"],
                    &event["delta"],
                );
            }
            "response.output_item.done" => done.push(index),
            "response.completed" | "response.incomplete" => {
                let said = |output: Value| Api::Responses.of_body(json!({"output": output})).text;
                assert_eq!(
                    (said(event["response"]["output"].clone()), done.len()),
                    (said(items.clone().into()), items.len())
                );
                return (event["response"].clone(), Value::Null);
            }
            "response.failed" => return (json!({"output": items}), event["response"]["error"].clone()),
            "error" => return (json!({"output": items}), event.clone()),
            _ => {}
        }
    }
    (json!({"output": items}), Value::Null)
}

fn fold_completion(events: &[Value]) -> (Value, Value) {
    let (mut message, mut reason, mut usage) = (json!({"role": "assistant"}), Value::Null, Value::Null);
    for event in events.iter().filter(|event| event.is_object()) {
        if let Some(error) = event.get("error") {
            return (json!({"choices": [{"message": message}]}), error.clone());
        }
        let (choice, delta) = (&event["choices"][0], &event["choices"][0]["delta"]);
        delta.get("content").into_iter().for_each(|more| append(&mut message["content"], more));
        list(&delta["annotations"]).iter().for_each(|note| push(&mut message["annotations"], note));
        for piece in list(&delta["tool_calls"]) {
            match piece["index"].as_u64().unwrap() as usize {
                index if index < list(&message["tool_calls"]).len() => {
                    append(&mut message["tool_calls"][index]["function"]["arguments"], &piece["function"]["arguments"]);
                }
                _ => push(
                    &mut message["tool_calls"],
                    &json!({"id": piece["id"], "type": "function", "function": piece["function"]}),
                ),
            }
        }
        reason = if choice["finish_reason"].is_null() { reason } else { choice["finish_reason"].clone() };
        usage = if event["usage"].is_null() { usage } else { event["usage"].clone() };
    }
    let reason = events.last().is_some_and(|last| last == "[DONE]").then_some(reason);
    (json!({"choices": [{"message": message, "finish_reason": reason}], "usage": usage}), Value::Null)
}
