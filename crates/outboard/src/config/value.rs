//! A document as a tree that remembers where each value was written.

use std::{collections::HashSet, sync::Arc};

use crate::{
    error::Error,
    json::{Json, Node},
    text::clip,
};

/// How deep lists and tables may nest.
pub(super) const MAX_DEPTH: usize = 64;

/// The most that a document may hold, also with its YAML aliases written out.
pub(crate) const MAX_BYTES: usize = 4 << 20;

pub(super) fn too_large() -> String {
    format!("the document is larger than the limit of {} MiB", MAX_BYTES >> 20)
}

pub(super) type Read<T> = Result<T, Flaw>;

/// What is wrong with a document, and at which byte.
#[derive(Debug)]
pub(super) struct Flaw {
    pub(super) at: usize,
    pub(super) message: String,
}

impl Flaw {
    pub(super) fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into() }
    }

    pub(super) fn too_deep(at: usize) -> Self {
        Self::new(at, format!("lists and tables nest deeper than the limit of {MAX_DEPTH}"))
    }

    /// Adds the likely cause of bad syntax, where a parser's own words would not lead to it.
    pub(super) fn with_advice(mut self, text: &str) -> Self {
        let (before, rest) = text.split_at(text.floor_char_boundary(self.at));
        let mut nearby = before.rsplit('\n').take(2).chain(rest.lines().take(1));
        self.message += match () {
            _ if rest.starts_with("```") => " (remove the Markdown fence)",
            _ if rest.starts_with(['}', ']']) && before.trim_end().ends_with(',') => " (remove the last comma)",
            _ if rest.starts_with(['/', '#']) && self.message.contains("JSON") => " (JSON has no comments: use YAML)",
            _ if rest.starts_with('*') => " (put a name that starts with `*` in quotes)",
            _ if nearby.any(|line| line.contains('\u{a0}')) => " (a no-break space is near here: retype it)",
            _ => "",
        };
        self
    }

    /// The line and column in `text`, from 1.
    pub(super) fn position(&self, text: &str) -> (usize, usize) {
        let before = &text[..text.floor_char_boundary(self.at)];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1)
    }
}

/// For a document that no person has in front of them, where a line and a column would not help.
impl From<Flaw> for Error {
    fn from(flaw: Flaw) -> Self {
        Self::usage(flaw.message)
    }
}

/// Cheap to clone, so that an alias shares what it refers to.
#[derive(Clone)]
pub(super) struct Value {
    pub(super) at: usize,
    pub(super) kind: Kind,
}

#[derive(Clone)]
pub(super) enum Kind {
    Null,
    /// A number or a boolean, spelled for JSON. `respelled` if the document spelled it otherwise.
    Literal {
        json: Arc<str>,
        respelled: bool,
    },
    Text(Arc<str>),
    List(Arc<[Value]>),
    Table(Arc<[Entry]>),
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) key: Arc<str>,
    pub(super) at: usize,
    pub(super) value: Value,
}

impl Value {
    pub(super) fn to_json(&self) -> Json {
        self.to_node().to_json()
    }

    pub(super) fn to_node(&self) -> Node<'_> {
        match &self.kind {
            Kind::Null => Node::Raw("null".into()),
            Kind::Literal { json, .. } => Node::Raw((**json).into()),
            Kind::Text(text) => Node::from(&**text),
            Kind::List(items) => items.iter().map(Self::to_node).collect(),
            Kind::Table(entries) => {
                Node::Object(entries.iter().map(|entry| ((*entry.key).into(), entry.value.to_node())).collect())
            }
        }
    }
}

/// Parsers differ on which of two equal keys counts, so neither does.
pub(super) fn refuse_repeats(entries: &[Entry]) -> Read<()> {
    let mut seen = HashSet::new();
    match entries.iter().find(|entry| !seen.insert(&entry.key)) {
        Some(entry) => Err(Flaw::new(entry.at, format!("the key `{}` appears twice", clip(&entry.key, 60)))),
        None => Ok(()),
    }
}
