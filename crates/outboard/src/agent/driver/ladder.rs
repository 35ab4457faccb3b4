//! Gets one response: retries a model, repairs its request, or falls back to the next. All share one attempt budget.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use super::{Driver, Halt, attempt::Broken, repair::Repairs};
use crate::{
    Error, ErrorKind, Json,
    agent::{Rung, Verdict, rung::Connection},
    conversation::Stop,
    event::{Next, Problem},
    wire::{Cause, Intake},
};

/// A provider that asks for a longer wait is treated as down.
const MAX_WAIT: Duration = Duration::from_secs(120);

/// Why a model gave no response.
struct Miss {
    problem: Problem,
    error: Error,
    tools: Vec<String>,
    /// No other model may be asked either.
    is_final: bool,
}

impl Miss {
    fn unsent(problem: Problem, error: Error, tools: Vec<String>) -> Self {
        Self { problem, error, tools, is_final: false }
    }
}

impl Driver<'_> {
    /// Adds one step to the turn. `aside` is the message that asks for the typed answer alone.
    pub(super) async fn ask(&mut self, aside: Option<&Json>) -> Result<(), Halt> {
        let rungs = &self.agent.0.rungs;
        let places = self.pinned().filter(|_| aside.is_none()).map_or(0..rungs.len(), |place| place..place + 1);
        let mut reasons = Vec::new();
        for place in places.clone() {
            let is_last = place + 1 == places.end;
            let Some(Miss { problem, error, tools, is_final }) = self.climb(place, is_last, aside).await? else {
                return Ok(());
            };
            let (fatal, reason) = (is_last || is_final, format!("{}: {error}", rungs[place].model));
            reasons.push(reason.clone());
            // A model that was asked has its `model.request.failed` already.
            if fatal {
                self.report(problem, reasons.join("; "), tools, true, None);
                return Err(Halt::Failed(Error::new(error.kind(), reasons.join("; ")).with_status(error.status())));
            } else if problem != Problem::RequestFailed {
                self.notice(format!("{} {reason}", self.journal.turn().number), problem, reason, tools);
            }
        }
        unreachable!("the last model's miss is fatal")
    }

    /// The only model that can go on, while the turn is paused or a hosted call is open.
    fn pinned(&self) -> Option<usize> {
        let turn = self.journal.turn();
        let reply = &turn.spoken().next_back()?.reply;
        let wrote = |rung: &Rung| rung.connect().map_or(rung.wrote(&reply.origin), |it| it.link.origin == reply.origin);
        (reply.stop == Stop::Pause || !turn.open().is_empty()).then(|| self.agent.0.rungs.iter().position(wrote))?
    }

    /// Asks the model at `place` until it answers, or there is no point in asking again.
    async fn climb(&mut self, place: usize, is_last: bool, aside: Option<&Json>) -> Result<Option<Miss>, Halt> {
        let rung = &self.agent.0.rungs[place];
        let connection = match self.admit(rung) {
            Ok(connection) => connection,
            Err(miss) => return Ok(Some(miss)),
        };
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_jitter();
        let mut waits =
            backoff.with_max_delay(Duration::from_secs(8)).with_max_times(rung.model.max_retries as usize).build();
        let mut repairs = Repairs::default();
        loop {
            let mut request = self.request(place, &connection, aside);
            let Err(broken) = self.attempt(&mut request).await? else { return Ok(None) };
            let Broken { failure, has_acted, .. } = &broken;

            if self.cancellation.is_cancelled() {
                self.fail(broken, Next::Stop);
                return Err(Halt::Cancelled);
            }
            let is_down = matches!(failure.cause, Cause::Transient | Cause::CannotServe);
            if let Some(repair) = repairs.find(self, &request, failure).filter(|_| !has_acted) {
                self.fail(broken, Next::Retry);
                self.repair(repair);
                continue;
            }
            let wait = (failure.cause == Cause::Transient && !has_acted).then(|| waits.next()).flatten();
            if let Some(wait) = wait.map(|wait| failure.wait.unwrap_or(wait)).filter(|wait| *wait <= MAX_WAIT) {
                self.fail(broken, Next::Retry);
                self.journal.commit().await?;
                self.cancellation.run_until_cancelled(tokio::time::sleep(wait)).await.ok_or(Halt::Cancelled)?;
                continue;
            }

            let is_final = !is_down || *has_acted;
            let (problem, tools) = match failure.kind {
                ErrorKind::Credentials => (Problem::MissingCredentials, Vec::new()),
                ErrorKind::Rejected => (Problem::RequestRejected, request.declared()),
                _ => (Problem::RequestFailed, Vec::new()),
            };
            let aftermath = if *has_acted { " (not retried, because a hosted MCP call had begun)" } else { "" };
            let id = failure.request_id.as_ref().map(|id| format!(" (request id {id})")).unwrap_or_default();
            let message = format!("{}{id}{aftermath}", failure.message);
            let error = Error::new(failure.kind, message).with_status(failure.status);
            self.fail(broken, if is_last || is_final { Next::Stop } else { Next::Fallback });
            return Ok(Some(Miss { problem, error, tools, is_final }));
        }
    }

    /// Checks all that can be known before sending.
    fn admit(&mut self, rung: &Rung) -> Result<std::sync::Arc<Connection>, Miss> {
        let unsupported = |message| Error::new(ErrorKind::Unsupported, message);
        rung.warn_of_skips();
        let (tools, reasons): (Vec<_>, Vec<_>) = rung
            .obstacles()
            .map(|cell| (cell.name.clone(), format!("cannot carry {}: {}", cell.name, cell.reason)))
            .unzip();
        if !tools.is_empty() {
            return Err(Miss::unsent(Problem::ToolUnsupported, unsupported(reasons.join("; ")), tools));
        }
        let turn = self.journal.turn();
        let mut files = turn.attachments.iter().map(|attached| &attached.file);
        if let Some(file) =
            files.find(|it| rung.row.wire.takes(it, &rung.offer) == Intake::Refused && it.text().is_none())
        {
            let message = format!("cannot take the file {:?} ({})", file.name(), file.media_type());
            return Err(Miss::unsent(Problem::FileUnsupported, unsupported(message), Vec::new()));
        }
        let connection =
            rung.connect().map_err(|error| Miss::unsent(Problem::MissingCredentials, error, Vec::new()))?;

        let number = turn.number;
        for cell in rung.cells.iter().filter(|cell| cell.verdict == Verdict::Refused || cell.is_reduced) {
            let how = if cell.is_reduced { "is sent" } else { "is left out:" };
            let message = format!("{}: {} {how} {}", rung.model, cell.name, cell.reason);
            self.notice(format!("{number} {message}"), Problem::ToolUnsupported, message, vec![cell.name.clone()]);
        }
        Ok(connection)
    }
}
