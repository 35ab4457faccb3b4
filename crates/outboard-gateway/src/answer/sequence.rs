//! Turns a turn's part events, which may overlap and be taken back, into blocks that follow each other.

use std::collections::HashMap;

use outboard::{
    Event, FinishReason, Json, Part, Source,
    message::{HostedResult, Page},
};

use super::{Answer, Block, Call, HostedCall, Step, Text, Work, parts::Parts, stop};
use crate::request::{Form, Tools};

/// How a dialect shows sources.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    /// A citation has a span in its text.
    Spans,
    /// A citation is for a whole block, so a text is split around it. Clients read a search's pages from its result.
    Blocks,
}

pub(crate) struct Sequencer<'a> {
    pub(crate) answer: Answer,
    /// What the client has yet to be told.
    pub(crate) steps: Vec<Step>,
    /// The stop sequence that ended the answer.
    pub(crate) stopped_at: Option<String>,
    /// Sequences that the model was not given.
    pub(crate) stop: &'a [String],
    /// The answer is typed, so its text is known only when the turn has checked it.
    pub(crate) holds_text: bool,
    /// Parts are shown while they are written. If not, they wait for the end of their response.
    pub(crate) is_streamed: bool,
    tools: &'a Tools<'a>,
    layout: Layout,
    parts: Parts,
    /// The index of the part that is being shown.
    cursor: usize,
    open: Option<usize>,
    /// The blocks of the hosted calls that have no result yet, by the ids that the model knows.
    running: HashMap<String, usize>,
    /// Searches whose pages are known only from the answer's citations, with their calls' blocks.
    unlisted: Vec<(usize, HostedResult)>,
}

impl<'a> Sequencer<'a> {
    pub(crate) fn new(answer: Answer, tools: &'a Tools<'a>, layout: Layout) -> Self {
        let (steps, stopped_at, stop, holds_text, is_streamed, parts, cursor, open, running, unlisted) =
            Default::default();
        Self {
            answer,
            steps,
            stopped_at,
            stop,
            holds_text,
            is_streamed,
            tools,
            layout,
            parts,
            cursor,
            open,
            running,
            unlisted,
        }
    }

    /// Takes in events that came together, and adds the steps that they allow.
    pub(crate) fn push(&mut self, events: Vec<Event>) {
        use outboard::EventKind::{MessageCompleted, RequestFailed};

        let has_failed = events.iter().any(|event| matches!(event.kind, RequestFailed(_)))
            && !events.iter().any(|event| matches!(event.kind, MessageCompleted(_)));
        events.into_iter().for_each(|event| self.parts.push(event));
        // A block that broke off must not look finished, and one that has not begun can still go to another model.
        if !has_failed {
            self.advance();
        }
    }

    pub(crate) fn finish_reason(&self) -> Option<FinishReason> {
        self.parts.finish_reason
    }

    /// Ends the answer. `output` is the typed answer, if the turn gave one.
    pub(crate) fn finish(&mut self, output: Option<&Json>) {
        if self.holds_text {
            let written = self.parts.all.iter().filter(|it| matches!(it.part, Part::Text(_)) && !it.is_withdrawn);
            let text = output.map_or_else(|| written.map(|it| &*it.text).collect(), |json| json.get().to_owned());
            if !text.is_empty() {
                self.start(Block::Text(Text::default()));
                self.write(&text);
            }
        }
        let pages = self.cited_pages();
        for (call, mut result) in std::mem::take(&mut self.unlisted) {
            result.pages = pages.clone();
            self.start(Block::HostedResult(call, result.into()));
        }
        let mut unfinished: Vec<_> = self.running.drain().collect();
        unfinished.sort_unstable_by_key(|(_, call)| *call);
        for (id, call) in unfinished {
            let failed = serde_json::json!({"callId": id, "output": null, "isError": true}).to_string();
            self.start(Block::HostedResult(call, serde_json::from_str(&failed).expect("it has a result's fields")));
        }
        self.end();
    }

    fn advance(&mut self) {
        let available = if self.is_streamed { self.parts.all.len() } else { self.parts.settled };
        while self.cursor < available && self.stopped_at.is_none() {
            self.show_current();
            if !self.parts.all[self.cursor].is_complete || self.may_still_be_cited() {
                break;
            }
            self.cite_earlier_texts();
            self.end();
            self.cursor += 1;
        }
        self.cite_earlier_texts();
    }

    /// Gemini tells of a search and of its citations only after the text, so the text's block stays open for them.
    fn may_still_be_cited(&self) -> bool {
        let (current, later) = (&self.parts.all[self.cursor], &self.parts.all[self.cursor + 1..]);
        matches!(current.part, Part::Text(_))
            && self.cursor >= self.parts.settled
            && later.iter().all(|it| matches!(it.part, Part::HostedCall(_) | Part::HostedResult(_)))
            && later.last().is_none_or(|last| matches!(last.part, Part::HostedResult(_)))
    }

    fn show_current(&mut self) {
        let current = &self.parts.all[self.cursor];
        match &current.part {
            _ if current.is_withdrawn => {
                if let Some(Block::Call(call)) = current.block.map(|index| &mut self.answer.blocks[index]) {
                    call.is_cut = true;
                }
            }
            Part::Text(_) if !self.holds_text => self.show_text(),
            Part::Reasoning(_) => self.show_until(current.text.len(), || Block::Reasoning(String::new())),
            Part::ToolCall(_) => self.show_call(),
            Part::HostedCall(call) if current.is_complete => {
                if let Some(shown) = HostedCall::of(call) {
                    self.running.insert(call.id.clone(), self.answer.blocks.len());
                    self.start(Block::HostedCall(shown));
                }
            }
            Part::HostedResult(result) if current.is_complete => self.show_result(result.clone()),
            _ => {}
        }
    }

