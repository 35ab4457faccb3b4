//! A response as the parts of a message, while it is written. None of these events is stored.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Event, EventKind};
use crate::message::{File, FinishReason, Message, Origin, Part, Role, Source};

/// A part begins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PartStarted {
    /// Its place in the message, from 0.
    pub index: usize,
    /// Text and reasoning start empty, and a tool call has its id and name. Any other part is already whole.
    pub part: Part,
}

/// More of a part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PartDelta {
    /// The part's place in the message.
    pub index: usize,
    /// More text or reasoning, or more of a tool call's input as the model writes it.
    pub text: String,
}

/// A text part cites something. Some providers tell of this only after the part has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PartCited {
    /// The part's place in the message.
    pub index: usize,
    /// What it cites, with a span in the part's text.
    pub citation: Source,
}

/// A part ends. If it changes later, by a late citation or a correction, it ends again, and the last end holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PartCompleted {
    /// Its place in the message.
    pub index: usize,
    /// The whole part. It replaces what the deltas gave.
    pub part: Part,
}

/// A part is no longer in the message: its attempt failed, the provider took it back, or it is a call that was cut off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PartWithdrawn {
    /// The place that it had. Later parts move down by one.
    pub index: usize,
}

/// Every part of a response has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MessageCompleted {
    /// The model that wrote it.
    pub origin: Origin,
    /// Why it stopped writing.
    pub finish_reason: FinishReason,
}

/// Builds each of a turn's assistant messages from its [part events](crate::Turn::with_part_events).
///
/// After `turn.completed`, they are the model's messages of [`Report::messages`](crate::Report::messages) without their
/// [`provider_data`](Message::provider_data). Show these, and keep the report's. Use one builder for a turn and its
/// resumes.
///
/// ```no_run
/// use futures_util::TryStreamExt;
/// use outboard::event::MessageBuilder;
///
/// # async fn ask(agent: outboard::Agent) -> outboard::Result<()> {
/// let mut turn = agent.stream("What is new in Rust?").with_part_events();
/// let mut builder = MessageBuilder::default();
/// while let Some(event) = turn.try_next().await? {
///     match builder.push(&event) {
///         Some(message) => println!("{}", message.text()),
///         None => println!("{} parts so far", builder.parts().len()),
///     }
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default)]
pub struct MessageBuilder {
    messages: Vec<Message>,
    parts: Vec<Part>,
}

impl MessageBuilder {
    /// Takes in the turn's next event, of any kind, and returns the message if the event completes one.
    pub fn push(&mut self, event: &Event) -> Option<&Message> {
        match &event.kind {
            EventKind::PartStarted(started) => self.parts.push(started.part.clone()),
            EventKind::PartDelta(delta) => self.parts.get_mut(delta.index)?.push_text(&delta.text),
            EventKind::PartCited(cited) => {
                if let Part::Text(text) = self.parts.get_mut(cited.index)? {
                    text.citations.push(cited.citation.clone());
                }
            }
            EventKind::PartCompleted(completed) => *self.parts.get_mut(completed.index)? = completed.part.clone(),
            EventKind::PartWithdrawn(withdrawn) if withdrawn.index < self.parts.len() => {
                self.parts.remove(withdrawn.index);
            }
            // A process that died in the middle of a response could not withdraw its parts.
            EventKind::RequestStarted(_) => self.parts.clear(),
            EventKind::MessageCompleted(end) => {
                let message = Message::new(Role::Assistant, self.parts.drain(..));
                let (origin, finish_reason) = (Some(end.origin.clone()), Some(end.finish_reason));
                self.messages.push(Message { origin, finish_reason, ..message });
                return self.messages.last();
            }
            EventKind::TurnCompleted(end) => end.files.iter().for_each(|file| self.put_file(file)),
            _ => {}
        }
        None
    }

    /// The parts of the message that is being written. A tool call has its input once it has ended.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// The messages that are complete. Their produced files get their names and sizes at the end of the turn.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// A file that no response named goes on the last message.
    fn put_file(&mut self, file: &File) {
        let (described, mut is_named) = (Part::ProducedFile(File { path: None, ..file.clone() }), false);
        for part in self.messages.iter_mut().flat_map(|message| &mut message.parts) {
            if matches!(part, Part::ProducedFile(named) if named.id == file.id) {
                (*part, is_named) = (described.clone(), true);
            }
        }
        if let Some(last) = self.messages.last_mut().filter(|_| !is_named) {
            last.parts.push(described);
        }
    }
}
