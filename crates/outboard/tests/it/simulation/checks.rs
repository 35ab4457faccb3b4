//! What must hold after any schedule.

use std::collections::{HashMap, HashSet};

use outboard::{
    Cost, Decision, Event, EventKind, Usage,
    event::{Executor, Needs, Problem},
};
use outboard_testkit::Wire;

use super::{
    agents::{FORBIDDEN, NEEDS_APPROVAL},
    attempts::{self, Attempt},
    background, contents, served,
    user::{Outcome, Stored},
};

pub(super) type Verdict = Result<(), String>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+));
        }
    };
}

pub(super) use ensure;

pub(super) fn check(outcome: &Outcome) -> Verdict {
    only_scripted_rejections(outcome)?;
    for (session, number) in outcome.sessions.iter().zip(1..) {
        what_was_shown_was_stored(outcome, session)?;
        let open = all_that_starts_ends_once(&session.log)?;
        ensure!(open.is_empty() || number < outcome.sessions.len(), "never ended: {open:?}");
        totals_add_up(session)?;
    }
    functions_run_once_and_if_allowed(outcome)?;
    served::check(outcome)?;
    let served = outcome.provider.served.lock().unwrap();
    let attempts: Vec<_> = outcome.sessions.iter().flat_map(|session| attempts::attempts(session, &served)).collect();
    responses_are_requested_and_counted_once(outcome, &attempts)?;
    attempts::no_refusal_has_more_than_four_trials(&attempts)?;
    contents::requests_hold_the_conversation(outcome, &attempts)?;
    background::check(outcome, &served, &attempts)?;
    attempts::budgets_hold(outcome, &attempts)?;
    attempts::finished_hosted_calls_are_billed(&attempts)
}

/// The schedule ends containers, limits the context and changes accounts, and a client cannot know any of it beforehand.
fn only_scripted_rejections(outcome: &Outcome) -> Verdict {
    for request in outcome.provider.fake.requests() {
        let Some(rejection) = request.rejection() else { continue };
        outcome.chance.count(match rejection.rule() {
            "dead-container" => "fault: dead containers",
            "other-account" => "fault: state of another account",
            "context-overflow" => "fault: context overflows",
            _ => return Err(format!("{:?} {} refused a request: {rejection}", request.wire(), request.model())),
        });
    }
    Ok(())
}

fn what_was_shown_was_stored(Outcome { seen, chance, .. }: &Outcome, Stored { info, log }: &Stored) -> Verdict {
    for (event, seq) in log.iter().zip(1..) {
        ensure!(event.seq == Some(seq), "the log has a gap at {seq}");
        if matches!(&event.kind, EventKind::SessionError(error) if error.kind == Problem::HistoryRepaired) {
            chance.count("repairs and trims");
        }
        if let EventKind::HistoryCompacted(summary) = &event.kind {
            chance.count(if summary.by_provider { "summaries by the provider" } else { "summaries asked for" });
            (summary.steps > 0).then(|| chance.count("summaries inside a turn"));
        }
    }
    for event in seen.iter().filter(|event| *event.session == *info.id) {
        ensure!(
            log.get(event.seq.unwrap() as usize - 1) == Some(event),
            "an event was shown but not stored: {event:?}"
        );
    }
    Ok(())
}

/// Calls, decisions, attempts and turns. Nothing is left open by a new message or an undo. Returns what is open at the end.
fn all_that_starts_ends_once(log: &[Event]) -> Result<HashSet<String>, String> {
    let (mut started, mut open) = (HashSet::new(), HashSet::new());
    let mut is_completed = true;
    for event in log {
        let attempt = || format!("attempt {:?}", event.request);
        let (starts, what) = match &event.kind {
            EventKind::CallStarted(call) => {
                open.remove(&format!("the result of {}", call.call_id));
                (true, format!("call {}", call.call_id))
            }
            EventKind::CallCompleted(call) => (false, format!("call {}", call.call_id)),
            EventKind::CallPending(call) if call.needs == Needs::Result => {
                (true, format!("the result of {}", call.call_id))
            }
            EventKind::CallDecided(call) if open.remove(&format!("the result of {}", call.call_id)) => continue,
            EventKind::CallPending(call) => (true, format!("the decision on {}", call.call_id)),
            EventKind::CallDecided(call) => (false, format!("the decision on {}", call.call_id)),
            EventKind::RequestStarted(_) => (true, attempt()),
            EventKind::RequestCompleted(_) | EventKind::RequestFailed(_) => (false, attempt()),
            kind => {
                let leaves_turn = matches!(kind, EventKind::UserMessage(_) | EventKind::TurnUndone(_));
                ensure!(!leaves_turn || is_completed && open.is_empty(), "a turn was left before the end of {open:?}");
                is_completed = matches!(
                    kind,
                    EventKind::TurnCompleted(_) | EventKind::TurnUndone(_) | EventKind::SessionImported(_)
                );
                continue;
            }
        };
        is_completed = false;
        ensure!(!starts || started.insert(what.clone()) && open.insert(what.clone()), "{what} started twice");
        ensure!(starts || open.remove(&what), "{what} ended twice, or never started");
    }
    Ok(open)
}

