//! Remembers, across sessions, which models have just failed.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

/// Lets sessions skip a model for a while after one of them gave it up as down or out of credit. Clones share what they
/// know. A model is skipped only as long as another can serve.
///
/// ```
/// # fn open(agent: outboard::Agent, store: outboard::Store) {
/// let cooldown = outboard::Cooldown::new(std::time::Duration::from_secs(30));
/// let sessions = ["a", "b"].map(|id| agent.session(id, &store).cooldown(&cooldown));
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Cooldown {
    period: Duration,
    failed_at: Arc<Mutex<HashMap<String, Instant>>>,
}

impl Cooldown {
    /// Skips a model for `period` after each failure.
    pub fn new(period: Duration) -> Self {
        Self { period, failed_at: Arc::default() }
    }

    pub(super) fn begin(&self, model: String) {
        let mut failed_at = self.lock();
        failed_at.retain(|_, at| at.elapsed() < self.period);
        failed_at.insert(model, Instant::now());
    }

    pub(super) fn covers(&self, model: &str) -> bool {
        self.lock().get(model).is_some_and(|at| at.elapsed() < self.period)
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Instant>> {
        self.failed_at.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
