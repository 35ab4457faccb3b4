//! What the rows of one run share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_util::sync::CancellationToken;

use super::{
    Batch,
    budget::Budget,
    files::Lines,
    input::{Row, Task},
    key::Key,
    ledger,
    progress::Progress,
    state::State,
};
use crate::{
    agent::{Agent, Cooldown},
    error::Result,
};

/// After this many rows in a row have failed for a reason that is not their own, or got no money, the rest would too.
pub(super) const MAX_STREAK: u32 = 20;

pub(super) struct Runner<'a> {
    pub(super) batch: &'a Batch,
    /// The agent that the rows run on.
    pub(super) agent: Agent,
    pub(super) state: &'a State,
    pub(super) budget: Arc<Budget>,
    pub(super) cooldown: Cooldown,
    /// Once it is cancelled, no new row begins.
    pub(super) stop: &'a CancellationToken,
    pub(super) progress: Mutex<Progress>,
}

impl Runner<'_> {
    /// The rows that this run still has to work on, in the input's order. Each is looked up as it is asked for.
    pub(super) fn open_tasks(&self) -> Result<impl Iterator<Item = Result<Task>> + Send> {
        let mut lines = Lines::<Row>::open(&self.state.input_path())?;
        let rows = std::iter::from_fn(move || lines.read().transpose());
        let rows = rows.take(self.batch.first.and_then(|first| first.try_into().ok()).unwrap_or(usize::MAX));
        let tasks = rows.filter_map(|row| row.map(|row| row.task.ok()).transpose());
        Ok(tasks.filter(|task| task.as_ref().ok().is_none_or(|task| self.state.index().is_open(task.key))))
    }

    /// The prompt of an open row, if the input still has it.
    pub(super) fn prompt_of(&self, key: Key) -> Result<Option<String>> {
        let found = self.open_tasks()?.find(|task| task.as_ref().ok().is_none_or(|task| task.key == key));
        Ok(found.transpose()?.map(|task| task.prompt))
    }

    /// Changes the figures, and tells the listener.
    pub(super) fn report(&self, change: impl FnOnce(&mut Progress)) {
        let mut progress = self.progress();
        change(&mut progress);
        if let Some(listener) = &self.batch.listener {
            progress.cost = self.budget.cost();
            listener(&progress);
        }
    }

    pub(super) async fn update_ledger(&self) -> Result<()> {
        match &self.batch.ledger {
            Some(store) => ledger::copy(self.state, store, self.agent.slug()).await,
            None => Ok(()),
        }
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
