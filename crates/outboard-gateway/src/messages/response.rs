//! Writes a translated answer.

use outboard::{
    Json, Source, Usage,
    message::{HostedResult, Page},
};

use crate::{
    answer::{Answer, Block, Ending, HostedCall, Layout, Reason, Step, Work, add_cost},
    dialect::{Shown, Writer},
    events::Events,
    ids::MARK,
    json::{EMPTY, NULL, Node, object, or_null},
};

pub(super) const WRITER: Writer =
    Writer { layout: Layout::Blocks, call_prefix: CALL, start, step, keep_alive, finish, body, entries };

const CALL: &str = "toolu";
const HOSTED_CALL: &str = "srvtoolu";

fn start(shown: &Shown<'_>, events: &mut Events) {
    let message = message(shown.answer, EMPTY, (NULL, NULL), object! {"input_tokens": 0, "output_tokens": 0});
    events.typed("message_start", object! {"message": message});
}

fn step(Shown { answer, .. }: &Shown<'_>, step: Step, events: &mut Events) {
    match step {
        Step::Start(index) => {
            let block = match &answer.blocks[index] {
                Block::Text(_) => object! {"type": "text", "text": ""},
                Block::Reasoning(_) => object! {"type": "thinking", "thinking": "", "signature": ""},
                Block::Call(call) => tool_use("tool_use", answer.block_id(CALL, index), &call.name, object! {}),
                Block::HostedCall(call) => server_tool_use(answer, index, call, object! {}),
                Block::HostedResult(..) => block(answer, index),
            };
            events.typed("content_block_start", object! {"index": index as u64, "content_block": block});
        }
        Step::Delta(index, range) => {
            let text = &answer.blocks[index].text()[range];
            let change = match &answer.blocks[index] {
                Block::Reasoning(_) => object! {"type": "thinking_delta", "thinking": text},
                Block::Call(_) => object! {"type": "input_json_delta", "partial_json": text},
                _ => object! {"type": "text_delta", "text": text},
            };
            delta(index, change, events);
        }
        Step::Cite(index, number) => {
            if let Block::Text(text) = &answer.blocks[index] {
                delta(
                    index,
                    object! {"type": "citations_delta", "citation": citation(&text.citations[number])},
                    events,
                );
            }
        }
        Step::End(index) => {
            match &answer.blocks[index] {
                Block::Reasoning(_) => delta(index, object! {"type": "signature_delta", "signature": MARK}, events),
                Block::HostedCall(call) => {
                    let input = hosted_input(call).to_json();
                    delta(index, object! {"type": "input_json_delta", "partial_json": input.get()}, events);
                }
                _ => {}
            }
            events.typed("content_block_stop", object! {"index": index as u64});
        }
    }
}

fn delta(index: usize, change: Node<'_>, events: &mut Events) {
    events.typed("content_block_delta", object! {"index": index as u64, "delta": change});
}

fn keep_alive(_: &Shown<'_>, events: &mut Events) {
    events.typed("ping", object! {});
}

fn finish(shown: &Shown<'_>, ending: &Ending, events: &mut Events) {
    let (reason, sequence) = stop(&ending.reason);
    let change = object! {"stop_reason": reason, "stop_sequence": sequence};
    events.typed("message_delta", object! {"delta": change, "usage": usage(shown.answer, ending)});
    events.typed("message_stop", object! {});
}

fn body(Shown { answer, .. }: &Shown<'_>, ending: &Ending) -> Json {
    message(answer, content(answer), stop(&ending.reason), usage(answer, ending)).to_json()
}

fn entries(answer: &Answer) -> Vec<Json> {
    vec![object! {"role": "assistant", "content": content(answer)}.to_json()]
}

fn message<'a>(answer: &'a Answer, content: Node<'a>, stop: (Node<'a>, Node<'a>), usage: Node<'a>) -> Node<'a> {
    object! {
        "id": answer.id("msg"),
        "type": "message",
        "role": "assistant",
        "model": &answer.model,
        "content": content,
        "stop_reason": stop.0,
        "stop_sequence": stop.1,
        "usage": usage,
    }
}

fn stop(reason: &Reason) -> (Node<'_>, Node<'_>) {
    match reason {
        Reason::Stop => ("end_turn".into(), NULL),
        Reason::StopSequence(sequence) => ("stop_sequence".into(), sequence.into()),
        Reason::Calls => ("tool_use".into(), NULL),
        Reason::Length => ("max_tokens".into(), NULL),
        Reason::Filter => ("refusal".into(), NULL),
    }
}

