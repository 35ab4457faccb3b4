//! The words that a session is found by: those of the id, the title, the user's messages and the answers.
//!
//! Text is cut into words here, so that every back end finds the same sessions.

use std::collections::BTreeSet;

use serde::Deserialize;

const MAX_WORD_BYTES: usize = 40;
/// Of one session. PostgreSQL takes a megabyte of them.
const MAX_WORDS: usize = 20_000;
const MAX_TERMS: usize = 16;
/// A shorter term must be a whole word, as it would be the start of nearly any.
const MIN_PREFIX_CHARS: usize = 3;

/// How the events that hold messages start.
pub(super) const MESSAGE_EVENTS: [&str; 2] = [r#"{"type":"user.message""#, r#"{"type":"agent.message""#];

/// The distinct words of a session, in lower case. Each has only letters and digits.
#[derive(Default)]
pub(super) struct Words(pub(super) BTreeSet<String>);

impl Words {
    pub(super) fn new(id: &str, title: &str) -> Words {
        let mut words = Words::default();
        [id, title].into_iter().for_each(|text| words.add(text));
        words
    }

    fn add(&mut self, text: &str) {
        for word in split(&text.to_lowercase()) {
            if self.0.len() < MAX_WORDS && !self.0.contains(word) {
                self.0.insert(word.to_owned());
            }
        }
    }

    pub(super) fn add_event(&mut self, event: &str) {
        #[derive(Deserialize)]
        struct Message {
            text: String,
        }

        if MESSAGE_EVENTS.iter().any(|start| event.starts_with(start))
            && let Ok(Message { text }) = serde_json::from_str(event)
        {
            self.add(&text);
        }
    }

    pub(super) fn has(&self, term: &Term) -> bool {
        let next = self.0.range(term.word.clone()..).next();
        next.is_some_and(|word| if term.is_prefix { word.starts_with(&term.word) } else { *word == term.word })
    }
}

/// One word of a search.
pub(super) struct Term {
    pub(super) word: String,
    /// It also finds the words that start with it.
    pub(super) is_prefix: bool,
}

pub(super) fn terms(text: &str) -> Vec<Term> {
    let term = |word: &str| Term { word: word.into(), is_prefix: word.chars().count() >= MIN_PREFIX_CHARS };
    split(&text.to_lowercase()).take(MAX_TERMS).map(term).collect()
}

/// Chinese, Japanese and Thai have no spaces, so there each letter is a word.
fn split(mut text: &str) -> impl Iterator<Item = &str> {
    let stands_alone = |letter| matches!(letter, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}');
    std::iter::from_fn(move || {
        text = &text[text.find(char::is_alphanumeric)?..];
        let first = text.chars().next()?;
        let end = text.find(|letter: char| !letter.is_alphanumeric() || stands_alone(letter)).unwrap_or(text.len());
        let (word, rest) = text.split_at(end.max(first.len_utf8()));
        text = rest;
        Some(&word[..word.floor_char_boundary(MAX_WORD_BYTES)])
    })
}
