//! A store that lasts as long as the process.

use std::collections::HashMap;
use std::fmt;
use std::future::ready;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{
    backend::{Backend, Lease, StoreFuture, busy_error},
    ledger::{Entries, LedgerEntry, LedgerFilter},
    log::{self, Batch, Page, Row},
    query::SessionFilter,
    session::{SessionUpdate, StoredSession},
};
use crate::error::Result;

#[derive(Clone, Default)]
pub(super) struct Memory(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    logs: HashMap<String, Log>,
    ledger: Entries,
}

struct Log {
    session: StoredSession,
    rows: Vec<Row>,
    leased: bool,
}

impl Memory {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn log(&mut self, session: StoredSession) -> &mut Log {
        self.logs.entry(session.id.clone()).or_insert(Log { session, rows: Vec::new(), leased: false })
    }

    fn append(&mut self, id: &str, batch: Batch) -> Result<()> {
        let log = self.logs.get_mut(id).ok_or_else(|| log::out_of_order(id))?;
        batch.apply_to(&mut log.session)?;
        log.rows.extend(batch.rows);
        batch.entries.into_iter().for_each(|entry| self.ledger.put(entry));
        Ok(())
    }
}

impl Backend for Memory {
    fn create(&self, session: StoredSession) -> StoreFuture<'_, StoredSession> {
        Box::pin(ready(Ok(self.state().log(session).session.clone())))
    }

    fn lease(&self, session: StoredSession) -> StoreFuture<'_, (StoredSession, Box<dyn Lease>)> {
        Box::pin(async move {
            let mut state = self.state();
            let log = state.log(session);
            if std::mem::replace(&mut log.leased, true) {
                return Err(busy_error(&log.session.id));
            }
            let lease: Box<dyn Lease> = Box::new(Held { store: self.clone(), id: log.session.id.clone() });
            Ok((log.session.clone(), lease))
        })
    }

    fn update<'a>(&'a self, id: &'a str, update: SessionUpdate) -> StoreFuture<'a, bool> {
        let updated = self.state().logs.get_mut(id).map(|log| update.apply_to(&mut log.session));
        Box::pin(ready(Ok(updated.is_some())))
    }

    fn session<'a>(&'a self, id: &'a str) -> StoreFuture<'a, Option<StoredSession>> {
        Box::pin(ready(Ok(self.state().logs.get(id).map(|log| log.session.clone()))))
    }

    fn sessions<'a>(&'a self, filter: &'a SessionFilter) -> StoreFuture<'a, Vec<StoredSession>> {
        Box::pin(ready(Ok(filter.select(self.state().logs.values().map(|log| &log.session)))))
    }

    fn busy<'a>(&'a self, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<String>> {
        let state = self.state();
        let leased = ids.iter().filter_map(|id| state.logs.get(*id)).filter(|log| log.leased);
        Box::pin(ready(Ok(leased.map(|log| log.session.id.clone()).collect())))
    }

    fn rows<'a>(&'a self, id: &'a str, page: Page) -> StoreFuture<'a, Option<Vec<Row>>> {
        Box::pin(ready(Ok(self.state().logs.get(id).map(|log| page.select(&log.rows)))))
    }

    fn ledger<'a>(&'a self, filter: &'a LedgerFilter) -> StoreFuture<'a, Vec<LedgerEntry>> {
        Box::pin(ready(Ok(self.state().ledger.select(filter))))
    }

    fn delete<'a>(&'a self, id: &'a str) -> StoreFuture<'a, bool> {
        let mut state = self.state();
        let leased = state.logs.get(id).is_some_and(|log| log.leased);
        Box::pin(ready(if leased { Err(busy_error(id)) } else { Ok(state.logs.remove(id).is_some()) }))
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Memory")
    }
}

#[derive(Debug)]
struct Held {
    store: Memory,
    id: String,
}

impl Lease for Held {
    fn append(&mut self, batch: Batch) -> StoreFuture<'_, ()> {
        Box::pin(ready(self.store.state().append(&self.id, batch)))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(log) = self.store.state().logs.get_mut(&self.id) {
            log.leased = false;
        }
    }
}
