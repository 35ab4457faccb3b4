//! Encodes a request.

use super::{CONTINUATION, Interactions};
use crate::{
    json::{List, Node, object},
    message::BlockRole,
    wire::{Answer, Encoded, Function, Message, Part, Prompt, Replayed, ToolSet, call::CallFormat, google},
};

/// Google documents this signature for calls that Gemini did not make.
const STAND_IN_THOUGHT: &str = r#"{"type":"thought","signature":"skip_thought_signature_validator"}"#;

const CALLS: CallFormat = CallFormat { punctuation: "_.:-", longest_name: 128, ..CallFormat::USUAL };

pub(super) fn encode<'a>(wire: &Interactions, prompt: &'a Prompt<'a>) -> Encoded<'a> {
    let tool_set = prompt.tool_set;
    // No tool choice turns a built-in tool off.
    let provider_tools = if prompt.forbid_tools { &[][..] } else { &tool_set.provider_tools };
    let definitions = provider_tools.iter().map(|provider_tool| Node::from(&provider_tool.definition));
    let tools: Vec<_> = definitions.chain(tool_set.functions.iter().map(function)).collect();

    let mut body = if wire.is_agent { for_agent(prompt) } else { for_model(prompt) };
    body.set("stream", prompt.stream);
    body.set("tools", (!tools.is_empty()).then_some(tools));
    body.set(
        "continuation_token",
        prompt.messages.last().and_then(|it| it.continuation(CONTINUATION)).map(|token| Node::Raw(token.into())),
    );
    body.set("input", input(prompt, wire.is_agent.then(|| instructions(prompt)).flatten()));
    prompt.add_settings(&mut body);
    Encoded { path: "/interactions".into(), headers: Vec::new(), body }
}

fn for_model<'a>(prompt: &'a Prompt<'a>) -> Node<'a> {
    let forbids_functions = prompt.forbid_tools && !prompt.tool_set.functions.is_empty();
    let config = object! {"max_output_tokens": prompt.max_tokens, "tool_choice": forbids_functions.then_some("none")};
    // Gemini refuses a forced call beside a schema for the answer.
    let schema = prompt.schema.filter(|_| !prompt.forces_call).map(google::schema::adapt);
    object! {
        "model": prompt.model.strip_prefix("models/").unwrap_or(prompt.model),
        "store": false,
        "system_instruction": prompt.system,
        "generation_config": (prompt.max_tokens.is_some() || forbids_functions).then_some(config),
        "response_format": schema.map(|it| object! {"type": "text", "mime_type": "application/json", "schema": it}),
    }
}

/// Without summaries of its thinking, an agent's stream is silent until the report comes.
fn for_agent<'a>(prompt: &'a Prompt<'a>) -> Node<'a> {
    object! {
        "agent": prompt.model,
        "agent_config": object! {"type": "deep-research", "thinking_summaries": "auto"},
    }
}

/// "The 'system_instruction' parameter is not supported for the deep-research-preview-04-2026 agent. Please include
/// any specific instructions in the 'input' prompt instead."
fn instructions(prompt: &Prompt<'_>) -> Option<String> {
    let format = prompt.schema.map(|schema| {
        format!("Give your final answer as JSON that fits this schema, and write nothing else:\n{}", schema.get())
    });
    let all: Vec<_> = prompt.system.into_iter().chain(format.as_deref()).collect();
    (!all.is_empty()).then(|| all.join("\n\n"))
}

fn function(function: &Function) -> Node<'_> {
    function.with_body(object! {
        "type": "function",
        "name": &function.name,
        "description": &function.description,
        "parameters": &function.input,
    })
}

/// The history as steps. The `instructions` open the user's last message.
fn input<'a>(prompt: &'a Prompt<'a>, mut instructions: Option<String>) -> List<'a> {
    // A response that has to be continued is asked for again by its token, without its output so far.
    let continued = prompt.messages.iter().rev().map_while(|it| it.continuation(CONTINUATION)).count();
    let (messages, tool_set) = (&prompt.messages[..prompt.messages.len() - continued], prompt.tool_set);
    let turn = messages.iter().rposition(|message| matches!(message, Message::User(_))).unwrap_or(0);
    let mut steps = List::default();
    for (index, message) in messages.iter().enumerate() {
        // In the current turn, the calls of each response must follow a signed thought.
        if index > turn && has_unsigned_call(message) {
            steps.push(Node::Raw(STAND_IN_THOUGHT.into()));
        }
        match message {
            Message::User(parts) => {
                let content = instructions.take_if(|_| index == turn).map(text).into_iter();
                let content: Node = content.chain(parts.iter().map(part)).collect();
                steps.push(object! {"type": "user_input", "content": content});
            }
            Message::Answers(answers) => steps.extend(answers.iter().map(|answer| result(answer, tool_set))),
            Message::Native(blocks) => {
                let own = blocks.iter().filter(|block| !block.json.get().starts_with(CONTINUATION));
                steps.extend(own.map(|block| CALLS.replay(block, tool_set)));
            }
            Message::Foreign { text: words, calls } => {
                steps.extend(words.as_deref().map(|it| object! {"type": "model_output", "content": vec![text(it)]}));
                steps.extend(calls.iter().map(|call| {
                    let name = CALLS.name(&call.name, tool_set);
                    object! {"type": "function_call", "id": &call.id, "name": name, "arguments": &*call.input}
                }));
            }
        }
    }
    steps
}

fn has_unsigned_call(message: &Message<'_>) -> bool {
    let is_thought_or_call = |block: &&Replayed| matches!(block.role, BlockRole::Reasoning | BlockRole::Call);
    match message {
        Message::Native(blocks) => blocks.iter().find(is_thought_or_call).is_some_and(|it| *it.role == BlockRole::Call),
        Message::Foreign { calls, .. } => !calls.is_empty(),
        Message::User(_) | Message::Answers(_) => false,
    }
}

fn part<'a>(part: &'a Part<'a>) -> Node<'a> {
    match part {
        Part::Text(words) => text(&**words),
        Part::Media(file) => media(file.media_type(), file.base64()),
        Part::Upload(_) => Node::Absent,
    }
}

fn result<'a>(answer: &'a Answer<'a>, tool_set: &ToolSet) -> Node<'a> {
    let outcome = answer.outcome;
    let images = outcome.images.iter().map(|image| media(&image.media_type, &image.data));
    let result = match outcome.images.is_empty() {
        true => Node::from(&outcome.text),
        false => outcome.has_text().then(|| text(&outcome.text)).into_iter().chain(images).collect(),
    };
    object! {
        "type": "function_result",
        "call_id": &*answer.id,
        "name": CALLS.name(&answer.name, tool_set),
        "is_error": outcome.is_error.then_some(true),
        "result": result,
    }
}

fn text<'a>(text: impl Into<Node<'a>>) -> Node<'a> {
    object! {"type": "text", "text": text.into()}
}

fn media<'a>(media_type: &'a str, data: impl Into<Node<'a>>) -> Node<'a> {
    let kind = media_type.split('/').next().filter(|kind| matches!(*kind, "image" | "audio" | "video"));
    object! {"type": kind.unwrap_or("document"), "mime_type": media_type, "data": data.into()}
}
