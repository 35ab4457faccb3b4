//! Where sessions are kept: an append-only log for each, with one writer at a time.
//!
//! Most programs need only [`Store::open`] or [`Store::memory`]. To keep sessions somewhere else:
//!
//! 1. Implement [`Backend`] and [`Lease`]. The repository's `examples/custom-store` does so for a JSON file.
//! 2. Run [`suite::check`] on it in a test.
//! 3. Pass it to [`Store::new`].

mod backend;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod backfill;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
#[doc(hidden)]
pub mod database;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod index;
mod info;
mod ledger;
mod limits;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod listing;
#[cfg(feature = "sqlite")]
mod lock_file;
mod log;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod query;
mod session;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;
pub mod suite;
mod tally;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod unmigrated;
mod words;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

pub use self::backend::{Backend, Lease, StoreFuture, busy_error};
pub use self::info::SessionInfo;
pub use self::ledger::{LedgerEntry, LedgerFilter, LedgerKey, LedgerKind, LedgerQuery};
pub use self::log::{Batch, Page, Row};
pub use self::query::{SessionFilter, SessionQuery};
pub use self::session::{SessionUpdate, StoredSession, Summary, split_session_id, tenant_session_id};
pub(crate) use self::tally::Tally;
pub(crate) use self::writer::Writer;
use crate::{
    error::{Error, ErrorKind, Result},
    event::Event,
};

