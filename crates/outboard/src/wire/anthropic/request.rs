//! Encodes a request.

use super::{Messages, runs_code};
use crate::{
    json::{Json, List, Node, object},
    message::{BlockRole, Citable},
    wire::{
        Answer, Encoded, Function, Message, Part, Prompt, ToolSet, Wire, cache::Marks, call::CallFormat,
        schema::StrictMode, segment,
    },
};

/// For the request that asks for a compaction, and for every later one, whose history starts with its block.
const COMPACTION_BETA: &str = "compact-2026-09-04";

const CALLS: CallFormat = CallFormat { arguments: "input", ..CallFormat::USUAL };

pub(super) fn encode<'a>(wire: &Messages, prompt: &'a Prompt<'a>) -> Encoded<'a> {
    let tool_set = prompt.tool_set;
    let provider_tools = tool_set.provider_tools.iter().map(|provider_tool| Node::from(&provider_tool.definition));
    let tools: Node = provider_tools.chain(tool_set.functions.iter().map(function)).collect();
    let format = prompt.schema.and_then(|schema| StrictMode::CLAUDE.form_of(schema));
    let format = format.map(|schema| object! {"type": "json_schema", "schema": schema});

    let marks = Marks::new(prompt, "cache_control", true);
    let system = prompt.system.map(|system| match marks.system {
        true => vec![object! {"type": "text", "text": system, "cache_control": marks.control.clone()}].into(),
        false => Node::from(system),
    });
    let messages = prompt.messages.iter().enumerate().map(|(index, sent)| {
        let is_last = index + 1 == prompt.messages.len();
        let is_marked = marks.previous == Some(index) || is_last && marks.last && !wire.caches_request;
        message(sent, tool_set, wire.cites_results(prompt.model), is_marked.then_some(&marks.control))
    });

    // A container id is refused on a request that cannot run code.
    let container_id = prompt.container.filter(|_| prompt.is_sandboxed || runs_code(tool_set));

    // Vertex misses the prompt cache unless `messages` comes after `system` and `tools`.
    let mut body = object! {
        "model": (!wire.vertex).then_some(prompt.model),
        "anthropic_version": wire.vertex.then_some("vertex-2023-10-16"),
        "max_tokens": prompt.max_tokens,
        "stream": prompt.stream,
        "cache_control": (marks.last && wire.caches_request).then(|| marks.control.clone()),
        "container": container_id.map(|id| container(id, tool_set)),
        "output_config": format.map(|format| object! {"format": format}),
        "tool_choice": (prompt.forbid_tools && !tool_set.is_empty()).then(|| object! {"type": "none"}),
        "compaction": prompt.compaction.map(|instructions| object! {"type": "summarize", "instructions": instructions}),
        "system": system,
        "tools": (!tool_set.is_empty()).then_some(tools),
        "messages": messages.collect::<List>(),
    };
    prompt.add_settings(&mut body);
    let path = match (wire.vertex, prompt.stream) {
        (false, _) => "/v1/messages".into(),
        (true, stream) => {
            let method = if stream { "streamRawPredict" } else { "rawPredict" };
            format!("/publishers/anthropic/models/{}:{method}", segment(prompt.model).to_string().replace("%40", "@"))
        }
    };
    let compacts = prompt.compaction.is_some() || matches!(prompt.messages.first(), Some(Message::Native(_)));
    let betas = tool_set.betas.iter().map(String::as_str).chain(compacts.then_some(COMPACTION_BETA));
    let betas = Vec::from_iter(betas).join(",");
    let headers = wire.beta_headers.iter().filter(|_| !betas.is_empty()).map(|name| (*name, betas.clone()));
    Encoded { path, headers: headers.collect(), body }
}

/// A provider tool's `container: {skills}` is merged in later, and would replace a bare id.
fn container<'a>(id: &'a str, tool_set: &ToolSet) -> Node<'a> {
    let mut bodies = tool_set.provider_tools.iter().filter_map(|provider_tool| provider_tool.body.as_ref());
    if bodies.any(|body| Node::from(body).get("container").is_some()) {
        object! {"id": id}
    } else {
        id.into()
    }
}

