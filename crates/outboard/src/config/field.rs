//! Typed access to a [`Value`], with errors that name the key.
//!
//! A message never quotes a value, since a misplaced one may be a secret.

use std::{fmt::Display, str::FromStr, time::Duration};

use super::value::{Entry, Flaw, Kind, Read, Value};
use crate::{cost::Usd, json::Json, text::clip};

/// A value and the path to it, such as `tools[0].command`.
#[derive(Clone)]
pub(super) struct Field<'a> {
    value: &'a Value,
    path: String,
}

impl<'a> Field<'a> {
    pub(super) fn new(value: &'a Value, path: &str) -> Self {
        Self { value, path: path.into() }
    }

    /// `predicate` continues a sentence that starts with this field's path.
    pub(super) fn flaw(&self, predicate: impl Display) -> Flaw {
        let subject = if self.path.is_empty() { "the agent".into() } else { format!("`{}`", self.path) };
        Flaw::new(self.value.at, format!("{subject} {predicate}"))
    }

    pub(super) fn is_table(&self) -> bool {
        matches!(self.value.kind, Kind::Table(_))
    }

    pub(super) fn is_list(&self) -> bool {
        matches!(self.value.kind, Kind::List(_))
    }

    /// Text. A number counts, with its digits as written: `version: 1.10`, `[sleep, 5]`.
    pub(super) fn text(&self) -> Read<&'a str> {
        match &self.value.kind {
            Kind::Text(text) | Kind::Literal { json: text, respelled: false } => Ok(text),
            Kind::Literal { .. } | Kind::Null => Err(self.flaw("must be text: put it in quotes")),
            Kind::Table(_) => Err(self.flaw("must be text, not a table: put it in quotes if it holds `: ` or `{`")),
            Kind::List(_) => Err(self.flaw("must be text, not a list")),
        }
    }

    /// A list of texts.
    pub(super) fn texts(&self) -> Read<Vec<&'a str>> {
        self.items().iter().map(Self::text).collect()
    }

    /// The name of an environment variable.
    pub(super) fn variable(&self) -> Read<&'a str> {
        let name = self.text()?;
        let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        is_name.then_some(name).ok_or_else(|| self.flaw("must be the name of an environment variable, not its value"))
    }

    /// The meaning of one of a few words.
    pub(super) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Read<T> {
        let chosen = choices.iter().find(|(word, _)| self.text().is_ok_and(|text| text == *word));
        let words = || choices.iter().map(|(word, _)| format!("`{word}`")).collect::<Vec<_>>().join(" or ");
        chosen.map(|(_, meaning)| *meaning).ok_or_else(|| self.flaw(format_args!("must be {}", words())))
    }

    pub(super) fn flag(&self) -> Read<bool> {
        self.scalar().ok_or_else(|| self.flaw("must be `true` or `false`"))
    }

    pub(super) fn count<T: FromStr>(&self) -> Read<T> {
        self.scalar().ok_or_else(|| self.flaw("must be a whole number, such as 20, and not negative or huge"))
    }

    pub(super) fn seconds(&self) -> Read<Duration> {
        const YEAR: f64 = 365.0 * 24.0 * 3600.0;
        let seconds = self.scalar().filter(|&seconds: &f64| seconds > 0.0 && seconds <= YEAR);
        seconds
            .map(Duration::from_secs_f64)
            .ok_or_else(|| self.flaw("must be a number of seconds, above 0 and within a year"))
    }

    pub(super) fn usd(&self) -> Read<Usd> {
        self.scalar().ok_or_else(|| self.flaw("must be an amount of US dollars, such as 0.50"))
    }

    fn scalar<T: FromStr>(&self) -> Option<T> {
        match &self.value.kind {
            Kind::Text(text) | Kind::Literal { json: text, .. } => text.parse().ok(),
            _ => None,
        }
    }

    /// Any value, as written.
    pub(super) fn json(&self) -> Read<Json> {
        Ok(self.value.to_json())
    }

    /// A table whose keys are someone else's, as written.
    pub(super) fn object(&self) -> Read<Json> {
        self.raw_entries().and_then(|_| self.json())
    }

    /// The items of a list. Any other value stands for a list of one.
    pub(super) fn items(&self) -> Vec<Field<'a>> {
        let item = |(index, value)| Field { value, path: format!("{}[{index}]", self.path) };
        match &self.value.kind {
            Kind::List(items) => items.iter().enumerate().map(item).collect(),
            _ => vec![self.clone()],
        }
    }

    /// The entries of a table whose keys the user chooses.
    pub(super) fn entries(&self) -> Read<Vec<(&'a str, Field<'a>)>> {
        Ok(self.raw_entries()?.iter().map(|entry| (&*entry.key, self.child(entry))).collect())
    }

    /// The value under `key`, if this is a table that has one. Null counts as none.
    pub(super) fn get(&self, key: &str) -> Option<Field<'a>> {
        let entry = self.raw_entries().ok()?.iter().find(|entry| &*entry.key == key)?;
        (!matches!(entry.value.kind, Kind::Null)).then(|| self.child(entry))
    }

    pub(super) fn require(&self, key: &str) -> Read<Field<'a>> {
        self.get(key).ok_or_else(|| self.flaw(format_args!("needs `{key}`")))
    }

    /// Fails unless this is a table with no other keys than `known`.
    pub(super) fn allow(&self, known: &[&str]) -> Read<()> {
        let Some(entry) = self.raw_entries()?.iter().find(|entry| !known.contains(&&*entry.key)) else {
            return Ok(());
        };
        let advice = match nearest(&entry.key, known) {
            Some(key) => format!("did you mean `{key}`?"),
            None => format!("the keys here are {}", known.join(", ")),
        };
        Err(Flaw::new(entry.at, format!("unknown key `{}`: {advice}", self.child(entry).path)))
    }

    /// Passes the value under `key`, if there is one, through `read` to a setter of `target`.
    pub(super) fn set<T, V>(
        &self,
        target: T,
        key: &str,
        read: impl FnOnce(&Self) -> Read<V>,
        set: impl FnOnce(T, V) -> T,
    ) -> Read<T> {
        Ok(match self.get(key) {
            Some(field) => set(target, read(&field)?),
            None => target,
        })
    }

    /// Like [`set`](Self::set), for each item of a list.
    pub(super) fn add<T, V>(
        &self,
        target: T,
        key: &str,
        read: impl Fn(&Self) -> Read<V>,
        add: impl Fn(T, V) -> T,
    ) -> Read<T> {
        self.get(key).iter().flat_map(Self::items).try_fold(target, |target, item| Ok(add(target, read(&item)?)))
    }

    fn raw_entries(&self) -> Read<&'a [Entry]> {
        match &self.value.kind {
            Kind::Table(entries) => Ok(entries),
            _ => Err(self.flaw("must be a table of keys and values")),
        }
    }

    fn child(&self, entry: &'a Entry) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { value: &entry.value, path: format!("{}{dot}{}", self.path, clip(&entry.key, 60)) }
    }
}

/// The known word that `word` most resembles, whatever its case and separators, if any comes close.
fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let fold = |word: &str| clip(word, 60).replace(['_', '-'], "").to_lowercase();
    let scores = known.iter().map(|candidate| (strsim::jaro_winkler(&fold(word), &fold(candidate)), *candidate));
    scores.filter(|(score, _)| *score >= 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}
