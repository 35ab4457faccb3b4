//! Where sessions are kept: an append-only log for each, with one writer at a time.

mod backend;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod backfill;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub mod database;
mod info;
mod ledger;
#[cfg(feature = "sqlite")]
mod lock_file;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;
mod tally;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod unmigrated;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use self::backend::{Backend, Batch, Lease, Span};
pub(crate) use self::info::Summary;
pub use self::info::{SessionInfo, SessionQuery};
use self::ledger::Entries;
pub use self::ledger::{LedgerEntry, LedgerKind, LedgerQuery};
pub(crate) use self::tally::Tally;
use crate::{
    error::{Error, ErrorKind, Result},
    event::Event,
};

/// Keeps sessions in memory, in a SQLite file or in PostgreSQL. Clones share one store.
///
/// Anyone may read a session at any time, but only one turn writes to it, whichever process that turn is in.
///
/// ```
/// use outboard::{SessionQuery, Store};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> outboard::Result<()> {
/// let store = Store::memory();
/// store.create("ticket-42", "support", [("customer".into(), "ada".into())].into()).await?;
///
/// let found = store.sessions(SessionQuery::new().metadata("customer", "ada")).await?;
/// assert_eq!(found[0].id, "ticket-42");
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Store {
    backend: Arc<dyn Backend>,
}

impl Store {
    /// A store that lasts until its last clone is dropped.
    pub fn memory() -> Store {
        Store { backend: Arc::new(memory::Memory::default()) }
    }

    /// Opens a SQLite file (feature `sqlite`) or a `postgres://` URL (feature `postgres`).
    ///
    /// The file and its folders are created on first use, readable by their owner only. So are the tables in
    /// PostgreSQL, whose names start with `outboard_`.
    ///
    /// On PostgreSQL a session whose writer died stays busy until its lease runs out. That takes 15 seconds, unless
    /// the database sets `outboard.lease` to another interval.
    ///
    /// A store of an earlier release is migrated, after which that release refuses it. If it may not be changed, it
    /// opens for reading alone.
    ///
    /// Fails, and changes nothing, if the file belongs to another program, a newer release wrote the store, or the
    /// database is not what the URL asks to verify.
    pub async fn open(path_or_url: impl AsRef<OsStr>) -> Result<Store> {
        let place = path_or_url.as_ref();
        // A message may name the scheme but not the rest, which can hold a password.
        match place.to_str().and_then(|url| Some((url, url.split_once("://")?.0))) {
            Some((url, "postgres" | "postgresql")) => Store::open_url(url).await,
            Some((_, scheme)) => {
                let message = format!("a store is a file path or a postgres:// URL, not a {scheme}:// URL");
                Err(Error::new(ErrorKind::Usage, message))
            }
            None if place.is_empty() => Err(Error::new(ErrorKind::Usage, "the store's path is empty")),
            None => Store::open_file(Path::new(place)).await,
        }
    }

    #[cfg(feature = "postgres")]
    async fn open_url(url: &str) -> Result<Store> {
        Ok(Store { backend: postgres::Postgres::open(url).await? })
    }

    #[cfg(not(feature = "postgres"))]
    async fn open_url(_url: &str) -> Result<Store> {
        Err(Error::new(ErrorKind::Usage, "a PostgreSQL store needs outboard's `postgres` feature"))
    }

    #[cfg(feature = "sqlite")]
    async fn open_file(path: &Path) -> Result<Store> {
        Ok(Store { backend: sqlite::Sqlite::open(path).await? })
    }

    #[cfg(not(feature = "sqlite"))]
    async fn open_file(_path: &Path) -> Result<Store> {
        Err(Error::new(ErrorKind::Usage, "a store in a file needs outboard's `sqlite` feature"))
    }

    /// Creates an empty session. One that already exists is returned unchanged.
    ///
    /// An id is 1 to 256 bytes with no control characters. Metadata has at most 64 entries, with keys of up to 128
    /// bytes, values of up to 2,048 and no NUL. Anything else is [`ErrorKind::Usage`].
    pub async fn create(&self, id: &str, agent: &str, metadata: BTreeMap<String, String>) -> Result<SessionInfo> {
        self.backend.create(SessionInfo::new(id, agent, metadata)?).await
    }

    /// Replaces a session's metadata, within the limits of [`create`](Store::create). A running turn keeps the old.
    ///
    /// Fails with [`ErrorKind::NotFound`] if there is no such session.
    pub async fn set_metadata(&self, id: &str, metadata: BTreeMap<String, String>) -> Result<()> {
        let absent = || Error::new(ErrorKind::NotFound, format!("there is no session {id:?}"));
        let agent = self.info(id).await?.ok_or_else(absent)?.agent;
        self.backend.set_metadata(&SessionInfo::new(id, &agent, metadata)?).await
    }

    /// Describes a session, if it exists.
    pub async fn info(&self, id: &str) -> Result<Option<SessionInfo>> {
        if info::is_valid_id(id) { self.backend.info(id).await } else { Ok(None) }
    }

    /// Lists the sessions that match `query`, most recently updated first.
    pub async fn sessions(&self, query: SessionQuery) -> Result<Vec<SessionInfo>> {
        if query.is_satisfiable() { self.backend.sessions(&query).await } else { Ok(Vec::new()) }
    }

