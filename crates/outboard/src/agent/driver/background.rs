//! A turn's background run: stores its id, attaches to it again, and cancels it when the turn has no more use for it.

use std::time::Duration;

use super::{Driver, attempt::Attempt, request::Request, turn_request::Start};
use crate::{
    agent::{Agent, Candidate},
    cost::{Cost, Usd},
    error::Result,
    event::{EventKind, Next, Problem, RequestAccepted},
    history::{BackgroundRun, Record},
    json::{Node, RequestBody},
    message::Usage,
    model::{Exchange, Failure, RunState},
    session::Journal,
    spending::Payer,
    wire::{Setting, background::BackgroundApi},
};

/// How long a cancel waits for the id of a run that has just been asked for, without which it could not be cancelled.
pub(super) const WAIT_FOR_ID: Duration = Duration::from_secs(10);

impl Driver<'_> {
    /// Moves the model that has the turn's run to the front.
    pub(super) fn prefer_run(&self, order: &mut [usize]) {
        if let Some(run) = &self.journal.turn().run {
            order.sort_by_key(|&place| !owns_run(&self.agent.0.candidates[place], run));
        }
    }

    /// Cancels the turn's run unless it is the answer to `request`, as after a change of the agent.
    pub(super) async fn drop_other_run(&mut self, request: &Request<'_>) {
        let is_other = |run: &BackgroundRun| {
            !owns_run(request.candidate, run) || run.asked.for_output != request.output_request.is_some()
        };
        if self.journal.turn().run.as_deref().is_some_and(is_other) {
            cancel_run(self.agent, &mut self.journal, "another request takes its place", Next::Fallback).await;
        }
    }

    /// Cancels the run of the last turn if `start` leaves that turn behind.
    pub(super) async fn leave_run(&mut self, start: &Start, payer: Option<&Payer>) {
        let why = match start {
            Start::Send(input) if input.key.as_ref().is_some_and(|key| self.journal.state().keys.contains_key(key)) => {
                return;
            }
            Start::Send(_) => "a new message came first",
            Start::Retry => "its turn was taken back",
            Start::Resume => return,
        };
        abandon_run(self.agent, &mut self.journal, payer, why).await;
    }

    /// Makes `attempt` follow a run if it has one: the turn's, or else the one that it is about to start.
    pub(super) fn prepare_run(&mut self, attempt: &mut Attempt<'_>) {
        let Some(api) = self.background_api(attempt.request) else { return };
        attempt.exchange.expect_run(api, &attempt.request.body);
        let Some(run) = self.journal.turn().run.clone() else { return };
        attach(&mut attempt.exchange, &run, &self.journal);
        let accepted = EventKind::RequestAccepted(RequestAccepted { run_id: run.id });
        self.journal.add(accepted, Some(attempt.number), None);
        attempt.is_attached = true;
    }

    /// `None` for an ordinary request.
    ///
    /// A forwarded request's own body decides. Otherwise the model's setting does, but a run that has begun is followed
    /// even if that setting is now off.
    pub(super) fn background_api(&self, request: &Request<'_>) -> Option<&'static BackgroundApi> {
        let (link, model) = (&request.connection.link, request.candidate.model.name());
        let is_wanted = match self.proxy.and_then(|proxy| proxy.forward.as_ref()) {
            Some(forward) => Node::from(&forward.body).get("background").is_some_and(|it| it.to_json().get() == "true"),
            None => link.background.is_some() || self.journal.turn().run.is_some(),
        };
        link.wire().background(model).filter(|_| is_wanted).map(|background| background.api)
    }

    /// Logs the id of the attempt's run, as soon as it has come.
    pub(super) fn log_run(&mut self, attempt: &Attempt<'_>) {
        let Some(id) = attempt.exchange.run_id().filter(|_| self.journal.turn().run.is_none()) else { return };
        let Request { connection, candidate, asked, .. } = attempt.request;
        let run = BackgroundRun {
            id: id.into(),
            origin: connection.link.origin.clone(),
            was_streamed: candidate.model.streaming,
            asked: asked.clone(),
            request: attempt.number,
            reserved: Usd::ZERO,
        };
        let accepted = EventKind::RequestAccepted(RequestAccepted { run_id: id.into() });
        self.journal.add(accepted, Some(attempt.number), Some(Record::Run(run.into())));
    }

    /// Commits the journal.
    ///
    /// The run is marked as stored first. The turn may be dropped during the commit with the id already written, and
    /// the run must not then be cancelled.
    pub(super) async fn commit_run(&mut self, attempt: &mut Attempt<'_>) -> Result<()> {
        let was_stored = attempt.exchange.set_run_stored(self.journal.is_stored());
        self.journal.commit().await.inspect_err(|_| _ = attempt.exchange.set_run_stored(was_stored))
    }

    /// Tells the user if the attempt's run may go on, and be billed, although we have given it up.
    pub(super) fn report_uncancelled_run(&mut self, attempt: &Attempt<'_>) {
        if let (Some(id), Some(RunState::NotCancelled(why))) = (attempt.exchange.run_id(), attempt.exchange.run_state())
        {
            self.warn(Problem::RequestFailed, not_cancelled(id, why), Vec::new());
        }
    }

    /// The id of the hosted call with this key, if an earlier attempt has logged it from the same run.
    pub(super) fn logged_call(&self, key: &str, attempt: &Attempt<'_>) -> Option<String> {
        let turn = attempt.is_attached.then(|| self.journal.turn())?;
        let mut ids = turn.finished_in_run().map(|(call, _)| &call.call_id);
        let is_renamed =
            |id: &str| turn.call(id).and_then(|call| call.request).is_some_and(|it| id == format!("{key}_{it}"));
        ids.find(|id| *id == key || is_renamed(id)).cloned()
    }
}

