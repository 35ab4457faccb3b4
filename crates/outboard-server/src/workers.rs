//! Which sessions this replica is working on.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use outboard::Canceller;
use tokio::sync::Notify;

use crate::problem::{Problem, Result};

#[derive(Clone)]
pub(crate) struct Workers(Arc<Shared>);

struct Shared {
    limit: usize,
    sessions: Mutex<HashMap<String, Worker>>,
    emptied: Notify,
}

#[derive(Default)]
struct Worker {
    /// Something may have reached the inbox since it last looked.
    woken: bool,
    running: Option<Running>,
}

/// The turn that a worker is running.
struct Running {
    /// A new turn's number is known only from its first event.
    number: Option<u64>,
    canceller: Canceller,
    /// The turns that cancels have named since it began.
    cancelled: BTreeSet<u64>,
}

impl Running {
    fn cancel_if_named(&self) {
        if self.number.is_some_and(|number| self.cancelled.contains(&number)) {
            self.canceller.cancel();
        }
    }
}

impl Workers {
    pub(crate) fn new(limit: usize) -> Workers {
        Workers(Arc::new(Shared { limit, sessions: Mutex::default(), emptied: Notify::new() }))
    }

    pub(crate) fn count(&self) -> usize {
        self.sessions().len()
    }

    pub(crate) fn require_room(&self, id: &str) -> Result<()> {
        if self.has(id) || self.count() < self.0.limit {
            return Ok(());
        }
        Err(Problem::too_many(format!("this replica is already running its limit of {} turns", self.0.limit)))
    }

    pub(crate) fn cancel(&self, id: &str, turn: u64) {
        if let Some(Worker { running: Some(running), .. }) = self.sessions().get_mut(id) {
            running.cancelled.insert(turn);
            running.cancel_if_named();
        }
    }

    pub(crate) async fn idle(&self) {
        while self.count() > 0 {
            self.0.emptied.notified().await;
        }
    }

    pub(crate) fn has(&self, id: &str) -> bool {
        self.sessions().contains_key(id)
    }

    /// Takes a slot for a new worker. Gives `None` if there is no room or the session's own worker has been woken instead.
    pub(crate) fn enter(&self, id: &str) -> Option<Slot> {
        let mut sessions = self.sessions();
        if let Some(worker) = sessions.get_mut(id) {
            worker.woken = true;
            return None;
        }
        (sessions.len() < self.0.limit).then(|| {
            sessions.insert(id.to_owned(), Worker::default());
            Slot { workers: self.clone(), session: id.to_owned(), left: AtomicBool::new(false) }
        })
    }

    fn sessions(&self) -> MutexGuard<'_, HashMap<String, Worker>> {
        self.0.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One worker's place among the [`Workers`], until it is dropped.
pub(crate) struct Slot {
    workers: Workers,
    session: String,
    left: AtomicBool,
}

impl Slot {
    pub(crate) fn session(&self) -> &str {
        &self.session
    }

    pub(crate) fn begin(&self, canceller: Canceller) {
        if let Some(worker) = self.workers.sessions().get_mut(&self.session) {
            worker.running = Some(Running { number: None, canceller, cancelled: BTreeSet::new() });
        }
    }

    /// Gives the number of the turn that has [begun](Self::begin), and cancels it if a cancel has named that number.
    pub(crate) fn set_turn(&self, number: u64) {
        if let Some(Worker { running: Some(running), .. }) = self.workers.sessions().get_mut(&self.session) {
            running.number = Some(number);
            running.cancel_if_named();
        }
    }

    /// Checks and leaves under one lock, so that no wake falls in between.
    pub(crate) fn leave_unless_woken(&self) -> bool {
        let mut sessions = self.workers.sessions();
        if sessions.get_mut(&self.session).is_some_and(|worker| std::mem::take(&mut worker.woken)) {
            return false;
        }
        self.leave(&mut sessions);
        true
    }

    fn leave(&self, sessions: &mut HashMap<String, Worker>) {
        if !self.left.swap(true, Ordering::Relaxed) {
            sessions.remove(&self.session);
            if sessions.is_empty() {
                self.workers.0.emptied.notify_one();
            }
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.leave(&mut self.workers.sessions());
    }
}
