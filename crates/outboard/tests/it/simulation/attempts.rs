//! Joins the log's attempts to what the provider saw of them, and checks repairs and bills against that.

use std::collections::BTreeMap;

use outboard::{
    Cost, EventKind, Usd,
    event::{CallCompleted, Executor, Next, RequestStarted},
};

use super::{
    agents::{INPUT_PRICE, OUTPUT_PRICE, SEARCH_FEE},
    checks::{Verdict, ensure},
    provider::{RESULT_TOKENS, Served},
    served::uses_in,
    user::{Outcome, Stored},
};

const MAX_TRIALS: usize = 4;
const BUDGET_TOLERANCE: f64 = 1.1;

pub(super) struct Attempt<'a> {
    pub(super) session: &'a str,
    pub(super) turn: u64,
    pub(super) seq: u64,
    pub(super) started: &'a RequestStarted,
    /// `None` if it never got to a model.
    pub(super) served: Option<&'a Served>,
    pub(super) end: Option<&'a EventKind>,
    /// Its background run's. The attempts that attach to that run count as parts of this one.
    pub(super) run_id: Option<&'a str>,
    /// The last of its events.
    pub(super) last_seq: u64,
    /// The latest of its reservations that was stored.
    reserved: f64,
    /// Its turn ended after it.
    is_last: bool,
    /// It was stopped by us, and its text was kept.
    is_kept: bool,
    searches_begun: usize,
    hosted_results: Vec<&'a CallCompleted>,
}

pub(super) fn attempts<'a>(Stored { info, log }: &'a Stored, served: &'a [Served]) -> Vec<Attempt<'a>> {
    let (session, mut attempts) = (&*info.id, Vec::<Attempt>::new());
    for event in log {
        let (turn, seq) = (event.turn, event.seq.unwrap());
        let is_detached =
            |attempt: &&mut Attempt| matches!(attempt.end, Some(EventKind::RequestFailed(it)) if it.detached);
        if let (EventKind::RequestStarted(_), Some(detached)) = (&event.kind, attempts.last_mut().filter(is_detached)) {
            detached.end = None;
        } else if let EventKind::RequestStarted(started) = &event.kind {
            let (served, end, run_id, last_seq, is_kept, searches_begun, hosted_results) = Default::default();
            attempts.push(Attempt {
                session,
                turn,
                seq,
                started,
                served,
                end,
                run_id,
                last_seq,
                reserved: 0.0,
                is_last: false,
                is_kept,
                searches_begun,
                hosted_results,
            });
        }
        if let (EventKind::TurnCompleted(_), Some(last)) = (&event.kind, attempts.last_mut()) {
            last.is_last = true;
        }
        let Some(attempt) = attempts.last_mut().filter(|attempt| attempt.end.is_none()) else { continue };
        attempt.served = attempt.served.or_else(|| served.iter().find(|it| it.session == session && it.seq == seq));
        attempt.last_seq = seq;
        match &event.kind {
            EventKind::RequestAccepted(accepted) => attempt.run_id = attempt.run_id.or(Some(&accepted.run_id)),
            EventKind::RequestCompleted(_) | EventKind::RequestFailed(_) => attempt.end = Some(&event.kind),
            EventKind::RequestReserved(reserved) => attempt.reserved = reserved.usd.to_f64(),
            EventKind::AgentMessage(message) => attempt.is_kept = message.stopped,
            EventKind::CallStarted(call) if call.tool == "web_search" => attempt.searches_begun += 1,
            EventKind::CallCompleted(call) if call.executed_by == Executor::Provider => {
                attempt.hosted_results.push(call)
            }
            _ => {}
        }
    }
    attempts
}

impl Attempt<'_> {
    pub(super) fn is_accepted(&self) -> bool {
        self.is_kept || matches!(self.end, Some(EventKind::RequestCompleted(_)))
    }

    fn is_refused(&self) -> bool {
        matches!(self.end, Some(EventKind::RequestFailed(it)) if matches!(it.status, Some(400 | 403 | 404 | 413 | 422)))
    }

    /// Whether the same process went on to ask the same model again.
    pub(super) fn is_repeated(&self) -> bool {
        matches!(self.end, Some(EventKind::RequestFailed(it)) if it.next == Next::Retry && !it.detached)
            && !self.has_crashed()
    }

    fn has_crashed(&self) -> bool {
        matches!(self.end, Some(EventKind::RequestFailed(it)) if it.message.contains("its process ended"))
    }

    pub(super) fn cost(&self) -> Option<&Cost> {
        match self.end? {
            EventKind::RequestCompleted(trip) => Some(&trip.cost),
            EventKind::RequestFailed(failed) => failed.cost.as_ref(),
            _ => None,
        }
    }

    /// What the provider bills, in dollars. The counts of a whole response are checked elsewhere.
    fn true_cost(&self) -> f64 {
        match (self.end, self.served) {
            (Some(EventKind::RequestCompleted(trip)), _) if trip.usage.output_tokens.is_some() => {
                trip.cost.usd.unwrap_or_default().to_f64()
            }
            (_, Some(served)) => {
                let (input, output, searches) = served.billed(self.searches_begun as u64);
                (input as f64 * INPUT_PRICE + output as f64 * OUTPUT_PRICE) / 1e6 + searches as f64 * SEARCH_FEE
            }
            _ => 0.0,
        }
    }
}

