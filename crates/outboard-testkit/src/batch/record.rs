//! A batch as the fake keeps it, whichever vendor's it is.

use http::HeaderMap;
use serde_json::Value;

use crate::protocol::Wire;

/// What goes wrong with one batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum BatchFault {
    /// The request to make it gets this HTTP error, and no batch is made.
    Error(u16),
    /// The batch is made, and the response then gets this HTTP error, as from a proxy.
    MadeWithError(u16),
    /// The batch is made, and the response never comes.
    MadeInSilence,
    /// It expires with only this many of its requests answered.
    ExpiresAfter(usize),
    /// The first download of its results breaks off halfway.
    CutResults,
    /// It fails validation because of the request on this line, from 1 (OpenAI only).
    BadLine(usize),
    /// It fails validation because the account has too many tokens in its queue (OpenAI only).
    QueueFull,
}

/// A batch that the fake has made.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReceivedBatch {
    size: usize,
}

impl ReceivedBatch {
    /// How many requests it has.
    pub fn size(&self) -> usize {
        self.size
    }
}

pub(crate) struct Batch {
    pub(super) id: String,
    /// [`Wire::Anthropic`], or [`Wire::Responses`] for either of OpenAI's endpoints.
    pub(super) vendor: Wire,
    /// Those of the request that made it, which each of its own requests has too.
    pub(super) headers: HeaderMap,
    pub(super) path: String,
    /// Each with its `custom_id`.
    pub(super) requests: Vec<(String, Value)>,
    /// The fields of the request that made it, which OpenAI repeats.
    pub(super) settings: Value,
    /// Why it failed validation.
    pub(super) errors: Vec<Value>,
    pub(super) fault: Option<BatchFault>,
    pub(super) stage: Stage,
    pub(super) is_cancelled: bool,
    /// One for each request, once it has ended.
    pub(super) outcomes: Vec<Outcome>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    New,
    Seen,
    Running,
    Ended,
}

pub(super) enum Outcome {
    /// With its HTTP status.
    Response(u16, Value),
    Expired,
    Cancelled,
}

impl Batch {
    pub(super) fn new(vendor: Wire, headers: &HeaderMap, path: &str, requests: Vec<(String, Value)>) -> Self {
        let (id, settings, errors, fault, is_cancelled, outcomes) = Default::default();
        let (headers, path) = (headers.clone(), path.into());
        Self { id, vendor, headers, path, requests, settings, errors, fault, stage: Stage::New, is_cancelled, outcomes }
    }

    pub(crate) fn summary(&self) -> ReceivedBatch {
        ReceivedBatch { size: self.requests.len() }
    }

    pub(super) fn count(&self, which: impl Fn(&Outcome) -> bool) -> usize {
        self.outcomes.iter().filter(|outcome| which(outcome)).count()
    }

    /// Neither vendor keeps the order of the requests.
    pub(super) fn results(&self) -> impl Iterator<Item = (&str, &Outcome)> {
        self.requests.iter().zip(&self.outcomes).map(|((id, _), outcome)| (id.as_str(), outcome)).rev()
    }
}

impl Outcome {
    pub(super) fn is_success(&self) -> bool {
        matches!(self, Self::Response(200, _))
    }
}
