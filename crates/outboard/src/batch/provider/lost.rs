//! Finds out whether the provider has a job whose id never came back, after a kill or a broken connection.
//!
//! Neither API takes an idempotency key. OpenAI's list shows a label of ours. Anthropic's shows only sizes, so a batch
//! of the right size is waited for, and is ours if its results have our ids.

use std::{
    collections::{HashMap, HashSet},
    pin::pin,
    time::Duration,
};

use futures_util::TryStreamExt;
use tokio::time::Instant;

use super::{
    api::Api,
    jobs::{Jobs, key_in},
    vendor::{Label, Remote},
};
use crate::{batch::state::Job, error::Result};

/// How long a request that has left this machine may take to show in the provider's list.
const GRACE: Duration = Duration::from_secs(60);
const PAGE_SIZE: usize = 100;

#[derive(Default)]
pub(super) struct Search {
    /// When each job was first looked for, by its name.
    since: HashMap<String, Instant>,
    /// A job's name, and the id of a batch that is not it.
    ruled_out: HashSet<(String, String)>,
}

impl Search {
    /// Confirms the job if it is found, and closes it once it is sure that it never arrived. Says whether it is closed.
    pub(super) async fn look_for(&mut self, jobs: &mut Jobs<'_>, job: &Job) -> Result<bool> {
        let mut is_absent = self.since.entry(job.name.clone()).or_insert_with(Instant::now).elapsed() >= GRACE;
        for remote in made_since(&jobs.api, job).await? {
            let pair = (job.name.clone(), remote.id.clone());
            let is_ours = match &remote.label {
                Label::Name(name) => *name == job.name,
                Label::Size(size) if *size != job.requests.len() as u64 || self.ruled_out.contains(&pair) => false,
                Label::Size(_) if remote.has_ended => has_results_of(&jobs.api, &remote, job).await?,
                Label::Size(_) => {
                    is_absent = false;
                    continue;
                }
                Label::None => false,
            };
            if is_ours {
                return jobs.confirm(job, remote.id).map(|()| false);
            }
            self.ruled_out.insert(pair);
        }
        if is_absent {
            jobs.close(job)?;
        }
        Ok(is_absent)
    }
}

/// The provider's batches that are newer than the latest one before the job was sent.
async fn made_since(api: &Api, job: &Job) -> Result<Vec<Remote>> {
    let mut newer = Vec::<Remote>::new();
    loop {
        let (page, has_more) = api.list(newer.last().map(|oldest| &*oldest.id), PAGE_SIZE).await?;
        let (listed, known) = (page.len(), newer.len());
        newer.extend(page.into_iter().take_while(|remote| Some(&remote.id) != job.after.as_ref()));
        if !has_more || listed == 0 || newer.len() - known < listed {
            return Ok(newer);
        }
    }
}

async fn has_results_of(api: &Api, remote: &Remote, job: &Job) -> Result<bool> {
    let Some(path) = remote.results.first() else { return Ok(false) };
    let first = api.patiently("read a batch's results", || async { pin!(api.results(path).await?).try_next().await });
    match first.await {
        Err(error) if error.status() == Some(404) => Ok(false),
        first => Ok(first?.is_some_and(|(id, _)| key_in(&id, job).is_some())),
    }
}