pub(super) fn no_refusal_has_more_than_four_trials(attempts: &[Attempt<'_>]) -> Verdict {
    let (mut refusals, mut process) = (0, None);
    for attempt in attempts.iter().filter(|attempt| !attempt.started.for_summary) {
        // A turn that was killed or cancelled starts afresh when it is resumed.
        let run = attempt.served.map(|served| served.run).or(process);
        refusals = if run == process { refusals } else { 0 };
        ensure!(refusals <= MAX_TRIALS, "event {} begins a fifth trial", attempt.seq);
        refusals =
            if attempt.is_repeated() && !attempt.is_last { refusals + usize::from(attempt.is_refused()) } else { 0 };
        process = run;
    }
    Ok(())
}

pub(super) fn budgets_hold(outcome: &Outcome, attempts: &[Attempt<'_>]) -> Verdict {
    let (mut turns, all_uses) = (BTreeMap::<_, Vec<_>>::new(), outcome.provider.outside.uses.lock().unwrap());
    attempts.iter().for_each(|attempt| turns.entry((attempt.session, attempt.turn)).or_default().push(attempt));
    for turn in turns.into_values() {
        let served = || turn.iter().filter_map(|attempt| attempt.served);
        let session = outcome.sessions.iter().find(|session| session.info.id == turn[0].session).unwrap();
        let uses = || uses_in(&all_uses, session, turn[0].turn);
        // The user may have changed the budget before a resume.
        let agents = served().map(|served| served.agent).chain(uses().map(|used| used.agent));
        let Some(budgets) = agents.map(|agent| agent.budget).collect::<Option<Vec<_>>>() else { continue };
        let Some(budget) = budgets.into_iter().reduce(f64::max) else { continue };
        let has_results = served().any(|it| it.searches > 0) || uses().any(|used| used.has_results);
        let one_result = if has_results { RESULT_TOKENS as f64 * INPUT_PRICE / 1e6 } else { 0.0 };
        let spent: f64 = turn.iter().map(|attempt| attempt.true_cost()).chain(uses().map(|used| used.dollars)).sum();
        // The fake can write a whole answer in one piece, which a process that dies before it is stored never counts.
        let crashed = turn.iter().filter(|attempt| attempt.has_crashed());
        let unstored: f64 = crashed.map(|attempt| (attempt.true_cost() - attempt.reserved).max(0.0)).sum();
        let (whole, ratio) = ((spent - one_result) / budget, (spent - one_result - unstored) / budget);
        if whole > BUDGET_TOLERANCE {
            outcome.chance.note_highest("highest cost with output that a crash lost", (whole * 1000.0) as u64);
            outcome.chance.count("turns over budget by output that a crash lost");
        }
        outcome.chance.count("turns under a budget");
        outcome.chance.note_highest("highest cost, in thousandths of the budget", (ratio * 1000.0) as u64);
        ensure!(ratio <= BUDGET_TOLERANCE, "turn {} cost {ratio:.2} times its budget", turn[0].turn);
    }
    Ok(())
}

pub(super) fn finished_hosted_calls_are_billed(attempts: &[Attempt<'_>]) -> Verdict {
    for attempt in attempts.iter().filter(|it| matches!(it.end, Some(EventKind::RequestFailed(it)) if !it.detached)) {
        let own: Usd = attempt.hosted_results.iter().filter_map(|call| call.cost.as_ref()?.usd).sum();
        let billed: Usd = attempt.cost().iter().flat_map(|cost| cost.parts.server_tools.values()).sum();
        ensure!(billed >= own, "the attempt of event {} has fees of {billed}, and its calls of {own}", attempt.seq);
        let is_search = |call: &&CallCompleted| call.tool == "web_search" && !call.is_error && call.usage.is_none();
        let is_unbilled = attempt.hosted_results.iter().any(is_search) && billed == Usd::ZERO;
        ensure!(!(is_unbilled && attempt.is_kept), "the stopped attempt of event {} has no fee", attempt.seq);
    }
    Ok(())
}
