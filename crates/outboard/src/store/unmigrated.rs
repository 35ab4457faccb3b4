//! A store of format 1 that may be read but not changed, such as a backup or a standby.

use std::future::ready;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::{
    backend::{Backend, Lease, StoreFuture},
    backfill::{self, Backfill},
    database,
    ledger::{Entries, LedgerEntry, LedgerFilter},
    log::{Page, Row},
    query::SessionFilter,
    session::{SessionUpdate, StoredSession},
    sql,
};
use crate::error::{Error, Result};

/// Gives `store` once it is migrated, or for reading alone if it may not be. `format` is what it had before.
pub(super) fn store_or_reader(
    store: impl Backend + 'static,
    format: i64,
    migrated: Result<()>,
) -> Result<Arc<dyn Backend>> {
    match migrated {
        Ok(()) => Ok(Arc::new(store)),
        Err(refusal) if format == backfill::FORMAT && database::is_denied(&refusal) => {
            Ok(Arc::new(Unmigrated { store: Box::new(store), refusal, ledger: Mutex::default() }))
        }
        Err(error) => Err(error),
    }
}

#[derive(Debug)]
struct Unmigrated {
    store: Box<dyn Backend>,
    /// Why it could not be migrated. Every write fails with this.
    refusal: Error,
    /// Made from the logs for a query's first page, and kept for the pages after it.
    ledger: Mutex<Option<Entries>>,
}

impl Unmigrated {
    async fn read_logs(&self) -> Result<Entries> {
        let mut backfill = Backfill::default();
        for session in self.store.sessions(&SessionFilter::default()).await? {
            let rows = self.store.rows(&session.id, Page { after: 0, limit: usize::MAX, records: false }).await?;
            let user = session.metadata.get(LedgerEntry::USER).cloned().unwrap_or_default();
            for row in rows.into_iter().flatten() {
                backfill.apply((
                    session.id.clone(),
                    session.agent.clone(),
                    user.clone(),
                    sql::integer(row.seq),
                    row.event,
                ));
            }
        }
        Ok(backfill.entries)
    }
}

impl Backend for Unmigrated {
    fn create(&self, _: StoredSession) -> StoreFuture<'_, StoredSession> {
        Box::pin(ready(Err(self.refusal.clone())))
    }

    fn lease(&self, _: StoredSession) -> StoreFuture<'_, (StoredSession, Box<dyn Lease>)> {
        Box::pin(ready(Err(self.refusal.clone())))
    }

    fn update<'a>(&'a self, _: &'a str, _: SessionUpdate) -> StoreFuture<'a, bool> {
        Box::pin(ready(Err(self.refusal.clone())))
    }

    fn delete<'a>(&'a self, _: &'a str) -> StoreFuture<'a, bool> {
        Box::pin(ready(Err(self.refusal.clone())))
    }

    fn session<'a>(&'a self, id: &'a str) -> StoreFuture<'a, Option<StoredSession>> {
        self.store.session(id)
    }

    fn sessions<'a>(&'a self, filter: &'a SessionFilter) -> StoreFuture<'a, Vec<StoredSession>> {
        self.store.sessions(filter)
    }

    fn busy<'a>(&'a self, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<String>> {
        self.store.busy(ids)
    }

    fn rows<'a>(&'a self, id: &'a str, page: Page) -> StoreFuture<'a, Option<Vec<Row>>> {
        self.store.rows(id, page)
    }

    fn ledger<'a>(&'a self, filter: &'a LedgerFilter) -> StoreFuture<'a, Vec<LedgerEntry>> {
        Box::pin(async move {
            let mut kept = self.ledger.lock().await;
            let (_, after_session, _) = &filter.after;
            let entries = match kept.take().filter(|_| !after_session.is_empty()) {
                Some(entries) => entries,
                None => self.read_logs().await?,
            };
            Ok(kept.insert(entries).select(filter))
        })
    }
}
