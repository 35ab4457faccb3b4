//! Keeps text from models, tools and web pages from acting on a terminal.

use std::{borrow::Cow, fmt::Write};

/// Removes escape sequences and control characters from text that arrives in pieces.
#[derive(Clone, Copy, Default)]
pub(super) enum Filter {
    #[default]
    Text,
    /// After ESC.
    Escape,
    /// In a sequence such as a colour or a cursor move, which ends in a letter.
    Control,
    /// In a sequence such as a window title or a link, which runs to a terminator.
    Command,
}

impl Filter {
    pub(super) fn pass(&mut self, text: &str) -> String {
        text.chars().filter(|&c| self.keeps(c)).collect()
    }

    fn keeps(&mut self, c: char) -> bool {
        *self = match (*self, c) {
            (_, '\x1b') => Self::Escape,
            (Self::Escape, '[') | (_, '\u{9b}') => Self::Control,
            (Self::Escape, ']' | 'P' | 'X' | '^' | '_') | (_, '\u{9d}') => Self::Command,
            (Self::Escape, ' '..='/') | (Self::Control, ' '..='?') => *self,
            (Self::Escape | Self::Control, '0'..='~') | (Self::Command, '\x07' | '\u{9c}') => Self::Text,
            // An unfinished sequence hides no more than the rest of its line.
            (Self::Command, c) if c != '\n' => Self::Command,
            _ => {
                *self = Self::Text;
                return matches!(c, '\n' | '\t') || !is_active(c);
            }
        };
        false
    }
}

/// Control characters, and those that make text read in another order than it has.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` without escape sequences or control characters, other than newlines and tabs.
pub(crate) fn safe(text: &str) -> String {
    Filter::default().pass(text)
}

/// The same JSON value, with `\u` escapes for the active characters that JSON lets a string hold as they are.
pub(crate) fn safe_json(json: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| c >= '\x7f' && is_active(c);
    if !json.contains(needs_escape) {
        return json.into();
    }
    let mut escaped = String::new();
    for c in json.chars() {
        let _ = if needs_escape(c) { write!(escaped, "\\u{:04x}", u32::from(c)) } else { escaped.write_char(c) };
    }
    escaped.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_go_wherever_the_text_is_split() {
        let text =
            "a\x1b[1;31mb\x1b]0;title\x07c\x1b]8;;http://x\x1b\\d\u{9b}2Je\r\x08\x1b(Bf\u{202e}\té\n\x1b]open\ng";
        for (at, _) in text.char_indices() {
            let mut filter = Filter::default();
            assert_eq!(filter.pass(&text[..at]) + &filter.pass(&text[at..]), "abcdef\té\n\ng", "split at {at}");
        }
    }

    #[test]
    fn json_keeps_its_value_and_holds_nothing_active() {
        let text = "\x1b \x7f \u{9b} \u{202e} é";
        let json = serde_json::to_string(text).unwrap();
        assert_eq!(safe_json(&json), r#""\u001b \u007f \u009b \u202e é""#);
    }
}
