//! A store back end that keeps every session in one JSON file: `Store::new(JsonFile::open("sessions.json")?)`.
//!
//! It is written to be read. It serves one process, and each change blocks while the whole file is written again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, fs, io};

use outboard::store::{
    Backend, Batch, Lease, LedgerEntry, LedgerFilter, Page, Row, SessionFilter, SessionUpdate, StoreFuture,
    StoredSession, busy_error,
};
use outboard::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

/// The back end. Clones share one file.
#[derive(Clone)]
pub struct JsonFile(Arc<Mutex<State>>);

struct State {
    path: PathBuf,
    data: Data,
    /// The ids of the sessions that have a writer. They are not saved, so a lease ends with its process.
    leased: BTreeSet<String>,
}

/// What the file holds.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Data {
    sessions: BTreeMap<String, StoredSession>,
    logs: BTreeMap<String, Vec<Row>>,
    ledger: Vec<LedgerEntry>,
}

impl JsonFile {
    /// Reads the file, or starts empty if there is none.
    pub fn open(path: impl Into<PathBuf>) -> Result<JsonFile> {
        let path = path.into();
        let data = match fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| failed("read", &path, error.into()))?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Data::default(),
            Err(error) => return Err(failed("read", &path, error)),
        };
        Ok(JsonFile(Arc::new(Mutex::new(State { path, data, leased: BTreeSet::new() }))))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does some work under the lock, as the future that the traits ask for.
    fn run<'a, T>(&'a self, work: impl FnOnce(&mut State) -> Result<T> + Send + 'a) -> StoreFuture<'a, T> {
        Box::pin(async move { work(&mut self.state()) })
    }
}

impl State {
    /// A transaction: the change is made to a copy, which counts only once it is saved.
    fn change<T>(&mut self, change: impl FnOnce(&mut Data) -> Result<T>) -> Result<T> {
        let mut copy = self.data.clone();
        let value = change(&mut copy)?;
        save(&copy, &self.path).map_err(|error| failed("write", &self.path, error))?;
        self.data = copy;
        Ok(value)
    }

    fn create(&mut self, session: StoredSession) -> Result<StoredSession> {
        self.change(|data| {
            data.logs.entry(session.id.clone()).or_default();
            Ok(data.sessions.entry(session.id.clone()).or_insert(session).clone())
        })
    }

    fn check_idle(&self, id: &str) -> Result<()> {
        if self.leased.contains(id) { Err(busy_error(id)) } else { Ok(()) }
    }
}

impl Backend for JsonFile {
    fn create(&self, session: StoredSession) -> StoreFuture<'_, StoredSession> {
        self.run(|state| state.create(session))
    }

    fn lease(&self, session: StoredSession) -> StoreFuture<'_, (StoredSession, Box<dyn Lease>)> {
        self.run(move |state| {
            state.check_idle(&session.id)?;
            let session = state.create(session)?;
            state.leased.insert(session.id.clone());
            let lease: Box<dyn Lease> = Box::new(Writer { file: self.clone(), id: session.id.clone() });
            Ok((session, lease))
        })
    }

    fn update<'a>(&'a self, id: &'a str, update: SessionUpdate) -> StoreFuture<'a, bool> {
        self.run(move |state| {
            state.change(|data| Ok(data.sessions.get_mut(id).map(|it| update.apply_to(it)).is_some()))
        })
    }

    fn session<'a>(&'a self, id: &'a str) -> StoreFuture<'a, Option<StoredSession>> {
        self.run(move |state| Ok(state.data.sessions.get(id).cloned()))
    }

    fn sessions<'a>(&'a self, filter: &'a SessionFilter) -> StoreFuture<'a, Vec<StoredSession>> {
        self.run(move |state| Ok(filter.select(state.data.sessions.values())))
    }

    fn busy<'a>(&'a self, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<String>> {
        self.run(move |state| Ok(ids.iter().filter_map(|id| state.leased.get(*id)).cloned().collect()))
    }

    fn rows<'a>(&'a self, id: &'a str, page: Page) -> StoreFuture<'a, Option<Vec<Row>>> {
        self.run(move |state| Ok(state.data.logs.get(id).map(|log| page.select(log))))
    }

    fn ledger<'a>(&'a self, filter: &'a LedgerFilter) -> StoreFuture<'a, Vec<LedgerEntry>> {
        self.run(move |state| Ok(filter.select(&state.data.ledger)))
    }

    fn delete<'a>(&'a self, id: &'a str) -> StoreFuture<'a, bool> {
        self.run(move |state| {
            state.check_idle(id)?;
            state.change(|data| {
                data.logs.remove(id);
                Ok(data.sessions.remove(id).is_some())
            })
        })
    }
}

/// Prints the path, and none of the conversations.
impl fmt::Debug for JsonFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JsonFile").field(&self.state().path).finish()
    }
}

#[derive(Debug)]
struct Writer {
    file: JsonFile,
    id: String,
}

impl Lease for Writer {
    fn append(&mut self, batch: Batch) -> StoreFuture<'_, ()> {
        let id = &self.id;
        self.file.run(move |state| {
            state.change(|data| {
                batch.apply_to(data.sessions.get_mut(id).expect("a leased session cannot be deleted"))?;
                data.logs.entry(id.clone()).or_default().extend(batch.rows);
                data.ledger.retain(|old| batch.entries.iter().all(|new| new.key() != old.key()));
                data.ledger.extend(batch.entries);
                Ok(())
            })
        })
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.file.state().leased.remove(&self.id);
    }
}

/// Writes a new file and renames it, so that a crash leaves the old file or the new one, and never half of one.
fn save(data: &Data, path: &Path) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    io::Write::write_all(&mut file, &serde_json::to_vec(data)?)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

fn failed(verb: &str, path: &Path, cause: io::Error) -> Error {
    Error::new(ErrorKind::Store, format!("cannot {verb} {}", path.display())).caused_by(cause)
}

#[cfg(test)]
mod tests;
