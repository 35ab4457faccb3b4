//! Gives a stored response as the parts of a message.

use super::{CallLog, Reply, Segment, Step, TurnLog};
use crate::{
    event::{AgentMessage, CallStarted},
    message::{File, FinishReason, HostedCall, Part, Reasoning, Stop, Text, ToolCall, measure_spans},
    wire::results::hosted_result,
};

impl Reply {
    pub(crate) fn finish_reason(&self) -> FinishReason {
        match self.stop {
            Stop::End if self.calls.is_empty() => FinishReason::Stop,
            Stop::End => FinishReason::ToolCalls,
            Stop::Pause => FinishReason::Pause,
            Stop::Incomplete => FinishReason::Length,
            Stop::Policy => FinishReason::ContentFilter,
            Stop::Stopped => FinishReason::Cancelled,
        }
    }

    /// The parts in the order of `layout`, and then the files that were made.
    pub(crate) fn parts(&self, layout: &[Segment], message: &AgentMessage, turn: &TurnLog) -> Vec<Part> {
        let mut texts = text_parts(layout, message).into_iter();
        let part = |segment: &Segment| match segment {
            Segment::Text { .. } => texts.next().map(Part::Text),
            Segment::Reasoning { text } => Some(Part::Reasoning(Reasoning { text: text.clone() })),
            Segment::ToolCall { id } => {
                let call = self.calls.iter().find(|call| call.id == *id)?;
                Some(Part::ToolCall(ToolCall::new(id, &call.name, call.input.clone())))
            }
            Segment::HostedCall { id } => turn.call(id)?.hosted_call(),
            Segment::HostedResult { id } => turn.call(id)?.hosted_result(),
        };
        let files = self.files.iter().map(|(file, _)| {
            let described = turn.files.iter().find(|described| described.id == file.id).unwrap_or(file);
            Part::ProducedFile(File { path: None, ..described.clone() })
        });
        layout.iter().filter_map(part).chain(files).collect()
    }
}

impl CallLog {
    pub(crate) fn hosted_call(&self) -> Option<Part> {
        let CallStarted { call_id: id, name, tool, input, .. } = self.started.clone()?;
        Some(Part::HostedCall(HostedCall { id, name, tool, input }))
    }

    pub(crate) fn hosted_result(&self) -> Option<Part> {
        let end = self.completed.as_ref()?;
        Some(Part::HostedResult(hosted_result(&self.id, &end.name, &end.output, end.is_error)))
    }
}

impl Step {
    pub(crate) fn finish_reason(&self) -> FinishReason {
        self.reply.finish_reason()
    }

    /// The parts in the order in which they came, and then the files that were made.
    pub(crate) fn parts(&self, turn: &TurnLog) -> Vec<Part> {
        match self.reply.layout.is_empty() {
            true => self.reply.parts(&self.usual_layout(turn), &self.message, turn),
            false => self.reply.parts(&self.reply.layout, &self.message, turn),
        }
    }

    /// For a response that was stored without its order: hosted work, then text, then calls.
    fn usual_layout(&self, turn: &TurnLog) -> Vec<Segment> {
        let mut layout = Vec::new();
        for call in &turn.calls {
            let id = || call.id.clone();
            layout.extend((call.request == Some(self.request)).then(|| Segment::HostedCall { id: id() }));
            layout.extend(self.reply.finished_hosted.contains(&call.id).then(|| Segment::HostedResult { id: id() }));
        }
        let has_text = !self.message.text.is_empty() || !self.message.sources.is_empty();
        layout.extend(has_text.then_some(Segment::Text { end: self.message.text.len() }));
        layout.extend(self.reply.calls.iter().map(|call| Segment::ToolCall { id: call.id.clone() }));
        layout
    }
}

/// One for each text segment. A citation belongs to the part that its span ends in, and one with no span to the last.
fn text_parts(layout: &[Segment], message: &AgentMessage) -> Vec<Text> {
    let (mut starts, mut texts, mut start) = (Vec::new(), Vec::new(), 0);
    for segment in layout {
        if let Segment::Text { end } = *segment {
            texts.push(Text::new(message.text.get(start..end).unwrap_or_default()));
            starts.push(std::mem::replace(&mut start, end));
        }
    }
    for source in &message.sources {
        let index = starts.partition_point(|start| source.end.is_none_or(|end| *start < end)).saturating_sub(1);
        if let Some(text) = texts.get_mut(index) {
            text.citations.push(source.counted_from(starts[index]));
        }
    }
    texts.iter_mut().for_each(|text| measure_spans(&text.text, &mut text.citations));
    texts
}