/// Keeps sessions in memory, in a SQLite file, in PostgreSQL or in a [`Backend`] of your own. Clones share one store.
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
    /// A store that keeps its sessions in a back end of your own.
    pub fn new(backend: impl Backend + 'static) -> Store {
        Store { backend: Arc::new(backend) }
    }

    /// What keeps this store's sessions. A back end that wraps a store, to add metrics or encryption, forwards to it.
    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    /// A store that lasts until its last clone is dropped.
    pub fn memory() -> Store {
        Store::new(memory::Memory::default())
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
            None => Store::open_file(Path::new(place), true).await,
        }
    }

    /// Opens a SQLite file whose commits are not synced to the disk, which takes less CPU and time.
    ///
    /// It survives the death of its process. A crash of the machine can destroy it, so it is for temporary data alone.
    pub async fn open_unsynced(path: impl AsRef<Path>) -> Result<Store> {
        Store::open_file(path.as_ref(), false).await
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
    async fn open_file(path: &Path, is_synced: bool) -> Result<Store> {
        Ok(Store { backend: sqlite::Sqlite::open(path, is_synced).await? })
    }

    #[cfg(not(feature = "sqlite"))]
    async fn open_file(_path: &Path, _is_synced: bool) -> Result<Store> {
        Err(Error::new(ErrorKind::Usage, "a store in a file needs outboard's `sqlite` feature"))
    }

    /// Creates an empty session. One that already exists is returned unchanged.
    ///
    /// An id is 1 to 256 bytes with no control characters. Metadata has at most 64 entries, with keys of up to 128
    /// bytes, values of up to 2,048 and no NUL. Anything else is [`ErrorKind::Usage`].
    pub async fn create(&self, id: &str, agent: &str, metadata: BTreeMap<String, String>) -> Result<SessionInfo> {
        self.backend.create(new_session(id, agent, metadata)?).await.map(SessionInfo::of)
    }

    /// Replaces a session's metadata, within the limits of [`create`](Store::create). A running turn keeps the old.
    ///
    /// Fails with [`ErrorKind::NotFound`] if there is no such session.
    pub async fn set_metadata(&self, id: &str, metadata: BTreeMap<String, String>) -> Result<()> {
        limits::check_metadata(&metadata)?;
        self.update(id, SessionUpdate { metadata: Some(metadata), title: None }).await
    }

    /// Gives a session a title, in place of the start of its first message. An empty title brings that back.
    ///
    /// The title lasts through later turns, and can be set while one runs. White space at its ends is dropped.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> outboard::Result<()> {
    /// # let store = outboard::Store::memory();
    /// # store.create("ticket-42", "support", Default::default()).await?;
    /// store.set_title("ticket-42", "A late parcel").await?;
    /// assert_eq!(store.info("ticket-42").await?.unwrap().title, "A late parcel");
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// Fails with [`ErrorKind::Usage`] if it is over 512 bytes or has a line break or another control character, and
    /// with [`ErrorKind::NotFound`] if there is no such session.
    pub async fn set_title(&self, id: &str, title: &str) -> Result<()> {
        let title = title.trim();
        limits::check_title(title)?;
        self.update(id, SessionUpdate { metadata: None, title: Some(title.to_owned()) }).await
    }

    /// Describes a session, if it exists.
    pub async fn info(&self, id: &str) -> Result<Option<SessionInfo>> {
        if limits::is_valid_id(id) { Ok(self.backend.session(id).await?.map(SessionInfo::of)) } else { Ok(None) }
    }

    /// Lists the sessions that match `query`, most recently updated first.
    pub async fn sessions(&self, query: SessionQuery) -> Result<Vec<SessionInfo>> {
        let found = match &query.text {
            _ if !query.filter.is_satisfiable() => Vec::new(),
            Some(text) if words::terms(text).is_empty() => Vec::new(),
            Some(text) => self.backend.search(&query.filter, text).await?,
            None => self.backend.sessions(&query.filter).await?,
        };
        Ok(found.into_iter().map(SessionInfo::of).collect())
    }

    /// Takes what has been stored lately into the index that [searches](SessionQuery::text) use.
    ///
    /// Each search does this first, so that turns need not. On a busy store, call it now and then to keep them quick.
    pub async fn update_index(&self) -> Result<()> {
        self.backend.update_index().await
    }

    /// Those of `ids` that a turn is writing to, in any process.
    ///
    /// An [unfinished](SessionQuery::unfinished) session that is not busy was killed, and can be resumed.
    pub async fn busy(&self, ids: &[String]) -> Result<BTreeSet<String>> {
        let ids: Vec<_> = ids.iter().map(String::as_str).filter(|id| limits::is_valid_id(id)).collect();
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
        let (mut events, mut page) = (Vec::new(), Page { after, limit, records: false });
        // Callers take a short page for the end of the log, so those that are left out are made up for.
        loop {
            let rows = self.read(id, page).await?;
            for row in &rows {
                events.extend(row.read_event(id)?);
            }
            match rows.last() {
                Some(last) if rows.len() == page.limit && events.len() < limit => {
                    (page.after, page.limit) = (last.seq, limit - events.len());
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
        self.backend.ledger(&query.0).await
    }

    /// Deletes a session and its log, and says whether there was one. Its cost stays in the [ledger](Store::ledger).
    ///
    /// Fails with [`ErrorKind::Busy`] while a turn is writing to it.
    pub async fn delete(&self, id: &str) -> Result<bool> {
        if limits::is_valid_id(id) { self.backend.delete(id).await } else { Ok(false) }
    }

    /// The rows whose `seq` is above `after`, with their records.
    pub(crate) async fn rows(&self, id: &str, after: u64) -> Result<Vec<Row>> {
        self.read(id, Page { after, limit: usize::MAX, records: true }).await
    }

    /// Takes the sole right to append to a session, which is created if it is new.
    pub(crate) async fn writer(&self, id: &str, agent: &str) -> Result<Writer> {
        self.writer_with(id, agent, BTreeMap::new()).await
    }

    /// The same, with the metadata that a new session gets.
    pub(crate) async fn writer_with(
        &self,
        id: &str,
        agent: &str,
        metadata: BTreeMap<String, String>,
    ) -> Result<Writer> {
        let (session, lease) = self.backend.lease(new_session(id, agent, metadata)?).await?;
        Ok(Writer::new(session, lease))
    }

    async fn update(&self, id: &str, update: SessionUpdate) -> Result<()> {
        let exists = limits::is_valid_id(id) && self.backend.update(id, update).await?;
        if exists { Ok(()) } else { Err(not_found(id)) }
    }

    async fn read(&self, id: &str, page: Page) -> Result<Vec<Row>> {
        let rows = if limits::is_valid_id(id) { self.backend.rows(id, page).await? } else { None };
        rows.ok_or_else(|| not_found(id))
    }
}

fn new_session(id: &str, agent: &str, metadata: BTreeMap<String, String>) -> Result<StoredSession> {
    limits::check_names(id, agent)?;
    limits::check_metadata(&metadata)?;
    Ok(StoredSession {
        tenant: split_session_id(id).0.to_owned(),
        metadata,
        ..StoredSession::new(id, agent, session::now())
    })
}

fn not_found(id: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no session {id:?}"))
}

#[cfg(test)]
mod tests;
