//! Encodes a request.

use super::{CONTINUATION, GenerateContent, is_legacy, schema};
use crate::{
    json::{List, Node, object},
    message::{BlockRole, Image},
    wire::{Answer, Encoded, Function, Message, Part, Prompt, Replayed, ToolSet, call::CallFormat, segment},
};

/// The base64 of `skip_thought_signature_validator`, which Google documents for calls that Gemini did not make.
const UNSIGNED: &str = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";

const CALLS: CallFormat = CallFormat {
    inside: Some("functionCall"),
    arguments: "args",
    as_text: false,
    punctuation: "_.:-",
    longest_name: 128,
};

pub(super) fn encode<'a>(wire: &GenerateContent, prompt: &'a Prompt<'a>) -> Encoded<'a> {
    let tool_set = prompt.tool_set;
    // No mode turns a built-in tool off.
    let provider_tools = if prompt.forbid_tools { &[][..] } else { &tool_set.provider_tools };
    let has_functions = !tool_set.functions.is_empty();
    let mut tools: Vec<_> = provider_tools.iter().map(|provider_tool| Node::from(&provider_tool.definition)).collect();
    tools.extend(
        has_functions
            .then(|| object! {"functionDeclarations": Node::from_iter(tool_set.functions.iter().map(function))}),
    );

    // Gemini 3 needs the flag for built-in tools beside functions, and only with it returns what a search read.
    let has_built_ins = !provider_tools.is_empty() || prompt.messages.iter().any(has_hosted_call);
    let shows_calls = has_built_ins && !wire.vertex && !is_legacy(prompt.model);
    let forbids_functions = prompt.forbid_tools && has_functions;
    let tool_config = object! {
        "includeServerSideToolInvocations": shows_calls.then_some(true),
        "functionCallingConfig": forbids_functions.then(|| object! {"mode": "NONE"}),
    };
    // "Forced function calling (ANY mode) with a response mime type: 'application/json' is unsupported"
    let schema = prompt.schema.filter(|_| !prompt.forces_call);
    let generation_config = object! {
        "maxOutputTokens": prompt.max_tokens,
        "responseMimeType": schema.map(|_| "application/json"),
        "responseJsonSchema": schema.map(schema::adapt),
    };

    // A response that has to be continued is asked for again by its token, without its output so far.
    let hops = prompt.messages.iter().rev().map_while(|it| it.continuation(CONTINUATION)).count();
    let mut body = object! {
        "systemInstruction": prompt.system.map(|system| object! {"parts": vec![text(system)]}),
        "tools": (!tools.is_empty()).then_some(tools),
        "toolConfig": (shows_calls || forbids_functions).then_some(tool_config),
        "generationConfig": (prompt.max_tokens.is_some() || schema.is_some()).then_some(generation_config),
        "contents": contents(wire, prompt.model, tool_set, &prompt.messages[..prompt.messages.len() - hops]),
        "continuationToken": prompt.messages.last().and_then(|it| it.continuation(CONTINUATION)).map(|token| Node::Raw(token.into())),
    };
    prompt.add_settings(&mut body);
    let method = if prompt.stream { "streamGenerateContent?alt=sse" } else { "generateContent" };
    Encoded { path: format!("{}:{method}", resource(wire, prompt.model)), headers: Vec::new(), body }
}

/// A name with a slash, such as `tunedModels/mine` or `publishers/google/models/gemini-3-pro`, brings its own collection.
pub(super) fn resource(wire: &GenerateContent, model: &str) -> String {
    let name = model.strip_prefix("models/").unwrap_or(model);
    let collection = match name.contains('/') {
        true => "",
        false if wire.vertex => "/publishers/google/models",
        false => "/models",
    };
    name.split('/').fold(collection.into(), |path, step| format!("{path}/{}", segment(step)))
}

fn function(function: &Function) -> Node<'_> {
    function.with_body(object! {
        "name": &function.name,
        "description": &function.description,
        "parametersJsonSchema": &function.input,
    })
}

fn has_hosted_call(message: &Message<'_>) -> bool {
    matches!(message, Message::Native(blocks) if blocks.iter().any(|block| matches!(block.role, BlockRole::Hosted(_))))
}