    fn show_text(&mut self) {
        let current = &mut self.parts.all[self.cursor];
        let visible = stop::visible(&current.text, current.shown, self.stop, current.is_complete);
        let (citations, starts_paragraph) =
            (current.take_citations(), current.starts_paragraph && current.block.is_none());
        let block = move || Block::Text(Text { starts_paragraph, ..Text::default() });
        self.stopped_at = visible.stop.cloned();
        if self.layout == Layout::Spans {
            self.show_until(visible.end, block);
        }
        for citation in citations {
            let within = |at: usize| self.parts.all[self.cursor].text.floor_char_boundary(at.min(visible.end));
            let (start, end) = (within(citation.start.unwrap_or(0)), within(citation.end.unwrap_or(usize::MAX)));
            if start > self.parts.all[self.cursor].shown {
                self.show_until(start, block);
                self.end();
            }
            self.show_until(end, block);
            self.cite(self.cursor, citation);
        }
        self.show_until(visible.end, block);
    }

    /// Calls to the agent's own functions are not shown, nor those to the functions that stand for served presets.
    fn show_call(&mut self) {
        let current = &mut self.parts.all[self.cursor];
        let Part::ToolCall(call) = &current.part else { return };
        let Some(function) = self.tools.declared(&call.name) else { return };
        if function.form != Form::Function && !current.is_complete {
            return;
        }
        if function.form == Form::Custom {
            let input = call.input.to_value();
            current.text = input["input"].as_str().map_or_else(|| call.input.to_text().into(), Into::into);
        }
        let (shown, end) = (Call::new(&call.id, function), current.text.len());
        if current.block.is_none() {
            current.block = Some(self.answer.blocks.len());
            self.start(Block::Call(shown));
        }
        self.show_until(end, || unreachable!("the call's block is open"));
    }

    fn show_result(&mut self, result: HostedResult) {
        let Some(call) = self.running.remove(&result.call_id) else { return };
        let is_unlisted =
            self.answer.hosted_call(call).work == Work::Search && result.pages.is_empty() && !result.is_error;
        match is_unlisted && self.layout == Layout::Blocks {
            true => self.unlisted.push((call, result)),
            false => self.start(Block::HostedResult(call, result.into())),
        }
    }

    /// Shows the current part's text up to the byte `end`, in a `new` block unless its own is open and uncited.
    fn show_until(&mut self, end: usize, new: impl FnOnce() -> Block) {
        let current = &self.parts.all[self.cursor];
        if end <= current.shown {
            return;
        }
        let (text, own) =
            (current.text[current.shown..end].to_owned(), current.block.filter(|it| self.open == Some(*it)));
        let is_cited =
            |index: &usize| matches!(&self.answer.blocks[*index], Block::Text(it) if !it.citations.is_empty());
        if own.filter(|index| self.layout == Layout::Spans || !is_cited(index)).is_none() {
            self.start(new());
        }
        self.write(&text);
        (self.parts.all[self.cursor].shown, self.parts.all[self.cursor].block) = (end, self.open);
    }

    fn cite_earlier_texts(&mut self) {
        // A call's block must not be cut in two.
        if self.holds_text || self.open.is_some_and(|open| matches!(self.answer.blocks[open], Block::Call(_))) {
            return;
        }
        for index in 0..self.cursor {
            self.parts.all[index].take_citations().into_iter().for_each(|citation| self.cite(index, citation));
        }
    }

    /// Puts a citation of the text part at `part` on its block, or on another if the client is done with that.
    fn cite(&mut self, part: usize, citation: Source) {
        let open_text = self.open.filter(|open| matches!(self.answer.blocks[*open], Block::Text(_)));
        let index = if self.layout == Layout::Spans { self.parts.all[part].block } else { open_text };
        let index = index.unwrap_or_else(|| {
            self.start(Block::Text(Text::default()));
            *self.parts.all[part].block.insert(self.answer.blocks.len() - 1)
        });
        if let Block::Text(text) = &mut self.answer.blocks[index] {
            self.steps.push(Step::Cite(index, text.citations.len()));
            text.citations.push(citation);
        }
    }

    fn cited_pages(&self) -> Vec<Page> {
        let mut pages = Vec::<Page>::new();
        for citation in self.parts.all.iter().flat_map(|it| &it.shown_citations).filter(|it| it.url.is_some()) {
            if !pages.iter().any(|page| page.url == citation.url) {
                let page = pages.push_mut(Page::default());
                (page.url, page.title) = (citation.url.clone(), citation.title.clone());
            }
        }
        pages
    }

    fn start(&mut self, block: Block) {
        self.end();
        self.open = Some(self.answer.blocks.len());
        self.steps.push(Step::Start(self.answer.blocks.len()));
        self.answer.blocks.push(block);
    }

    /// Adds to the block that was started last.
    fn write(&mut self, text: &str) {
        let index = self.answer.blocks.len() - 1;
        let start = self.answer.blocks[index].text().len();
        self.answer.blocks[index].push(text);
        self.steps.push(Step::Delta(index, start..start + text.len()));
    }

    fn end(&mut self) {
        self.steps.extend(self.open.take().map(Step::End));
    }
}
