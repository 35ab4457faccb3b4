//! Encodes a request.

use super::{Responses, client};
use crate::{
    json::{List, Node, object},
    message::BlockRole,
    wire::{
        DeclaredTool, Encoded, Function, Message, Part, Prompt, Replayed, ToolSet,
        call::CallFormat,
        openai::{self, settings::FEWEST_OUTPUT_TOKENS},
    },
};

const CALLS: CallFormat = CallFormat { as_text: true, ..CallFormat::USUAL };

pub(super) fn encode<'a>(wire: &Responses, prompt: &'a Prompt<'a>) -> Encoded<'a> {
    let tool_set = prompt.tool_set;
    let uploads = uploads(prompt);
    let provider_tools = tool_set.provider_tools.iter().map(|provider_tool| definition(provider_tool, &uploads));
    let tools: Node = provider_tools.chain(tool_set.functions.iter().map(function)).collect();
    let mut input = List::default();
    prompt.messages.iter().for_each(|message| add(wire, message, tool_set, &mut input));
    // This route has a prompt of its own, so `instructions` are the conversation's.
    if prompt.compaction.is_some() {
        let body = object! {"model": prompt.model, "instructions": prompt.system, "input": input};
        return Encoded { path: "/responses/compact".into(), headers: Vec::new(), body };
    }

    let format = prompt.schema.and_then(|schema| openai::request::json_schema(prompt.model, schema));
    let (text, response_format) = match format {
        Some(schema) if wire.response_format => (None, Some(object! {"type": "json_schema", "json_schema": schema})),
        Some(mut schema) => {
            schema.set("type", "json_schema");
            (Some(object! {"format": schema}), None)
        }
        None => (None, None),
    };
    let mut body = object! {
        "model": prompt.model,
        "stream": prompt.stream,
        "store": false,
        "include": include(wire, prompt),
        "max_output_tokens": prompt.max_tokens.map(|tokens| tokens.max(FEWEST_OUTPUT_TOKENS)),
        "max_tool_calls": prompt.max_tool_calls.zip(wire.most_calls).map(|(left, most)| left.min(most)),
        "text": text,
        "response_format": response_format,
        "tool_choice": (prompt.forbid_tools && !tool_set.is_empty()).then_some("none"),
        "instructions": prompt.system,
        "tools": (!tool_set.is_empty()).then_some(tools),
        "input": input,
    };
    prompt.add_settings(&mut body);
    Encoded { path: "/responses".into(), headers: Vec::new(), body }
}

fn include(wire: &Responses, prompt: &Prompt<'_>) -> Option<Vec<Node<'static>>> {
    let reasons = reasons(wire, prompt);
    let declares = |tool: &str| {
        tool.is_empty()
            || prompt.tool_set.provider_tools.iter().any(|provider_tool| provider_tool.kind.starts_with(tool))
    };
    let wanted = wire.includes.iter().filter(|include| declares(include.tool) && (reasons || !include.needs_reasoning));
    Some(wanted.map(|include| include.value.into()).collect::<Vec<_>>()).filter(|values| !values.is_empty())
}

/// Whether the model is taken to reason. A deployment is only if its name or the user's settings say so.
fn reasons(wire: &Responses, prompt: &Prompt<'_>) -> bool {
    let model = prompt.model.rsplit('/').next().unwrap_or_default().trim_start_matches("ft:");
    if !wire.has_deployments {
        return !["gpt-3", "gpt-4", "chatgpt-"].iter().any(|old| model.starts_with(old)) && !model.contains("-chat");
    }
    let model = model.to_ascii_lowercase();
    let version = model.split_once("gpt").map(|(_, rest)| rest.trim_start_matches(['-', '_']));
    let is_named = version.is_some_and(|version| version.starts_with(['5', '6', '7', '8', '9']))
        || matches!(model.split('-').next(), Some("o1" | "o3" | "o4" | "codex"));
    is_named && !model.contains("chat")
        || prompt.bodies().chain(&prompt.settings).any(|body| Node::from(body).get("reasoning").is_some())
}

/// Where the definition of a tool that starts its own container lists the files to put in it.
pub(super) fn file_slot(provider_tool: &DeclaredTool) -> Option<&'static str> {
    let is = |pointer, kind| provider_tool.text(pointer).as_deref() == Some(kind);
    match &*provider_tool.kind {
        "code_interpreter" if is("/container/type", "auto") => Some("container.file_ids"),
        "shell" if is("/environment/type", "container_auto") => Some("environment.file_ids"),
        _ => None,
    }
}

