//! What each kind of store implements. Ids and metadata arrive here already checked.

use std::fmt::Debug;

use futures_util::future::BoxFuture;
use jiff::Timestamp;

use super::{LedgerEntry, LedgerQuery, Row, SessionInfo, SessionQuery, Summary, info};
use crate::error::{Error, ErrorKind, Result};

pub(super) type Reply<'a, T> = BoxFuture<'a, Result<T>>;

pub(super) trait Backend: Debug + Send + Sync {
    /// Stores `session` unless its id is taken, and returns whichever has that id now.
    fn create(&self, session: SessionInfo) -> Reply<'_, SessionInfo>;

    /// Does what `create` does, and takes the session's lease.
    fn lease(&self, session: SessionInfo) -> Reply<'_, (SessionInfo, Box<dyn Lease>)>;

    /// Stores the metadata of `session`, and nothing else of it.
    fn set_metadata<'a>(&'a self, session: &'a SessionInfo) -> Reply<'a, ()>;

    fn info<'a>(&'a self, id: &'a str) -> Reply<'a, Option<SessionInfo>>;

    /// Ordered by `updated` and then by the bytes of `id`, both descending.
    fn sessions<'a>(&'a self, query: &'a SessionQuery) -> Reply<'a, Vec<SessionInfo>>;

    /// Those of `ids` whose lease is held.
    fn busy<'a>(&'a self, ids: &'a [&'a str]) -> Reply<'a, Vec<String>>;

    /// `None` if there is no such session.
    fn rows<'a>(&'a self, id: &'a str, span: Span) -> Reply<'a, Option<Vec<Row>>>;

    /// Ordered by `at`, the bytes of `session`, and `seq`.
    fn ledger<'a>(&'a self, query: &'a LedgerQuery) -> Reply<'a, Vec<LedgerEntry>>;

    /// Leaves the ledger as it is.
    fn delete<'a>(&'a self, id: &'a str) -> Reply<'a, bool>;

    fn fail_appends(&self, _after: usize, _times: usize) {}
}

/// One writer's hold on one session. Dropping it gives the session up.
pub(super) trait Lease: Debug + Send + Sync {
    fn append(&self, batch: Batch) -> Reply<'_, ()>;

    fn release(self: Box<Self>) -> BoxFuture<'static, ()>;
}

/// The part of a log to read.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) after: u64,
    pub(super) limit: usize,
    pub(super) records: bool,
}

/// Consecutive rows to be stored together.
#[derive(Debug)]
pub(super) struct Batch {
    pub(super) rows: Vec<Row>,
    /// What the rows add to the ledger or replace in it. No entry is there twice.
    pub(super) entries: Vec<LedgerEntry>,
    pub(super) summary: Option<Summary>,
    pub(super) at: Timestamp,
}

impl Batch {
    pub(super) fn new(rows: Vec<Row>, entries: Vec<LedgerEntry>, summary: Option<Summary>) -> Result<Batch> {
        let consecutive = rows.windows(2).all(|pair| pair[0].seq.checked_add(1) == Some(pair[1].seq));
        if !consecutive || rows.first().is_some_and(|row| row.seq == 0) {
            return Err(Error::new(ErrorKind::Store, "events must be numbered from 1 with no gap or repeat"));
        }
        Ok(Batch { rows, entries, summary, at: info::now() })
    }

    /// The `seq` at which the log must end for these rows to follow it. `None` if there are no rows.
    pub(super) fn follows(&self) -> Option<u64> {
        self.rows.first().map(|row| row.seq - 1)
    }
}

pub(super) fn busy(id: &str) -> Error {
    let message = format!("session {id:?} is in use by another turn: wait for it to end, or use another session");
    Error::new(ErrorKind::Busy, message)
}

pub(super) fn out_of_order(id: &str) -> Error {
    Error::new(ErrorKind::Store, format!("the events to be stored do not continue the log of session {id:?}"))
}
