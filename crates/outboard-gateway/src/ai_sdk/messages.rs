//! Writes stored turns as `UIMessage`s. The stream uses the same parts.

use outboard::Source;
use outboard::event::Needs;
use serde_json::{Value, json};

use super::ids;
use crate::browser::{
    Answer, Call, Citation, Outcome, Part, Produced, StoredTurn, Text, UserMessage, data_url, web_url, without_nulls,
};

/// The conversation as `useChat` takes it in its `messages` option.
pub fn messages(turns: &[StoredTurn]) -> Vec<Value> {
    let sides = turns.iter().flat_map(|turn| [turn.message.as_ref().map(user), assistant(&turn.answer)]);
    sides.flatten().collect()
}

fn user(message: &UserMessage) -> Value {
    let files = message.files.iter().map(|file| {
        let url = data_url(file.media_type(), file.data());
        json!({"type": "file", "mediaType": file.media_type(), "filename": file.name(), "url": url})
    });
    let text = Some(message.typed_text()).filter(|text| !text.is_empty());
    let parts: Vec<_> = files.chain(text.map(|text| json!({"type": "text", "text": text}))).collect();
    json!({"id": message.id, "role": "user", "parts": parts})
}

fn assistant(answer: &Answer) -> Option<Value> {
    let mut parts = Vec::new();
    for step in &answer.steps {
        parts.push(json!({"type": "step-start"}));
        parts.extend(step.parts.iter().filter_map(part));
    }
    let id = ids::of_turn(answer.turn());
    (!parts.is_empty()).then(|| json!({"id": id, "role": "assistant", "metadata": answer.summary(), "parts": parts}))
}

fn part(part: &Part) -> Option<Value> {
    Some(match part {
        Part::Text(text) => {
            without_nulls(json!({"type": "text", "text": text.text, "state": "done", "citations": citations(text)}))
        }
        Part::Reasoning(text) => json!({"type": "reasoning", "text": text, "state": "done"}),
        Part::Call(call) => tool(call),
        Part::Source(cited) => source(cited),
        Part::File(produced) => file(produced, produced.url.as_ref()?),
    })
}

fn tool(call: &Call) -> Value {
    let state = match (&call.outcome, call.needs, &call.approval) {
        (Some(Outcome::Output(_)), ..) => "output-available",
        (Some(Outcome::Error(_)), ..) => "output-error",
        (Some(Outcome::Denied), ..) => "output-denied",
        (None, Some(Needs::Decision), _) => "approval-requested",
        (None, None, Some(_)) => "approval-responded",
        (None, ..) => "input-available",
    };
    let approval = match &call.approval {
        Some(it) => Some(without_nulls(json!({"id": call.id, "approved": it.approved, "reason": it.reason}))),
        None => (call.needs == Some(Needs::Decision)).then(|| json!({"id": call.id})),
    };
    let mut part = without_nulls(json!({
        "type": format!("tool-{}", call.tool), "toolCallId": call.id, "state": state, "input": input(call),
        "providerExecuted": call.needs != Some(Needs::Result), "title": call.action, "toolMetadata": call.metadata(),
        "approval": approval,
    }));
    match &call.outcome {
        Some(Outcome::Output(output)) => part["output"] = output.to_value(),
        Some(Outcome::Error(text)) => part["errorText"] = json!(text),
        _ => {}
    }
    part
}

pub(super) fn input(call: &Call) -> Value {
    call.input.as_ref().map(|input| input.to_value()).filter(|input| !input.is_null()).unwrap_or_else(|| json!({}))
}

pub(super) fn file(produced: &Produced, url: &str) -> Value {
    // The stream's chunk has no `filename`.
    let about = json!({"outboard": {"id": produced.file.id, "filename": produced.file.name}});
    json!({"type": "file", "url": url, "mediaType": produced.media_type(), "providerMetadata": about})
}

pub(super) fn source(source: &Source) -> Value {
    let (kind, id, mut part) = describe(source);
    (part["type"], part["sourceId"]) = (format!("source-{kind}").into(), id.into());
    part
}

pub(super) fn citations(text: &Text) -> Option<Vec<Value>> {
    let citation = |Citation { source, span }: &Citation| {
        let (kind, id, mut about) = describe(source);
        (about["type"], about["sourceType"], about["id"]) = ("source".into(), kind.into(), id.into());
        let (start, end) = span.unzip();
        without_nulls(json!({"source": about, "startIndex": start, "endIndex": end, "citedText": source.cited_text}))
    };
    (!text.citations.is_empty()).then(|| text.citations.iter().map(citation).collect())
}

/// A source's kind, its id and its other fields.
fn describe(source: &Source) -> (&'static str, &str, Value) {
    let id = source.url.as_deref().or(source.title.as_deref()).unwrap_or("document");
    match web_url(source) {
        Some(url) => ("url", id, without_nulls(json!({"url": url, "title": source.title}))),
        // Providers do not say what type a cited document has.
        None => ("document", id, json!({"mediaType": "text/plain", "title": source.title.as_deref().unwrap_or(id)})),
    }
}
