//! Runs the rows as ordinary requests, several at a time.

use std::{collections::VecDeque, sync::Arc};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio_util::sync::CancellationToken;

use super::{
    input::Task,
    progress::Ending,
    row::{Outcome, RowRun},
    runner::{MAX_STREAK, Runner},
    throttle::{Throttle, is_rate_limit},
};
use crate::{
    agent::Agent,
    error::{Error, ErrorKind, Result},
};

/// How often a row goes back in the queue after a rate limit has outlasted the model's own retries.
const MAX_REQUEUES: u32 = 5;
const ROWS_PER_LEDGER_UPDATE: u64 = 1_000;

/// The agent, with `throttle` watching its requests.
pub(super) fn watched(agent: &Agent, throttle: &Arc<Throttle>) -> Result<Agent> {
    agent.with_models(|models| models.into_iter().map(|model| model.middleware(throttle.clone())).collect())
}

enum Step {
    /// The row has ended, and a model has answered it or refused it.
    Answered,
    /// It has failed for a reason that would fail any row.
    Unserved(Error),
    /// It has failed as it did in an earlier run, which says nothing of other rows. Or it never began.
    NotCounted,
    Unfunded,
    /// With how often that has happened to it.
    RateLimited(Task, u32),
}

pub(super) async fn run(runner: &Runner<'_>, throttle: &Throttle) -> Result<Ending> {
    let (mut tasks, mut requeued, mut running) = (runner.open_tasks()?, VecDeque::new(), FuturesUnordered::new());
    let (mut ending, mut is_over) = (Ending::Finished, false);
    let (mut unserved, mut unfunded) = (0, 0);
    for ended in 1.. {
        while running.len() < throttle.limit() && !is_over && !runner.stop.is_cancelled() {
            let next = requeued.pop_front().map(Ok).or_else(|| Some(tasks.next()?.map(|task| (task, 0))));
            let Some((task, requeues)) = next.transpose()? else { break };
            running.push(step(runner, throttle, task, requeues));
        }
        match running.next().await {
            None => break,
            Some(Ok(Step::Answered)) => (unserved, unfunded) = (0, 0),
            Some(Ok(Step::NotCounted)) => {}
            Some(Ok(Step::RateLimited(task, requeues))) => requeued.push_back((task, requeues)),
            Some(Ok(Step::Unfunded)) => {
                unfunded += 1;
                if !is_over {
                    (ending, is_over) = (Ending::BudgetSpent, unfunded >= MAX_STREAK);
                }
            }
            Some(Ok(Step::Unserved(error))) => {
                unserved += 1;
                if unserved == MAX_STREAK {
                    let message = format!("{MAX_STREAK} rows in a row failed, so no more were begun");
                    (ending, is_over) = (Ending::Failed(Error::new(error.kind(), message).caused_by(error)), true);
                }
            }
            // The rows that are running have been paid for, and may still be saved.
            Some(Err(error)) => (ending, is_over) = (Ending::Failed(error), true),
        }
        runner.report(|progress| progress.is_throttled = throttle.is_lowered());
        if ended % ROWS_PER_LEDGER_UPDATE == 0 {
            // The update at the end of the run tries again, and reports a failure.
            let _ = runner.update_ledger().await;
        }
    }
    Ok(if runner.stop.is_cancelled() && !is_over { Ending::Stopped } else { ending })
}

async fn step(runner: &Runner<'_>, throttle: &Throttle, task: Task, requeues: u32) -> Result<Step> {
    if runner.stop.run_until_cancelled(throttle.ready()).await.is_none() {
        return Ok(Step::NotCounted);
    }
    let (refusals, has_ended_before) = (throttle.refusals(), runner.state.index().rows.contains_key(&task.key));
    let mut row = RowRun::open(runner, task.key).await?;
    let Outcome::Ended(report, error) = row.run(&task.prompt, None, CancellationToken::new()).await? else {
        return Ok(Step::Unfunded);
    };
    let is_limited =
        error.as_ref().is_some_and(|error| is_rate_limit(error.status())) && throttle.refusals() > refusals;
    if is_limited && requeues < MAX_REQUEUES {
        return Ok(Step::RateLimited(task, requeues + 1));
    }
    row.record(&report)?;
    Ok(match error.filter(|error| !matches!(error.kind(), ErrorKind::Rejected | ErrorKind::Output)) {
        None => Step::Answered,
        Some(_) if has_ended_before => Step::NotCounted,
        Some(error) => Step::Unserved(error),
    })
}
