//! Writes a translated answer. It has one text, and no place for hosted calls.

use outboard::Json;

use crate::{
    answer::{Answer, Block, Call, Ending, Layout, Reason, Step, Text, add_cost},
    dialect::{Shown, Writer},
    events::Events,
    json::{EMPTY, NULL, Node, Object, object, or_null},
    request::Form,
};

pub(super) const WRITER: Writer = Writer {
    layout: Layout::Spans,
    call_prefix: CALL,
    start: |shown, events| delta(shown.answer, object! {"role": "assistant", "content": ""}, events),
    step,
    keep_alive: |_, events| events.comment(),
    finish,
    body,
    entries: |answer| vec![message(answer).to_json()],
};

const CALL: &str = "call";
const BREAK: &str = "\n\n";

fn step(Shown { answer, .. }: &Shown<'_>, step: Step, events: &mut Events) {
    let numbered = |index: usize, mut call: Node<'_>| {
        call.set("index", answer.calls().take_while(|(at, _)| *at < index).count() as u64);
        object! {"tool_calls": vec![call.into_owned()]}
    };
    let change = match step {
        Step::Start(index) => match &answer.blocks[index] {
            Block::Call(call) => numbered(index, tool_call(answer, index, call, "")),
            Block::Text(_) if texts(answer).any(|(at, gap, _)| at == index && !gap.is_empty()) => {
                object! {"content": BREAK}
            }
            _ => return,
        },
        Step::Delta(index, range) => match (&answer.blocks[index], &answer.blocks[index].text()[range]) {
            (Block::Call(Call { form: Form::Custom, .. }), text) => {
                numbered(index, object! {"custom": object! {"input": text}})
            }
            (Block::Call(_), text) => numbered(index, object! {"function": object! {"arguments": text}}),
            (Block::Reasoning(_), text) => object! {"reasoning_content": text},
            (_, text) => object! {"content": text},
        },
        Step::Cite(..) | Step::End(_) => return,
    };
    delta(answer, change, events);
}

fn delta(answer: &Answer, change: Node<'_>, events: &mut Events) {
    let choice = object! {"index": 0, "delta": change, "finish_reason": NULL};
    events.unnamed(&completion(answer, "chat.completion.chunk", vec![choice].into(), Node::Absent));
}

/// A chunk with no choices breaks clients that did not ask for one, so they get the usage with the finish reason.
fn finish(Shown { answer, request }: &Shown<'_>, ending: &Ending, events: &mut Events) {
    if let Some(annotations) = annotations(answer) {
        delta(answer, object! {"annotations": annotations}, events);
    }
    let choices =
        vec![object! {"index": 0, "delta": object! {}, "finish_reason": finish_reason(&ending.reason)}].into();
    if wants_usage(request) {
        events.unnamed(&completion(answer, "chat.completion.chunk", choices, Node::Absent));
        events.unnamed(&completion(answer, "chat.completion.chunk", EMPTY, usage(ending)));
    } else {
        events.unnamed(&completion(answer, "chat.completion.chunk", choices, usage(ending)));
    }
    events.raw("", "[DONE]");
}

pub(super) fn wants_usage(request: &Object<'_>) -> bool {
    let options = request.object("stream_options").ok().flatten();
    options.is_some_and(|options| options.get("include_usage").is_some_and(|flag| flag.raw() == "true"))
}

fn body(Shown { answer, .. }: &Shown<'_>, ending: &Ending) -> Json {
    let reason = finish_reason(&ending.reason);
    let choice = object! {"index": 0, "message": message(answer), "logprobs": NULL, "finish_reason": reason};
    completion(answer, "chat.completion", vec![choice].into(), usage(ending)).to_json()
}

fn completion<'a>(answer: &'a Answer, kind: &'a str, choices: Node<'a>, usage: Node<'a>) -> Node<'a> {
    let id = format!("chatcmpl-{}", answer.id);
    object! {"id": id, "object": kind, "created": answer.created, "model": &answer.model, "choices": choices, "usage": usage}
}

fn message(answer: &Answer) -> Node<'_> {
    let content: String = texts(answer).flat_map(|(_, gap, text)| [gap, &text.text]).collect();
    let calls: Vec<_> = answer.calls().map(|(index, call)| tool_call(answer, index, call, &call.input)).collect();
    let reasoning: String =
        answer.blocks.iter().filter(|it| matches!(it, Block::Reasoning(_))).map(Block::text).collect();
    object! {
        "role": "assistant",
        "content": or_null(Some(content).filter(|content| !content.is_empty() || calls.is_empty())),
        "refusal": NULL,
        "reasoning_content": Some(reasoning).filter(|reasoning| !reasoning.is_empty()),
        "annotations": annotations(answer),
        "tool_calls": Some(calls).filter(|calls| !calls.is_empty()),
    }
}

/// Each text with its block's index, and what goes before it in the joined text.
fn texts(answer: &Answer) -> impl Iterator<Item = (usize, &'static str, &Text)> {
    let mut has_text = false;
    answer.blocks.iter().enumerate().filter_map(move |(index, block)| {
        let Block::Text(text) = block else { return None };
        let is_apart = std::mem::replace(&mut has_text, true) && text.starts_paragraph;
        Some((index, if is_apart { BREAK } else { "" }, text))
    })
}

fn annotations(answer: &Answer) -> Option<Vec<Node<'_>>> {
    let (mut annotations, mut offset) = (Vec::new(), 0);
    for (_, gap, text) in texts(answer) {
        offset += gap.len() as u64;
        for source in &text.citations {
            let ((start, end), title) = (text.span(source), source.title.as_ref().or(source.url.as_ref()));
            let page = object! {"url": source.url.as_ref(), "title": title, "start_index": offset + start, "end_index": offset + end};
            annotations.push(object! {"type": "url_citation", "url_citation": page});
        }
        offset += text.text.chars().count() as u64;
    }
    Some(annotations).filter(|annotations| !annotations.is_empty())
}

fn tool_call<'a>(answer: &Answer, index: usize, call: &'a Call, input: &'a str) -> Node<'a> {
    let id = answer.block_id(CALL, index);
    match call.form {
        Form::Custom => object! {"id": id, "type": "custom", "custom": object! {"name": &call.name, "input": input}},
        _ => object! {"id": id, "type": "function", "function": object! {"name": &call.name, "arguments": input}},
    }
}

fn finish_reason(reason: &Reason) -> &'static str {
    match reason {
        Reason::Stop | Reason::StopSequence(_) => "stop",
        Reason::Calls => "tool_calls",
        Reason::Length => "length",
        Reason::Filter => "content_filter",
    }
}

fn usage(Ending { usage, cost, .. }: &Ending) -> Node<'static> {
    let (input, output) = (usage.input_tokens.unwrap_or(0), usage.output_tokens.unwrap_or(0));
    let mut node = object! {
        "prompt_tokens": input,
        "completion_tokens": output,
        "total_tokens": input.saturating_add(output),
        "prompt_tokens_details": object! {"cached_tokens": usage.cache_read_tokens.unwrap_or(0)},
        "completion_tokens_details": object! {"reasoning_tokens": usage.reasoning_tokens.unwrap_or(0)},
    };
    add_cost(&mut node, cost);
    node
}
