//! Numbers the sources of a turn.

use std::fmt::Write;

use outboard::{Source, event::AgentMessage};

use crate::terminal::Line;

/// Each page or document once, in the order of first citation.
#[derive(Default)]
pub(super) struct Sources(Vec<Source>);

impl Sources {
    /// Adds what a message cites, and returns its text with a number after each cited passage.
    pub(super) fn cite(&mut self, message: &AgentMessage) -> String {
        let text = &message.text;
        let end = |source: &Source| Some(text[..text.floor_char_boundary(source.end?)].trim_end().len());
        let mut marks: Vec<_> =
            message.sources.iter().filter_map(|s| self.number(s).and_then(|n| Some((end(s)?, n)))).collect();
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

    fn number(&mut self, source: &Source) -> Option<usize> {
        let name = identity(source)?;
        let known = self.0.iter().position(|known| identity(known) == Some(name));
        if known.is_none() {
            self.0.push(source.clone());
        }
        Some(known.map_or(self.0.len(), |index| index + 1))
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = Line> {
        self.0.iter().enumerate().map(|(index, source)| {
            let line = Line::new().cyan(format!("[{}] ", index + 1));
            match (&source.title, &source.url) {
                (Some(title), Some(url)) if title != url => line.plain(title).dim(format!("  {url}")),
                _ => line.plain(identity(source).unwrap_or_default()),
            }
        })
    }
}

fn identity(source: &Source) -> Option<&str> {
    source.url.as_deref().or(source.title.as_deref()).or(source.cited_text.as_deref())
}
