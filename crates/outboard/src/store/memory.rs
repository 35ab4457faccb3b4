//! A store that lasts as long as the process.

use std::collections::HashMap;
use std::fmt;
use std::future::ready;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::BoxFuture;

use super::{
    LedgerEntry, LedgerQuery, Row, SessionInfo, SessionQuery,
    backend::{self, Backend, Batch, Lease, Reply, Span},
    ledger::Entries,
};
use crate::error::{Error, ErrorKind, Result};

#[derive(Clone, Default)]
pub(super) struct Memory(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    logs: HashMap<String, Log>,
    ledger: Entries,
    appends_until_failure: usize,
    failures: usize,
}

struct Log {
    info: SessionInfo,
    rows: Vec<Row>,
    leased: bool,
}

impl Memory {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn log(&mut self, info: SessionInfo) -> &mut Log {
        self.logs.entry(info.id.clone()).or_insert(Log { info, rows: Vec::new(), leased: false })
    }

    fn append(&mut self, id: &str, batch: Batch) -> Result<()> {
        if self.appends_until_failure > 0 {
            self.appends_until_failure -= 1;
        } else if self.failures > 0 {
            self.failures -= 1;
            return Err(Error::new(ErrorKind::Store, "cannot write to the store: the disk is full (simulated)"));
        }
        let continues = |log: &&mut Log| batch.follows().is_none_or(|seq| seq == log.info.last_seq);
        let log = self.logs.get_mut(id).filter(continues).ok_or_else(|| backend::out_of_order(id))?;
        log.rows.extend(batch.rows);
        log.info.last_seq = log.rows.len() as u64;
        log.info.updated = batch.at;
        if let Some(summary) = batch.summary {
            log.info.summarize(summary);
        }
        batch.entries.into_iter().for_each(|entry| self.ledger.put(entry));
        Ok(())
    }
}

impl Backend for Memory {
    fn create(&self, session: SessionInfo) -> Reply<'_, SessionInfo> {
        Box::pin(ready(Ok(self.state().log(session).info.clone())))
    }

    fn lease(&self, session: SessionInfo) -> Reply<'_, (SessionInfo, Box<dyn Lease>)> {
        Box::pin(async move {
            let mut state = self.state();
            let log = state.log(session);
            if std::mem::replace(&mut log.leased, true) {
                return Err(backend::busy(&log.info.id));
            }
            let lease: Box<dyn Lease> = Box::new(Held { store: self.clone(), id: log.info.id.clone() });
            Ok((log.info.clone(), lease))
        })
    }

    fn set_metadata<'a>(&'a self, session: &'a SessionInfo) -> Reply<'a, ()> {
        if let Some(log) = self.state().logs.get_mut(&session.id) {
            log.info.metadata.clone_from(&session.metadata);
        }
        Box::pin(ready(Ok(())))
    }

    fn info<'a>(&'a self, id: &'a str) -> Reply<'a, Option<SessionInfo>> {
        Box::pin(ready(Ok(self.state().logs.get(id).map(|log| log.info.clone()))))
    }

    fn sessions<'a>(&'a self, query: &'a SessionQuery) -> Reply<'a, Vec<SessionInfo>> {
        let state = self.state();
        let mut found: Vec<_> = state.logs.values().map(|log| &log.info).filter(|info| matches(query, info)).collect();
        found.sort_unstable_by(|a, b| (b.updated, &b.id).cmp(&(a.updated, &a.id)));
        Box::pin(ready(Ok(found.into_iter().take(query.limit.unwrap_or(usize::MAX)).cloned().collect())))
    }

    fn busy<'a>(&'a self, ids: &'a [&'a str]) -> Reply<'a, Vec<String>> {
        let state = self.state();
        let leased = ids.iter().filter_map(|id| state.logs.get(*id)).filter(|log| log.leased);
        Box::pin(ready(Ok(leased.map(|log| log.info.id.clone()).collect())))
    }

    fn rows<'a>(&'a self, id: &'a str, span: Span) -> Reply<'a, Option<Vec<Row>>> {
        let copy = |row: &Row| {
            let record = row.record.as_ref().filter(|_| span.records).cloned();
            Row { seq: row.seq, event: row.event.clone(), record }
        };
        let skipped = usize::try_from(span.after).unwrap_or(usize::MAX);
        let read = |log: &Log| log.rows.iter().skip(skipped).take(span.limit).map(copy).collect();
        Box::pin(ready(Ok(self.state().logs.get(id).map(read))))
    }

    fn ledger<'a>(&'a self, query: &'a LedgerQuery) -> Reply<'a, Vec<LedgerEntry>> {
        Box::pin(ready(Ok(self.state().ledger.select(query))))
    }

    fn delete<'a>(&'a self, id: &'a str) -> Reply<'a, bool> {
        let mut state = self.state();
        let leased = state.logs.get(id).is_some_and(|log| log.leased);
        Box::pin(ready(if leased { Err(backend::busy(id)) } else { Ok(state.logs.remove(id).is_some()) }))
    }

    fn fail_appends(&self, after: usize, times: usize) {
        let mut state = self.state();
        (state.appends_until_failure, state.failures) = (after, times);
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Memory")
    }
}

fn matches(query: &SessionQuery, info: &SessionInfo) -> bool {
    query.agent.as_ref().is_none_or(|agent| *agent == info.agent)
        && query.metadata.iter().all(|(key, value)| info.metadata.get(key) == Some(value))
        && (!query.unfinished || (info.status.is_none() && info.last_seq > 0))
        && query.after.as_ref().is_none_or(|(updated, id)| (info.updated, &info.id) < (*updated, id))
}

#[derive(Debug)]
struct Held {
    store: Memory,
    id: String,
}

impl Lease for Held {
    fn append(&self, batch: Batch) -> Reply<'_, ()> {
        Box::pin(ready(self.store.state().append(&self.id, batch)))
    }

    fn release(self: Box<Self>) -> BoxFuture<'static, ()> {
        Box::pin(ready(()))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(log) = self.store.state().logs.get_mut(&self.id) {
            log.leased = false;
        }
    }
}
