//! Turns the pieces of a response into part events, for a caller who asked for them.
//!
//! A part ends when the next one starts. At the response's end, what was sent is compared with the message that is
//! stored, and every difference is sent too. So the events always add up to the stored message.

use std::mem::discriminant;

use crate::{
    event::{EventKind, MessageCompleted, PartCited, PartCompleted, PartDelta, PartStarted, PartWithdrawn},
    json::Json,
    message::{Call, Part, Reasoning, Source, SpanCounter, Text, ToolCall},
};

#[derive(Default)]
pub(super) struct PartEvents {
    parts: Vec<SentPart>,
    /// The events that the driver has yet to take.
    pub(super) ready: Vec<EventKind>,
}

/// A part as the caller knows it.
struct SentPart {
    part: Part,
    /// It has ended, and has not changed since.
    has_ended: bool,
    /// For text: where it starts in the response's text.
    offset: usize,
    spans: SpanCounter,
    /// For a tool call: the decoder's key for it, and its deltas so far.
    key: String,
    arguments: String,
}

/// The methods that can start a part take the `calls` that the decoder has read whole, to end the part before it.
impl PartEvents {
    pub(super) fn push_text(&mut self, offset: usize, text: &str, calls: &[Call]) {
        if !matches!(self.parts.last(), Some(SentPart { part: Part::Text(_), .. })) {
            self.start(Part::Text(Text::default()), calls).offset = offset;
        }
        self.push_delta(self.parts.len() - 1, text);
    }

    pub(super) fn push_reasoning(&mut self, text: &str, calls: &[Call]) {
        if !matches!(self.parts.last(), Some(SentPart { part: Part::Reasoning(_), .. })) {
            self.start(Part::Reasoning(Reasoning::default()), calls);
        }
        self.push_delta(self.parts.len() - 1, text);
    }

    pub(super) fn start_call(&mut self, key: String, id: &str, name: &str, calls: &[Call]) {
        self.start(Part::ToolCall(ToolCall::new(id, name, Json::empty_object())), calls).key = key;
    }

    pub(super) fn push_arguments(&mut self, key: &str, offset: usize, text: &str) {
        // If arguments came before the call's name, their start was not sent. They are sent whole at the call's end.
        let continues = |sent: &SentPart| sent.key == key && !sent.has_ended && sent.arguments.len() == offset;
        if let Some(index) = self.parts.iter().rposition(continues) {
            self.push_delta(index, text);
        }
    }

    /// Adds a part that does not come in pieces.
    pub(super) fn push_whole(&mut self, part: Part, calls: &[Call]) {
        self.start(part.clone(), calls);
        self.end(self.parts.len() - 1, part);
    }

    /// `source` has its span in the response's text. It goes to the part in which that ends, or else to the last.
    pub(super) fn cite(&mut self, source: &Source) {
        let mut texts = self.parts.iter().enumerate().filter(|(_, sent)| matches!(sent.part, Part::Text(_)));
        let found = texts.rfind(|(_, sent)| sent.offset == 0 || source.end.is_none_or(|end| sent.offset < end));
        let Some((index, _)) = found else { return };
        let SentPart { part: Part::Text(text), has_ended, offset, spans, .. } = &mut self.parts[index] else { return };
        let mut citation = source.counted_from(*offset);
        spans.measure(&text.text, &mut citation);
        text.citations.push(citation.clone());
        *has_ended = false;
        self.ready.push(EventKind::PartCited(PartCited { index, citation }.into()));
    }

    /// Ends the response, whose parts are stored as `stored`.
    pub(super) fn complete(&mut self, stored: Vec<Part>, end: MessageCompleted) {
        let count = stored.len();
        for (index, part) in stored.into_iter().enumerate() {
            while self.parts.get(index).is_some_and(|sent| !is_same_part(&sent.part, &part)) {
                self.withdraw(index);
            }
            if index == self.parts.len() {
                self.start_late(&part);
            }
            self.end(index, part);
        }
        self.withdraw_from(count);
        self.parts.clear();
        self.ready.push(EventKind::MessageCompleted(end.into()));
    }

    pub(super) fn withdraw_from(&mut self, first: usize) {
        (first..self.parts.len()).rev().for_each(|index| self.withdraw(index));
    }