/// Why an attempt that ended in `failure` must not be followed by another, on account of its run.
pub(super) fn bars_repeat(attempt: &Attempt<'_>, failure: &Failure) -> Option<&'static str> {
    match attempt.exchange.run_state()? {
        RunState::Unidentified => {
            failure.may_have_run.then_some("a background run may have started, and its id never came")
        }
        RunState::Running => Some("the background run goes on, and a resume attaches to it"),
        RunState::Cancelled => Some("the background run was cancelled"),
        RunState::NotCancelled(_) => Some("the background run may still be running"),
        // It may have expired since its process ended. One that vanishes while it is read may only be out of sight.
        RunState::Gone => (!attempt.is_attached).then_some("the background run may still be running"),
        RunState::Ended => None,
    }
}

/// Cancels the run that the last turn has left behind, if any, and has `payer` pay for it.
pub(in crate::agent) async fn abandon_run(agent: &Agent, journal: &mut Journal, payer: Option<&Payer>, why: &str) {
    let Some(before) = journal.history().turns.last().filter(|turn| turn.run.is_some()).map(|turn| turn.spent()) else {
        return;
    };
    cancel_run(agent, journal, why, Next::Stop).await;
    let usd = journal.turn().spent().saturating_sub(before);
    payer.and_then(|payer| payer.on_spend.as_deref()).into_iter().for_each(|on_spend| on_spend(usd));
    if let Some(budget) = payer.and_then(|payer| payer.budget.as_deref()) {
        budget.spend(usd).await;
    }
}

/// Cancels the turn's run, if it has one that no attempt is reading, and logs what it used.
pub(super) async fn cancel_run(agent: &Agent, journal: &mut Journal, why: &str, next: Next) {
    let Some(run) = journal.turn().run.clone() else { return };
    journal.close_running(next);
    let (message, bill) = match Box::pin(ask_to_cancel(agent, journal, &run)).await {
        Ok(bill) => (format!("the background run was given up: {why}"), bill),
        Err(reason) => (format!("{why}, and {}", not_cancelled(&run.id, &reason)), None),
    };
    journal.close_run(message, next, bill);
}

/// Gives the run's bill if anything is known of it, or why the run could not be cancelled.
async fn ask_to_cancel(agent: &Agent, journal: &Journal, run: &BackgroundRun) -> Result<Option<(Usage, Cost)>, String> {
    let candidate = agent.0.candidates.iter().find(|candidate| owns_run(candidate, run));
    let candidate = candidate.ok_or("the agent no longer has its model")?;
    let connection = candidate.connect().map_err(|error| error.to_string())?;
    let background = candidate.spec.wire.background(&run.origin.model).ok_or("its API has no background runs")?;
    let setting =
        Setting { model: run.origin.model.clone(), tool_set: connection.tool_set.clone(), ..Setting::default() };
    let mut exchange = Exchange::new(&connection.link, candidate.rates(), setting);
    exchange.expect_run(background.api, &RequestBody::default());
    attach(&mut exchange, run, journal);
    exchange.cancel_run().await;
    if let Some(RunState::NotCancelled(reason)) = exchange.run_state() {
        return Err(reason.clone());
    }
    let (usage, cost) = exchange.partial_bill(&Failure::broken("cancelled"));
    Ok(usage.zip(cost))
}

/// The calls that the log has of the run count towards its bill, even if the provider never shows them again.
fn attach(exchange: &mut Exchange<'_>, run: &BackgroundRun, journal: &Journal) {
    exchange.attach(&run.id, run.was_streamed);
    for (call, end) in journal.turn().finished_in_run() {
        if exchange.bill_call(&call.tool, &call.input, end.is_error).0.is_none() {
            end.usage.iter().for_each(|usage| exchange.bill_undeclared(usage));
        }
    }
}

/// Whether this model and endpoint started `run`. With no key the endpoint is not checked, so that the turn fails for
/// want of the key and the run is kept.
fn owns_run(candidate: &Candidate, run: &BackgroundRun) -> bool {
    candidate.wrote(&run.origin)
        && candidate.spec.wire.background(&run.origin.model).is_some()
        && candidate.connect().ok().is_none_or(|connection| connection.link.origin.shares_endpoint(&run.origin))
}

fn not_cancelled(id: &str, why: &str) -> String {
    format!("the background run {id} could not be cancelled, so it may still be running and billed: {why}")
}
