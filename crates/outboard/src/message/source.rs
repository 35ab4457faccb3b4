//! Citations, and their rendering as Markdown footnotes.

use std::fmt::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Something that an answer cites.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Source {
    /// The page. A cited document or file has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The title of the page, or the name of the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The passage of the source that supports the answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cited_text: Option<String>,
    /// Where the cited part of the answer starts, in UTF-8 bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<usize>,
    /// Where it ends, exclusive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<usize>,
    /// [`start`](Self::start) in characters (code points), by which Python indexes a string.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_char: Option<usize>,
    /// [`end`](Self::end) in characters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end_char: Option<usize>,
    /// [`start`](Self::start) in UTF-16 units, by which JavaScript, Java and C# index a string.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_utf16: Option<usize>,
    /// [`end`](Self::end) in UTF-16 units.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end_utf16: Option<usize>,
}

impl Source {
    /// The same source, for a text that has `bytes` more in front of it.
    pub(crate) fn shifted(&self, bytes: usize) -> Self {
        self.moved(|at| at.saturating_add(bytes))
    }

    /// The same source, for the part of its text that starts at the byte `offset`.
    pub(crate) fn counted_from(&self, offset: usize) -> Self {
        self.moved(|at| at.saturating_sub(offset))
    }

    /// The span in other units is left out, since only the new text can tell it.
    fn moved(&self, to: impl Fn(usize) -> usize) -> Self {
        let (url, title, cited_text) = (self.url.clone(), self.title.clone(), self.cited_text.clone());
        Self { url, title, cited_text, start: self.start.map(&to), end: self.end.map(&to), ..Self::default() }
    }

    /// The same source, with its span pulled onto the characters of `text`.
    pub(crate) fn within(self, text: &str) -> Self {
        let end = self.end.map(|end| text.floor_char_boundary(end));
        Self { start: end.map(|end| text.floor_char_boundary(self.start.unwrap_or(0)).min(end)), end, ..self }
    }

    fn identity(&self) -> Option<&String> {
        self.url.as_ref().or(self.title.as_ref()).or(self.cited_text.as_ref())
    }

    fn footnote(&self) -> String {
        let label = self.title.as_ref().or(self.identity()).map_or_else(String::new, |label| escape(label));
        match self.url.as_deref().filter(|url| url.starts_with("https://") || url.starts_with("http://")) {
            Some(url) => format!("[{label}](<{}>)", percent_encoding::utf8_percent_encode(url, ENDS_A_LINK)),
            None => label,
        }
    }
}

const ENDS_A_LINK: &percent_encoding::AsciiSet =
    &percent_encoding::CONTROLS.add(b'<').add(b'>').add(b' ').add(b'\\').add(b'`');

/// Renders an answer as Markdown, with a footnote after each cited passage and the notes at the end.
///
/// Each distinct source gets one number, counted from `first`. A source with no span is cited at the end of the text.
/// Titles are escaped, and only `http` and `https` URLs become links. Returns the text and the next free number, so
/// that several answers can share a document.
pub fn footnoted(text: &str, sources: &[Source], first: usize) -> (String, usize) {
    let place = |source: &Source| {
        let end = text.floor_char_boundary(source.end.unwrap_or(text.len()));
        after_code(text, text[..end].trim_end().len())
    };
    let mut cited: Vec<_> = sources.iter().filter(|s| s.identity().is_some()).map(|s| (place(s), s)).collect();
    cited.sort_by_key(|(at, _)| *at);

    let (mut out, mut copied) = (String::new(), 0);
    let (mut notes, mut marks) = (Vec::<&Source>::new(), Vec::new());
    for (at, source) in cited {
        let index = notes.iter().position(|note| note.identity() == source.identity()).unwrap_or_else(|| {
            notes.push(source);
            notes.len() - 1
        });
        if !marks.contains(&(at, index)) {
            marks.push((at, index));
            out.push_str(&text[copied..at]);
            copied = at;
            let apart = if out.ends_with("```") { "\n" } else { "" };
            let _ = write!(out, "{apart}[^{}]", first + index);
        }
    }
    out.push_str(&text[copied..]);
    for (index, note) in notes.iter().enumerate() {
        let _ = write!(out, "{}\n[^{}]: {}", if index == 0 { "\n" } else { "" }, first + index, note.footnote());
    }
    (out, first + notes.len())
}

/// `at`, or the end of the fenced code that it falls in, where a mark would be read as code.
fn after_code(text: &str, at: usize) -> usize {
    let is_inside = text[..at].matches("```").count() % 2 == 1;
    text[at..].find("```").filter(|_| is_inside).map_or(at, |fence| at + fence + 3)
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        escaped.extend("\\`*_[]<>&!|~".contains(character).then_some('\\'));
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(url: &str, title: &str, end: Option<usize>) -> Source {
        Source { url: Some(url.into()), title: Some(title.into()), end, ..Source::default() }
    }

    #[test]
    fn a_page_cited_twice_has_one_note() {
        let a = |end| source("https://a.example", "A", Some(end));
        let sources = [a(14), source("https://b.example", "B", None), a(8), a(8)];
        let expected =
            "日本.[^3] Again.[^3] End.[^4]\n\n[^3]: [A](<https://a.example>)\n[^4]: [B](<https://b.example>)";
        assert_eq!(footnoted("日本. Again. End.", &sources, 3), (expected.into(), 5));
    }

    #[test]
    fn titles_and_urls_stay_text() {
        let sources = [source("javascript:alert(1)", "<b>\n[x]", None), source("https://a.example/>) x", "A", None)];
        let (markdown, _) = footnoted("Hi", &sources, 1);
        assert!(markdown.ends_with("[^1]: \\<b\\> \\[x\\]\n[^2]: [A](<https://a.example/%3E)%20x>)"), "{markdown}");
    }

    #[test]
    fn a_mark_stays_out_of_fenced_code() {
        let (markdown, _) = footnoted("```\nlet x;\n```\nDone", &[source("https://a.example", "A", Some(7))], 1);
        assert!(markdown.starts_with("```\nlet x;\n```\n[^1]\nDone"), "{markdown}");
    }
}
