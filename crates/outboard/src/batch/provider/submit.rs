//! Takes each open row up to its next request, and sends those requests as jobs.

use std::collections::HashSet;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, Request};

use super::{
    exchange,
    jobs::{Jobs, request_id},
};
use crate::{
    batch::{
        budget::{Hold, Shortage},
        row::{Outcome, RowRun},
        runner::MAX_STREAK,
        state::{Job, JobRequest, new_name},
    },
    cost::Usd,
    error::{ErrorKind, Result},
    json::{Json, Node},
};

/// Far below both vendors' limits, since a job is held in memory until it is sent.
const MAX_REQUESTS: usize = 10_000;
const MAX_BYTES: usize = 8 << 20;
const MAX_UNCONFIRMED: u32 = 3;
const BETAS: HeaderName = HeaderName::from_static("anthropic-beta");

/// A job that is being filled.
struct Draft {
    name: String,
    requests: Vec<JobRequest>,
    lines: Vec<Json>,
    bytes: usize,
    /// The beta flags that any of its requests needs.
    headers: HeaderMap,
    hold: Hold,
}

/// Gives the reason if the budget kept rows back.
pub(super) async fn send_open_rows(jobs: &mut Jobs<'_>) -> Result<Option<Shortage>> {
    let runner = jobs.runner;
    let sent = HashSet::<_>::from_iter(jobs.unclosed().iter().flat_map(|job| job.requests.iter().map(|it| it.key)));
    let (mut draft, mut room) = (Draft::new(jobs), jobs.window.saturating_sub(sent.len() as u64));
    let (mut shortage, mut unfunded) = (None, 0);
    for task in runner.open_tasks()? {
        let task = task?;
        if runner.stop.is_cancelled() {
            return Ok(None);
        } else if room == 0 || shortage == Some(Shortage::Held) || unfunded == MAX_STREAK {
            break;
        } else if sent.contains(&task.key) {
            continue;
        }
        let mut row = RowRun::open(runner, task.key).await?;
        match exchange::next_request(&mut row, &task.prompt).await? {
            // Nothing has been sent, so the cause, such as an MCP server that is down, would fail every row.
            (Outcome::Ended(_, Some(error)), _) if error.kind() != ErrorKind::Output => return Err(error),
            (Outcome::Ended(report, _), _) => row.record(&report)?,
            (Outcome::Suspended(_), None) => (shortage, unfunded) = (row.draws.shortage, unfunded + 1),
            (Outcome::Suspended(_), Some(request)) => {
                let listed = JobRequest { key: task.key, attempts: row.attempts(), held: row.draws.granted };
                draft.add(jobs, listed, &request)?;
                (room, unfunded) = (room - 1, 0);
            }
        }
        if draft.requests.len() == MAX_REQUESTS || draft.bytes >= MAX_BYTES {
            let full = std::mem::replace(&mut draft, Draft::new(jobs));
            if !full.send(jobs).await? {
                return Ok(None);
            }
        }
        // Nothing above waits, so other tasks would not get to run.
        tokio::task::yield_now().await;
    }
    if !draft.requests.is_empty() {
        draft.send(jobs).await?;
    }
    Ok(shortage)
}

impl Draft {
    fn new(jobs: &Jobs<'_>) -> Self {
        let (requests, lines, bytes, headers) = Default::default();
        Self { name: new_name(), requests, lines, bytes, headers, hold: jobs.runner.budget.hold(Usd::ZERO) }
    }

    fn add(&mut self, jobs: &Jobs<'_>, listed: JobRequest, request: &Request<Bytes>) -> Result<()> {
        let body: Json = String::from_utf8_lossy(request.body()).parse()?;
        let mut body = Node::from(&body);
        // A batch refuses the fields that say how a response is delivered.
        body.remove("stream");
        body.remove("background");
        let line = jobs.api.vendor.line(&request_id(&self.name, listed.key), &body.to_json());
        for betas in request.headers().get_all(BETAS) {
            if !self.headers.get_all(BETAS).iter().any(|known| known == betas) {
                self.headers.append(BETAS, betas.clone());
            }
        }
        self.hold.add(listed.held);
        self.bytes += line.get().len();
        self.lines.push(line);
        self.requests.push(listed);
        Ok(())
    }

    /// Says whether the provider is known to have it. If that is in doubt, the job stays open and is looked for.
    async fn send(self, jobs: &mut Jobs<'_>) -> Result<bool> {
        const PURPOSE: &str = "make a batch";
        let body = jobs.api.prepare(&self.name, self.lines).await?;
        let after = jobs.api.list(None, 1).await?.0.pop().map(|latest| latest.id);
        let (job, mut retries) = (Job { name: self.name, id: None, after, requests: self.requests.into() }, 0);
        let created = loop {
            jobs.announce(&job)?;
            match jobs.api.create(&body, &self.headers).await {
                // Any other error of a server may have come from a proxy that passed the request on.
                Err(failure) if !failure.may_have_run && matches!(failure.status, None | Some(..500 | 529)) => {
                    jobs.close(&job)?;
                    jobs.api.wait_after(failure, &mut retries, PURPOSE).await?;
                }
                created => break created,
            }
        };
        jobs.holds.insert(job.name.clone(), self.hold);
        match created {
            Ok(id) => jobs.confirm(&job, id).map(|()| true),
            Err(failure) if jobs.unconfirmed + 1 == MAX_UNCONFIRMED => Err(jobs.api.error(failure, PURPOSE)),
            Err(_) => {
                jobs.unconfirmed += 1;
                Ok(false)
            }
        }
    }
}
