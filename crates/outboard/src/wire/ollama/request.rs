//! Encodes a request.

use super::schema;
use crate::{
    json::{Json, List, Node, object},
    message::BlockRole,
    wire::{Answer, Encoded, Message, Part, Prompt, ToolSet, call::CallFormat, chat},
};

const CALLS: CallFormat = CallFormat { inside: Some("function"), ..CallFormat::USUAL };

pub(super) fn encode<'a>(prompt: &'a Prompt<'a>) -> Encoded<'a> {
    let tool_set = prompt.tool_set;
    let mut messages = List::from_iter(system(prompt).map(|system| object! {"role": "system", "content": system}));
    for message in &prompt.messages {
        match message {
            Message::User(parts) => messages.push(user(parts)),
            Message::Answers(answers) => messages.extend(answers.iter().map(|it| answer(it, tool_set))),
            Message::Native(blocks) => {
                let of = |role| blocks.iter().filter(move |block| *block.role == role).map(|block| &*block.json);
                let calls = blocks.iter().filter(|block| *block.role == BlockRole::Call);
                let calls = calls.map(|call| CALLS.replay(call, tool_set)).collect();
                messages.push(assistant(joined(of(BlockRole::Text)), of(BlockRole::Reasoning).next(), calls));
            }
            Message::Foreign { text, calls } => {
                let calls = calls.iter().map(|call| {
                    let name = CALLS.name(&call.name, tool_set);
                    object! {"id": &call.id, "function": object! {"name": name, "arguments": &*call.input}}
                });
                messages.push(assistant(joined(text.as_deref()), None, calls.collect()));
            }
        }
    }
    // There is no way to declare functions and forbid them.
    let functions = if prompt.forbid_tools { &[][..] } else { &tool_set.functions };
    let has_own_size = prompt.bodies().any(|body| body.to_value()["options"].get("num_ctx").is_some());
    let context_window = prompt.context_window.filter(|_| !has_own_size);
    let options = object! {"num_predict": prompt.max_tokens, "num_ctx": context_window};
    let mut body = object! {
        "model": prompt.model,
        "stream": prompt.stream,
        // Otherwise the start of a prompt that is too long is dropped without a word, before or while the model writes.
        "truncate": false,
        "shift": false,
        "options": prompt.max_tokens.or(context_window).map(|_| options),
        "format": prompt.schema.map(schema::format),
        "tools": list(functions.iter().map(chat::function).collect()),
        "messages": messages,
    };
    prompt.add_settings(&mut body);
    Encoded { path: "/api/chat".into(), headers: Vec::new(), body }
}

/// A `format` steers the sampling and is never shown to the model, so the system prompt spells the schema out.
fn system<'a>(prompt: &Prompt<'a>) -> Option<Node<'a>> {
    let Some(schema) = prompt.schema else { return prompt.system.map(Node::from) };
    let system = format!("{}\n\nAnswer with JSON that fits this schema:\n{schema}", prompt.system.unwrap_or_default());
    Some(system.trim_start().to_owned().into())
}

fn user<'a>(parts: &'a [Part<'a>]) -> Node<'a> {
    let texts = parts.iter().filter_map(|part| if let Part::Text(text) = part { Some(&**text) } else { None });
    let images =
        parts.iter().filter_map(|part| if let Part::Media(file) = part { Some(file.base64().into()) } else { None });
    object! {"role": "user", "content": joined(texts), "images": list(images.collect())}
}

fn assistant<'a>(content: Node<'a>, thinking: Option<&'a Json>, calls: Vec<Node<'a>>) -> Node<'a> {
    object! {"role": "assistant", "content": content, "thinking": thinking, "tool_calls": list(calls)}
}

fn answer<'a>(answer: &'a Answer<'a>, tool_set: &ToolSet) -> Node<'a> {
    let outcome = answer.outcome;
    object! {
        "role": "tool",
        "tool_name": CALLS.name(&answer.name, tool_set),
        "tool_call_id": answer.native.map_or(Some(&*answer.id), |call| call.wire_id.as_deref()),
        "content": if outcome.is_error { format!("Error: {}", outcome.text.to_text()).into() } else { Node::from(&outcome.text) },
        "images": list(outcome.images.iter().map(|image| Node::from(&image.data)).collect()),
    }
}

/// JSON strings as one, since `content` cannot be a list of parts.
fn joined<'a>(texts: impl IntoIterator<Item = &'a Json>) -> Node<'a> {
    match Vec::from_iter(texts)[..] {
        [only] => only.into(),
        ref texts => texts.iter().map(|text| text.to_text()).collect::<Vec<_>>().join("\n\n").into(),
    }
}

fn list(items: Vec<Node<'_>>) -> Option<Vec<Node<'_>>> {
    Some(items).filter(|items| !items.is_empty())
}
