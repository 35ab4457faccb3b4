//! Keeps a model's internal citation markers out of the text that people see.
//!
//! There are two forms: `U+E200 cite U+E202 turn0search1 U+E201`, and `【4†L10-L12】`.

use std::{borrow::Cow, cell::OnceCell, ops::Range};

use crate::wire::{Draft, paragraphs::without};

/// An opening character with no end within this many bytes is ordinary text.
const LONGEST: usize = 512;

enum Found {
    Marker(usize),
    /// The text ends before it is clear.
    Perhaps,
    Text,
}

/// Reads the start of `text`, which is an opening character.
fn recognise(text: &str) -> Found {
    let is_bracket = text.starts_with('【');
    // Japanese and Chinese use the brackets too, but never around a number and a dagger.
    let mut has_dagger = !is_bracket;
    for (at, character) in text.char_indices().skip(1) {
        match character {
            _ if at > LONGEST => return Found::Text,
            '】' if is_bracket && has_dagger => return Found::Marker(at + character.len_utf8()),
            '\u{e201}' if !is_bracket => return Found::Marker(at + character.len_utf8()),
            '\n' | '\u{e200}' => return Found::Text,
            '†' => has_dagger = true,
            '0'..='9' | ':' => {}
            _ if !has_dagger => return Found::Text,
            _ => {}
        }
    }
    Found::Perhaps
}

/// The markers in `text`, and where a last one that has not ended may start.
fn scan(text: &str) -> (Vec<Range<usize>>, usize) {
    let (mut markers, mut at) = (Vec::new(), 0);
    // The first bytes of the two opening characters.
    while let Some(found) = memchr::memchr2(0xEE, 0xE3, &text.as_bytes()[at..]) {
        let start = at + found;
        at = start + 1;
        if text[start..].starts_with(['\u{e200}', '【']) {
            match recognise(&text[start..]) {
                Found::Marker(length) => {
                    at = start + length;
                    markers.push(start..at);
                }
                Found::Perhaps => return (markers, start),
                Found::Text => {}
            }
        }
    }
    (markers, text.len())
}

/// Shows a streamed text, holding back only what may turn out to be a marker.
#[derive(Default)]
pub(in crate::wire) struct Live {
    held: String,
}

impl Live {
    pub(in crate::wire) fn push_text(&mut self, mut text: String, draft: &mut Draft) {
        if !self.held.is_empty() {
            text.insert_str(0, &self.held);
        }
        let (markers, clear) = scan(&text);
        self.held = text.split_off(clear);
        draft.push_text(if markers.is_empty() { text } else { without(&text, &markers).into() });
    }
}

/// A whole text, as the model wrote it.
pub(in crate::wire) struct Marked<'a> {
    written: &'a str,
    markers: Vec<Range<usize>>,
    starts: OnceCell<Vec<usize>>,
}

impl<'a> Marked<'a> {
    pub(in crate::wire) fn new(written: &'a str) -> Self {
        let (mut markers, clear) = scan(written);
        // A token cap can fall inside a marker.
        if written[clear..].starts_with("\u{e200}cite") {
            markers.push(clear..written.len());
        }
        Self { written, markers, starts: OnceCell::new() }
    }

    pub(in crate::wire) fn shown(&self) -> Cow<'a, str> {
        without(self.written, &self.markers)
    }

    /// The byte offset in [`shown`](Self::shown) of a position that the provider gives in characters.
    pub(in crate::wire) fn offset(&self, character: usize) -> usize {
        let starts = self.starts.get_or_init(|| self.written.char_indices().map(|(at, _)| at).collect());
        let at = starts.get(character).copied().unwrap_or(self.written.len());
        let before = self.markers.iter().take_while(|marker| marker.start < at);
        at - before.map(|marker| marker.end.min(at) - marker.start).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::paragraphs::Boundary;

    const WRITTEN: &str =
        "【注】é\u{e200}cite\u{e202}turn0search0\u{e202}turn0news1\u{e201} \u{e000}b【4:0†L1-L2】.【12";
    const SHOWN: &str = "【注】é \u{e000}b.【12";

    #[test]
    fn no_split_lets_a_marker_through() {
        for (at, _) in WRITTEN.char_indices() {
            let (mut live, mut draft) = (Live::default(), Draft::default());
            live.push_text(WRITTEN[..at].into(), &mut draft);
            live.push_text(WRITTEN[at..].into(), &mut draft);
            assert_eq!(draft.text, SHOWN.trim_end_matches("【12"));
            draft.settle_text(&[(Boundary::Message, &Marked::new(WRITTEN).shown())]);
            assert_eq!(draft.text, SHOWN);
        }
    }

    #[test]
    fn positions_skip_the_markers_before_them() {
        let marked = Marked::new(WRITTEN);
        let b = WRITTEN.chars().position(|character| character == 'b').unwrap();
        assert_eq!(&SHOWN[marked.offset(b)..marked.offset(b + 3)], "b");
        assert_eq!(marked.offset(usize::MAX), SHOWN.len());
    }

    #[test]
    fn an_opening_character_that_never_closes_stays() {
        let written = format!("\u{e200}{}", "a".repeat(LONGEST + 1));
        assert_eq!(Marked::new(&written).shown(), written);
    }
}
