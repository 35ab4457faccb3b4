//! Why an attempt failed.

mod api_error;
mod classify;
mod wait;

pub(crate) use self::api_error::ApiError;
use crate::text::clip;

#[derive(Debug)]
pub(crate) enum Fault {
    /// The provider said what is wrong, by its status or in the stream.
    Said(Box<ApiError>),
    /// The response was cut, silent or unreadable.
    Broken(String),
    /// The response is beyond one of our limits, and another would be too.
    Oversized(String),
}

impl Fault {
    /// An error that arrived after the status 200.
    pub(crate) fn in_stream(body: &str) -> Self {
        Self::Said(ApiError::read(None, body).into())
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Broken(format!("the response could not be read: {}", clip(&error.to_string(), 200)))
    }
}

/// What an error leads to. From [`Rejected`](Self::Rejected) on, all are refusals of the request as it was written;
/// the later ones only say which change to try first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// It will pass: a rate limit, overload, a 5xx, a cut, or a generation that came out malformed or empty.
    Transient,
    /// An error inside a stream that has no status and no code that we know, or a 404 that does not say what is
    /// missing. It may pass, or be a refusal, or mean that this model cannot serve.
    Unrecognized,
    /// This account or model cannot serve: no credit, a spend limit, a refused key, a retired or unknown model.
    CannotServe,
    /// The provider refused on grounds of policy or safety, which ends the turn.
    Policy,
    /// The request was refused, and we cannot tell why.
    Rejected,
    /// An image or another file in the request was refused.
    Media,
    /// The history is longer than the model's context.
    Overflow,
    DeadContainer,
    /// Replayed blocks were refused: a signature, encrypted content, or a reference to something that is gone.
    Opaque,
    /// A hosted call that we sent back has no result.
    Unanswered,
    /// A replayed block has a field that the provider does not take.
    UnknownField(Box<BlockField>),
}

/// A field of a block in a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct BlockField {
    /// A JSON pointer to the block in the request.
    pub(crate) block: String,
    /// The dotted path of the field in the block, without array indexes.
    pub(crate) path: String,
}
