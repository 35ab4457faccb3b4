//! What a turn is asked to answer.

use super::{Attachment, attachment::too_large};
use crate::error::{Error, Result};

/// A user's message. A string converts into one.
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

    pub(crate) fn validate(&self) -> Result<()> {
        if self.text.trim().is_empty() && self.files.is_empty() {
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
