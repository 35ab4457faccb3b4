//! Gives each row the result of its request, once its job has ended. It is safe to repeat after a kill.

use std::{collections::HashMap, pin::pin};

use futures_util::{StreamExt, stream::FuturesUnordered};

use super::{
    exchange,
    jobs::{Jobs, key_in},
    vendor::{Fate, Remote},
};
use crate::{
    batch::{
        budget::Hold,
        key::Key,
        row::{Outcome, RowRun},
        runner::Runner,
        state::{Job, JobRequest},
    },
    cost::Usd,
    error::{Error, Result},
    json::Json,
    model::Failure,
};

/// How often a request that the provider did not serve goes into another job.
const MAX_RESUBMISSIONS: u8 = 2;

/// Says whether the job is closed, which it is not if the run was stopped first.
pub(super) async fn results(jobs: &mut Jobs<'_>, job: &Job, remote: &Remote) -> Result<bool> {
    if !remote.flaws.is_empty() {
        return refusal(jobs, job, remote).await.map(|()| true);
    }
    let mut waiting = HashMap::from_iter(job.requests.iter().map(|request| (request.key, *request)));
    for path in &remote.results {
        let mut retries = 0;
        while let Some(failure) = read(jobs, job, path, &mut waiting).await? {
            // Results are kept for a month. With --cancel, the user gives up those that are gone.
            if failure.status == Some(404) && jobs.runner.batch.cancels {
                break;
            }
            jobs.api.wait_after(failure, &mut retries, "read the batch's results").await?;
        }
    }
    if jobs.runner.stop.is_cancelled() {
        return Ok(false);
    }
    for request in waiting.into_values().filter(|_| !jobs.runner.batch.cancels) {
        fail(jobs.runner, request, "the provider's batch has no result for it".into()).await?;
    }
    jobs.window = jobs.window.saturating_mul(2);
    jobs.close(job).map(|()| true)
}

/// Takes the results at `path` that rows are `waiting` for. Gives the failure if the download broke off.
async fn read(
    jobs: &mut Jobs<'_>,
    job: &Job,
    path: &str,
    waiting: &mut HashMap<Key, JobRequest>,
) -> Result<Option<Failure>> {
    let runner = jobs.runner;
    let mut lines = pin!(match jobs.api.results(path).await {
        Ok(lines) => lines.take_until(runner.stop.cancelled()),
        Err(failure) => return Ok(Some(failure)),
    });
    let (mut running, mut broken, mut error, mut has_more) = (FuturesUnordered::new(), None, None::<Error>, true);
    loop {
        tokio::select! {
            biased;
            Some(taken) = running.next() => error = error.or(Result::err(taken)),
            line = lines.next(), if has_more && error.is_none() && running.len() < runner.batch.concurrency => match line {
                Some(Ok((id, fate))) => {
                    if let Some(request) = key_in(&id, job).and_then(|key| waiting.remove(&key)) {
                        let hold = jobs.holds.get_mut(&job.name).map(|hold| hold.split(request.held));
                        let hold = hold.unwrap_or_else(|| runner.budget.hold(Usd::ZERO));
                        running.push(take(runner, request, judge(jobs, request.key, fate), hold));
                    }
                }
                ended => (broken, has_more) = (ended.and_then(Result::err), false),
            },
            else => return error.map_or(Ok(broken), Err),
        }
    }
}

/// What is done about a result.
enum Action {
    Answer(Json),
    Fail(String),
    /// The row stays open.
    Nothing,
}

fn judge(jobs: &mut Jobs<'_>, key: Key, fate: Fate) -> Action {
    match fate {
        Fate::Response(response) => Action::Answer(response),
        Fate::Cancelled if jobs.runner.batch.cancels => Action::Nothing,
        Fate::Cancelled => Action::Fail("the batch was cancelled at the provider".into()),
        Fate::Refused(message) => Action::Fail(jobs.api.hide(&message)),
        Fate::Unserved(message) => {
            let times = *jobs.unserved.entry(key).and_modify(|times| *times += 1).or_insert(1);
            if times > MAX_RESUBMISSIONS { Action::Fail(jobs.api.hide(&message)) } else { Action::Nothing }
        }
    }
}

async fn take(runner: &Runner<'_>, request: JobRequest, action: Action, hold: Hold) -> Result<()> {
    let response = match action {
        Action::Answer(response) => response,
        Action::Fail(message) => return fail(runner, request, message).await,
        Action::Nothing => return Ok(()),
    };
    let Some(mut row) = waiting_row(runner, request).await? else { return Ok(()) };
    // The row's log has its prompt, unless a loss of power took the log.
    let prompt = if row.has_begun() { Some(String::new()) } else { runner.prompt_of(request.key)? };
    let Some(prompt) = prompt else { return Ok(()) };
    // Its next request, if it has one, is made again for the next job.
    match exchange::deliver(&mut row, &prompt, response, hold).await? {
        Outcome::Ended(report, _) => row.record(&report),
        Outcome::Suspended(Some(failure)) => row.fail(failure),
        Outcome::Suspended(None) => Ok(()),
    }
}

async fn fail(runner: &Runner<'_>, request: JobRequest, message: String) -> Result<()> {
    waiting_row(runner, request).await?.map_or(Ok(()), |row| row.fail(message))
}

/// The row, unless it took this request's result before a kill.
async fn waiting_row<'a>(runner: &'a Runner<'a>, request: JobRequest) -> Result<Option<RowRun<'a>>> {
    if runner.state.index().is_done(request.key) {
        return Ok(None);
    }
    Ok(Some(RowRun::open(runner, request.key).await?).filter(|row| row.attempts() == request.attempts))
}

/// OpenAI refuses a whole batch for one bad request, or for a full queue. Nothing of it ran, so the rest is sent again.
async fn refusal(jobs: &mut Jobs<'_>, job: &Job, remote: &Remote) -> Result<()> {
    let mut can_go_on = false;
    for flaw in &remote.flaws {
        if flaw.is_queue_full && job.requests.len() > 1 {
            (jobs.window, can_go_on) = (jobs.window.min(job.requests.len() as u64 / 2), true);
        } else if let Some(request) = flaw.line.and_then(|line| job.requests.get(line.checked_sub(1)?)) {
            if jobs.runner.state.index().is_open(request.key) {
                fail(jobs.runner, *request, jobs.api.hide(&flaw.message)).await?;
            }
            can_go_on = true;
        }
    }
    jobs.close(job)?;
    if can_go_on { Ok(()) } else { Err(jobs.api.refused(&remote.flaws[0].message)) }
}
