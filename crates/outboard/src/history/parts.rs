//! Gives a stored response as the parts of a message.

use super::{Segment, Step, TurnLog};
use crate::message::{File, FinishReason, HostedCall, HostedResult, Part, Reasoning, Source, Stop, Text, ToolCall};

impl Step {
    pub(crate) fn finish_reason(&self) -> FinishReason {
        match self.reply.stop {
            Stop::End if self.reply.calls.is_empty() => FinishReason::Stop,
            Stop::End => FinishReason::ToolCalls,
            Stop::Pause => FinishReason::Pause,
            Stop::Incomplete => FinishReason::Length,
            Stop::Policy => FinishReason::ContentFilter,
            Stop::Stopped => FinishReason::Cancelled,
        }
    }

    /// The parts in the order in which they came, and then the files that were made.
    pub(crate) fn parts(&self, turn: &TurnLog) -> Vec<Part> {
        let guessed = if self.reply.layout.is_empty() { self.usual_layout(turn) } else { Vec::new() };
        let layout = if guessed.is_empty() { &self.reply.layout } else { &guessed };
        let mut text_start = 0;
        let part = |segment: &Segment| {
            Some(match segment {
                Segment::Text { end } => Part::Text(self.text_part(std::mem::replace(&mut text_start, *end), *end)?),
                Segment::Reasoning { text } => Part::Reasoning(Reasoning { text: text.clone() }),
                Segment::ToolCall { id } => {
                    let call = self.reply.calls.iter().find(|call| call.id == *id)?;
                    Part::ToolCall(ToolCall::new(id, &call.name, call.input.clone()))
                }
                Segment::HostedCall { id } => {
                    let call = turn.call(id)?.started.clone()?;
                    Part::HostedCall(HostedCall {
                        id: call.call_id,
                        name: call.name,
                        tool: call.tool,
                        input: call.input,
                    })
                }
                Segment::HostedResult { id } => {
                    let end = turn.call(id)?.completed.as_ref()?;
                    Part::HostedResult(HostedResult {
                        call_id: id.clone(),
                        output: end.output.clone(),
                        is_error: end.is_error,
                    })
                }
            })
        };
        let files = self.reply.files.iter().map(|(file, _)| {
            let described = turn.files.iter().find(|described| described.id == file.id).unwrap_or(file);
            Part::ProducedFile(File { path: None, ..described.clone() })
        });
        layout.iter().filter_map(part).chain(files).collect()
    }

    /// For a response that was stored without its order: hosted work, then text, then calls.
    fn usual_layout(&self, turn: &TurnLog) -> Vec<Segment> {
        let mut layout = Vec::new();
        for call in &turn.calls {
            let id = || call.id.clone();
            layout.extend((call.request == Some(self.request)).then(|| Segment::HostedCall { id: id() }));
            layout.extend(self.reply.work.contains(&call.id).then(|| Segment::HostedResult { id: id() }));
        }
        let has_text = !self.message.text.is_empty() || !self.message.sources.is_empty();
        layout.extend(has_text.then_some(Segment::Text { end: self.message.text.len() }));
        layout.extend(self.reply.calls.iter().map(|call| Segment::ToolCall { id: call.id.clone() }));
        layout
    }

    /// A citation belongs to the part that its span ends in, and one with no span to the last.
    fn text_part(&self, start: usize, end: usize) -> Option<Text> {
        let whole = &self.message.text;
        let is_here = |source: &&Source| match source.end.unwrap_or(whole.len()) {
            0 => start == 0,
            cited_end => start < cited_end && cited_end <= end,
        };
        let moved = |source: &Source| {
            let [from, to] = [source.start, source.end].map(|at| at.map(|at| at.saturating_sub(start)));
            Source { start: from, end: to, ..source.clone() }
        };
        let citations = self.message.sources.iter().filter(is_here).map(moved).collect();
        Some(Text { text: whole.get(start..end)?.into(), citations })
    }
}
