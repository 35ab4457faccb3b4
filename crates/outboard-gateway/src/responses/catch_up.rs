//! Finishes OpenAI's stream of a background response when only a poll could bring the rest of it.

use std::collections::HashMap;

use outboard::{Json, proxy::Frame};

use super::background::last_event;
use crate::json::{EMPTY, Field, Node, Object, object};

/// Each type of item or part that has a streamed text: the text's field, and how its events' names start.
const TEXTS: [(&str, &str, &str); 6] = [
    ("output_text", "text", "output_text"),
    ("refusal", "refusal", "refusal"),
    ("summary_text", "text", "reasoning_summary_text"),
    ("reasoning_text", "text", "reasoning_text"),
    ("function_call", "arguments", "function_call_arguments"),
    ("custom_tool_call", "input", "custom_tool_call_input"),
];
/// Each list of parts in an item: the field that gives a place in it, and how its events' names start.
const PARTS: [(&str, &str, &str); 2] =
    [("content", "content_index", "content_part"), ("summary", "summary_index", "reasoning_summary_part")];
const INDEXES: [&str; 4] = ["output_index", "content_index", "summary_index", "annotation_index"];

/// An event's type and its [`INDEXES`]. Only the deltas of one text share them.
type Key = (String, [Option<u64>; 4]);

/// What a stream has brought so far.
#[derive(Default)]
pub(crate) struct CatchUp {
    /// With the bytes of `delta` that came under each key.
    seen: HashMap<Key, usize>,
    next_number: u64,
}

impl CatchUp {
    /// An event stays as it is. A whole response becomes the events that the stream lacks.
    pub(crate) fn frames(&mut self, frame: Frame) -> Vec<Frame> {
        let Ok(data) = frame.data.parse::<Json>() else { return vec![frame] };
        let Ok(fields) = Field::root(&data).object() else { return vec![frame] };
        if frame.name.is_some() {
            *self.seen.entry(key(&fields)).or_default() += fields.text("delta").map_or(0, |delta| delta.len());
            let number = fields.count("sequence_number").ok().flatten().filter(|_| !fields.is("type", "keepalive"));
            self.next_number = number.map_or(self.next_number, |number| number.saturating_add(1));
            return vec![frame];
        }
        // Output that is passed on would rule out a retry.
        let output = if fields.is("status", "failed") { Vec::new() } else { objects(&fields, "output") };
        let mut events = Vec::new();
        for (index, item) in (0..).zip(output) {
            if !self.seen.contains_key(&("response.output_item.done".into(), [Some(index), None, None, None])) {
                write_item(&item, index, &mut events);
            }
        }
        events.push(last_event(&data));
        events.iter().filter_map(|event| self.unseen(event)).collect()
    }

    /// What the stream lacks of `event`.
    fn unseen(&mut self, event: &Json) -> Option<Frame> {
        let (fields, mut unseen) = (Field::root(event).object().ok()?, Node::from(event));
        let key = key(&fields);
        if let Some(&bytes) = self.seen.get(&key) {
            let rest = fields.text("delta").ok()?.get(bytes..).filter(|rest| !rest.is_empty())?.to_owned();
            unseen.set("delta", rest);
        }
        unseen.set("sequence_number", self.next_number);
        self.next_number = self.next_number.saturating_add(1);
        Some(Frame { name: Some(key.0), data: unseen.to_json().get().into() })
    }
}

fn key(event: &Object<'_>) -> Key {
    (event.text("type").unwrap_or_default().into(), INDEXES.map(|index| event.count(index).ok().flatten()))
}

/// Writes all the events that a stream has for `item`.
fn write_item(item: &Object<'_>, index: u64, events: &mut Vec<Json>) {
    let in_output = object! {"output_index": index};
    let in_item = object! {"item_id": item.get("id"), "output_index": index};
    events.push(event("output_item", "added", &in_output, object! {"item": emptied(item)}));
    write_text(item, &in_item, events);
    for (list, index_field, name) in PARTS {
        for (index, part) in (0_u64..).zip(objects(item, list)) {
            let mut place = in_item.clone();
            place.set(index_field, index);
            events.push(event(name, "added", &place, object! {"part": emptied(&part)}));
            write_text(&part, &place, events);
            events.push(event(name, "done", &place, object! {"part": part.field}));
        }
    }
    events.push(event("output_item", "done", &in_output, object! {"item": item.field}));
}

fn write_text<'a>(holder: &Object<'a>, place: &Node<'a>, events: &mut Vec<Json>) {
    let Some((_, field, name)) = TEXTS.into_iter().find(|(kind, ..)| holder.is("type", kind)) else { return };
    let (text, logprobs) = (holder.get(field), || (name == "output_text").then_some(EMPTY));
    events.push(event(name, "delta", place, object! {"delta": text, "logprobs": logprobs()}));
    for (index, annotation) in (0_u64..).zip(objects(holder, "annotations")) {
        let fields = object! {"annotation_index": index, "annotation": annotation.field};
        events.push(event(name, "annotation.added", place, fields));
    }
    let mut whole = object! {"name": holder.get("name"), "logprobs": logprobs()};
    whole.set(field, text);
    events.push(event(name, "done", place, whole));
}

/// An item or a part as it is when it begins.
fn emptied<'a>(whole: &Object<'a>) -> Node<'a> {
    let mut empty = Node::from(whole.field);
    for (_, field, _) in TEXTS.into_iter().filter(|(kind, ..)| whole.is("type", kind)) {
        empty.set(field, "");
    }
    for list in ["content", "summary", "annotations"].into_iter().filter(|list| whole.get(list).is_some()) {
        empty.set(list, EMPTY);
    }
    if whole.get("status").is_some() {
        empty.set("status", "in_progress");
    }
    empty
}

fn event<'a>(name: &str, step: &str, place: &Node<'a>, fields: Node<'a>) -> Json {
    let mut event = object! {"type": format!("response.{name}.{step}")};
    event.merge(place.clone());
    event.merge(fields);
    event.to_json()
}

fn objects<'a>(holder: &Object<'a>, list: &str) -> Vec<Object<'a>> {
    holder.list(list).unwrap_or_default().into_iter().filter_map(|field| field.object().ok()).collect()
}