fn functions_run_once_and_if_allowed(Outcome { sessions, runs, .. }: &Outcome) -> Verdict {
    let (mut approved, mut allowed) = (HashSet::new(), HashMap::new());
    for event in sessions.iter().flat_map(|session| &session.log) {
        match &event.kind {
            EventKind::CallDecided(call) if call.decision == Decision::Approve => approved.extend([&call.call_id]),
            EventKind::CallStarted(call) => {
                let is_allowed =
                    call.tool != FORBIDDEN && (call.tool != NEEDS_APPROVAL || approved.contains(&call.call_id));
                // A later session repeats the call without its decision.
                allowed.entry(call.input.to_value()).or_insert(is_allowed);
            }
            _ => {}
        }
    }
    let mut ran = HashSet::new();
    for input in runs.lock().unwrap().iter() {
        ensure!(ran.insert(input), "a function ran twice: {input}");
        ensure!(allowed.contains_key(input), "a function ran with no trace in the log: {input}");
        ensure!(allowed[input], "a function ran without approval: {input}");
    }
    Ok(())
}

/// Holds each stored response against what the provider served.
fn responses_are_requested_and_counted_once(outcome: &Outcome, attempts: &[Attempt<'_>]) -> Verdict {
    let requests = outcome.provider.fake.requests();
    let (mut answered, mut stored) = (HashSet::new(), 0);
    for attempt in attempts {
        let Some(EventKind::RequestCompleted(trip)) = attempt.end else { continue };
        let (usage, served) = (&trip.usage, attempt.served.ok_or("a response was stored that was never served")?);
        // A typed answer that was wrong, or a summary that was of no use, is rightly asked for again in the same words.
        let is_new = answered.insert((attempt.session, attempt.turn, served.request.raw()));
        ensure!(
            is_new || attempt.started.for_output || attempt.started.for_summary,
            "a stored response was requested again"
        );
        if usage.output_tokens.is_none() {
            continue;
        }
        stored += 1;
        let counted = (usage.input_tokens, usage.output_tokens);
        let is_exact = counted == (Some(served.input), Some(served.output));
        ensure!(is_exact, "{:?} tokens were counted as {usage:?}", (served.input, served.output));
        let searches = usage.server_tool_use.get(Usage::WEB_SEARCH_REQUESTS).copied().unwrap_or(0);
        let same = requests.iter().find(|request| std::ptr::eq(request.raw(), served.request.raw()));
        let stated = same.and_then(|request| request.usage()).filter(|_| served.request.wire() == Wire::Anthropic);
        ensure!(stated.is_none_or(|stated| stated.searches() == searches), "{stated:?} was counted as {usage:?}");
    }
    let whole = requests.iter().filter(|request| request.usage().is_some()).count();
    let is_dropped = |message: &str| message.contains("cost limit") || message.ends_with("was empty");
    let is_ours = |it: &&Attempt| matches!(it.end, Some(EventKind::RequestFailed(it)) if is_dropped(&it.message));
    let excused = outcome.interruptions + attempts.iter().filter(is_ours).count();
    ensure!(whole <= stored + excused, "{whole} responses were whole, and only {stored} are counted");
    Ok(())
}

fn totals_add_up(Stored { info, log }: &Stored) -> Verdict {
    let (mut session, mut turns) = <((Usage, Cost), HashMap<u64, (Usage, Cost)>)>::default();
    for event in log {
        let turn = turns.entry(event.turn).or_default();
        let (usage, cost) = match &event.kind {
            EventKind::RequestCompleted(trip) => (Some(&trip.usage), Some(&trip.cost)),
            EventKind::RequestFailed(failed) => (failed.usage.as_ref(), failed.cost.as_ref()),
            EventKind::CallCompleted(call) if call.executed_by == Executor::Application => {
                (call.usage.as_ref(), call.cost.as_ref())
            }
            EventKind::TurnCompleted(end) => {
                ensure!((&end.usage, &end.cost) == (&turn.0, &turn.1), "{end:?} is not the sum {turn:?}");
                continue;
            }
            _ => continue,
        };
        for sum in [&mut session, turn] {
            usage.into_iter().for_each(|usage| sum.0 += usage);
            cost.into_iter().for_each(|cost| sum.1 += cost);
        }
    }
    ensure!((&info.usage, &info.cost) == (&session.0, &session.1), "{info:?} is not the sum {session:?}");
    Ok(())
}
