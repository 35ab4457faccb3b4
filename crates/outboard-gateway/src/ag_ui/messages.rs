//! Writes turns as AG-UI's messages, for a snapshot. The stream builds the same messages.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use outboard::Source;
use serde_json::{Value, json};

use super::ids;
use crate::browser::{Call, Citation, Outcome, Part, Place, Produced, Step, Text, UserMessage, web_url, without_nulls};

pub(super) const FILE_ACTIVITY: &str = "outboard.file";

pub(super) fn user(message: &UserMessage) -> Value {
    let text = message.typed_text();
    let files = message.files.iter().map(|file| {
        let kind = file.media_type().split('/').next().filter(|kind| matches!(*kind, "image" | "audio" | "video"));
        let source =
            json!({"type": "data", "value": BASE64_STANDARD.encode(file.data()), "mimeType": file.media_type()});
        json!({"type": kind.unwrap_or("document"), "source": source, "metadata": {"filename": file.name()}})
    });
    let content = match message.files.is_empty() {
        true => Value::from(text),
        false => (!text.is_empty()).then(|| json!({"type": "text", "text": text})).into_iter().chain(files).collect(),
    };
    json!({"id": message.id, "role": "user", "content": content})
}

/// The messages of the first steps of a turn.
pub(super) fn of_steps(turn: u64, steps: &[Step]) -> Vec<Value> {
    let mut messages: Vec<Value> = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        for (part, content) in step.parts.iter().enumerate() {
            let at = Place { step: index, part };
            match content {
                Part::Text(text) => messages.push(without_nulls(json!({
                    "id": ids::assistant(turn, at), "role": "assistant", "content": text.text, "metadata": citations(text),
                }))),
                Part::Reasoning(text) => messages.push(reasoning(&ids::reasoning(turn, at), text)),
                Part::Call(call) => add_call(&mut messages, &ids::assistant(turn, parent(step, at)), call),
                Part::File(produced @ Produced { url: Some(url), .. }) => messages.push(json!({
                    "id": ids::file(turn, at), "role": "activity", "activityType": FILE_ACTIVITY,
                    "content": file(produced, url),
                })),
                Part::File(_) | Part::Source(_) => {}
            }
        }
    }
    messages
}

fn add_call(messages: &mut Vec<Value>, parent: &str, call: &Call) {
    let function = json!({"name": call.tool, "arguments": arguments(call)});
    let entry = json!({"id": call.id, "type": "function", "function": function, "metadata": call.metadata()});
    match messages.iter_mut().rfind(|message| message["id"] == parent).map(|message| &mut message["toolCalls"]) {
        Some(Value::Array(calls)) => calls.push(entry),
        Some(absent) => *absent = json!([entry]),
        None => messages.push(json!({"id": parent, "role": "assistant", "toolCalls": [entry]})),
    }
    if let Some(outcome) = &call.outcome {
        let (content, metadata) = result(call, outcome);
        let id = ids::result(&call.id);
        messages
            .push(json!({"id": id, "role": "tool", "toolCallId": call.id, "content": content, "metadata": metadata}));
    }
}

/// The part whose message holds the call at `at`: the text just before a run of calls, or else the first of them.
pub(super) fn parent(step: &Step, at: Place) -> Place {
    let before = step.parts[..at.part].iter().rposition(|part| !matches!(part, Part::Call(_)));
    let part = before.map_or(0, |index| if matches!(step.parts[index], Part::Text(_)) { index } else { index + 1 });
    Place { part, ..at }
}

pub(super) fn reasoning(id: &str, text: &str) -> Value {
    json!({"id": id, "role": "reasoning", "content": text})
}

pub(super) fn arguments(call: &Call) -> &str {
    call.input.as_ref().map_or("{}", |input| input.get())
}

/// The content and the metadata of a call's tool message.
pub(super) fn result(call: &Call, outcome: &Outcome) -> (String, Value) {
    let content = match (outcome, call.approval.as_ref().and_then(|approval| approval.reason.as_ref())) {
        (Outcome::Output(output), _) => output.to_text().into_owned(),
        (Outcome::Error(text), _) => text.clone(),
        (Outcome::Denied, Some(reason)) => format!("The call was denied: {reason}"),
        (Outcome::Denied, None) => "The call was denied.".into(),
    };
    (content, json!({"isError": !matches!(outcome, Outcome::Output(_))}))
}

pub(super) fn file(produced: &Produced, url: &str) -> Value {
    json!({"id": produced.file.id, "filename": produced.file.name, "mimeType": produced.media_type(), "url": url})
}

pub(super) fn source(source: &Source) -> Value {
    without_nulls(json!({"url": web_url(source), "title": source.title}))
}

/// A message's metadata. The protocol has no form of its own for citations.
pub(super) fn citations(text: &Text) -> Option<Value> {
    let citation = |Citation { source, span }: &Citation| {
        let (start, end) = span.unzip();
        without_nulls(json!({
            "url": web_url(source), "title": source.title, "citedText": source.cited_text,
            "startIndex": start, "endIndex": end,
        }))
    };
    (!text.citations.is_empty()).then(|| json!({"citations": text.citations.iter().map(citation).collect::<Value>()}))
}
