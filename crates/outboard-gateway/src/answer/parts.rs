//! The parts of a turn's responses as the model writes them, and how much of each the client has been shown.

use outboard::{Event, EventKind, FinishReason, Part, Source, proxy};

#[derive(Default)]
pub(super) struct Parts {
    pub(super) all: Vec<Progress>,
    /// For each part of the response that is being written, its index in `all`.
    current: Vec<usize>,
    /// How many of `all` belong to responses that are complete.
    pub(super) settled: usize,
    /// Why the last complete response ended.
    pub(super) finish_reason: Option<FinishReason>,
}

pub(super) struct Progress {
    pub(super) part: Part,
    /// Its text, its reasoning or its arguments so far.
    pub(super) text: String,
    pub(super) is_complete: bool,
    pub(super) is_withdrawn: bool,
    /// It is the first text of a response that does not go on from a pause.
    pub(super) starts_paragraph: bool,
    /// How many bytes of `text` have been shown.
    pub(super) shown: usize,
    pub(super) shown_citations: Vec<Source>,
    /// The index of the last block that shows it.
    pub(super) block: Option<usize>,
}

impl Parts {
    pub(super) fn push(&mut self, event: Event) {
        match event.kind {
            EventKind::PartStarted(started) => self.start(started.part),
            EventKind::PartDelta(delta) => self.change(delta.index, |progress| progress.text.push_str(&delta.text)),
            EventKind::PartCited(cited) => self.change(cited.index, |progress| {
                if let Part::Text(text) = &mut progress.part {
                    text.citations.push(cited.citation);
                }
            }),
            EventKind::PartCompleted(completed) => {
                self.change(completed.index, |progress| progress.complete(completed.part))
            }
            EventKind::PartWithdrawn(withdrawn) if withdrawn.index < self.current.len() => {
                self.all[self.current.remove(withdrawn.index)].withdraw();
            }
            EventKind::RequestFailed(_) => self.current.drain(..).for_each(|index| self.all[index].withdraw()),
            EventKind::MessageCompleted(end) => {
                self.current.clear();
                (self.settled, self.finish_reason) = (self.all.len(), Some(end.finish_reason));
            }
            EventKind::CallStarted(call) => self.add_served(proxy::served_call(&call).map(Part::HostedCall)),
            EventKind::CallCompleted(end) => self.add_served(proxy::served_result(&end).map(Part::HostedResult)),
            _ => {}
        }
    }

    /// A served call runs between two responses, and is shown as if the provider had run it.
    fn add_served(&mut self, part: Option<Part>) {
        if let Some(part) = part {
            self.all.push(Progress { is_complete: true, ..Progress::new(part) });
            self.settled = self.all.len();
        }
    }

    fn start(&mut self, part: Part) {
        let is_first_text = !self.current.iter().any(|index| matches!(self.all[*index].part, Part::Text(_)));
        let starts_paragraph = is_first_text && self.finish_reason.is_some_and(|reason| reason != FinishReason::Pause);
        self.current.push(self.all.len());
        self.all.push(Progress { starts_paragraph, ..Progress::new(part) });
    }

    fn change(&mut self, index: usize, change: impl FnOnce(&mut Progress)) {
        if let Some(&index) = self.current.get(index) {
            change(&mut self.all[index]);
        }
    }
}

impl Progress {
    fn new(part: Part) -> Self {
        let (text, is_complete, is_withdrawn, starts_paragraph, shown, shown_citations, block) = Default::default();
        Self { part, text, is_complete, is_withdrawn, starts_paragraph, shown, shown_citations, block }
    }

    /// A provider may correct a text at its end. That holds unless the client has seen what it changes.
    fn complete(&mut self, part: Part) {
        let whole = match &part {
            Part::Text(text) => text.text.as_str().into(),
            Part::Reasoning(reasoning) => reasoning.text.as_str().into(),
            Part::ToolCall(call) => call.input.to_text(),
            _ => "".into(),
        };
        let is_streaming_call = matches!(part, Part::ToolCall(_)) && self.shown > 0;
        if whole.starts_with(&self.text[..self.shown]) && !is_streaming_call {
            self.text = whole.into_owned();
        }
        (self.part, self.is_complete) = (part, true);
    }

    fn withdraw(&mut self) {
        (self.is_withdrawn, self.is_complete) = (true, true);
    }

    /// The citations of pages that have not been shown yet, in the order of their spans. They now count as shown.
    pub(super) fn take_citations(&mut self) -> Vec<Source> {
        let Part::Text(text) = &self.part else { return Vec::new() };
        if text.citations.len() <= self.shown_citations.len() {
            return Vec::new();
        }
        let (mut shown, mut new) = (Vec::from_iter(&self.shown_citations), Vec::new());
        for citation in &text.citations {
            match shown.iter().position(|it| it.url == citation.url && it.cited_text == citation.cited_text) {
                Some(at) => drop(shown.remove(at)),
                None => new.push(citation.clone()),
            }
        }
        self.shown_citations.extend(new.iter().cloned());
        new.retain(|citation| citation.url.is_some());
        new.sort_by_key(|citation| citation.end.unwrap_or(usize::MAX));
        new
    }
}
