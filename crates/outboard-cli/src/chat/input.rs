//! Reads one message or command, which may have several lines.

use std::io;

use rustyline::{DefaultEditor, error::ReadlineError};

use crate::{
    exit::{Exit, Failure, Outcome},
    terminal::{self, Line},
};

const FENCE: &str = r#"""""#;

pub(super) enum Entry {
    /// One line, which may be a command.
    Line(String),
    /// Several, which are a message whatever they start with.
    Block(String),
    /// The input ended inside a block.
    Unclosed,
    /// The input has ended.
    End,
}

/// With no editor, it reads standard input as it is.
#[derive(Default)]
pub(super) struct Reader(Option<DefaultEditor>);

impl Reader {
    pub(super) fn for_person() -> Outcome<Self> {
        Ok(Self(Some(terminal::editor().map_err(unreadable)?)))
    }

    /// The wait is on another thread, so that tools' connections stay served.
    pub(super) async fn next(&mut self) -> Outcome<Entry> {
        let mut reader = std::mem::take(self);
        let read = tokio::task::spawn_blocking(move || (reader.set_apart(), reader));
        let (entry, reader) = read.await.map_err(unreadable)?;
        *self = reader;
        match entry {
            Ok(entry) => Ok(entry),
            Err(ReadlineError::Interrupted) => Ok(Entry::Line(String::new())),
            Err(ReadlineError::Eof) => Ok(Entry::Unclosed),
            Err(error) => Err(unreadable(error)),
        }
    }

    /// On a terminal, a blank line goes before and after what is typed.
    fn set_apart(&mut self) -> rustyline::Result<Entry> {
        let blank_line = |reader: &Self| reader.0.iter().for_each(|_| terminal::tell(&Line::new()));
        blank_line(self);
        let entry = self.entry();
        blank_line(self);
        entry
    }

    fn entry(&mut self) -> rustyline::Result<Entry> {
        let first = match self.line("› ") {
            Err(ReadlineError::Eof) => return Ok(Entry::End),
            first => first?,
        };
        let Some(mut text) = first.trim_start().strip_prefix(FENCE).map(str::to_owned) else {
            return Ok(if first.trim().contains('\n') { Entry::Block(first) } else { Entry::Line(first) });
        };
        loop {
            if let Some(whole) = text.trim_end().strip_suffix(FENCE) {
                return Ok(Entry::Block(whole.trim_matches('\n').into()));
            }
            text = text + "\n" + &self.line("… ")?;
        }
    }

    fn line(&mut self, prompt: &str) -> rustyline::Result<String> {
        match &mut self.0 {
            Some(editor) => editor.readline(prompt),
            None => io::stdin().lines().next().map_or(Err(ReadlineError::Eof), |line| Ok(line?)),
        }
    }
}

fn unreadable(error: impl std::fmt::Display) -> Failure {
    Failure::new(Exit::Failed, format!("cannot read a message: {error}"))
}
