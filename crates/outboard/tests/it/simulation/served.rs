//! Checks limits and bills against what services and borrowed models truly did.

use outboard::{CostStatus, Event, EventKind, event::Executor};

use super::{
    checks::{Verdict, ensure},
    user::{Outcome, Stored},
    ways::Use,
};

/// The uses in one turn, in order.
pub(super) fn uses_in<'a>(
    uses: &'a [Use],
    Stored { info, log }: &'a Stored,
    turn: u64,
) -> impl Iterator<Item = &'a Use> {
    uses.iter().filter(move |used| used.session == info.id && log[used.seq as usize - 1].turn == turn)
}

pub(super) fn check(outcome: &Outcome) -> Verdict {
    let (outside, mut verdict) = (&outcome.provider.outside, Ok(()));
    let (uses, rejections) = (outside.uses.lock().unwrap(), outside.lender.rejections());
    ensure!(rejections.is_empty(), "a borrowed model refused a request: {rejections:?}");
    for session in &outcome.sessions {
        for turn in 1..=session.log.iter().map(|event| event.turn).max().unwrap_or(0) {
            let events = Vec::from_iter(session.log.iter().filter(|event| event.turn == turn));
            let uses = Vec::from_iter(uses_in(&uses, session, turn));
            verdict = verdict.and(no_use_passes_the_limit(&events, &uses)).and(uses_are_billed(&events, &uses));
        }
    }
    verdict
}

/// Native searches, a service's uses and a borrowed model's all count.
fn no_use_passes_the_limit(events: &[&Event], uses: &[&Use]) -> Verdict {
    let mut served = 0;
    for used in uses.iter().filter(|used| used.count > 0) {
        let searches = |event: &&Event| match &event.kind {
            EventKind::RequestCompleted(trip) => trip.usage.server_tool_requests.get("web_search").copied(),
            _ => None,
        };
        let native: u64 = events.iter().filter(|event| event.seq <= Some(used.seq)).filter_map(searches).sum();
        served += used.count;
        let limit = used.agent.max_searches.unwrap_or(u64::MAX);
        ensure!(native + served <= limit, "the use after event {} is number {} of {limit}", used.seq, native + served);
    }
    Ok(())
}

/// The bill is exact, unless it says that it is partial.
fn uses_are_billed(events: &[&Event], uses: &[&Use]) -> Verdict {
    let (mut open, mut billed, mut is_partial) = (0, 0.0, false);
    for event in events {
        match &event.kind {
            EventKind::CallStarted(call) if call.executed_by == Executor::Application => open += 1,
            EventKind::CallCompleted(call) if call.executed_by == Executor::Application => {
                open -= 1;
                billed += call.cost.as_ref().and_then(|cost| cost.usd).unwrap_or_default().to_f64();
                is_partial |= call.cost.as_ref().is_some_and(|cost| cost.status == CostStatus::Partial);
            }
            _ => {}
        }
    }
    let spent: f64 = uses.iter().map(|used| used.dollars).sum();
    let is_true = (billed - spent).abs() < 1e-9 || billed < spent && (is_partial || open > 0);
    ensure!(is_true, "served calls cost {spent}, and {billed} is billed");
    Ok(())
}
