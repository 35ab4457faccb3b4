//! Takes one row's turn as far as it can go, and records how it ended.

use std::{fs, sync::Arc};

use futures_util::StreamExt;
use tokio_util::sync::CancellationToken;

use super::{
    answer::Answer,
    budget::{Account, Draws, Hold},
    key::Key,
    row_log::RowLog,
    runner::Runner,
    state::{Record, RowEnd},
};
use crate::{
    agent::{Report, Session, Turn},
    error::{Error, Result},
    event::{EventKind, Problem, Status},
    history::{History, TurnLog},
    message::Stop,
    session::SessionLog,
    spending::Payer,
    store::Store,
};

const CUT_BY_BUDGET: &str = "too little of the batch's budget was set aside for a whole answer";

pub(super) struct RowRun<'a> {
    runner: &'a Runner<'a>,
    key: Key,
    log: RowLog,
    session: Session,
    /// As it was before this run of the row.
    history: History,
    pub(super) draws: Draws,
}

pub(super) enum Outcome {
    /// With the error, if the turn failed.
    Ended(Box<Report>, Option<Error>),
    /// The turn was about to make a request. With the message of the attempt before, if that failed.
    Suspended(Option<String>),
}

impl<'a> RowRun<'a> {
    pub(super) async fn open(runner: &'a Runner<'a>, key: Key) -> Result<Self> {
        let (id, is_at_provider) = (runner.state.session_id(key), runner.batch.uses_batch_api());
        let log = RowLog::open(&runner.state.log_path(key), &id, runner.agent.slug(), is_at_provider)?;
        let store = Store::new(log.clone());
        let history =
            if log.last_seq() == 0 { History::default() } else { SessionLog::new(&store, &id).history().await? };
        let session = runner.agent.session(id, &store).cooldown(&runner.cooldown);
        Ok(Self { runner, key, log, session, history, draws: Draws::default() })
    }

    /// How many attempts the row had made before this run of it.
    pub(super) fn attempts(&self) -> u64 {
        self.history.requests
    }

    pub(super) fn has_begun(&self) -> bool {
        !self.history.turns.is_empty()
    }

    /// Runs the turn until it ends, or until the budget or a diverted request cancels `suspend`.
    pub(super) async fn run(
        &mut self,
        prompt: &str,
        prepaid: Option<Hold>,
        suspend: CancellationToken,
    ) -> Result<Outcome> {
        let (budget, before) = (&self.runner.budget, self.log.bill());
        let has_response = prepaid.is_some();
        let account = Arc::new(Account::new(budget, suspend.clone(), prepaid));
        let session = match budget.has_limit() {
            true => self.session.clone().payer(Payer::new("").budget(account.clone())),
            false => self.session.clone(),
        };
        let outcome = match self.history.turns.last() {
            None => self.watch(session.send(prompt), &suspend).await,
            Some(turn) if !turn.status.is_some_and(|status| status.is_final() || turn.broke_policy) => {
                self.watch(session.resume(), &suspend).await
            }
            Some(_) if has_response || self.is_recorded()? => self.watch(session.retry(), &suspend).await,
            // A kill came between the turn's end and its record.
            Some(turn) => session.report(turn.id).await.map(|report| Outcome::Ended(report.into(), None)),
        };
        self.draws = account.close(&before, &self.log.bill());
        // All of them, since a kill may have kept earlier ones out of the journal.
        let entries = self.log.entries();
        if !entries.is_empty() {
            self.runner.state.append(&Record::Spent(entries))?;
        }
        outcome
    }

    async fn watch(&self, turn: Turn, suspend: &CancellationToken) -> Result<Outcome> {
        let mut turn = self.runner.batch.files.iter().fold(turn, Turn::save_files);
        let mut failure = None;
        loop {
            tokio::select! {
                biased;
                event = turn.next() => match event.transpose()?.map(|event| event.kind) {
                    Some(EventKind::RequestFailed(failed)) => failure = Some(failed.message),
                    Some(EventKind::RequestCompleted(_)) => failure = None,
                    Some(_) => {}
                    None => break,
                },
                () = suspend.cancelled() => return Ok(Outcome::Suspended(failure)),
            }
        }
        match turn.await {
            Ok(report) => Ok(Outcome::Ended(report.into(), None)),
            Err(error) => Ok(Outcome::Ended(error.report().cloned().ok_or_else(|| error.clone())?.into(), Some(error))),
        }
    }

    /// Whether the journal has the end that the log has.
    fn is_recorded(&self) -> Result<bool> {
        let state = self.runner.state;
        Ok(state.end_of(self.key, &mut state.records()?)?.is_some_and(|end| end.seq == self.log.last_seq()))
    }

    /// Records the end of the turn.
    pub(super) fn record(self, report: &Report) -> Result<()> {
        let (turn, mut answer) = (report.turn_log(), Answer::of(report));
        let is_cut = self.is_cut_by_budget(turn);
        if is_cut && answer.status != Status::Failed {
            (answer.status, answer.error) = (Status::Limit, Some(CUT_BY_BUDGET.into()));
        }
        let is_due = is_cut || !answer.status.is_final() && !turn.broke_policy;
        self.end(answer, is_due)
    }

    /// Whether the batch's budget, and no limit of the agent's own, kept the turn from a whole answer.
    fn is_cut_by_budget(&self, turn: &TurnLog) -> bool {
        let last = turn.steps.last().map(|step| &step.reply);
        let is_output_cut = last.is_some_and(|reply| reply.stop == Stop::Incomplete && reply.asked.is_capped_by_budget);
        let mut limits = turn.errors.iter().filter(|error| error.kind == Problem::LimitReached);
        let lacked_money = limits.any(|limit| {
            let was_short = if limit.fatal { self.draws.ran_out() } else { self.draws.got_less_than_enough };
            was_short && !self.runner.agent.is_own_limit(limit, turn)
        });
        self.draws.last_got_less_than_most && is_output_cut || lacked_money
    }

    /// Records that the row failed outside its turn. The next run tries it again.
    pub(super) fn fail(self, message: String) -> Result<()> {
        self.end(Answer::failed(message), true)
    }

    fn end(self, answer: Answer, is_due: bool) -> Result<()> {
        let (state, bill, status) = (self.runner.state, self.log.bill(), answer.status);
        let usage = self.log.entries().iter().map(|entry| &entry.usage).sum();
        let answer = Answer { usage, cost: bill.cost, ..answer };
        let end = RowEnd { key: self.key, seq: self.log.last_seq(), is_due, broken_attempts: bill.broken, answer };
        state.append(&Record::Ended(end.into()))?;
        if status == Status::Done {
            self.log.close();
            // One that stays is removed by the next run.
            let _ = fs::remove_file(state.log_path(self.key));
        }
        self.runner.report(|progress| match status {
            Status::Done => progress.done += 1,
            _ => progress.failed += 1,
        });
        Ok(())
    }
}
