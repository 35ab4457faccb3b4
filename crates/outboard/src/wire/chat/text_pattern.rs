//! Most chunks differ from the one before only in their text, so the rest of them need not be parsed.

/// What the last chunk had around its text, if its delta had nothing else.
#[derive(Default)]
pub(super) struct TextPattern {
    before: String,
    after: String,
}

impl TextPattern {
    /// `content` is the slice of `chunk` that is its delta's `content`.
    pub(super) fn learn(&mut self, chunk: &str, content: &str) {
        let start = content.as_ptr().addr() - chunk.as_ptr().addr();
        let (before, after) = (&chunk[..start], &chunk[start + content.len()..]);
        if before.ends_with(r#"{"content":"#) && after.starts_with('}') {
            before.clone_into(&mut self.before);
            after.clone_into(&mut self.after);
        }
    }

    pub(super) fn forget(&mut self) {
        self.before.clear();
    }

    /// The text of `chunk`, if that is all that is new in it.
    pub(super) fn text_of(&self, chunk: &str) -> Option<String> {
        let rest = chunk.strip_prefix(&self.before).filter(|_| !self.before.is_empty())?;
        serde_json::from_str(rest.strip_suffix(&self.after)?).ok()
    }
}
