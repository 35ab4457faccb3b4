//! The output items of a translated answer. A hosted call and its result are one item, and any other block is one.

use outboard::{Source, message::HostedResult};

use crate::{
    answer::{Answer, Block, Call, HostedCall, Text, Work},
    json::{EMPTY, Node, object},
    request::Form,
};

pub(super) const CALL: &str = "call";

/// Where the block at `index` is in the output.
pub(super) fn position(answer: &Answer, index: usize) -> u64 {
    answer.blocks[..index].iter().filter(|block| !matches!(block, Block::HostedResult(..))).count() as u64
}

pub(super) fn id(answer: &Answer, index: usize) -> String {
    let prefix = match &answer.blocks[index] {
        Block::Text(_) => "msg",
        Block::Reasoning(_) => "rs",
        Block::Call(Call { form: Form::Function, .. }) => "fc",
        Block::Call(Call { form: Form::Custom, .. }) => "ctc",
        Block::Call(Call { form: Form::ToolSearch, .. }) => "tsc",
        Block::HostedCall(HostedCall { work: Work::Code, .. }) => "ci",
        Block::HostedCall(_) | Block::HostedResult(..) => "ws",
    };
    answer.block_id(prefix, index)
}

pub(super) fn all(answer: &Answer) -> impl Iterator<Item = Node<'_>> {
    let indexes = (0..answer.blocks.len()).filter(|index| !matches!(answer.blocks[*index], Block::HostedResult(..)));
    indexes.map(|index| item(answer, index, true))
}

/// The item as it is when it `is_done`, or else as it begins.
pub(super) fn item(answer: &Answer, index: usize, is_done: bool) -> Node<'_> {
    let mut status = if is_done { "completed" } else { "in_progress" };
    let parts = |part| if is_done { Node::Array(vec![part]) } else { EMPTY };
    let mut item = match &answer.blocks[index] {
        Block::Text(text) => object! {"type": "message", "role": "assistant", "content": parts(output_text(text))},
        Block::Reasoning(text) => object! {"type": "reasoning", "summary": parts(summary_text(text))},
        Block::Call(call) => {
            status = if call.is_cut && is_done { "incomplete" } else { status };
            client_call(call, answer.block_id(CALL, index), is_done)
        }
        Block::HostedCall(call) => {
            let result = answer.blocks.iter().filter(|_| is_done).find_map(|block| match block {
                Block::HostedResult(of, result) if *of == index => Some(&**result),
                _ => None,
            });
            status = if result.is_some_and(|result| result.is_error) { "failed" } else { status };
            hosted_call(answer, call, result)
        }
        Block::HostedResult(..) => unreachable!("a result is in its call's item"),
    };
    item.set("id", id(answer, index));
    item.set("status", status);
    item
}

pub(super) fn output_text(text: &Text) -> Node<'_> {
    let annotations: Node = text.citations.iter().map(|source| annotation(text, source)).collect();
    object! {"type": "output_text", "text": &text.text, "annotations": annotations, "logprobs": EMPTY}
}

pub(super) fn summary_text(text: &str) -> Node<'_> {
    object! {"type": "summary_text", "text": text}
}

pub(super) fn annotation<'a>(text: &Text, source: &'a Source) -> Node<'a> {
    let ((start, end), title) = (text.span(source), source.title.as_ref().or(source.url.as_ref()));
    object! {"type": "url_citation", "url": source.url.as_ref(), "title": title, "start_index": start, "end_index": end}
}

fn client_call(call: &Call, id: String, is_done: bool) -> Node<'_> {
    let (input, name, namespace) = (if is_done { &*call.input } else { "" }, &call.name, call.namespace.as_ref());
    match call.form {
        Form::Function => {
            object! {"type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": input}
        }
        Form::Custom => {
            object! {"type": "custom_tool_call", "call_id": id, "namespace": namespace, "name": name, "input": input}
        }
        Form::ToolSearch => {
            object! {"type": "tool_search_call", "call_id": id, "execution": "client", "arguments": call.object()}
        }
    }
}

fn hosted_call<'a>(answer: &Answer, call: &'a HostedCall, result: Option<&'a HostedResult>) -> Node<'a> {
    let action = match call.work {
        Work::Search => {
            let urls = result.into_iter().flat_map(|result| &result.pages).filter_map(|page| page.url.as_ref());
            let sources: Vec<_> = urls.map(|url| object! {"type": "url", "url": url}).collect();
            let sources = Some(sources).filter(|sources| !sources.is_empty());
            object! {"type": "search", "query": &call.inputs[0], "queries": Node::from_iter(&call.inputs), "sources": sources}
        }
        Work::Fetch => object! {"type": "open_page", "url": &call.inputs[0]},
        Work::Code => {
            let runs = result.into_iter().flat_map(|result| &result.run);
            let logs = runs.flat_map(|run| [&run.stdout, &run.stderr]).filter(|logs| !logs.is_empty());
            let outputs: Node = logs.map(|logs| object! {"type": "logs", "logs": logs}).collect();
            return object! {"type": "code_interpreter_call", "container_id": answer.id("cntr"), "code": call.input(), "outputs": outputs};
        }
    };
    object! {"type": "web_search_call", "action": action}
}
