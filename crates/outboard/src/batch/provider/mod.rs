//! Runs the rows through Anthropic's or OpenAI's batch API.
//!
//! A row's turn runs as usual up to its next request, which is taken off the network and put in a **job**: one of the
//! provider's batches. When the response is there, the turn is resumed from its log and is given that response. So
//! pauses, functions and typed answers work as in any turn, each further request going into the next job.

mod anthropic;
mod api;
mod collect;
mod exchange;
mod jobs;
mod lost;
mod openai;
mod submit;
mod vendor;

use std::time::Duration;

use self::{api::Api, jobs::Jobs, lost::Search};
use super::{budget::Shortage, progress::Ending, runner::Runner, state::Job};
use crate::{
    agent::Agent,
    error::{Error, Result},
};

/// The service tier that the price table knows batches by.
pub(super) const TIER: &str = "batch";

const FIRST_POLL: Duration = Duration::from_millis(500);
const LONGEST_POLL: Duration = Duration::from_secs(60);

/// Fails unless the agent's first model has a batch API that we speak.
pub(super) fn check(agent: &Agent) -> Result<()> {
    let facts = agent.model_facts();
    api::vendor_of(facts.model.provider(), facts.api).map(drop).ok_or_else(|| {
        Error::usage(format!(
            "{} has no batch API that Outboard speaks: use a model of anthropic or openai",
            facts.model
        ))
    })
}

/// The agent, with its requests going into jobs. A failed request is sent again with the next job, and not by the turn.
pub(super) fn diverted(agent: &Agent) -> Result<Agent> {
    agent
        .without_summaries()
        .with_models(|models| models.into_iter().map(|model| model.max_retries(0).diverted(exchange::answer)).collect())
}

/// `agent` is the one whose requests are not diverted.
pub(super) async fn run(runner: &Runner<'_>, agent: &Agent) -> Result<Ending> {
    let ending = work(runner, agent).await;
    if runner.stop.is_cancelled() { Ok(Ending::Stopped) } else { ending }
}

async fn work(runner: &Runner<'_>, agent: &Agent) -> Result<Ending> {
    if runner.state.index().jobs.is_empty() && runner.open_tasks()?.next().is_none() {
        return Ok(Ending::Finished);
    }
    let mut jobs = Jobs::new(runner, Api::new(agent, runner.stop)?);
    let (mut search, mut shortage, mut pause, mut should_submit) = (Search::default(), None, FIRST_POLL, true);
    loop {
        for job in jobs.unclosed() {
            should_submit |= poll(&mut jobs, &mut search, job).await?;
        }
        if std::mem::take(&mut should_submit) && !runner.batch.cancels {
            // The update at the end of the run tries again, and reports a failure.
            let _ = runner.update_ledger().await;
            (shortage, pause) = (submit::send_open_rows(&mut jobs).await?, FIRST_POLL);
        }
        if jobs.unclosed().is_empty() {
            return Ok(if shortage == Some(Shortage::Spent) { Ending::BudgetSpent } else { Ending::Finished });
        }
        if runner.stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
            return Ok(Ending::Stopped);
        }
        pause = LONGEST_POLL.min(pause * 3 / 2);
    }
}

/// Asks how a job stands, and takes its results if it has ended. Says whether it is closed now.
async fn poll(jobs: &mut Jobs<'_>, search: &mut Search, job: Job) -> Result<bool> {
    let Some(id) = &job.id else { return search.look_for(jobs, &job).await };
    let cancels = jobs.runner.batch.cancels;
    let remote = match jobs.api.get(id).await {
        Err(error) if error.status() == Some(404) && cancels => return jobs.close(&job).map(|()| true),
        Err(error) if error.status() == Some(404) => {
            let advice = "use the key that it was sent with, or give it up with --cancel";
            return Err(Error::new(error.kind(), format!("the provider has no batch {id}: {advice}")));
        }
        remote => remote?,
    };
    if remote.has_ended {
        return collect::results(jobs, &job, &remote).await;
    }
    if cancels && !remote.is_cancelling {
        jobs.api.cancel(id).await?;
    }
    Ok(false)
}
