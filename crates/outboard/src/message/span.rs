//! Gives a citation's span in the units that other languages index strings by.

use super::Source;

/// Counts the characters and UTF-16 units before a byte offset, going on from the offset that it was last asked for.
#[derive(Default)]
pub(crate) struct SpanCounter {
    bytes: usize,
    chars: usize,
    utf16: usize,
}

impl SpanCounter {
    /// Fills in the other units of `source` from its span in bytes. `text` may have grown since the last call.
    pub(crate) fn measure(&mut self, text: &str, source: &mut Source) {
        (source.start_char, source.start_utf16) = source.start.map(|at| self.move_to(text, at)).unzip();
        (source.end_char, source.end_utf16) = source.end.map(|at| self.move_to(text, at)).unzip();
    }

    fn move_to(&mut self, text: &str, offset: usize) -> (usize, usize) {
        let bytes = text.floor_char_boundary(offset);
        let passed = &text[bytes.min(self.bytes)..bytes.max(self.bytes)];
        let chars = passed.chars().count();
        // Exactly the characters that take four bytes take two UTF-16 units.
        let utf16 = chars + passed.bytes().filter(|byte| *byte >= 0xF0).count();
        *self = match bytes >= self.bytes {
            true => Self { bytes, chars: self.chars + chars, utf16: self.utf16 + utf16 },
            false => Self { bytes, chars: self.chars - chars, utf16: self.utf16 - utf16 },
        };
        (self.chars, self.utf16)
    }
}

/// Fills in the other units of every span, in one pass over `text`.
pub(crate) fn measure_spans(text: &str, sources: &mut [Source]) {
    let mut offsets = Vec::with_capacity(2 * sources.len());
    for source in sources {
        offsets.push((source.start, &mut source.start_char, &mut source.start_utf16));
        offsets.push((source.end, &mut source.end_char, &mut source.end_utf16));
    }
    offsets.sort_unstable_by_key(|(bytes, ..)| *bytes);
    let mut counter = SpanCounter::default();
    for (bytes, chars, utf16) in offsets {
        (*chars, *utf16) = bytes.map(|at| counter.move_to(text, at)).unzip();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_span_is_counted_in_any_order_and_one_that_does_not_fit_is_pulled_in() {
        let text = "aé日😀b😀";
        let spans = (0..text.len() + 3).rev().flat_map(|end| (0..=end).map(move |start| (Some(start), Some(end))));
        let spans = spans.chain([(None, None)]);
        let mut sources: Vec<_> = spans.map(|(start, end)| Source { start, end, ..Source::default() }).collect();
        let (mut one_by_one, mut counter) = (sources.clone(), SpanCounter::default());

        measure_spans(text, &mut sources);
        one_by_one.iter_mut().for_each(|source| counter.measure(text, source));

        assert_eq!(sources, one_by_one);
        let before = |at: usize| &text[..text.floor_char_boundary(at)];
        let count = |at: Option<usize>| at.map(before).map(|it| (it.chars().count(), it.encode_utf16().count()));
        for source in sources {
            assert_eq!(source.start_char.zip(source.start_utf16), count(source.start));
            assert_eq!(source.end_char.zip(source.end_utf16), count(source.end));
        }
    }
}
