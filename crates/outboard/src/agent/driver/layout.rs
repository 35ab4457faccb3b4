//! Notes the order of a response's parts as its pieces arrive, to be stored with it.

use crate::{history::Segment, message::Call};

#[derive(Default)]
pub(super) struct Layout(Vec<Segment>);

impl Layout {
    /// The text has grown to `length` bytes.
    pub(super) fn extend_text(&mut self, length: usize) {
        match self.0.last_mut() {
            Some(Segment::Text { end }) => *end = length,
            _ => self.0.push(Segment::Text { end: length }),
        }
    }

    pub(super) fn text_length(&self) -> usize {
        let end = |segment: &Segment| if let Segment::Text { end } = segment { Some(*end) } else { None };
        self.0.iter().rev().find_map(end).unwrap_or(0)
    }

    pub(super) fn extend_reasoning(&mut self, more: &str) {
        match self.0.last_mut() {
            Some(Segment::Reasoning { text }) => text.push_str(more),
            _ => self.0.push(Segment::Reasoning { text: more.into() }),
        }
    }

    pub(super) fn ends_in_reasoning(&self) -> bool {
        matches!(self.0.last(), Some(Segment::Reasoning { .. }))
    }

    pub(super) fn push(&mut self, segment: Segment) {
        self.0.push(segment);
    }

    /// The decoder has replaced the text with one whose passages end at `ends`. Each takes the place of a text part.
    pub(super) fn replace_text(&mut self, ends: Vec<usize>) {
        let mut ends = ends.into_iter();
        self.0.retain_mut(|segment| match segment {
            Segment::Text { end } => ends.next().map(|new| *end = new).is_some(),
            _ => true,
        });
        if let Some(length) = ends.next_back() {
            self.extend_text(length);
        }
    }

    /// The layout, without the calls that began but are not among `calls`.
    pub(super) fn finish(mut self, calls: &[Call]) -> Vec<Segment> {
        let is_kept = |id: &str| calls.iter().any(|call| call.id == id);
        self.0.retain(|segment| !matches!(segment, Segment::ToolCall { id } if !is_kept(id)));
        for call in calls {
            if !self.0.iter().any(|segment| matches!(segment, Segment::ToolCall { id } if *id == call.id)) {
                self.0.push(Segment::ToolCall { id: call.id.clone() });
            }
        }
        self.0
    }
}
