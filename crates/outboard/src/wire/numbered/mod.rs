//! Turns the markers by which a model cites numbered results, such as `[3]`, into sources with spans.
//!
//! It works on a draft's pieces and text, so it is the same for every wire. The blocks keep the markers.

mod markdown;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, mem::take, ops::Range};

use self::markdown::Place;
use super::{Draft, Piece};
use crate::message::Source;

/// Longer brackets are ordinary text.
const LONGEST: usize = 64;

/// Follows one response, and holds back only what may turn out to be a marker.
#[derive(Default)]
pub(crate) struct Markers {
    /// By their numbers.
    results: HashMap<u32, Source>,
    place: Place,
    held: String,
    shown: String,
    /// How many bytes have been read as the model wrote them, and which of those were markers.
    read: usize,
    removed: Vec<Range<usize>>,
    /// With spans in `shown`.
    sources: Vec<Source>,
    passage: Range<usize>,
}

enum Found {
    /// Its length, with the space before it, and its numbers.
    Marker(usize, Vec<u32>),
    /// The text ends before it is clear.
    Perhaps,
    Text,
}

impl Markers {
    pub(crate) fn new(results: HashMap<u32, Source>) -> Self {
        Self { results, ..Self::default() }
    }

    /// Takes the markers out of the pieces that `draft` holds.
    pub(crate) fn edit_pieces(&mut self, draft: &mut Draft) {
        for piece in take(&mut draft.pieces) {
            match piece {
                Piece::Text { text, .. } => self.show(&text, false, draft),
                Piece::Cited(source) => draft.pieces.push(Piece::Cited(self.moved(*source).into())),
                Piece::Arguments { .. } => draft.pieces.push(piece),
                // Another part begins, so what is held belongs to the text before it.
                _ => {
                    self.show("", true, draft);
                    draft.pieces.push(piece);
                }
            }
        }
    }

    /// Ends the response: adds the last pieces, and takes the markers out of its text.
    pub(crate) fn finish(mut self, draft: &mut Draft) {
        self.show("", true, draft);
        if draft.replaced_text.is_some() {
            self = Self::new(self.results);
            self.scan(&draft.text, true);
        }
        draft.replaced_text.iter_mut().flatten().for_each(|end| *end = self.offset(*end));
        draft.final_text = self.offset(draft.final_text);
        draft.sources = take(&mut draft.sources).into_iter().map(|source| self.moved(source)).collect();
        draft.sources.append(&mut self.sources);
        draft.text = self.shown;
    }

    fn show(&mut self, text: &str, is_end: bool, draft: &mut Draft) {
        let (offset, cited) = (self.shown.len(), self.sources.len());
        self.scan(text, is_end);
        if offset < self.shown.len() {
            draft.pieces.push(Piece::Text { offset, text: self.shown[offset..].into() });
        }
        if draft.setting.streams_citations {
            draft.pieces.extend(self.sources[cited..].iter().map(|source| Piece::Cited(source.clone().into())));
        }
    }

    fn scan(&mut self, text: &str, is_end: bool) {
        let text = take(&mut self.held) + text;
        let mut rest = &*text;
        while let Some(next) = rest.chars().next() {
            self.place.look_at(next);
            let length = match self.recognise(rest, is_end) {
                Found::Perhaps if !is_end => break,
                Found::Marker(length, numbers) => {
                    if numbers.iter().all(|number| self.results.contains_key(number)) {
                        self.removed.push(self.read..self.read + length);
                        self.cite(&numbers);
                    } else {
                        // It may be a list of numbers, so it stays.
                        self.shown.push_str(&rest[..length]);
                    }
                    self.place.follows_marker = true;
                    length
                }
                Found::Perhaps | Found::Text => {
                    self.place.pass(next);
                    self.shown.push(next);
                    next.len_utf8()
                }
            };
            (self.read, rest) = (self.read + length, &rest[length..]);
        }
        self.held = rest.into();
    }

    /// Reads the start of `text` as `[1]`, `[^1]`, `[1, 2]` or `【1】`, with what parts it from the word before.
    fn recognise(&self, text: &str, is_end: bool) -> Found {
        let rest = text.strip_prefix(',').filter(|_| self.place.follows_marker).unwrap_or(text);
        let rest = rest.strip_prefix(' ').unwrap_or(rest);
        if !self.place.allows_marker(rest.len() < text.len()) {
            return Found::Text;
        }
        let Some(inside) = rest.strip_prefix(['[', '【']) else {
            return if rest.is_empty() { Found::Perhaps } else { Found::Text };
        };
        let length = inside.bytes().take(LONGEST).take_while(|byte| b"0123456789, ^".contains(byte)).count();
        let (list, after) = inside.split_at(length);
        let Some(after) = after.strip_prefix([']', '】']) else {
            return if after.is_empty() { Found::Perhaps } else { Found::Text };
        };
        let numbers = list.split(',').map(|number| number.trim_start_matches([' ', '^']).parse().ok());
        match numbers.collect::<Option<_>>() {
            // `[1](https://…)` is a link.
            Some(_) if after.is_empty() && !is_end => Found::Perhaps,
            Some(numbers) if !after.starts_with('(') => Found::Marker(text.len() - after.len(), numbers),
            _ => Found::Text,
        }
    }

    /// Markers cite the sentence that they stand in or after, as far back as the marker before.
    fn cite(&mut self, numbers: &[u32]) {
        let since = self.shown[self.passage.end..].trim_end();
        if since.contains(char::is_alphanumeric) {
            self.passage = self.passage.end + sentence_start(since)..self.passage.end + since.len();
        }
        for number in numbers {
            let (start, end) = (Some(self.passage.start), Some(self.passage.end));
            let source = Source { start, end, ..self.results[number].clone() };
            if !self.sources.iter().rev().take_while(|known| known.end == end).any(|known| *known == source) {
                self.sources.push(source);
            }
        }
    }

    /// A source whose span is in the text as it was written, with that span in the text that is shown.
    fn moved(&self, source: Source) -> Source {
        let [start, end] = [source.start, source.end].map(|at| at.map(|at| self.offset(at)));
        Source { start, end, ..source }
    }

    fn offset(&self, written: usize) -> usize {
        let before = self.removed.iter().take_while(|marker| marker.start < written);
        let removed: usize = before.map(|marker| marker.end.min(written) - marker.start).sum();
        self.shown.floor_char_boundary(written - removed)
    }
}

/// Where the last sentence of `text` starts.
fn sentence_start(text: &str) -> usize {
    let words = text.trim_end_matches(|letter: char| !letter.is_alphanumeric());
    let ends =
        ["\n", ". ", "! ", "? ", "。", "！", "？"].into_iter().filter_map(|end| Some(words.rfind(end)? + end.len()));
    let sentence = &text[ends.max().unwrap_or(0)..];
    let sentence = sentence.trim_start_matches(|it: char| it.is_whitespace() || ".,;:，、".contains(it));
    text.len() - sentence.strip_prefix("- ").unwrap_or(sentence).len()
}
