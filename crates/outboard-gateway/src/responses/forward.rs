//! Passes a request to OpenAI, and its response back.

use outboard::{Cost, Json, proxy::Frame};

use super::{compact, response::send};
use crate::{
    activity,
    answer::add_cost,
    dialect::{Forwarding, Place},
    events::Events,
    ids,
    json::{Field, Node, Object, object},
    openai,
    problem::Result,
};

pub(super) const FORWARDING: Forwarding = Forwarding {
    providers: openai::PROVIDERS,
    path_suffix: "",
    headers: openai::HEADERS,
    cap_keys: &["max_output_tokens"],
    complete: |_, _, _| {},
    without_ours,
    entries: |native, _| native.to_vec(),
    count_blocks: |entries| entries.len(),
    place,
    closing,
    keep_alive,
};

/// OpenAI looks up the id of each item that it is sent.
fn without_ours(entry: Field<'_>) -> Result<Node<'_>> {
    let item = entry.object()?;
    let message = |role, text: String| object! {"type": "message", "role": Node::String(role), "content": text};
    if let Some(summary) = compact::summary(&item) {
        return Ok(message("user".into(), summary));
    }
    let mut kept = Node::from(entry);
    if item.string("id")?.is_none_or(|id| ids::ours(&id).is_none()) {
        return Ok(kept);
    }
    match item.string("type")?.as_deref() {
        Some("reasoning") => kept = Node::Absent,
        Some("web_search_call" | "code_interpreter_call") => {
            let lines =
                ["action", "code", "outputs"].iter().filter_map(|key| Some(activity::line(key, item.get(key)?.raw())));
            kept = message("assistant".into(), activity::describe(&lines.collect::<String>()));
        }
        _ => drop(kept.take("id")),
    }
    Ok(kept)
}

/// Some servers name their events only in the data, where the type comes first.
fn place(Frame { name, data }: &Frame) -> Place {
    let in_data = || data.split_once(r#""type":"#)?.1.split('"').nth(1);
    match name.as_deref().filter(|name| *name != "message").or_else(in_data).unwrap_or_default() {
        "response.created" | "response.queued" | "response.in_progress" | "keepalive" => Place::Opening,
        "response.completed" | "response.incomplete" | "response.failed" | "error" => Place::Last,
        _ => Place::Content,
    }
}

fn closing(frame: &Frame, _: &Object<'_>, cost: &Cost) -> Option<String> {
    let Ok(data) = frame.data.parse::<Json>() else { return Some(frame.data.clone()) };
    let mut event = Node::from(&data);
    let usage = event.get("response").and_then(|response| response.get("usage"));
    usage
        .and_then(|usage| usage.fields().is_some().then_some(usage))
        .into_iter()
        .for_each(|usage| add_cost(usage, cost));
    Some(event.to_json().get().into())
}

/// OpenAI's SDKs refuse a stream whose first event is not `response.created`.
fn keep_alive(has_opened: bool, events: &mut Events) {
    if has_opened { send("keepalive", object! {}, events) } else { events.comment() }
}
