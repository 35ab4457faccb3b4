//! An alias with `*` in it, which stands for any text.

pub(crate) struct Pattern(String);

impl Pattern {
    /// `None` if `text` has no `*`.
    pub(crate) fn new(text: &str) -> Option<Self> {
        text.contains('*').then(|| Self(text.into()))
    }

    /// Of two patterns that match a name, the one that spells out more of it wins.
    pub(super) fn specificity(&self) -> usize {
        self.0.chars().filter(|letter| *letter != '*').count()
    }

    pub(super) fn has_slash(&self) -> bool {
        self.0.contains('/')
    }

    /// Takes time in proportion to the lengths, since the earliest place for each piece is always the best.
    pub(crate) fn matches(&self, name: &str) -> bool {
        let mut pieces = self.0.split('*');
        let (start, end) = (pieces.next().unwrap_or_default(), pieces.next_back().unwrap_or_default());
        let middle = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
        middle.and_then(|middle| pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1))).is_some()
    }
}
