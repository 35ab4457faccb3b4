//! Writes each row as one JSON object: the input's own fields, and then the result's.

use std::io::{self, Write};

use super::{Names, PENDING};
use crate::{
    batch::{answer::Answer, input::Table},
    json::{Json, Node},
};

const FIELDS: [&str; 10] =
    ["status", "text", "output", "sources", "files", "model", "usage", "cost", "error", "warnings"];

pub(super) struct Writer<W> {
    file: W,
    /// What each of [`FIELDS`] is called in this file.
    names: [String; FIELDS.len()],
    has_files: bool,
}

impl<W: Write> Writer<W> {
    pub(super) fn new(file: W, table: &Table, has_files: bool) -> Self {
        let mut names = Names::beside(table);
        Self { file, names: FIELDS.map(|name| names.add(name)), has_files }
    }

    pub(super) fn write(&mut self, fields: &Json, answer: Option<&Answer>) -> io::Result<()> {
        let values = match answer {
            Some(answer) => self.values(answer)?,
            None => vec![PENDING.into()],
        };
        let mut row = Node::from(fields);
        self.names.iter().zip(values).for_each(|(name, value)| row.set(name, value));
        let mut line = row.to_bytes();
        line.push(b'\n');
        self.file.write_all(&line)
    }

    fn values<'a>(&self, answer: &'a Answer) -> serde_json::Result<Vec<Node<'a>>> {
        let raw = |json: String| Node::Raw(json.into());
        let files = answer.files.iter().map(|path| path.to_string_lossy());
        Ok(vec![
            answer.status.as_str().into(),
            answer.output.is_none().then_some(&answer.text).into(),
            answer.output.as_ref().into(),
            raw(serde_json::to_string(&answer.sources)?),
            self.has_files.then(|| Node::from_iter(files)).into(),
            answer.model.as_ref().into(),
            raw(serde_json::to_string(&answer.usage)?),
            raw(serde_json::to_string(&answer.cost)?),
            answer.error.as_ref().into(),
            (!answer.warnings.is_empty()).then(|| Node::from_iter(&answer.warnings)).into(),
        ])
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.file.flush()
    }
}
