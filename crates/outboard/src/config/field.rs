//! A place in a document, for errors that name the key.
//!
//! A message never quotes a value, since a misplaced one may be a secret.

use std::fmt::Display;

use super::value::{Entry, Flaw, Kind, Read, Value};
use crate::text::clip;

/// A value and the path to it, such as `tools[0].command`.
#[derive(Clone)]
pub(super) struct Field<'a> {
    pub(super) value: &'a Value,
    pub(super) path: String,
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

    /// Text. A number counts, with its digits as written: `version: 1.10`, `[sleep, 5]`.
    pub(super) fn text(&self) -> Read<&'a str> {
        match &self.value.kind {
            Kind::Text(text) | Kind::Literal { json: text, respelled: false } => Ok(text),
            Kind::Literal { .. } | Kind::Null => Err(self.flaw("must be text: put it in quotes")),
            Kind::Table(_) => Err(self.flaw("must be text, not a table: put it in quotes if it holds `: ` or `{`")),
            Kind::List(_) => Err(self.flaw("must be text, not a list")),
        }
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

    /// The entries of a table, or the items of a list, which have no keys. Any other value has none.
    pub(super) fn children(&self) -> Vec<(Option<&'a str>, Field<'a>)> {
        match &self.value.kind {
            Kind::Table(entries) => entries.iter().map(|entry| (Some(&*entry.key), self.child(entry))).collect(),
            Kind::List(_) => self.items().into_iter().map(|item| (None, item)).collect(),
            _ => Vec::new(),
        }
    }

    /// The value under `key`, if this is a table that has one. Null counts as none.
    pub(super) fn get(&self, key: &str) -> Option<Field<'a>> {
        let entry = self.raw_entries().ok()?.iter().find(|entry| &*entry.key == key)?;
        (!matches!(entry.value.kind, Kind::Null)).then(|| self.child(entry))
    }

    /// Where to report on `key`: at its value, or at this table if it has none.
    pub(super) fn at(&self, key: &str) -> Field<'a> {
        self.get(key).unwrap_or_else(|| self.clone())
    }

    /// Pairs each of `items`, which were read from the list under `key`, with its place.
    pub(super) fn each<'i, T>(&self, key: &str, items: &'i [T]) -> Vec<(&'i T, Field<'a>)> {
        items.iter().zip(self.at(key).items()).collect()
    }

    /// Fails unless this is a table with no other keys than `known`. One of `others` may be suggested too.
    pub(super) fn allow(&self, known: &[&str], others: &[&str]) -> Read<()> {
        let Some(entry) = self.raw_entries()?.iter().find(|entry| !known.contains(&&*entry.key)) else {
            return Ok(());
        };
        let advice = match nearest(&entry.key, &[known, others].concat()) {
            Some(key) if key != &*entry.key => format!("did you mean `{key}`?"),
            _ => format!("the keys here are {}", known.join(", ")),
        };
        Err(Flaw::new(entry.at, format!("unknown key `{}`: {advice}", self.child(entry).path)))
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
pub(super) fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let fold = |word: &str| clip(word, 60).replace(['_', '-'], "").to_lowercase();
    let scores = known.iter().map(|candidate| (strsim::jaro_winkler(&fold(word), &fold(candidate)), *candidate));
    scores.filter(|(score, _)| *score >= 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}
