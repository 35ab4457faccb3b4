//! Writes a translated answer.

use super::item::{self, item};
use crate::{
    answer::{Answer, Block, Call, Ending, Layout, Reason, Step, Work, add_cost},
    dialect::{Shown, Writer},
    events::Events,
    json::{EMPTY, Field, NULL, Node, Object, object, or_null},
    request::Form,
};

pub(super) const WRITER: Writer = Writer {
    layout: Layout::Spans,
    call_prefix: item::CALL,
    start: |shown, events| {
        ["response.created", "response.in_progress"].into_iter().for_each(|name| progress(name, shown, events))
    },
    step,
    // Codex counts only events that it can parse as signs of life.
    keep_alive: |shown, events| progress("response.in_progress", shown, events),
    finish,
    body: |shown, ending| finished(shown, ending).to_json(),
    entries: |answer| item::all(answer).map(|item| item.to_json()).collect(),
};

/// The request's fields that a response repeats, with their values if the request has none.
const REPEATED: &[(&str, &str)] = &[
    ("instructions", "null"),
    ("previous_response_id", "null"),
    ("tool_choice", r#""auto""#),
    ("parallel_tool_calls", "true"),
    ("truncation", r#""disabled""#),
    ("temperature", "1"),
    ("top_p", "1"),
    ("presence_penalty", "0"),
    ("frequency_penalty", "0"),
    ("top_logprobs", "0"),
    ("max_output_tokens", "null"),
    ("max_tool_calls", "null"),
    ("store", "true"),
    ("metadata", "{}"),
    ("safety_identifier", "null"),
    ("prompt_cache_key", "null"),
];

pub(super) fn send(name: &'static str, mut fields: Node<'_>, events: &mut Events) {
    fields.set("sequence_number", events.count);
    events.typed(name, fields);
}

fn progress(name: &'static str, shown: &Shown<'_>, events: &mut Events) {
    send(name, object! {"response": response(shown, "in_progress")}, events);
}

fn step(Shown { answer, .. }: &Shown<'_>, step: Step, events: &mut Events) {
    match step {
        Step::Start(index) if matches!(answer.blocks[index], Block::HostedResult(..)) => {}
        Step::Start(index) => start_item(&mut Item { answer, index, events }),
        Step::Delta(index, range) => {
            let (text, mut item) = (&answer.blocks[index].text()[range], Item { answer, index, events });
            match &answer.blocks[index] {
                Block::Text(_) => item
                    .send("response.output_text.delta", object! {"content_index": 0, "delta": text, "logprobs": EMPTY}),
                Block::Reasoning(_) => {
                    item.send("response.reasoning_summary_text.delta", object! {"summary_index": 0, "delta": text})
                }
                Block::Call(Call { form: Form::Function, .. }) => {
                    item.send("response.function_call_arguments.delta", object! {"delta": text})
                }
                Block::Call(Call { form: Form::Custom, .. }) => {
                    item.send("response.custom_tool_call_input.delta", object! {"delta": text})
                }
                _ => {}
            }
        }
        Step::Cite(index, number) => {
            let Block::Text(text) = &answer.blocks[index] else { return };
            let annotation = item::annotation(text, &text.citations[number]);
            let fields = object! {"content_index": 0, "annotation_index": number as u64, "annotation": annotation};
            Item { answer, index, events }.send("response.output_text.annotation.added", fields);
        }
        Step::End(index) => match &answer.blocks[index] {
            Block::HostedCall(_) => {}
            Block::HostedResult(call, _) => end_item(&mut Item { answer, index: *call, events }),
            _ => end_item(&mut Item { answer, index, events }),
        },
    }
}

/// Writes the events of one block's item.
struct Item<'a> {
    answer: &'a Answer,
    index: usize,
    events: &'a mut Events,
}

impl Item<'_> {
    fn send(&mut self, name: &'static str, mut fields: Node<'_>) {
        fields.set("item_id", item::id(self.answer, self.index));
        fields.set("output_index", item::position(self.answer, self.index));
        send(name, fields, self.events);
    }

    fn send_whole(&mut self, name: &'static str, is_done: bool) {
        let (answer, index) = (self.answer, self.index);
        send(
            name,
            object! {"output_index": item::position(answer, index), "item": item(answer, index, is_done)},
            self.events,
        );
    }
}

fn start_item(item: &mut Item<'_>) {
    item.send_whole("response.output_item.added", false);
    match &item.answer.blocks[item.index] {
        Block::Text(_) => {
            let empty = Default::default();
            item.send("response.content_part.added", object! {"content_index": 0, "part": item::output_text(&empty)});
        }
        Block::Reasoning(_) => {
            item.send(
                "response.reasoning_summary_part.added",
                object! {"summary_index": 0, "part": item::summary_text("")},
            );
        }
        Block::HostedCall(call) if call.work == Work::Code => {
            item.send("response.code_interpreter_call.in_progress", object! {})
        }
        Block::HostedCall(_) => {
            item.send("response.web_search_call.in_progress", object! {});
            item.send("response.web_search_call.searching", object! {});
        }
        _ => {}
    }
}

