//! Reads what a later release stored. A word that this release does not know is no damage, and a bad body is.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};

use super::{CallError, Decision, Executor, Needs, Next, Problem, Status};
use crate::cost::CostStatus;

/// A field that holds one of a set of words, and the word that stands in for an unknown one.
pub(crate) struct Fallback {
    /// Keys from the top, where `*` is each item of a list.
    path: &'static [&'static str],
    word: &'static str,
    is_unknown: fn(&str) -> bool,
}

impl Fallback {
    pub(crate) const fn new<T: DeserializeOwned>(path: &'static [&'static str], word: &'static str) -> Self {
        Self { path, word, is_unknown: is_unknown::<T> }
    }

    /// `json` with the word in place, or `None` if it has no unknown word there.
    fn apply(&self, json: &str, path: &[&str]) -> Option<Box<RawValue>> {
        match path {
            [] => to_raw_value(self.word).ok().filter(|_| (self.is_unknown)(json)),
            ["*", rest @ ..] => {
                let items: Vec<Box<RawValue>> = serde_json::from_str(json).ok()?;
                let items = items.into_iter().map(|item| self.apply(item.get(), rest).unwrap_or(item));
                to_raw_value(&items.collect::<Vec<_>>()).ok()
            }
            [key, rest @ ..] => {
                let mut fields: BTreeMap<String, Box<RawValue>> = serde_json::from_str(json).ok()?;
                let field = fields.get_mut(*key)?;
                *field = self.apply(field.get(), rest)?;
                to_raw_value(&fields).ok()
            }
        }
    }
}

/// For events and sessions' summaries. Each is the word on which nothing is run, resumed or taken for complete.
pub(crate) const EVENT_WORDS: &[Fallback] = &[
    Fallback::new::<Status>(&["status"], "incomplete"),
    Fallback::new::<Problem>(&["kind"], "other"),
    Fallback::new::<Next>(&["next"], "stop"),
    Fallback::new::<Decision>(&["decision"], "deny"),
    Fallback::new::<Needs>(&["needs"], "decision"),
    Fallback::new::<Executor>(&["executedBy"], "provider"),
    Fallback::new::<CallError>(&["errorKind"], "failed"),
    Fallback::new::<CostStatus>(&["cost", "status"], "partial"),
];

/// For a cost that is stored by itself.
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub(crate) const COST_WORDS: &[Fallback] = &[Fallback::new::<CostStatus>(&["status"], "partial")];

/// Parses `json`, with `fallbacks` in place of the words that are unknown.
pub(crate) fn read<T: DeserializeOwned>(json: &str, fallbacks: &[Fallback]) -> serde_json::Result<T> {
    match serde_json::from_str(json) {
        Err(error) if is_unknown_word(&error) => {
            let known = fallbacks.iter().fold(json.to_owned(), |json, fallback| {
                fallback.apply(&json, fallback.path).map_or(json, |changed| changed.get().to_owned())
            });
            serde_json::from_str(&known)
        }
        read => read,
    }
}

/// Serde tells this error from others only by its text.
pub(crate) fn is_unknown_word(error: &serde_json::Error) -> bool {
    error.to_string().starts_with("unknown variant")
}

fn is_unknown<T: DeserializeOwned>(json: &str) -> bool {
    serde_json::from_str::<T>(json).is_err_and(|error| is_unknown_word(&error))
}
