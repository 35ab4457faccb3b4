//! Numbers the sources of a turn.

use std::fmt::Write;

use outboard::{Source, event::AgentMessage};

use crate::terminal::Line;

/// Each page or document once, in the order of first citation.
#[derive(Default)]
pub(super) struct Sources(Vec<Cited>);

struct Cited {
    source: Source,
    /// The first passage of the answer that it supports.
    passage: Option<String>,
}

impl Sources {
    /// Adds what a message cites, and returns its text with a number after each cited passage.
    pub(super) fn mark(&mut self, message: &AgentMessage) -> String {
        let text = &message.text;
        let end = |source: &Source| Some(text[..text.floor_char_boundary(source.end?)].trim_end().len());
        let mut place = |source| self.add(source, None).and_then(|number| Some((end(source)?, number)));
        let mut marks: Vec<_> = message.sources.iter().filter_map(&mut place).collect();
        marks.sort_unstable();
        marks.dedup();

        let (mut marked, mut copied) = (String::new(), 0);
        let is_code = |at: usize| text[..at].matches('`').count() % 2 == 1 || text[..at].ends_with("```");
        for (at, number) in marks.into_iter().filter(|(at, _)| !is_code(*at)) {
            let _ = write!(marked, "{}[{number}]", &text[copied..at]);
            copied = at;
        }
        marked + &text[copied..]
    }

    /// Adds what a message cites when its text is on the screen already, so that the list must quote the passages.
    pub(super) fn quote(&mut self, message: &AgentMessage) {
        for source in &message.sources {
            let passage = source.start.zip(source.end).and_then(|(start, end)| message.text.get(start..end));
            // OpenAI's span covers a link in the text, and not the claim before it.
            self.add(source, passage.map(str::trim).filter(|passage| !passage.is_empty() && !passage.contains("](")));
        }
    }

    /// The source's number, unless there is nothing to call it by.
    fn add(&mut self, source: &Source, passage: Option<&str>) -> Option<usize> {
        let name = identity(source)?;
        let known = self.0.iter().position(|known| identity(&known.source) == Some(name));
        if known.is_none() {
            self.0.push(Cited { source: source.clone(), passage: passage.map(str::to_owned) });
        }
        Some(known.map_or(self.0.len(), |index| index + 1))
    }

    pub(super) fn lines(&self, width: usize) -> impl Iterator<Item = Line> {
        self.0.iter().enumerate().flat_map(move |(index, Cited { source, passage })| {
            let number = Line::new().cyan(format!("[{}] ", index + 1));
            let quoted = |passage| Line::from(" ".repeat(number.width())).dim(format!("↳ {passage}")).clipped(width);
            let passage = passage.as_ref().map(quoted);
            let line = match (&source.title, &source.url) {
                (Some(title), Some(url)) if title != url => number.plain(title).dim(format!("  {url}")),
                _ => number.plain(identity(source).unwrap_or_default()),
            };
            std::iter::once(line).chain(passage)
        })
    }
}

fn identity(source: &Source) -> Option<&str> {
    source.url.as_deref().or(source.title.as_deref()).or(source.cited_text.as_deref())
}
