//! The output of a served call. It is stored and exported, so a field may be added but never renamed or removed.

use serde::{Deserialize, Serialize};

use super::{CodeRun, Page};
use crate::json::Json;

/// A passage is the unit that Claude cites, so a long text is cut into passages of about this size.
const PASSAGE_BYTES: usize = 800;

/// What a service or a borrowed model found, read or ran.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Findings {
    pub(crate) via: String,
    /// For a search or a fetch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) results: Option<Vec<Hit>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) run: Option<CodeRun>,
    /// What a borrowed model said. The snippets of its results may be its words too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) summary: Option<String>,
}

/// A page among the results.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hit {
    /// The marker that cites it, such as `[3]`. No other result of the conversation has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cite: Option<String>,
    #[serde(flatten)]
    pub(crate) page: Page,
}

/// A result in the form that Claude can cite. None of its texts is blank.
pub(crate) struct Citable<'a> {
    pub(crate) source: &'a str,
    pub(crate) title: &'a str,
    pub(crate) passages: Vec<&'a str>,
}

impl Findings {
    /// Stands for a URL where Claude is given the summary to cite.
    pub(crate) const SUMMARY_SOURCE: &'static str = "outboard:summary";

    pub(crate) fn of_pages(pages: impl IntoIterator<Item = Page>) -> Self {
        Self { results: Some(pages.into_iter().map(|page| Hit { cite: None, page }).collect()), ..Self::default() }
    }

    /// `None` if `output` is not that of a served call that succeeded.
    pub(crate) fn read(output: &Json) -> Option<Self> {
        let findings: Self = output.get().contains("\"via\"").then(|| output.decode().ok())??;
        (findings.results.is_some() || findings.run.is_some()).then_some(findings)
    }

    pub(crate) fn to_json(&self) -> Json {
        Json::of(self).expect("findings hold only what JSON can")
    }

    pub(crate) fn hits(&self) -> &[Hit] {
        self.results.as_deref().unwrap_or_default()
    }

    /// Numbers the results, going on from `last`.
    pub(crate) fn number_after(&mut self, last: u32) {
        for (hit, number) in self.results.iter_mut().flatten().zip(u64::from(last) + 1..) {
            hit.cite = Some(format!("[{number}]"));
        }
    }

    /// Empty if there is no page to cite. The summary is among them, since no plain text may go beside them.
    pub(crate) fn citable(&self) -> Vec<Citable<'_>> {
        let mut all: Vec<_> = self.hits().iter().filter_map(Hit::citable).collect();
        let passages = Vec::from_iter(self.summary.iter().flat_map(|summary| passages(summary)));
        if !all.is_empty() && !passages.is_empty() {
            all.push(Citable { source: Self::SUMMARY_SOURCE, title: "Summary of the results", passages });
        }
        all
    }
}

impl Hit {
    pub(crate) fn number(&self) -> Option<u32> {
        self.cite.as_ref()?.strip_prefix('[')?.strip_suffix(']')?.parse().ok()
    }

    fn citable(&self) -> Option<Citable<'_>> {
        let Page { url, title, snippet, text, date } = &self.page;
        let source = url.as_deref().filter(|url| !url.trim().is_empty())?;
        let title = title.as_deref().filter(|title| !title.trim().is_empty()).unwrap_or(source);
        let mut passages = Vec::from_iter([snippet, text, date].into_iter().flatten().flat_map(|text| passages(text)));
        if passages.is_empty() {
            passages.push(title);
        }
        Some(Citable { source, title, passages })
    }
}

/// Cuts `text` at the end of a paragraph, else of a line, a sentence or a word.
fn passages(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text.trim();
    std::iter::from_fn(move || {
        let most = &rest[..rest.floor_char_boundary(PASSAGE_BYTES)];
        let mut ends = ["\n\n", "\n", ". ", "。", " "].into_iter().filter_map(|end| Some(most.rfind(end)? + end.len()));
        let end = ends.find(|_| most.len() < rest.len()).unwrap_or(most.len());
        let passage = rest[..end].trim_end();
        rest = rest[end..].trim_start();
        (!passage.is_empty()).then_some(passage)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passages_are_bounded_and_lose_no_word() {
        let text = format!("A title\n\n{}\n \n\n{}", "One sentence. ".repeat(150), "雪".repeat(700));
        let cut: Vec<_> = passages(&text).collect();
        assert!(cut.iter().all(|passage| !passage.trim().is_empty() && passage.len() <= PASSAGE_BYTES));
        assert_eq!(cut.concat().replace(char::is_whitespace, ""), text.replace(char::is_whitespace, ""));
        assert_eq!(passages(" \n").count(), 0);
    }
}
