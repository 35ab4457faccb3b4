//! Encodes a request.

use super::{Chat, Schemas};
use crate::{
    json::{Json, List, Node, object},
    message::BlockRole,
    wire::{
        Answer, Encoded, ForeignCall, Function, Message, Part, Prompt, Replayed, ToolSet,
        cache::{Marks, is_claude},
        call::CallFormat,
        openai,
    },
};

const CALLS: CallFormat = CallFormat { inside: Some("function"), as_text: true, ..CallFormat::USUAL };

pub(super) fn encode<'a>(wire: &Chat, prompt: &'a Prompt<'a>) -> Encoded<'a> {
    let tool_set = prompt.tool_set;
    // A feature that is switched on in the body has no definition.
    let provider_tools = tool_set.provider_tools.iter().filter(|provider_tool| provider_tool.definition.is_object());
    let tools: Vec<_> = provider_tools
        .map(|provider_tool| Node::from(&provider_tool.definition))
        .chain(tool_set.functions.iter().map(function))
        .collect();
    let format = prompt.schema.and_then(|schema| openai::request::json_schema(prompt.model, schema));
    let format = format.map(|schema| match wire.schemas {
        Schemas::AnyJson => object! {"type": "json_object"},
        Schemas::BesideTools | Schemas::WithoutTools => object! {"type": "json_schema", "json_schema": schema},
    });

    let mut body = object! {
        "model": prompt.model,
        "stream": prompt.stream,
        "stream_options": (prompt.stream && wire.asks_usage).then(|| object! {"include_usage": true}),
        "max_tool_calls": prompt.max_tool_calls.zip(wire.most_calls).map(|(left, most)| left.min(most)),
        "response_format": format,
        "tool_choice": (prompt.forbid_tools && !tools.is_empty()).then_some("none"),
        "tools": (!tools.is_empty()).then_some(tools),
    };
    body.set(wire.max_tokens, prompt.max_tokens);
    body.set("messages", messages(wire, prompt));
    prompt.add_settings(&mut body);
    Encoded { path: "/chat/completions".into(), headers: Vec::new(), body }
}

/// Ollama declares a function in the same form.
pub(in crate::wire) fn function(function: &Function) -> Node<'_> {
    let declaration =
        object! {"name": &function.name, "description": &function.description, "parameters": &function.input};
    object! {"type": "function", "function": function.with_body(declaration)}
}

