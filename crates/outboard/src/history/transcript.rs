//! Writes part of a history as plain text, for a model to summarise.

use std::{fmt::Write, ops::Range};

use super::{
    History, Selection,
    as_text::TextForm,
    summary::{Position, References},
    turn::{Step, TurnLog},
};
use crate::{message::Source, text::clip};

const MAX_URL_BYTES: usize = 2_000;
const MAX_NAME_BYTES: usize = 120;

/// One response with the results of its calls, and before a turn's first response, the user's message.
pub(crate) struct Passage {
    pub(crate) text: String,
    pub(crate) references: References,
    /// Where the history goes on after it.
    pub(crate) end: Position,
}

impl History {
    /// The user's first message, unless its turn was given up, when it may be what the provider refused.
    pub(crate) fn first_references(&self, selection: &Selection) -> References {
        let has_start = selection.unsummarised() == Position::START;
        let first = self.turns_from(1).find(|turn| !selection.skips(turn)).filter(|_| has_start);
        let first_message = first.and_then(|turn| turn.text.as_ref()).map(|text| text.to_text().into_owned());
        References { first_message, ..References::default() }
    }

    /// The passages in `range`, newest first. Each is written only when it is asked for.
    pub(crate) fn passages<'a>(
        &'a self,
        selection: &'a Selection,
        range: Range<Position>,
    ) -> impl Iterator<Item = Passage> {
        let (start, end) = (range.start, range.end);
        let turns = self.turns_from(start.turn).rev().skip_while(move |turn| Position::before(turn.number) >= end);
        turns.filter(|turn| !selection.skips(turn)).flat_map(move |turn| {
            let steps = Vec::from_iter(turn.steps_in_history());
            let first = start.steps_before(turn.number);
            let count = if end.turn == turn.number { end.step.min(steps.len()) } else { steps.len().max(1) };
            (first..count).rev().map(move |index| {
                let is_last = end.turn != turn.number && index + 1 == count;
                let after = Position { turn: turn.number, step: index + 1 };
                let end = if is_last { Position::before(turn.number + 1) } else { after };
                let mut passage = Passage { text: String::new(), references: References::default(), end };
                if index == first {
                    passage.add_message(turn, selection);
                }
                steps.get(index).into_iter().for_each(|step| passage.add_response(step, turn, selection));
                if is_last {
                    turn.files.iter().for_each(|file| passage.add_file(&file.name, &file.id));
                }
                passage
            })
        })
    }
}

impl Passage {
    /// Takes at most `bytes` off its start, up to the end of a line if one is near.
    pub(crate) fn take_start(&mut self, bytes: usize) -> String {
        let most = self.text.floor_char_boundary(bytes);
        let line_end = self.text[..most].rfind('\n').filter(|at| *at > most / 2);
        self.text.drain(..line_end.unwrap_or(most)).collect()
    }

    /// Leaves out its middle, so that about `bytes` remain.
    pub(crate) fn shorten(&mut self, bytes: usize) {
        if let Some(excess) = self.text.len().checked_sub(bytes) {
            let middle = self.text.floor_char_boundary(bytes / 2)..self.text.floor_char_boundary(bytes / 2 + excess);
            self.text.replace_range(middle, "\n[…]\n");
        }
    }

    fn add_message(&mut self, turn: &TurnLog, selection: &Selection) {
        let text = turn.text.as_ref().map(|text| text.to_text());
        let _ = writeln!(self.text, "\n[User]\n{}", text.as_deref().unwrap_or_default());
        for (index, attached) in turn.attachments.iter().enumerate() {
            let is_readable = attached.file.text().is_some() && selection.sends_file((turn.number, index));
            let content = if is_readable { attached.as_text().clone() } else { attached.note("and is not shown") };
            let _ = writeln!(self.text, "{}", content.to_text());
            self.references.files.push(format!("- {} (attached)", clip(attached.file.name(), MAX_NAME_BYTES)));
        }
    }

    fn add_response(&mut self, step: &Step, turn: &TurnLog, selection: &Selection) {
        let answer = step.as_text(TextForm::Answer, turn, selection);
        let _ = writeln!(self.text, "\n[Assistant]\n{}", answer.as_ref().map(|it| it.to_text()).unwrap_or_default());
        for call in step.calls() {
            let outcome = turn.call(&call.id).and_then(|log| selection.outcome(log));
            let result = outcome.map(|outcome| outcome.text.to_text()).unwrap_or_default();
            let _ = writeln!(self.text, "[Call] {} {}\n[Result]\n{result}", call.name, call.input.get());
        }
        step.reply.files.iter().for_each(|(file, _)| self.add_file(&file.name, &file.id));
        step.message.sources.iter().for_each(|source| self.add_source(source));
    }

    /// A later line for the same file has the name that was looked up at the end of the turn.
    fn add_file(&mut self, name: &str, id: &str) {
        let id = format!("(id {})", clip(id, MAX_NAME_BYTES));
        self.references.files.retain(|line| !line.ends_with(&id));
        self.references.files.push(format!("- {} {id}", clip(name, MAX_NAME_BYTES)));
    }

    fn add_source(&mut self, source: &Source) {
        if let Some(url) = source.url.as_deref().filter(|url| url.len() <= MAX_URL_BYTES && !url.starts_with("data:")) {
            let title = clip(source.title.as_deref().unwrap_or_default(), MAX_NAME_BYTES);
            self.references.sources.push(format!("- {url} {title}"));
        }
    }
}