    fn withdraw(&mut self, index: usize) {
        self.parts.remove(index);
        self.ready.push(EventKind::PartWithdrawn(PartWithdrawn { index }));
    }

    fn start(&mut self, part: Part, calls: &[Call]) -> &mut SentPart {
        let index = self.parts.len();
        if let Some(whole) = self.parts.last().filter(|last| !last.has_ended).and_then(|last| last.whole(calls)) {
            self.end(index - 1, whole);
        }
        self.ready.push(EventKind::PartStarted(PartStarted { index, part: part.clone() }.into()));
        let (has_ended, offset, spans, key, arguments) = Default::default();
        self.parts.push(SentPart { part, has_ended, offset, spans, key, arguments });
        &mut self.parts[index]
    }

    /// Starts a part that no piece told of, in the same way as any other.
    fn start_late(&mut self, part: &Part) {
        match part {
            Part::Text(Text { text, .. }) => {
                self.start(Part::Text(Text::default()), &[]);
                if !text.is_empty() {
                    self.push_delta(self.parts.len() - 1, text);
                }
            }
            Part::ToolCall(call) => self.start_call(String::new(), &call.id, &call.name, &[]),
            part => {
                self.start(part.clone(), &[]);
            }
        }
    }

    fn push_delta(&mut self, index: usize, text: &str) {
        match &mut self.parts[index] {
            SentPart { part: Part::ToolCall(_), arguments, .. } => arguments.push_str(text),
            SentPart { part, .. } => part.push_text(text),
        }
        self.ready.push(EventKind::PartDelta(PartDelta { index, text: text.into() }));
    }

    fn end(&mut self, index: usize, part: Part) {
        let sent = &self.parts[index];
        if sent.has_ended && sent.part == part {
            return;
        }
        if let Part::ToolCall(call) = &part
            && !sent.has_ended
            && let Some(rest) =
                rest_after(&sent.arguments, &call.input.to_text()).filter(|rest| !rest.trim().is_empty())
        {
            self.push_delta(index, rest);
        }
        (self.parts[index].part, self.parts[index].has_ended) = (part.clone(), true);
        self.ready.push(EventKind::PartCompleted(PartCompleted { index, part }.into()));
    }
}

impl SentPart {
    /// `None` for a call whose arguments are still coming. Some providers write several calls at once.
    fn whole(&self, calls: &[Call]) -> Option<Part> {
        let Part::ToolCall(call) = &self.part else { return Some(self.part.clone()) };
        let input = match self.arguments.is_empty() {
            true => calls.iter().rfind(|whole| whole.id == self.key)?.input.clone(),
            false => self.arguments.parse().ok().filter(Json::is_object)?,
        };
        Some(Part::ToolCall(ToolCall { input, ..call.clone() }))
    }
}

/// What a call's `whole` arguments have beyond those that were `shown`. A poll may space them otherwise than a stream.
fn rest_after<'a>(shown: &str, whole: &'a str) -> Option<&'a str> {
    shown.chars().try_fold(whole, |rest, character| match rest.strip_prefix(character) {
        None if character.is_whitespace() => Some(rest),
        None => rest.trim_start().strip_prefix(character),
        rest => rest,
    })
}

fn is_same_part(sent: &Part, stored: &Part) -> bool {
    match (sent, stored) {
        (Part::ToolCall(sent), Part::ToolCall(stored)) => sent.id == stored.id,
        (Part::HostedCall(sent), Part::HostedCall(stored)) => sent.id == stored.id,
        (Part::HostedResult(sent), Part::HostedResult(stored)) => sent.call_id == stored.call_id,
        _ => discriminant(sent) == discriminant(stored),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_rest_of_arguments_is_found_however_they_are_spaced() {
        for (shown, whole, rest) in [
            ("", r#"{"a":1}"#, Some(r#"{"a":1}"#)),
            (r#"{"a": "b "#, r#"{"a":"b c"}"#, Some(r#"c"}"#)),
            (r#"{"a":"b"#, "{\n  \"a\": \"b c\"\n}", Some(" c\"\n}")),
            (r#"{"a":1} "#, r#"{"a":1}"#, Some("")),
            (r#"{"b"#, r#"{"a":1,"b":2}"#, None),
        ] {
            assert_eq!(super::rest_after(shown, whole), rest, "{shown}");
        }
    }
}
