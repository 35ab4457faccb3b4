//! All that a batch's journal implies. It holds where each answer is, and not the answers.

use std::{collections::HashMap, path::Path};

use super::record::{Job, Record};
use crate::{
    batch::{
        files::Lines,
        key::Key,
        spent::{RowBill, Spent},
    },
    error::Result,
    event::Status,
};

#[derive(Default)]
pub(in crate::batch) struct Index {
    /// Empty until the batch has begun.
    pub(in crate::batch) id: String,
    pub(in crate::batch) agent: u64,
    pub(in crate::batch) rows: HashMap<Key, Entry>,
    /// The other rows have their bills in their logs.
    pub(in crate::batch) spent_on_done_rows: Spent,
    pub(in crate::batch) in_ledger: u64,
    /// The digests of the outputs that may be replaced.
    pub(in crate::batch) outputs: Vec<String>,
    /// Those that are not closed.
    pub(in crate::batch) jobs: Vec<Job>,
}

/// The last end of a row.
#[derive(Clone, Copy)]
pub(in crate::batch) struct Entry {
    /// Where its record begins in the journal.
    pub(in crate::batch) offset: u64,
    pub(in crate::batch) is_done: bool,
    pub(in crate::batch) retry_in_this_run: bool,
}

impl Index {
    /// The index of the journal at `path`, and the length of that journal's whole lines.
    pub(super) fn read(path: &Path) -> Result<(Self, u64)> {
        let mut index = Self::default();
        let Some(mut lines) = Lines::open_if_exists(path)? else { return Ok((index, 0)) };
        loop {
            let offset = lines.offset();
            let Some(record) = lines.read()? else { return Ok((index, offset)) };
            index.apply(offset, &record);
        }
    }

    pub(super) fn apply(&mut self, offset: u64, record: &Record) {
        match record {
            Record::Began { id, agent } => {
                let (in_ledger, outputs) = (self.in_ledger, std::mem::take(&mut self.outputs));
                *self = Self { id: id.clone(), agent: *agent, in_ledger, outputs, ..Self::default() };
            }
            Record::AgentChanged { agent } => {
                self.agent = *agent;
                self.rows.values_mut().for_each(|entry| entry.retry_in_this_run = !entry.is_done);
            }
            Record::Ended(end) => {
                let is_done = end.answer.status == Status::Done;
                self.rows.insert(end.key, Entry { offset, is_done, retry_in_this_run: end.is_due });
                if is_done {
                    self.spent_on_done_rows
                        .add(&RowBill { cost: end.answer.cost.clone(), broken: end.broken_attempts });
                }
            }
            Record::Spent(_) => {}
            Record::InLedger { offset } => self.in_ledger = *offset,
            Record::Output { digest } => self.outputs.push(digest.clone()),
            Record::Submitting(job) => self.jobs.push(job.clone()),
            Record::Submitted { job, id } => {
                self.jobs.iter_mut().filter(|open| open.name == *job).for_each(|open| open.id = Some(id.clone()));
            }
            Record::Closed { job } => self.jobs.retain(|open| open.name != *job),
        }
    }

    /// Whether this run has to work on the row.
    pub(in crate::batch) fn is_open(&self, key: Key) -> bool {
        self.rows.get(&key).is_none_or(|entry| entry.retry_in_this_run)
    }

    pub(in crate::batch) fn is_done(&self, key: Key) -> bool {
        self.rows.get(&key).is_some_and(|entry| entry.is_done)
    }

    pub(in crate::batch) fn at_provider(&self) -> u64 {
        self.jobs.iter().map(|job| job.requests.len() as u64).sum()
    }
}
