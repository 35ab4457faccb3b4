//! Keeps the passages of an answer apart. Providers put nothing between the text before a hosted call and after it.
//!
//! The breaks are for display. Blocks keep the text as it was written, and so do the provider's offsets.

use std::{borrow::Cow, ops::Range};

use serde::de::IgnoredAny;

/// What lies between two passages.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Boundary {
    /// A new message. Some hosts split a sentence over several, so any white space between them is enough.
    Message,
    HostedCall,
}

/// What has to go between two texts for them to be separate paragraphs.
pub(crate) fn paragraph_break(before: &str, after: &str) -> &'static str {
    let (end, start) = (before.trim_end(), after.trim_start());
    let between = before[end.len()..].chars().chain(after[..after.len() - start.len()].chars());
    match between.filter(|character| *character == '\n').count() {
        _ if end.is_empty() || start.is_empty() => "",
        0 => "\n\n",
        1 => "\n",
        _ => "",
    }
}

/// Whether `text` is JSON that has not been closed yet, as a typed answer may be. A break could fall inside a string.
pub(super) fn is_open_json(text: &str) -> bool {
    let text = text.trim_start();
    let text = text.strip_prefix("```json").map_or(text, str::trim_start);
    text.starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_err_and(|error| error.is_eof())
}

/// The breaks that were put into a text, in order.
#[derive(Default)]
pub(super) struct Breaks(Vec<Range<usize>>);

impl Breaks {
    pub(super) fn add(&mut self, place: Range<usize>) {
        self.0.push(place);
    }

    /// The text as it was written.
    pub(super) fn removed_from<'a>(&self, shown: &'a str) -> Cow<'a, str> {
        without(shown, &self.0)
    }

    /// Where an offset in the written text is in the shown one. One at a break stays before it.
    pub(super) fn shift(&self, written: usize) -> usize {
        self.0.iter().fold(written, |at, place| if place.start < at { at.saturating_add(place.len()) } else { at })
    }

    /// The start of `span`, or the end of a break that it opens with.
    pub(super) fn skip(&self, shown: &str, span: Range<usize>) -> usize {
        let first = self.0.iter().find(|place| span.start <= place.start && place.end <= span.end);
        first.filter(|place| shown[span.start..place.start].trim().is_empty()).map_or(span.start, |place| place.end)
    }
}

/// `text` without these ranges, which are in order and do not overlap.
pub(super) fn without<'a>(text: &'a str, ranges: &[Range<usize>]) -> Cow<'a, str> {
    if ranges.is_empty() {
        return text.into();
    }
    let starts = std::iter::once(0).chain(ranges.iter().map(|range| range.end));
    let ends = ranges.iter().map(|range| range.start).chain([text.len()]);
    starts.zip(ends).map(|(start, end)| &text[start..end]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{message::Source, wire::Draft};

    /// The draft of two passages around a boundary, the second in two deltas.
    fn joined(before: &str, boundary: Boundary, after: &str, split: usize) -> Draft {
        let mut draft = Draft::default();
        draft.push_text(before);
        draft.separate(boundary);
        draft.push_text(&after[..split]);
        draft.push_text(&after[split..]);
        draft
    }

    #[test]
    fn only_the_missing_line_breaks_are_added_however_the_text_is_split() {
        for (before, boundary, after, shown) in [
            ("a.", Boundary::HostedCall, "b", "a.\n\nb"),
            ("a.", Boundary::HostedCall, " b", "a. \n\nb"),
            ("a.\r\n", Boundary::HostedCall, "b", "a.\r\n\nb"),
            ("a.\n", Boundary::HostedCall, "\nb", "a.\n\nb"),
            ("a.", Boundary::HostedCall, "\n\nb", "a.\n\nb"),
            ("a.", Boundary::HostedCall, " ", "a. "),
            (" ", Boundary::HostedCall, "b", " b"),
            ("[1] a.", Boundary::HostedCall, "b", "[1] a.\n\nb"),
            ("{\"a\": \"x", Boundary::HostedCall, "y\"}", "{\"a\": \"xy\"}"),
            ("a.", Boundary::Message, "b", "a.\n\nb"),
            ("a, ", Boundary::Message, "b", "a, b"),
        ] {
            for split in 0..=after.len() {
                let draft = joined(before, boundary, after, split);
                assert_eq!((&*draft.text, draft.written_text()), (shown, format!("{before}{after}").into()));
            }
        }
    }

    #[test]
    fn spans_move_with_their_text_and_leave_the_break_out() {
        let mut draft = joined("é.", Boundary::HostedCall, " ü.", 0);
        for (start, end) in [(0, 3), (3, 7), (0, usize::MAX)] {
            draft.cite_written(Source { start: Some(start), end: Some(end), ..Source::default() });
        }
        let cited = draft.sources.iter().map(|source| &draft.text[source.start.unwrap()..source.end.unwrap()]);
        assert_eq!(cited.collect::<Vec<_>>(), ["é.", "ü.", "é. \n\nü."]);
    }
}
