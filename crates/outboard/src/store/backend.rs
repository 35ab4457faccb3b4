//! What each kind of store implements.

use std::fmt::Debug;
use std::pin::Pin;

use super::{
    ledger::{LedgerEntry, LedgerFilter},
    log::{Batch, Page, Row},
    query::SessionFilter,
    session::{SessionUpdate, StoredSession},
    words::{self, Words},
};
use crate::error::{Error, ErrorKind, Result};

/// What the methods of a [`Backend`] return. Write `Box::pin(async move { … })` to make one.
pub type StoreFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

/// A place to keep sessions, such as a database. [`Store::new`](super::Store::new) makes a store of it.
///
/// It keeps three things, and need not understand any of them:
///
/// - a [`StoredSession`] for each id;
/// - each session's log, a list of [`Row`]s that only grows;
/// - the ledger, one [`LedgerEntry`] for each [key](LedgerEntry::key), which outlives the sessions.
///
/// Ids, titles and metadata have been checked when they arrive: they are short and hold no NUL. An id can still be any
/// other text, such as `../x`, and ids that differ only in case are different.
///
/// Report a failure of the storage as [`ErrorKind::Store`], with [`Error::new`] and [`Error::caused_by`]. Users see
/// those messages and the `Debug` output, so keep passwords out of both.
///
/// [`suite::check`](super::suite::check) tests an implementation against these rules.
pub trait Backend: Debug + Send + Sync {
    /// Stores `session` unless its id is taken, and returns whichever session has that id now.
    fn create(&self, session: StoredSession) -> StoreFuture<'_, StoredSession>;

    /// Does what [`create`](Backend::create) does, and takes the sole right to append to the session.
    ///
    /// It returns the session as it is once that right is held. If any process holds it, this does not wait,
    /// but fails with [`busy_error`].
    fn lease(&self, session: StoredSession) -> StoreFuture<'_, (StoredSession, Box<dyn Lease>)>;

    /// Changes a session as [`SessionUpdate::apply_to`] does, leased or not, and says whether there was one.
    fn update<'a>(&'a self, id: &'a str, update: SessionUpdate) -> StoreFuture<'a, bool>;

    /// The session with this id, if there is one.
    fn session<'a>(&'a self, id: &'a str) -> StoreFuture<'a, Option<StoredSession>>;

    /// The sessions that [`SessionFilter::select`] would give, in its order.
    fn sessions<'a>(&'a self, filter: &'a SessionFilter) -> StoreFuture<'a, Vec<StoredSession>>;

    /// Those of [`sessions`](Backend::sessions) that have the words of `text`, as
    /// [`SessionQuery::text`](super::SessionQuery::text) describes.
    ///
    /// By default it reads their logs one by one. Implement it if you have an index.
    fn search<'a>(&'a self, filter: &'a SessionFilter, text: &'a str) -> StoreFuture<'a, Vec<StoredSession>> {
        Box::pin(async move {
            let (terms, mut found) = (words::terms(text), Vec::new());
            for session in self.sessions(&SessionFilter { limit: None, ..filter.clone() }).await? {
                if Some(found.len()) == filter.limit {
                    break;
                }
                let mut words = Words::new(&session.id, &session.title);
                let rows = self.rows(&session.id, Page { after: 0, limit: usize::MAX, records: false }).await?;
                rows.iter().flatten().for_each(|row| words.add_event(&row.event));
                found.extend(terms.iter().all(|term| words.has(term)).then_some(session));
            }
            Ok(found)
        })
    }

    /// Brings the index of [`search`](Backend::search) up to date, if there is one.
    fn update_index(&self) -> StoreFuture<'_, ()> {
        Box::pin(std::future::ready(Ok(())))
    }

    /// Those of `ids` whose lease is held by any process, in any order.
    fn busy<'a>(&'a self, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<String>>;

    /// The rows of a session's log that [`Page::select`] would give, or `None` if there is no such session.
    fn rows<'a>(&'a self, id: &'a str, page: Page) -> StoreFuture<'a, Option<Vec<Row>>>;

    /// The ledger's entries that [`LedgerFilter::select`] would give, in its order.
    fn ledger<'a>(&'a self, filter: &'a LedgerFilter) -> StoreFuture<'a, Vec<LedgerEntry>>;

    /// Removes a session and its log but not its entries in the ledger, and says whether there was one.
    ///
    /// While the session is leased, it fails with [`busy_error`].
    fn delete<'a>(&'a self, id: &'a str) -> StoreFuture<'a, bool>;
}

/// One writer's sole right to append to one session.
///
/// It must end when it is dropped, and when its process dies: use a lock that the operating system or the database
/// gives up, or one that runs out unless it is renewed.
pub trait Lease: Debug + Send + Sync {
    /// Stores the whole batch durably, or else none of it:
    ///
    /// - adds its rows to the log;
    /// - puts its entries in the ledger, each in place of any with the same [key](LedgerEntry::key);
    /// - changes the session as [`Batch::apply_to`] does.
    ///
    /// It fails with [`ErrorKind::Store`] unless the log ends at [`Batch::after`], and with [`ErrorKind::Busy`] if the
    /// lease ran out and another writer took it. If the future is dropped, the batch may still be stored, but not after
    /// the next writer has its lease.
    fn append(&mut self, batch: Batch) -> StoreFuture<'_, ()>;

    /// Ends the lease, and waits until any process can take it. Implement this if dropping it does not do that at once.
    fn release(self: Box<Self>) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        Box::pin(std::future::ready(()))
    }
}

/// The error of a [`Backend`] that is asked to lease or delete a session which has a writer.
pub fn busy_error(id: &str) -> Error {
    let message = format!("session {id:?} is in use by another turn: wait for it to end, or use another session");
    Error::new(ErrorKind::Busy, message)
}
