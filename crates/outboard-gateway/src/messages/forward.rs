//! Passes a request to Anthropic, and its response back.

use outboard::{Cost, Json, proxy::Frame};

use super::history::blocks;
use crate::{
    activity,
    answer::add_cost,
    dialect::{Forwarding, Place},
    ids::{self, MARK},
    json::{Field, Node, Object, object},
    problem::Result,
    request::Request,
};

pub(super) const FORWARDING: Forwarding = Forwarding {
    providers: &["anthropic", "vertex"],
    path_suffix: "",
    headers: &["anthropic-beta", "anthropic-version"],
    cap_keys: &["max_tokens"],
    complete,
    without_ours,
    entries,
    count_blocks,
    place,
    closing,
    keep_alive: |_, events| events.typed("ping", object! {}),
};

/// Most clients do not send the container back, and their code would then start in an empty one.
fn complete<'a>(request: &Request<'a>, container: Option<&'a str>, body: &mut Node<'a>) {
    let runs_code = request.tools.hosted.iter().any(|tool| tool.preset == Some("code_execution"));
    if let Some(id) = container.filter(|_| runs_code && request.body.get("container").is_none()) {
        body.set("container", id);
    }
}

fn without_ours(entry: Field<'_>) -> Result<Node<'_>> {
    let mut message = Node::from(entry);
    let Some(content) = entry.object()?.get("content").filter(|content| content.is_list()) else { return Ok(message) };
    let mut kept = Vec::new();
    for block in blocks(content)? {
        let is_ours = |key| block.string(key).ok().flatten().is_some_and(|id| ids::ours(&id).is_some());
        let described = |label: &str, key| {
            let details = activity::line(label, block.get(key).map_or("", Field::raw));
            object! {"type": "text", "text": activity::describe(&details), "cache_control": block.get("cache_control")}
        };
        match &*block.text("type")? {
            "thinking" if block.is("signature", MARK) => {}
            "server_tool_use" if is_ours("id") => kept.push(described(&block.text("name")?, "input")),
            kind if kind.ends_with("_tool_result") && is_ours("tool_use_id") => {
                kept.push(described("Output", "content"))
            }
            "text" if block.get("citations").is_some_and(|citations| citations.raw().contains(MARK)) => {
                let mut text = Node::from(block.field);
                text.remove("citations");
                kept.extend((!block.text("text")?.trim().is_empty()).then_some(text));
            }
            "text" if block.text("text")?.trim().is_empty() => {}
            _ => kept.push(block.field.into()),
        }
    }
    message.set("content", Node::Array(kept));
    Ok(message)
}

/// The client's cache mark moves to the last block, unless that is reasoning, which takes none.
fn entries(native: &[Json], sent: &[Field<'_>]) -> Vec<Json> {
    let mut content: Vec<Node> = native.iter().map(Node::from).collect();
    let mark = sent.iter().flat_map(|entry| content_of(*entry)).find_map(|block| block.get("cache_control"));
    let takes_mark =
        |block: &Json| Field::root(block).object().is_ok_and(|it| it.get("signature").or(it.get("data")).is_none());
    if let Some((mark, last)) = mark.zip(native.iter().rposition(takes_mark)) {
        content[last].set("cache_control", mark);
    }
    vec![object! {"role": "assistant", "content": content}.to_json()]
}

fn count_blocks(entries: &[Field<'_>]) -> usize {
    entries.iter().map(|entry| content_of(*entry).len().max(1)).sum()
}

fn content_of(entry: Field<'_>) -> Vec<Object<'_>> {
    entry.object().and_then(|message| blocks(message.require("content")?)).unwrap_or_default()
}

fn place(frame: &Frame) -> Place {
    match frame.name.as_deref() {
        Some("message_start" | "ping") => Place::Opening,
        Some("message_delta") => Place::Closing,
        Some("message_stop" | "error") => Place::Last,
        _ => Place::Content,
    }
}

fn closing(frame: &Frame, _: &Object<'_>, cost: &Cost) -> Option<String> {
    let Ok(data) = frame.data.parse::<Json>() else { return Some(frame.data.clone()) };
    let mut event = Node::from(&data);
    event.get("usage").into_iter().for_each(|usage| add_cost(usage, cost));
    Some(event.to_json().get().into())
}