fn function(function: &Function) -> Node<'_> {
    function.with_body(object! {
        "name": &function.name,
        "description": &function.description,
        "input_schema": &function.input,
    })
}

/// The server joins neighbouring messages of one role, so they are sent as they are.
fn message<'a>(message: &'a Message<'a>, tool_set: &'a ToolSet, cites: bool, cache_control: Option<&Json>) -> Node<'a> {
    let (role, mut content): (_, Vec<Node>) = match message {
        Message::User(parts) => ("user", parts.iter().map(part).collect()),
        Message::Answers(answers) => ("user", answers.iter().map(|it| answer(it, cites)).collect()),
        Message::Native(blocks) => ("assistant", blocks.iter().map(|block| CALLS.replay(block, tool_set)).collect()),
        Message::Foreign { text: words, calls } => {
            let calls = calls.iter().map(|call| {
                object! {"type": "tool_use", "id": &call.id, "name": tool_set.declared_name(&call.name), "input": &*call.input}
            });
            ("assistant", words.as_deref().map(text).into_iter().chain(calls).collect())
        }
    };
    if let Some(cache_control) = cache_control {
        // Thinking takes no mark, and a block that we do not know may not.
        let last = match message {
            Message::Native(blocks) => {
                blocks.iter().rposition(|it| !matches!(it.role, BlockRole::Reasoning | BlockRole::Other))
            }
            _ => content.len().checked_sub(1),
        };
        last.into_iter().for_each(|last| content[last].set("cache_control", cache_control.clone()));
    }
    object! {"role": role, "content": content}
}

fn part<'a>(part: &'a Part<'a>) -> Node<'a> {
    match part {
        Part::Text(words) => text(&**words),
        Part::Media(file) => media(if file.is_pdf() { "document" } else { "image" }, file.media_type(), file.base64()),
        Part::Upload(id) => object! {"type": "container_upload", "file_id": *id},
    }
}

fn answer<'a>(answer: &'a Answer<'a>, cites: bool) -> Node<'a> {
    let outcome = answer.outcome;
    let is_from_code = answer.native.is_some_and(|call| call.is_from_code);
    let results = if cites && !is_from_code { outcome.citable() } else { Vec::new() };
    let content = if !results.is_empty() {
        results.into_iter().map(search_result).collect()
    } else if outcome.images.is_empty() {
        // "content cannot be empty if `is_error` is true"
        if outcome.is_error && outcome.text.is_blank() { "The tool failed.".into() } else { Node::from(&outcome.text) }
    } else if is_from_code {
        format!("{}\n[The tool also returned images, which code cannot be given.]", outcome.text.to_text()).into()
    } else {
        let images = outcome.images.iter().map(|image| media("image", &image.media_type, &image.data));
        (!outcome.text.is_blank()).then(|| text(&outcome.text)).into_iter().chain(images).collect()
    };
    object! {
        "type": "tool_result",
        "tool_use_id": &*answer.id,
        "toolset_name": answer.native.and_then(|call| call.echo.as_ref()),
        "content": content,
        "is_error": outcome.is_error.then_some(true),
    }
}

fn search_result(Citable { source, title, passages }: Citable<'_>) -> Node<'_> {
    object! {
        "type": "search_result",
        "source": source,
        "title": title,
        "content": Node::from_iter(passages.into_iter().map(text)),
        "citations": object! {"enabled": true},
    }
}

fn text<'a>(text: impl Into<Node<'a>>) -> Node<'a> {
    object! {"type": "text", "text": text.into()}
}

fn media<'a>(kind: &'a str, media_type: &'a str, data: impl Into<Node<'a>>) -> Node<'a> {
    object! {"type": kind, "source": object! {"type": "base64", "media_type": media_type, "data": data.into()}}
}
