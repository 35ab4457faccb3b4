//! One response of a turn, with its text cut into parts and its citations placed in them.

use outboard::event::AgentMessage;

use super::part::{Citation, Part, Text};

/// One response, and what became of its calls.
#[derive(Debug, Default)]
pub(crate) struct Step {
    pub(crate) parts: Vec<Part>,
    /// Grows whenever parts are taken back or changed, and not just added to.
    pub(crate) revision: usize,
    /// The response has arrived.
    pub(crate) is_whole: bool,
    pub(super) request: Option<u64>,
}

impl Step {
    fn texts(&mut self) -> impl Iterator<Item = &mut Text> {
        self.parts.iter_mut().filter_map(|part| if let Part::Text(text) = part { Some(text) } else { None })
    }

    pub(super) fn add_text(&mut self, more: &str) {
        match self.parts.last_mut() {
            _ if more.is_empty() => {}
            Some(Part::Text(text)) => text.text.push_str(more),
            _ => self.parts.push(Part::Text(Text { text: more.to_owned(), citations: Vec::new() })),
        }
    }

    /// The stored text holds: a reader may have missed deltas, and a provider may end with other text than it streamed.
    pub(super) fn complete(&mut self, message: &AgentMessage) {
        let rest = self.texts().try_fold(&*message.text, |rest, streamed| rest.strip_prefix(&streamed.text));
        if rest.is_none() {
            self.parts.retain(|part| !matches!(part, Part::Text(_)));
            self.revision += 1;
        }
        self.add_text(rest.unwrap_or(&message.text));
        self.is_whole = true;

        let mut texts: Vec<_> = self.texts().map(|text| (text.text.encode_utf16().count(), text)).collect();
        let count = texts.len();
        for source in &message.sources {
            // A citation belongs to the part in which it ends, and one with no span to the last.
            let mut before = 0;
            for (index, (length, text)) in texts.iter_mut().enumerate() {
                if index + 1 == count || source.end_utf16.is_some_and(|end| end <= before + *length) {
                    let within = |at: usize| at.saturating_sub(before).min(*length);
                    let span = source.end_utf16.map(|end| (within(source.start_utf16.unwrap_or(0)), within(end)));
                    text.citations.push(Citation { source: source.clone(), span });
                    break;
                }
                before += *length;
            }
        }
    }
}
