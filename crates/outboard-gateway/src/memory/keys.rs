//! The keys of records. That of an answer is a digest of what any client keeps of it: its text and its calls.

use outboard::{Message, Part};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// A text of this length is taken to occur in only one conversation, given the message that it answers.
const DISTINCTIVE_BYTES: usize = 100;

/// A digest of a list of byte strings.
#[derive(Clone)]
pub(super) struct Key(Sha256);

impl Key {
    /// `kind` keeps the keys of different records apart.
    pub(super) fn new(kind: &str, tenant: &str) -> Self {
        Self(Sha256::new()).and(kind).and(tenant)
    }

    pub(super) fn and(self, bytes: impl AsRef<[u8]>) -> Self {
        Self(self.0.chain_update((bytes.as_ref().len() as u64).to_le_bytes()).chain_update(bytes))
    }

    pub(super) fn finish(self) -> String {
        let mut text = format!("{:x}", self.0.finalize());
        text.truncate(32);
        text
    }

    /// Clients write arguments back with their keys and numbers spelled in their own way.
    fn and_value(self, value: &Value) -> Self {
        match value {
            Value::String(text) => self.and(text),
            Value::Number(number) => self.and(number.as_f64().unwrap_or_default().to_le_bytes()),
            Value::Array(items) => items.iter().fold(self.and("["), Self::and_value).and("]"),
            Value::Object(fields) => {
                let mut fields = Vec::from_iter(fields);
                fields.sort_unstable_by_key(|(key, _)| *key);
                fields.into_iter().fold(self.and("{"), |key, (name, value)| key.and(name).and_value(value)).and("}")
            }
            Value::Null | Value::Bool(_) => self.and(value.to_string()),
        }
    }
}

/// What an answer follows.
#[derive(Clone)]
pub(super) struct Context {
    tenant: Key,
    /// The key of the answer before, or at the start a digest of the system prompt.
    earlier: String,
    /// A digest of the client's message since.
    question: String,
}

impl Context {
    pub(super) fn new(tenant: &str, system: &[String]) -> Self {
        let tenant = Key::new("answer", tenant);
        Self { earlier: system.iter().fold(tenant.clone(), Key::and).finish(), tenant, question: String::new() }
    }

    /// Clients shorten old results, so only their ids count.
    pub(super) fn ask(&mut self, message: &Message) {
        let add = |key: Key, part: &Part| match part {
            Part::Text(text) => key.and(&text.text),
            Part::File(file) => key.and(file.data()),
            Part::ToolResult(result) => key.and(&result.call_id),
            _ => key,
        };
        self.question = message.parts.iter().fold(self.tenant.clone(), add).finish();
    }

    /// The key of an answer that comes next.
    ///
    /// It rests on as little of the history as tells conversations apart, so that it survives when a client drops or
    /// edits earlier messages. A call has a unique id. A short text such as "Done." needs all that led to it.
    pub(super) fn key(&self, answer: &[Part]) -> String {
        let (mut text, mut key, mut has_call) = (Vec::new(), self.tenant.clone(), false);
        for part in answer {
            match part {
                // Clients join and trim texts in their own ways.
                Part::Text(part) => text.extend(part.text.bytes().filter(|byte| !byte.is_ascii_whitespace())),
                Part::ToolCall(call) => (key, has_call) = (key.and(&call.id).and_value(&call.input.to_value()), true),
                _ => {}
            }
        }
        match text.len() {
            _ if has_call => key,
            DISTINCTIVE_BYTES.. => key.and(&self.question),
            _ => key.and(&self.question).and(&self.earlier),
        }
        .and(text)
        .finish()
    }

    pub(super) fn follow(&mut self, key: String) {
        (self.earlier, self.question) = (key, String::new());
    }
}
