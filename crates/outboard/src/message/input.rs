//! What a turn is asked to answer.

use super::{Attachment, Conversation, Message, Part, Role, attachment::too_large};
use crate::error::{Error, Result};

/// A user's message, or a conversation to go on from. A string and a [`Conversation`] both convert into one.
///
/// ```
/// use outboard::{Attachment, Input};
///
/// let input = Input::new("Chart this.").file(Attachment::new("sales.csv", "month,units\n1,5\n"));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Input {
    pub(crate) text: String,
    pub(crate) files: Vec<Attachment>,
    pub(crate) key: Option<String>,
    /// What came before. With no text and no files, its own last message is the one to answer.
    pub(crate) conversation: Option<Conversation>,
}

impl Input {
    /// A message with this text.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Attaches a file.
    pub fn file(mut self, file: Attachment) -> Self {
        self.files.push(file);
        self
    }

    /// Makes sending safe to repeat: a session that already holds a message with this key does not add it again, and
    /// carries on with its turn if that is unfinished.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// The text and files of a user's message, unless it has none.
    pub(crate) fn of_message(message: &Message) -> Option<Self> {
        let (mut texts, mut files) = (Vec::new(), Vec::new());
        for part in message.parts.iter().filter(|_| message.role == Role::User) {
            match part {
                Part::Text(text) if !text.text.trim().is_empty() => texts.push(&*text.text),
                Part::File(file) => files.push(file.clone()),
                _ => {}
            }
        }
        Some(Self { text: texts.join("\n\n"), files, ..Self::default() }).filter(|input| !input.is_empty())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.files.is_empty()
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if self.is_empty() {
            return Err(Error::usage("the message is empty"));
        }
        let size = self.text.len() + self.files.iter().map(|file| file.data().len()).sum::<usize>();
        if size > Attachment::MAX_BYTES {
            return Err(too_large("the message with its files"));
        }
        Ok(())
    }
}

impl From<String> for Input {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<&str> for Input {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<Conversation> for Input {
    fn from(conversation: Conversation) -> Self {
        Self { conversation: Some(conversation), ..Self::default() }
    }
}

impl From<&Conversation> for Input {
    fn from(conversation: &Conversation) -> Self {
        conversation.clone().into()
    }
}

impl From<Vec<Message>> for Input {
    fn from(messages: Vec<Message>) -> Self {
        Conversation::from(messages).into()
    }
}
