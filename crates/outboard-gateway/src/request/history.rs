//! A client's history, both as it was written and as messages.

use std::ops::Range;

use outboard::{
    Json, Message, Part, Role, Source,
    message::{HostedCall, HostedResult, Text},
};
use serde::de::DeserializeOwned;

use crate::{
    json::{Field, Node, object},
    limits,
    problem::Result,
};

#[derive(Default)]
pub(crate) struct History<'a> {
    /// The dialect's messages or items.
    pub(crate) entries: Vec<Field<'a>>,
    /// They alternate between the client's side and the model's.
    pub(crate) runs: Vec<Run>,
}

/// Entries of one side that follow each other. The client's side has the results of its functions too.
pub(crate) struct Run {
    pub(crate) entries: Range<usize>,
    pub(crate) message: Message,
}

impl Run {
    pub(crate) fn is_answer(&self) -> bool {
        self.message.role == Role::Assistant
    }
}

impl<'a> History<'a> {
    pub(crate) fn add_user(&mut self, entry: Field<'a>, parts: Vec<Part>) -> Result<()> {
        self.add(entry, Role::User, parts)
    }

    pub(crate) fn add_answer(&mut self, entry: Field<'a>, parts: Vec<Part>) -> Result<()> {
        self.add(entry, Role::Assistant, parts)
    }

    fn add(&mut self, entry: Field<'a>, role: Role, parts: Vec<Part>) -> Result<()> {
        if self.entries.len() == limits::ENTRIES {
            return Err(entry.invalid(format_args!("passes the limit of {} in a history", limits::ENTRIES)));
        }
        self.entries.push(entry);
        self.add_parts(role, parts);
        Ok(())
    }

    /// Adds parts that only a translated request has.
    pub(crate) fn add_parts(&mut self, role: Role, parts: Vec<Part>) {
        let end = self.entries.len();
        match self.runs.last_mut().filter(|run| run.message.role == role) {
            Some(run) => {
                run.entries.end = end;
                run.message.parts.extend(parts);
            }
            None => {
                let start = self.runs.last().map_or(0, |run| run.entries.end);
                self.runs.push(Run { entries: start..end, message: Message::new(role, parts) });
            }
        }
    }

    pub(crate) fn text(text: impl Into<String>, citations: impl IntoIterator<Item = Source>) -> Part {
        let mut text = Text::new(text);
        text.citations.extend(citations);
        Part::Text(text)
    }

    /// A page that a text cites.
    pub(crate) fn source(url: Option<impl Into<String>>, title: Option<impl Into<String>>) -> Option<Source> {
        let mut source = Source::default();
        (source.url, source.title) = (Some(url?.into()), title.map(Into::into));
        Some(source)
    }

    pub(crate) fn hosted_call(id: &str, name: &str, input: Node<'_>) -> Option<Part> {
        read::<HostedCall>(object! {"id": id, "name": name, "input": input}).map(Part::HostedCall)
    }

    pub(crate) fn hosted_result(id: &str, output: Node<'_>) -> Option<Part> {
        read::<HostedResult>(object! {"callId": id, "output": output}).map(Part::HostedResult)
    }

    /// A call's arguments, which a model may have written as something other than JSON.
    pub(crate) fn arguments(text: &str) -> Json {
        let text = if text.trim().is_empty() { "{}" } else { text };
        text.parse().unwrap_or_else(|_| Node::from(text).to_json())
    }
}

pub(crate) fn text_part(text: impl Into<String>) -> Part {
    Part::Text(Text::new(text))
}

fn read<T: DeserializeOwned>(node: Node<'_>) -> Option<T> {
    serde_json::from_slice(&node.to_bytes()).ok()
}
