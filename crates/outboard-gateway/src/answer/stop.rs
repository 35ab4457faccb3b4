//! Stop sequences, for a model that does not take them.

/// How much of a text the client may see.
pub(super) struct Visible<'a> {
    pub(super) end: usize,
    /// The sequence that starts there.
    pub(super) stop: Option<&'a String>,
}

/// Looks at `text` from `start` on. Unless it `is_whole`, an end that may become a sequence is held back.
pub(super) fn visible<'a>(text: &str, start: usize, sequences: &'a [String], is_whole: bool) -> Visible<'a> {
    let rest = &text[start..];
    let found = sequences.iter().filter_map(|sequence| Some((rest.find(sequence.as_str())?, sequence))).min();
    if let Some((at, sequence)) = found {
        return Visible { end: start + at, stop: Some(sequence) };
    }
    let longest = sequences.iter().map(String::len).max().filter(|_| !is_whole).unwrap_or(0);
    let mut tails = (rest.len().saturating_sub(longest)..rest.len()).filter(|at| rest.is_char_boundary(*at));
    let held = tails.find(|at| sequences.iter().any(|sequence| sequence.starts_with(&rest[*at..])));
    Visible { end: start + held.unwrap_or(rest.len()), stop: None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_before_the_first_sequence_is_shown_however_it_is_split() {
        let (text, sequences) = ("é E EN ÉND END! STOP", ["STOP".to_owned(), "END!".to_owned()]);
        for size in 1..text.len() {
            let (mut shown, mut stop) = (0, None);
            for end in (1..).map(|count| text.ceil_char_boundary((count * size).min(text.len()))) {
                Visible { end: shown, stop } = visible(&text[..end], shown, &sequences, end == text.len());
                if stop.is_some() || end == text.len() {
                    break;
                }
            }
            assert_eq!((&text[..shown], stop), ("é E EN ÉND ", Some(&sequences[1])));
        }
        assert_eq!(visible("The EN", 0, &sequences, true).end, 6);
    }
}