fn contents<'a>(wire: &GenerateContent, model: &str, tool_set: &ToolSet, messages: &'a [Message<'a>]) -> List<'a> {
    let is_legacy = is_legacy(model);
    let turn = messages.iter().rposition(|message| matches!(message, Message::User(_))).unwrap_or(0);
    let mut contents: Vec<(&str, Vec<Node>)> = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        // "Function call is missing a thought_signature": the first call of each step of the current turn needs one.
        let needs_signature = index > turn && !is_legacy;
        let written: Vec<_> = match message {
            Message::User(parts) => {
                contents.push(("user", parts.iter().map(part).collect()));
                continue;
            }
            Message::Answers(answers) => {
                // Gemini 2 takes images in a function's response only for computer use.
                let nests = |answer: &Answer| !is_legacy || is_computers(answer);
                contents.push(("user", answers.iter().map(|it| answer(wire, tool_set, it, nests(it))).collect()));
                let loose = answers.iter().filter(|answer| !nests(answer)).flat_map(|answer| &answer.outcome.images);
                contents.push(("user", loose.map(image).collect()));
                continue;
            }
            Message::Native(blocks) => replay(blocks, tool_set, needs_signature),
            Message::Foreign { text: words, calls } => {
                let calls = calls.iter().enumerate().map(|(index, call)| {
                    let id = (!wire.vertex).then_some(&call.id);
                    object! {
                        "functionCall": object! {"id": id, "name": CALLS.name(&call.name, tool_set), "args": &*call.input},
                        "thoughtSignature": (needs_signature && index == 0).then_some(UNSIGNED),
                    }
                });
                words.as_deref().map(text).into_iter().chain(calls).collect()
            }
        };
        match contents.last_mut() {
            Some(("model", parts)) => parts.extend(written),
            _ => contents.push(("model", written)),
        }
    }
    let filled = contents.into_iter().filter(|(_, parts)| !parts.is_empty());
    filled.map(|(role, parts)| object! {"role": role, "parts": parts}).collect()
}

fn replay<'a>(blocks: &'a [Replayed<'a>], tool_set: &ToolSet, needs_signature: bool) -> Vec<Node<'a>> {
    let is_part = |block: &&Replayed| !block.json.get().starts_with(CONTINUATION);
    // A signature may cover its call, so a call that had to change goes as one that Gemini did not make.
    let unsigned = |mut call: Node<'a>| {
        call.take("thoughtSignature");
        call
    };
    let part = |block| CALLS.mended(block, tool_set).map_or_else(|| Node::from(block), unsigned);
    let mut parts: Vec<_> = blocks.iter().filter(is_part).map(part).collect();
    let first_call = blocks.iter().position(|block| *block.role == BlockRole::Call).filter(|_| needs_signature);
    if let Some(call) = first_call.and_then(|index| parts.get_mut(index))
        && call.get("thoughtSignature").is_none()
    {
        call.set("thoughtSignature", UNSIGNED);
    }
    parts
}

fn part<'a>(part: &'a Part<'a>) -> Node<'a> {
    match part {
        Part::Text(words) => text(&**words),
        Part::Media(file) => media(file.media_type(), file.base64()),
        Part::Upload(_) => Node::Absent,
    }
}

fn is_computers(answer: &Answer<'_>) -> bool {
    answer.native.is_some_and(|call| call.provider_tool.is_some())
}

fn answer<'a>(wire: &GenerateContent, tool_set: &ToolSet, answer: &'a Answer<'a>, nests_images: bool) -> Node<'a> {
    let outcome = answer.outcome;
    // A `$ref` key is read as a reference to an attached part, and fails the request.
    let value = if outcome.value.get().contains(r#""$ref""#) { &outcome.text } else { &outcome.value };
    let response = match outcome.is_error {
        true => object! {"error": value},
        // The model looks for `url` at the top.
        false if is_computers(answer) && value.is_object() => value.into(),
        false => object! {"output": value},
    };
    let id = answer.native.map_or((!wire.vertex).then_some(&*answer.id), |call| call.wire_id.as_deref());
    let images =
        (nests_images && !outcome.images.is_empty()).then(|| Node::from_iter(outcome.images.iter().map(image)));
    let name = CALLS.name(&answer.name, tool_set);
    object! {"functionResponse": object! {"id": id, "name": name, "response": response, "parts": images}}
}

fn text<'a>(text: impl Into<Node<'a>>) -> Node<'a> {
    object! {"text": text.into()}
}

fn image(image: &Image) -> Node<'_> {
    media(&image.media_type, &image.data)
}

fn media<'a>(media_type: &'a str, data: impl Into<Node<'a>>) -> Node<'a> {
    object! {"inlineData": object! {"mimeType": media_type, "data": data.into()}}
}