/// Anthropic counts cached tokens apart from the input.
fn usage(answer: &Answer, Ending { usage, cost, .. }: &Ending) -> Node<'static> {
    let (read, written) = (usage.cache_read_tokens.unwrap_or(0), usage.cache_write_tokens.unwrap_or(0));
    let uses = |counter, work| answer.count(work).max(usage.server_tool_use.get(counter).copied().unwrap_or(0));
    let mut node = object! {
        "input_tokens": usage.input_tokens.unwrap_or(0).saturating_sub(read.saturating_add(written)),
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": read,
        "output_tokens": usage.output_tokens.unwrap_or(0),
        "server_tool_use": object! {
            "web_search_requests": uses(Usage::WEB_SEARCH_REQUESTS, Work::Search),
            "web_fetch_requests": uses(Usage::WEB_FETCH_REQUESTS, Work::Fetch),
        },
    };
    add_cost(&mut node, cost);
    node
}

fn content(answer: &Answer) -> Node<'_> {
    (0..answer.blocks.len()).map(|index| block(answer, index)).collect()
}

fn block(answer: &Answer, index: usize) -> Node<'_> {
    match &answer.blocks[index] {
        Block::Text(text) => {
            let citations = (!text.citations.is_empty()).then(|| text.citations.iter().map(citation).collect::<Node>());
            object! {"type": "text", "text": &text.text, "citations": citations}
        }
        Block::Reasoning(text) => object! {"type": "thinking", "thinking": text, "signature": MARK},
        Block::Call(call) => tool_use("tool_use", answer.block_id(CALL, index), &call.name, call.object()),
        Block::HostedCall(call) => server_tool_use(answer, index, call, hosted_input(call)),
        Block::HostedResult(call_index, result) => {
            let call = answer.hosted_call(*call_index);
            let kind = format!("{}_tool_result", tool_name(call.work));
            let failure = || object! {"type": format!("{kind}_error"), "error_code": "unavailable"};
            let content = result_content(call, result).unwrap_or_else(failure);
            object! {"type": kind, "tool_use_id": answer.block_id(HOSTED_CALL, *call_index), "content": content}
        }
    }
}

fn tool_use<'a>(kind: &'a str, id: String, name: &'a str, input: Node<'a>) -> Node<'a> {
    object! {"type": kind, "id": id, "name": name, "input": input}
}

fn server_tool_use<'a>(answer: &Answer, index: usize, call: &HostedCall, input: Node<'a>) -> Node<'a> {
    tool_use("server_tool_use", answer.block_id(HOSTED_CALL, index), tool_name(call.work), input)
}

fn tool_name(work: Work) -> &'static str {
    match work {
        Work::Search => "web_search",
        Work::Fetch => "web_fetch",
        Work::Code => "code_execution",
    }
}

fn hosted_input(call: &HostedCall) -> Node<'static> {
    match call.work {
        Work::Search => object! {"query": call.input()},
        Work::Fetch => object! {"url": call.input()},
        Work::Code => object! {"code": call.input()},
    }
}

/// `None` if the call failed. Code that ran and failed still has its output.
fn result_content<'a>(call: &HostedCall, result: &'a HostedResult) -> Option<Node<'a>> {
    match (call.work, &result.run) {
        (Work::Code, Some(run)) => Some(object! {
            "type": "code_execution_result",
            "stdout": &run.stdout,
            "stderr": &run.stderr,
            "return_code": Node::Raw(run.exit_code.unwrap_or(result.is_error.into()).to_string().into()),
            "content": EMPTY,
        }),
        _ if result.is_error => None,
        (Work::Code, None) => Some(
            object! {"type": "code_execution_result", "stdout": "", "stderr": "", "return_code": 0, "content": EMPTY},
        ),
        (Work::Search, _) => Some(result.pages.iter().filter_map(search_result).collect()),
        (Work::Fetch, _) => {
            let page = result.pages.first();
            let text = page.and_then(|page| page.text.as_deref().or(page.snippet.as_deref())).unwrap_or_default();
            let source = object! {"type": "text", "media_type": "text/plain", "data": text};
            let document =
                object! {"type": "document", "source": source, "title": page.and_then(|it| it.title.as_ref())};
            Some(object! {"type": "web_fetch_result", "url": call.input(), "content": document})
        }
    }
}

fn search_result(page: &Page) -> Option<Node<'_>> {
    let url = page.url.as_ref()?;
    Some(object! {
        "type": "web_search_result",
        "url": url,
        "title": page.title.as_ref().unwrap_or(url),
        "encrypted_content": MARK,
        "page_age": or_null(page.date.as_ref()),
    })
}

fn citation(source: &Source) -> Node<'_> {
    object! {
        "type": "web_search_result_location",
        "url": source.url.as_ref(),
        "title": or_null(source.title.as_ref()),
        "cited_text": source.cited_text.as_deref().unwrap_or_default(),
        "encrypted_index": MARK,
    }
}
