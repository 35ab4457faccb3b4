//! Passes a request to OpenAI, and its response back.

use outboard::{Cost, Json, proxy::Frame};

use super::response::wants_usage;
use crate::{
    answer::add_cost,
    dialect::{Forwarding, Place},
    json::{Field, Node, Object, object},
    openai,
    request::Request,
};

pub(super) const FORWARDING: Forwarding = Forwarding {
    providers: openai::PROVIDERS,
    path_suffix: "",
    headers: openai::HEADERS,
    cap_keys: &["max_completion_tokens", "max_tokens"],
    complete,
    without_ours: |entry| Ok(entry.into()),
    entries,
    count_blocks: |_| 1,
    place,
    closing,
    keep_alive: |_, events| events.comment(),
};

/// The bill needs the usage, which a stream has only on request.
fn complete<'a>(request: &Request<'a>, _: Option<&'a str>, body: &mut Node<'a>) {
    if request.is_streamed {
        *body.at("stream_options.include_usage") = true.into();
    }
}

/// Each block is either a call or some fields of the one message.
fn entries(native: &[Json], _: &[Field<'_>]) -> Vec<Json> {
    let is_call = |block: &&Json| Field::root(block).object().is_ok_and(|block| block.get("id").is_some());
    let (calls, fields): (Vec<_>, Vec<_>) = native.iter().partition(is_call);
    let mut message = object! {"role": "assistant"};
    fields.into_iter().for_each(|fields| message.merge(fields.into()));
    message.set("tool_calls", (!calls.is_empty()).then(|| Node::from_iter(calls)));
    vec![message.to_json()]
}

/// A quotation mark inside a string is escaped, so no text of the model's is taken for one of these keys.
fn place(Frame { data, .. }: &Frame) -> Place {
    let has = |start: &str| data.contains(start);
    if data == "[DONE]" || data.starts_with(r#"{"error":"#) {
        Place::Last
    } else if has(r#""finish_reason":""#) || has(r#""usage":{"#) {
        Place::Closing
    } else if has(r#""choices":[]"#)
        || has(r#""role":"assistant""#) && has(r#""content":"""#) && !has(r#""tool_calls":["#)
    {
        Place::Opening
    } else {
        Place::Content
    }
}

fn closing(frame: &Frame, request: &Object<'_>, cost: &Cost) -> Option<String> {
    let Ok(data) = frame.data.parse::<Json>() else { return Some(frame.data.clone()) };
    let mut chunk = Node::from(&data);
    let is_only_usage = chunk.get("choices").and_then(Node::items).is_some_and(|choices| choices.is_empty());
    if let Some(usage) = chunk.get("usage").and_then(|usage| usage.fields().is_some().then_some(usage)) {
        if is_only_usage && !wants_usage(request) {
            return None;
        }
        add_cost(usage, cost);
    }
    Some(chunk.to_json().get().into())
}
