//! Encodes a request.

use crate::{
    conversation::{Json, List, Node, Role, object},
    wire::{Answer, Encoded, Function, Message, Part, Prompt},
};

pub(super) fn encode<'a>(prompt: &'a Prompt<'a>) -> Encoded<'a> {
    let mut messages = List::from_iter(prompt.system.map(|system| object! {"role": "system", "content": system}));
    for message in &prompt.messages {
        match message {
            Message::User(parts) => messages.push(user(parts)),
            Message::Answers(answers) => messages.extend(answers.iter().map(answer)),
            Message::Native(blocks) => {
                let of = |role| blocks.iter().filter(move |block| *block.role == role).map(|block| &*block.json);
                let calls = of(Role::Call).map(Node::from).collect();
                messages.push(assistant(joined(of(Role::Text)), of(Role::Reasoning).next(), calls));
            }
            Message::Foreign { text, calls } => {
                let calls = calls.iter().map(|call| {
                    object! {"id": &call.id, "function": object! {"name": &*call.name, "arguments": &*call.input}}
                });
                messages.push(assistant(joined(*text), None, calls.collect()));
            }
        }
    }
    // There is no way to declare functions and forbid them.
    let functions = if prompt.forbid_tools { &[][..] } else { &prompt.offer.functions };
    let body = object! {
        "model": prompt.model,
        "stream": prompt.stream,
        "options": prompt.max_tokens.map(|max_tokens| object! {"num_predict": max_tokens}),
        "format": prompt.schema,
        "tools": list(functions.iter().map(function).collect()),
        "messages": messages,
    };
    Encoded { path: "/api/chat".into(), headers: Vec::new(), body }
}

fn function(function: &Function) -> Node<'_> {
    let declaration =
        object! {"name": &function.name, "description": &function.description, "parameters": &function.input};
    object! {"type": "function", "function": function.with_body(declaration)}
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

fn answer<'a>(answer: &'a Answer<'a>) -> Node<'a> {
    let outcome = answer.outcome;
    object! {
        "role": "tool",
        "tool_name": &*answer.name,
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
