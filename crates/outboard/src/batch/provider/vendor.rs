//! What differs between the vendors' batch APIs.

use crate::{
    json::{Json, Node},
    text::clip,
    wire::{ApiError, Cause},
};

/// The formats of one vendor. None of this does I/O.
pub(super) trait Vendor: Sync {
    /// Where batches are made and listed, below the base URL.
    fn path(&self) -> &'static str;

    /// The parameter that asks for the page of the list after a given batch.
    fn cursor(&self) -> &'static str;

    /// One request of a batch.
    fn line(&self, id: &str, body: &Json) -> Json;

    /// Whether the requests are uploaded as a file first.
    fn takes_a_file(&self) -> bool;

    /// The body that makes a batch for the job `name`. `requests` is the list of them, or the id of their file.
    fn creation(&self, name: &str, requests: Node<'_>) -> Json;

    fn read_batch(&self, batch: &Json) -> serde_json::Result<Remote>;

    /// The id of the request that a line of results is for, and what became of it.
    fn read_result(&self, line: &[u8]) -> serde_json::Result<(String, Fate)>;
}

/// A batch as the provider describes it.
pub(super) struct Remote {
    pub(super) id: String,
    pub(super) has_ended: bool,
    pub(super) is_cancelling: bool,
    pub(super) label: Label,
    /// Where its results are, below the base URL.
    pub(super) results: Vec<String>,
    /// Why it was refused as a whole.
    pub(super) flaws: Vec<Flaw>,
}

/// What tells one batch from another before its results do.
#[derive(PartialEq)]
pub(super) enum Label {
    None,
    /// The name of one of our jobs.
    Name(String),
    /// Only how many requests it has.
    Size(u64),
}

pub(super) struct Flaw {
    /// The request at fault, counted from 1.
    pub(super) line: Option<usize>,
    /// The account has too many tokens in its queue.
    pub(super) is_queue_full: bool,
    pub(super) message: String,
}

/// What became of one request. Only a response is billed.
pub(super) enum Fate {
    /// It is marked as served on the batch tier.
    Response(Json),
    /// It failed or expired, for this reason, and may work if it is sent again.
    Unserved(String),
    Refused(String),
    Cancelled,
}

impl Fate {
    pub(super) fn of_error(status: Option<u16>, body: &Json) -> Self {
        let error = ApiError::read(status, body.get());
        let message = if error.message.is_empty() { clip(body.get(), 500).into() } else { error.message.clone() };
        if error.cause() == Cause::Transient { Self::Unserved(message) } else { Self::Refused(message) }
    }

    pub(super) fn expired() -> Self {
        Self::Unserved("the request expired in the provider's batch".into())
    }
}
