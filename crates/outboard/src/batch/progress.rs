//! How far a batch has come, and how a run of it ended.

use serde::Serialize;

use crate::{cost::Cost, error::Error};

/// How far a batch has come, earlier runs included.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Progress {
    /// The rows of the input.
    pub rows: u64,
    /// Those that have a whole answer.
    pub done: u64,
    /// Those among them that had it before this run.
    pub done_before: u64,
    /// Those that are not valid, or ended without a whole answer.
    pub failed: u64,
    /// Those whose request is in one of the provider's batches.
    pub at_provider: u64,
    /// Whether fewer rows run at once than were asked for, because the provider limits the rate.
    pub is_throttled: bool,
    /// What the batch has cost.
    pub cost: Cost,
}

impl Progress {
    /// The rows that have not ended.
    pub fn pending(&self) -> u64 {
        self.rows.saturating_sub(self.done + self.failed)
    }
}

/// What a run came to. The output has been written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The last figures.
    pub progress: Progress,
    /// Why the run ended.
    pub ending: Ending,
    /// The first five rows that failed.
    pub problems: Vec<RowProblem>,
    /// What else to know, such as that lines above the header were skipped.
    pub notes: Vec<String>,
}

/// Why a run ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Ending {
    /// Every row that was to run has ended, with an answer or without.
    Finished,
    /// The budget cannot pay for another row.
    BudgetSpent,
    /// The caller stopped it.
    Stopped,
    /// It could not go on, as when the provider is down or the disk is full.
    Failed(Error),
}

/// Why a row has no whole answer.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RowProblem {
    /// The row's place in the output, from 1.
    pub row: u64,
    /// The same text as in its `error`.
    pub message: String,
}

impl RowProblem {
    /// Adds a problem to a list that holds only the first few.
    pub(super) fn note(problems: &mut Vec<Self>, row: u64, message: &str) {
        if problems.len() < 5 {
            problems.push(Self { row, message: message.into() });
        }
    }
}