fn uploads<'a>(prompt: &Prompt<'a>) -> Vec<&'a str> {
    let mut ids = Vec::new();
    for message in &prompt.messages {
        let Message::User(parts) = message else { continue };
        for part in parts {
            match part {
                Part::Upload(id) if !ids.contains(id) => ids.push(*id),
                _ => {}
            }
        }
    }
    ids
}

fn definition<'a>(provider_tool: &'a DeclaredTool, uploads: &[&'a str]) -> Node<'a> {
    let mut definition = Node::from(&provider_tool.definition);
    if !uploads.is_empty()
        && let Some(slot) = file_slot(provider_tool)
    {
        definition.at(slot).merge(uploads.iter().copied().collect());
    }
    definition
}

/// `strict` defaults to true, which would make every optional property required.
fn function(function: &Function) -> Node<'_> {
    function.with_body(object! {
        "type": "function",
        "name": &function.name,
        "description": &function.description,
        "parameters": &function.input,
        "strict": false,
    })
}

fn add<'a>(wire: &Responses, message: &'a Message<'a>, tool_set: &'a ToolSet, input: &mut List<'a>) {
    match message {
        Message::User(parts) => input.push(message_of("user", parts.iter().map(part).collect())),
        Message::Answers(answers) => input.extend(client::answers(answers)),
        Message::Native(items) => input.extend(items.iter().map(|item| replay(wire, item, tool_set))),
        // An item that we write has no `id`: the API would look for the reasoning that went with it.
        Message::Foreign { text, calls } => {
            input.extend(text.as_deref().map(|text| message_of("assistant", text.into())));
            input.extend(calls.iter().map(|call| {
                let name = tool_set.declared_name(&call.name);
                object! {"type": "function_call", "call_id": &call.id, "name": name, "arguments": call.input.get()}
            }));
        }
    }
}

fn replay<'a>(wire: &Responses, item: &'a Replayed<'a>, tool_set: &ToolSet) -> Node<'a> {
    // In other calls, such as a shell's, the model chooses no name.
    let is_named = || matches!(item.json.text_at("/type").as_deref(), Some("function_call" | "custom_tool_call"));
    match item.role {
        BlockRole::Call if is_named() => CALLS.replay(item, tool_set),
        BlockRole::Text if !wire.replays_items => as_plain_input(item),
        _ => item.into(),
    }
}

fn as_plain_input<'a>(item: &'a Replayed<'a>) -> Node<'a> {
    let message = item.json.to_value();
    let texts = message["content"].as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
    message_of("assistant", texts.collect::<String>().into())
}

/// Azure's Foundry needs the `type` that OpenAI takes for granted.
fn message_of<'a>(role: &'a str, content: Node<'a>) -> Node<'a> {
    object! {"type": "message", "role": role, "content": content}
}

fn part<'a>(part: &'a Part<'a>) -> Node<'a> {
    match part {
        Part::Text(text) => client::text(&**text),
        Part::Media(file) if file.is_pdf() => {
            object! {"type": "input_file", "filename": file.name(), "file_data": file.data_url()}
        }
        Part::Media(file) => client::image(file.data_url()),
        Part::Upload(id) => client::text(format!("[The attached file {id} is in the container, under /mnt/data.]")),
    }
}
