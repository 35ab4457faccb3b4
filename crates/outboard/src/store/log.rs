//! A session's log as a back end sees it: rows of text, written in batches and read in pages.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    ledger::LedgerEntry,
    session::{self, StoredSession, Summary},
};
use crate::{
    error::{Error, ErrorKind, Result},
    event::Event,
};

/// One event of a session's log.
///
/// Both texts must come back byte for byte, as providers check signatures over parts of them. So keep them as text,
/// and not in a JSON column that would reorder keys or round numbers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// Its place in the log, from 1 with no gaps.
    pub seq: u64,
    /// The public event, as one line of JSON.
    pub event: String,
    /// What the next request needs beside the event, such as the provider's own response, as JSON. It can be megabytes.
    pub record: Option<String>,
}

impl Row {
    /// A row that was read back from storage.
    pub fn new(seq: u64, event: String, record: Option<String>) -> Row {
        Row { seq, event, record }
    }

    /// `None` for an event of a type that this release does not know.
    pub(crate) fn read_event(&self, session: &str) -> Result<Option<Event>> {
        Event::read(&self.event).map_err(|error| self.unreadable(session, error))
    }

    pub(crate) fn unreadable(&self, session: &str, error: serde_json::Error) -> Error {
        Error::new(ErrorKind::Store, format!("cannot read event {} of session {session:?}", self.seq)).caused_by(error)
    }
}

/// The part of a log to read.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Page {
    /// Only rows whose `seq` is above this. It can be as high as `u64::MAX`.
    pub after: u64,
    /// The first so many of them. `usize::MAX` means all.
    pub limit: usize,
    /// Whether their records are needed. If not, a back end may save time by leaving them out.
    pub records: bool,
}

impl Page {
    /// This page of a whole log that is in memory, in order of `seq`.
    pub fn select(self, log: &[Row]) -> Vec<Row> {
        let copy = |row: &Row| {
            let record = row.record.as_ref().filter(|_| self.records).cloned();
            Row { seq: row.seq, event: row.event.clone(), record }
        };
        log.iter().skip(usize::try_from(self.after).unwrap_or(usize::MAX)).take(self.limit).map(copy).collect()
    }
}

/// What one [append](super::Lease::append) stores together.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Batch {
    /// The `seq` at which the log must end for these rows to follow it, or 0 if it must be empty.
    pub after: u64,
    /// One or more rows, numbered from `after + 1` with no gaps.
    pub rows: Vec<Row>,
    /// What they add to the ledger or replace in it. No key is there twice.
    pub entries: Vec<LedgerEntry>,
    /// The session's new summary, or `None` if it stays as it is.
    pub summary: Option<Summary>,
    /// The session's new `updated`.
    pub at: Timestamp,
}

impl Batch {
    pub(super) fn new(rows: Vec<Row>, entries: Vec<LedgerEntry>, summary: Option<Summary>) -> Result<Batch> {
        let consecutive = rows.windows(2).all(|pair| pair[0].seq.checked_add(1) == Some(pair[1].seq));
        match rows.first().and_then(|row| row.seq.checked_sub(1)) {
            Some(after) if consecutive => Ok(Batch { after, rows, entries, summary, at: session::now() }),
            _ => Err(Error::new(ErrorKind::Store, "a write needs events, numbered from 1 with no gap or repeat")),
        }
    }

    /// Sets the `last_seq`, `updated` and `summary` that `session` has once this batch is stored.
    ///
    /// Fails, and changes nothing, unless its `last_seq` is [`after`](Batch::after).
    pub fn apply_to(&self, session: &mut StoredSession) -> Result<()> {
        if session.last_seq != self.after {
            return Err(out_of_order(&session.id));
        }
        session.last_seq += self.rows.len() as u64;
        session.updated = self.at;
        if let Some(summary) = &self.summary {
            session.summary.clone_from(summary);
        }
        Ok(())
    }
}

pub(super) fn out_of_order(id: &str) -> Error {
    Error::new(ErrorKind::Store, format!("the events to be stored do not continue the log of session {id:?}"))
}