fn messages<'a>(wire: &Chat, prompt: &'a Prompt<'a>) -> List<'a> {
    let (tool_set, marks) = (prompt.tool_set, Marks::new(prompt, "cache_control", is_claude(prompt.model)));
    let mut system = prompt.system.map(|system| message_of("system", system.into()));
    system.iter_mut().filter(|_| marks.system).for_each(|system| mark(wire, system, &marks.control));
    let mut messages = List::from_iter(system);
    // What one of our messages becomes.
    let mut written = Vec::new();
    let mut follows_tool = false;
    for (index, message) in prompt.messages.iter().enumerate() {
        let user = match message {
            Message::User(parts) => Some(content(parts)),
            Message::Answers(answers) => {
                written.extend(answers.iter().map(|answer| tool(wire, answer)));
                follows_tool = true;
                images(wire, answers)
            }
            Message::Native(blocks) => {
                let calls = blocks.iter().filter(|block| *block.role == BlockRole::Call);
                let calls = calls.map(|call| CALLS.replay(call, tool_set)).collect();
                written.push(assistant(wire, blocks.iter().filter_map(field), calls));
                None
            }
            Message::Foreign { text, calls } => {
                let calls = calls.iter().map(|call| foreign_call(wire, call, tool_set)).collect();
                written.push(assistant(wire, text.as_deref().map(|text| ("content", text.into())).into_iter(), calls));
                None
            }
        };
        follows_tool &= matches!(message, Message::User(_) | Message::Answers(_));
        if let Some(content) = user {
            if std::mem::take(&mut follows_tool) && wire.strict_history {
                written.push(message_of("assistant", "I have the results.".into()));
            }
            written.push(message_of("user", content));
        }
        if marks.previous == Some(index) || marks.last && index + 1 == prompt.messages.len() {
            // "cache_control cannot be set for empty text blocks"
            let is_empty = |content: &mut Node| matches!(content, Node::Raw(text) if text == r#""""# || text == "null");
            let last = written.iter_mut().rposition(|message| !is_empty(message.entry("content")));
            last.into_iter().for_each(|last| mark(wire, &mut written[last], &marks.control));
        }
        messages.extend(written.drain(..));
    }
    messages
}

/// Asks for the prompt to be cached up to the end of `message`.
fn mark(wire: &Chat, message: &mut Node<'_>, cache_control: &Json) {
    if wire.marks_messages {
        return message.set("cache_control", cache_control.clone());
    }
    let content = message.entry("content");
    if content.items().is_none() {
        *content = vec![object! {"type": "text", "text": std::mem::take(content)}].into();
    }
    let last = content.items().and_then(|parts| parts.last_mut());
    last.into_iter().for_each(|part| part.set("cache_control", cache_control.clone()));
}

fn message_of<'a>(role: &'a str, content: Node<'a>) -> Node<'a> {
    object! {"role": role, "content": content}
}

/// Text alone goes as a string, which hosts with no vision require.
fn content<'a>(parts: &'a [Part<'a>]) -> Node<'a> {
    let texts: Option<Vec<&Json>> =
        parts.iter().map(|part| if let Part::Text(text) = part { Some(&**text) } else { None }).collect();
    match texts.as_deref() {
        Some([text]) => (*text).into(),
        Some(texts) => texts.iter().map(|text| text.to_text()).collect::<Vec<_>>().join("\n\n").into(),
        None => parts.iter().map(part).collect(),
    }
}

fn part<'a>(part: &'a Part<'a>) -> Node<'a> {
    match part {
        Part::Text(text) => object! {"type": "text", "text": &**text},
        Part::Media(file) if file.is_pdf() => {
            object! {"type": "file", "file": object! {"filename": file.name(), "file_data": file.data_url()}}
        }
        Part::Media(file) => image(file.data_url()),
        Part::Upload(id) => object! {"type": "file", "file": object! {"file_id": *id}},
    }
}

fn image<'a>(url: String) -> Node<'a> {
    object! {"type": "image_url", "image_url": object! {"url": url}}
}

/// Takes apart a block that holds one field, without reading the value.
fn field<'a>(block: &'a Replayed<'a>) -> Option<(&'a str, Node<'a>)> {
    let (key, value) = block.json.get().strip_prefix("{\"")?.strip_suffix('}')?.split_once("\":")?;
    (*block.role != BlockRole::Call).then(|| (key, Node::Raw(value.into())))
}

fn assistant<'a>(wire: &Chat, fields: impl Iterator<Item = (&'a str, Node<'a>)>, calls: Vec<Node<'a>>) -> Node<'a> {
    let mut message = object! {
        "role": "assistant",
        "content": if calls.is_empty() { "".into() } else { Node::Raw("null".into()) },
        "reasoning_content": wire.needs_reasoning_content.then_some(""),
    };
    fields.for_each(|(key, value)| message.set(key, value));
    message.set("tool_calls", (!calls.is_empty()).then_some(calls));
    message
}

fn foreign_call<'a>(wire: &Chat, call: &'a ForeignCall<'a>, tool_set: &'a ToolSet) -> Node<'a> {
    let function = object! {"name": tool_set.declared_name(&call.name), "arguments": call.input.get()};
    object! {"id": foreign_id(wire, &call.id), "type": "function", "function": function}
}

fn foreign_id<'a>(wire: &Chat, id: &'a str) -> &'a str {
    if wire.strict_history { id.get(id.len().saturating_sub(9)..).unwrap_or(id) } else { id }
}

fn tool<'a>(wire: &Chat, answer: &'a Answer<'a>) -> Node<'a> {
    let id = if answer.native.is_some() { &*answer.id } else { foreign_id(wire, &answer.id) };
    let outcome = answer.outcome;
    let content = match wire.images || outcome.images.is_empty() {
        true => Node::from(&outcome.text),
        false => {
            format!("{}\n[The tool also returned images, which this model cannot read.]", outcome.text.to_text()).into()
        }
    };
    object! {"role": "tool", "tool_call_id": id, "content": content}
}

/// A tool's message holds text only, so its images follow in a user's.
fn images<'a>(wire: &Chat, answers: &'a [Answer<'a>]) -> Option<Node<'a>> {
    let mut parts = Vec::new();
    for answer in answers.iter().filter(|answer| wire.images && !answer.outcome.images.is_empty()) {
        parts.push(
            object! {"type": "text", "text": format!("[Output of the tool {}, not from the user:]", answer.name)},
        );
        parts.extend(answer.outcome.images.iter().map(|picture| image(picture.data_url())));
    }
    (!parts.is_empty()).then(|| parts.into())
}
