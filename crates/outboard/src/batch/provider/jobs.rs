//! The jobs that are open, with the money that is set aside for them.

use std::collections::HashMap;

use super::api::Api;
use crate::{
    batch::{
        budget::Hold,
        key::Key,
        runner::Runner,
        state::{Job, Record},
    },
    error::Result,
};

pub(super) struct Jobs<'a> {
    pub(super) runner: &'a Runner<'a>,
    pub(super) api: Api,
    /// By the job's name.
    pub(super) holds: HashMap<String, Hold>,
    /// How often each row's request has come back unserved in this run.
    pub(super) unserved: HashMap<Key, u8>,
    /// The most requests that the provider is given at a time. A full queue halves it, and a job that ran doubles it.
    pub(super) window: u64,
    /// How many jobs in a row got no clear answer when they were sent.
    pub(super) unconfirmed: u32,
}

impl<'a> Jobs<'a> {
    pub(super) fn new(runner: &'a Runner<'a>, api: Api) -> Self {
        let hold = |job: &Job| (job.name.clone(), runner.budget.hold(job.requests.iter().map(|it| it.held).sum()));
        let holds = runner.state.index().jobs.iter().map(hold).collect();
        let jobs = Self { runner, api, holds, unserved: HashMap::new(), window: u64::MAX, unconfirmed: 0 };
        jobs.report();
        jobs
    }

    pub(super) fn unclosed(&self) -> Vec<Job> {
        self.runner.state.index().jobs.clone()
    }

    /// Notes a job before it is sent, so that a kill at any moment leaves a trace of it.
    pub(super) fn announce(&self, job: &Job) -> Result<()> {
        self.note(&Record::Submitting(job.clone()))
    }

    pub(super) fn confirm(&mut self, job: &Job, id: String) -> Result<()> {
        self.unconfirmed = 0;
        self.note(&Record::Submitted { job: job.name.clone(), id })
    }

    pub(super) fn close(&mut self, job: &Job) -> Result<()> {
        self.holds.remove(&job.name);
        self.note(&Record::Closed { job: job.name.clone() })
    }

    fn note(&self, record: &Record) -> Result<()> {
        self.runner.state.append_durably(record)?;
        self.report();
        Ok(())
    }

    fn report(&self) {
        let at_provider = self.runner.state.index().at_provider();
        self.runner.report(|progress| progress.at_provider = at_provider);
    }
}

/// What a request is called at the provider.
pub(super) fn request_id(job: &str, key: Key) -> String {
    format!("{job}-{key}")
}

/// The row that a request of this job is for.
pub(super) fn key_in(request_id: &str, job: &Job) -> Option<Key> {
    Key::parse(request_id.strip_prefix(&job.name)?.strip_prefix('-')?)
}
