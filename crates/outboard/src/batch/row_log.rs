//! The session of one row, in a file of its own until the row is done.
//!
//! It is an ordinary session, so after a kill a stored response is not asked for again and no function runs twice.

use std::{
    collections::BTreeMap,
    future::ready,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    files::{Appender, Lines},
    spent::RowBill,
};
use crate::{
    cost::{Cost, CostStatus},
    error::Result,
    event::EventKind,
    store::{
        Backend, Batch, Lease, LedgerEntry, LedgerFilter, LedgerKey, Page, Row, SessionFilter, SessionUpdate,
        StoreFuture, StoredSession,
    },
};

/// A store's back end that holds this one session.
#[derive(Clone, Debug)]
pub(super) struct RowLog(Arc<Mutex<Contents>>);

#[derive(Debug)]
struct Contents {
    path: PathBuf,
    /// It is opened by the first write.
    file: Option<Appender>,
    length: u64,
    session: StoredSession,
    rows: Vec<Row>,
    entries: BTreeMap<LedgerKey, LedgerEntry>,
    /// Whether an attempt is saved only with its end. A request that goes to a provider's batch is made again when its
    /// response is there, and must not look like one that broke off.
    holds_attempts_back: bool,
    held_back: Line,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Line {
    rows: Vec<Row>,
    entries: Vec<LedgerEntry>,
}

impl RowLog {
    pub(super) fn open(path: &Path, id: &str, agent: &str, holds_attempts_back: bool) -> Result<Self> {
        let (file, length, rows, entries, held_back) = Default::default();
        let (path, session) = (path.to_owned(), StoredSession::new(id, agent, Timestamp::now()));
        let mut contents = Contents { path, file, length, session, rows, entries, holds_attempts_back, held_back };
        if let Some(mut lines) = Lines::open_if_exists(&contents.path)? {
            while let Some(line) = lines.read()? {
                contents.take_in(line);
            }
            contents.length = lines.offset();
        }
        Ok(Self(Arc::new(contents.into())))
    }

    /// The `seq` of the last event that is saved.
    pub(super) fn last_seq(&self) -> u64 {
        self.contents().session.last_seq
    }

    pub(super) fn entries(&self) -> Vec<LedgerEntry> {
        self.contents().entries.values().cloned().collect()
    }

    pub(super) fn bill(&self) -> RowBill {
        let contents = self.contents();
        let cost: Cost = contents.entries.values().map(|entry| &entry.cost).sum();
        let broken = if cost.status == CostStatus::Partial { broken_attempts(&contents.rows) } else { 0 };
        RowBill { cost, broken }
    }

    /// Lets go of the file, so that it can be removed.
    pub(super) fn close(&self) {
        self.contents().file = None;
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stored_session(&self) -> StoredSession {
        self.contents().session.clone()
    }
}

impl Contents {
    fn take_in(&mut self, line: Line) {
        self.rows.extend(line.rows);
        self.entries.extend(line.entries.into_iter().map(|entry| (entry.key(), entry)));
        self.session.last_seq = self.rows.len() as u64;
    }

    fn append(&mut self, batch: Batch) -> Result<()> {
        let mut line = std::mem::take(&mut self.held_back);
        line.rows.extend(batch.rows);
        line.entries.extend(batch.entries);
        if let Some(start) = self.holds_attempts_back.then(|| start_of_unsent_attempt(&line.rows)).flatten() {
            let seq = line.rows[start].seq;
            let entries = line.entries.extract_if(.., |entry| entry.seq >= seq).collect();
            self.held_back = Line { rows: line.rows.split_off(start), entries };
        }
        if !line.rows.is_empty() {
            let file = match &mut self.file {
                Some(file) => file,
                None => self.file.insert(Appender::open(&self.path, self.length)?),
            };
            file.append(&line)?;
            self.length = file.length();
            self.take_in(line);
        }
        Ok(())
    }
}

fn kind_of(row: &Row) -> Option<EventKind> {
    Some(row.read_event("").ok()??.kind)
}

/// Where the attempt begins that `rows` end in, if nothing has come of it yet.
fn start_of_unsent_attempt(rows: &[Row]) -> Option<usize> {
    let kinds = rows.iter().map(kind_of).enumerate();
    let (index, last) = kinds.rev().find(|(_, kind)| !matches!(kind, Some(EventKind::RequestReserved(_))))?;
    matches!(last, Some(EventKind::RequestStarted(_))).then_some(index)
}

/// The attempts that may have been billed, and have no whole response.
fn broken_attempts(rows: &[Row]) -> u64 {
    rows.iter().filter_map(kind_of).fold(0, |count: u64, kind| match kind {
        EventKind::RequestStarted(_) => count + 1,
        EventKind::RequestCompleted(_) => count.saturating_sub(1),
        EventKind::RequestFailed(failed) if failed.cost.is_none() => count.saturating_sub(1),
        _ => count,
    })
}

/// Only the row's own turn uses it, so it needs no lock.
impl Backend for RowLog {
    fn create(&self, _: StoredSession) -> StoreFuture<'_, StoredSession> {
        Box::pin(ready(Ok(self.stored_session())))
    }

    fn lease(&self, _: StoredSession) -> StoreFuture<'_, (StoredSession, Box<dyn Lease>)> {
        Box::pin(ready(Ok((self.stored_session(), Box::new(self.clone()) as Box<dyn Lease>))))
    }

    fn update<'a>(&'a self, _: &'a str, update: SessionUpdate) -> StoreFuture<'a, bool> {
        update.apply_to(&mut self.contents().session);
        Box::pin(ready(Ok(true)))
    }

    fn session<'a>(&'a self, _: &'a str) -> StoreFuture<'a, Option<StoredSession>> {
        Box::pin(ready(Ok(Some(self.stored_session()))))
    }

    fn sessions<'a>(&'a self, filter: &'a SessionFilter) -> StoreFuture<'a, Vec<StoredSession>> {
        Box::pin(ready(Ok(filter.select([&self.stored_session()]))))
    }

    fn busy<'a>(&'a self, _: &'a [&'a str]) -> StoreFuture<'a, Vec<String>> {
        Box::pin(ready(Ok(Vec::new())))
    }

    fn rows<'a>(&'a self, _: &'a str, page: Page) -> StoreFuture<'a, Option<Vec<Row>>> {
        Box::pin(ready(Ok(Some(page.select(&self.contents().rows)))))
    }

    fn ledger<'a>(&'a self, filter: &'a LedgerFilter) -> StoreFuture<'a, Vec<LedgerEntry>> {
        Box::pin(ready(Ok(filter.select(self.contents().entries.values()))))
    }

    fn delete<'a>(&'a self, _: &'a str) -> StoreFuture<'a, bool> {
        Box::pin(ready(Ok(false)))
    }
}

impl Lease for RowLog {
    fn append(&mut self, batch: Batch) -> StoreFuture<'_, ()> {
        Box::pin(ready(self.contents().append(batch)))
    }
}
