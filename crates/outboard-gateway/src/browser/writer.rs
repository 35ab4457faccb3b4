//! What a dialect does with an answer.

use serde_json::Value;

use super::answer::Answer;
use super::request::UserMessage;

/// Writes one response. Each string is the `data` of one server-sent event.
///
/// Call [`open`](Self::open), then [`write`](Self::write) whenever the answer changes, and last either
/// [`finish`](Self::finish) or [`fail`](Self::fail).
pub trait Writer: Send {
    /// What can be sent before the turn has begun.
    fn open(&mut self) -> Vec<String>;

    /// What the client does not have of `answer` yet.
    fn write(&mut self, answer: &Answer) -> Vec<String>;

    /// The rest of an answer that [has ended](Answer::has_ended), and the end of the stream.
    fn finish(&mut self, answer: &Answer) -> Vec<String>;

    /// Ends the stream with an error that is not the turn's own.
    fn fail(&mut self, code: &str, message: &str) -> Vec<String>;
}

/// A turn of a stored session, for a page that shows the conversation so far.
#[derive(Debug)]
pub struct StoredTurn {
    /// What the user said. An imported turn may have only the assistant's side.
    pub message: Option<UserMessage>,
    /// What came of it.
    pub answer: Answer,
}

/// An object without its null fields. Both dialects' clients throw on a null where a field is optional.
pub(crate) fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}