fn end_item(item: &mut Item<'_>) {
    match &item.answer.blocks[item.index] {
        Block::Text(text) => {
            item.send("response.output_text.done", object! {"content_index": 0, "text": &text.text, "logprobs": EMPTY});
            item.send("response.content_part.done", object! {"content_index": 0, "part": item::output_text(text)});
        }
        Block::Reasoning(text) => {
            item.send("response.reasoning_summary_text.done", object! {"summary_index": 0, "text": text});
            item.send(
                "response.reasoning_summary_part.done",
                object! {"summary_index": 0, "part": item::summary_text(text)},
            );
        }
        Block::Call(Call { form: Form::Function, name, input, .. }) => {
            item.send("response.function_call_arguments.done", object! {"name": name, "arguments": input});
        }
        Block::Call(Call { form: Form::Custom, input, .. }) => {
            item.send("response.custom_tool_call_input.done", object! {"input": input})
        }
        Block::HostedCall(call) if call.work == Work::Code => {
            item.send("response.code_interpreter_call.completed", object! {})
        }
        Block::HostedCall(_) => item.send("response.web_search_call.completed", object! {}),
        _ => {}
    }
    item.send_whole("response.output_item.done", true);
}

fn finish(shown: &Shown<'_>, ending: &Ending, events: &mut Events) {
    let name = if why_incomplete(ending).is_some() { "response.incomplete" } else { "response.completed" };
    send(name, object! {"response": finished(shown, ending)}, events);
}

fn why_incomplete(ending: &Ending) -> Option<&'static str> {
    match ending.reason {
        Reason::Length => Some("max_output_tokens"),
        Reason::Filter => Some("content_filter"),
        _ => None,
    }
}

fn finished<'a>(shown: &Shown<'a>, ending: &Ending) -> Node<'a> {
    let why = why_incomplete(ending);
    let mut response = response(shown, if why.is_some() { "incomplete" } else { "completed" });
    response.set("completed_at", or_null(why.is_none().then(|| jiff::Timestamp::now().as_second().unsigned_abs())));
    response.set("incomplete_details", or_null(why.map(|reason| object! {"reason": reason})));
    response.set("output", Node::from_iter(item::all(shown.answer)));
    response.set("usage", usage(ending));
    response
}

/// A response with no output yet. Open Responses requires each of its fields.
pub(super) fn response<'a>(&Shown { answer, request }: &Shown<'a>, status: &'a str) -> Node<'a> {
    let with_defaults = |key, mut defaults: Node<'a>| {
        defaults.merge(request.get(key).map_or(object! {}, Node::from));
        defaults
    };
    let mut response = object! {
        "id": answer.id("resp"),
        "object": "response",
        "created_at": answer.created,
        "completed_at": NULL,
        "status": status,
        "incomplete_details": NULL,
        "error": NULL,
        "model": &answer.model,
        "output": EMPTY,
        "usage": NULL,
        "background": false,
        "service_tier": "default",
        "reasoning": with_defaults("reasoning", object! {"effort": NULL, "summary": NULL}),
        "text": with_defaults("text", object! {"format": object! {"type": "text"}}),
        "tools": Node::from_iter(request.list("tools").unwrap_or_default().into_iter().map(repeated_tool)),
    };
    for (key, default) in REPEATED {
        response.set(key, request.get(key).map_or(Node::Raw((*default).into()), Node::from));
    }
    response
}

fn repeated_tool(definition: Field<'_>) -> Node<'_> {
    let mut repeated = Node::from(definition);
    let function = definition.object().ok().filter(|tool: &Object<'_>| tool.is("type", "function"));
    for key in ["description", "parameters", "strict"] {
        function.iter().filter(|tool| tool.get(key).is_none()).for_each(|_| repeated.set(key, NULL));
    }
    repeated
}

pub(super) fn usage(Ending { usage, cost, .. }: &Ending) -> Node<'static> {
    let (input, output) = (usage.input_tokens.unwrap_or(0), usage.output_tokens.unwrap_or(0));
    let (read, written) = (usage.cache_read_tokens.unwrap_or(0), usage.cache_write_tokens.unwrap_or(0));
    let mut node = object! {
        "input_tokens": input,
        "input_tokens_details": object! {"cached_tokens": read, "cache_write_tokens": written},
        "output_tokens": output,
        "output_tokens_details": object! {"reasoning_tokens": usage.reasoning_tokens.unwrap_or(0)},
        "total_tokens": input.saturating_add(output),
    };
    add_cost(&mut node, cost);
    node
}