    /// Those of `ids` that a turn is writing to, in any process.
    ///
    /// An [unfinished](SessionQuery::unfinished) session that is not busy was killed, and can be resumed.
    pub async fn busy(&self, ids: &[String]) -> Result<BTreeSet<String>> {
        let ids: Vec<_> = ids.iter().map(String::as_str).filter(|id| info::is_valid_id(id)).collect();
        Ok(self.backend.busy(&ids).await?.into_iter().collect())
    }

    /// The stored events whose `seq` is above `after`, in order. Pass 0 for all of them.
    ///
    /// An event of a type that a later release added is left out, so `seq` can have gaps.
    ///
    /// Fails with [`ErrorKind::NotFound`] if there is no such session.
    pub async fn events(&self, id: &str, after: u64) -> Result<Vec<Event>> {
        self.events_page(id, after, usize::MAX).await
    }

    /// Like [`events`](Store::events), but stops after `limit` of them.
    pub async fn events_page(&self, id: &str, after: u64, limit: usize) -> Result<Vec<Event>> {
        let (mut events, mut span) = (Vec::new(), Span { after, limit, records: false });
        // Callers take a short page for the end of the log, so those that are left out are made up for.
        loop {
            let rows = self.read(id, span).await?;
            for row in &rows {
                events.extend(row.read_event(id)?);
            }
            match rows.last() {
                Some(last) if rows.len() == span.limit && events.len() < limit => {
                    (span.after, span.limit) = (last.seq, limit - events.len());
                }
                _ => return Ok(events),
            }
        }
    }

    /// The requests and tool calls that match `query`, with what they spent, oldest first.
    ///
    /// They are stored with their events, and stay when their session is deleted.
    ///
    /// ```
    /// use outboard::{Cost, LedgerQuery};
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> outboard::Result<()> {
    /// # let store = outboard::Store::memory();
    /// let entries = store.ledger(LedgerQuery::new()).await?;
    /// let support: Cost = entries.iter().filter(|entry| entry.agent == "support").map(|entry| &entry.cost).sum();
    /// # Ok(())
    /// # }
    /// ```
    pub async fn ledger(&self, query: LedgerQuery) -> Result<Vec<LedgerEntry>> {
        self.backend.ledger(&query).await
    }

    /// Deletes a session and its log, and says whether there was one. Its cost stays in the [ledger](Store::ledger).
    ///
    /// Fails with [`ErrorKind::Busy`] while a turn is writing to it.
    pub async fn delete(&self, id: &str) -> Result<bool> {
        if info::is_valid_id(id) { self.backend.delete(id).await } else { Ok(false) }
    }

    /// Lets `after` more appends to a memory store succeed, then fails the next `times`, as a full disk would.
    /// It is for Outboard's own tests, and no part of the API.
    #[doc(hidden)]
    pub fn fail_appends(&self, after: usize, times: usize) {
        self.backend.fail_appends(after, times);
    }

    /// The rows whose `seq` is above `after`, with their records.
    pub(crate) async fn rows(&self, id: &str, after: u64) -> Result<Vec<Row>> {
        self.read(id, Span { after, limit: usize::MAX, records: true }).await
    }

    /// Takes the sole right to append to a session, which is created if it is new.
    pub(crate) async fn writer(&self, id: &str, agent: &str) -> Result<Writer> {
        let (session, lease) = self.backend.lease(SessionInfo::new(id, agent, BTreeMap::new())?).await?;
        Ok(Writer { agent: session.agent, metadata: session.metadata, lease })
    }

    async fn read(&self, id: &str, span: Span) -> Result<Vec<Row>> {
        let rows = if info::is_valid_id(id) { self.backend.rows(id, span).await? } else { None };
        rows.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("there is no session {id:?}")))
    }
}

/// One entry of a session's log. Both texts come back exactly as they were written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Row {
    pub(crate) seq: u64,
    /// The public event, as one line of JSON.
    pub(crate) event: String,
    /// What replay needs beside the event, as JSON. It never leaves the library.
    pub(crate) record: Option<String>,
}

impl Row {
    /// `None` for an event of a type that this release does not know.
    pub(crate) fn read_event(&self, session: &str) -> Result<Option<Event>> {
        Event::read(&self.event).map_err(|error| self.unreadable(session, error))
    }

    pub(crate) fn unreadable(&self, session: &str, error: serde_json::Error) -> Error {
        Error::new(ErrorKind::Store, format!("cannot read event {} of session {session:?}", self.seq)).caused_by(error)
    }
}

/// The right to append to one session. It ends when this is dropped or the process dies.
#[derive(Debug)]
pub(crate) struct Writer {
    agent: String,
    metadata: BTreeMap<String, String>,
    lease: Box<dyn Lease>,
}

impl Writer {
    pub(crate) fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// Stores all of `rows` durably, with their ledger entries and the summary if there is one, or else nothing.
    ///
    /// The rows must continue the log with no gap or repeat. A lost lease is [`ErrorKind::Busy`].
    pub(crate) async fn append(
        &mut self,
        rows: Vec<Row>,
        entries: Vec<LedgerEntry>,
        summary: Option<Summary>,
    ) -> Result<()> {
        let mut latest = Entries::default();
        entries.into_iter().for_each(|entry| latest.put(LedgerEntry { agent: self.agent.clone(), ..entry }));
        self.lease.append(Batch::new(rows, latest.into_vec(), summary)?).await
    }

    /// Gives the session up, and waits until any process can take it.
    pub(crate) async fn release(self) {
        self.lease.release().await;
    }
}

#[cfg(test)]
mod tests;
