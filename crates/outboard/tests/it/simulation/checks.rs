//! What must hold after any schedule.

use std::collections::{HashMap, HashSet};

use outboard::{Cost, Decision, Event, EventKind, Usage, event::Problem};
use outboard_testkit::Wire;

use super::{
    agents::{FORBIDDEN, NEEDS_APPROVAL},
    attempts::{self, Attempt},
    user::Outcome,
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
    what_was_shown_was_stored(outcome)?;
    all_that_starts_ends_once(&outcome.log)?;
    functions_run_once_and_with_leave(outcome)?;
    let served = outcome.provider.served.lock().unwrap();
    let attempts = attempts::attempts(&outcome.log, &served);
    responses_are_bought_and_counted_once(outcome, &attempts)?;
    attempts::no_refusal_has_more_than_four_trials(&attempts)?;
    attempts::failed_trials_lose_nothing(outcome, &attempts)?;
    attempts::budgets_hold(outcome, &attempts)?;
    attempts::finished_hosted_calls_are_billed(&attempts)?;
    totals_add_up(outcome)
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

fn what_was_shown_was_stored(Outcome { log, seen, chance, .. }: &Outcome) -> Verdict {
    for (event, seq) in log.iter().zip(1..) {
        ensure!(event.seq == Some(seq), "the log has a gap at {seq}");
        if matches!(&event.kind, EventKind::SessionError(error) if error.kind == Problem::HistoryRepaired) {
            chance.count("repairs and trims");
        }
    }
    for event in seen {
        ensure!(
            log.get(event.seq.unwrap() as usize - 1) == Some(event),
            "an event was shown but not stored: {event:?}"
        );
    }
    Ok(())
}

/// Calls, decisions, attempts and turns. Nothing is left open when the next message comes.
fn all_that_starts_ends_once(log: &[Event]) -> Verdict {
    let (mut started, mut open) = (HashSet::new(), HashSet::new());
    let mut is_completed = true;
    for event in log {
        let attempt = || format!("attempt {:?}", event.request);
        let (starts, what) = match &event.kind {
            EventKind::CallStarted(call) => (true, format!("call {}", call.call_id)),
            EventKind::CallCompleted(call) => (false, format!("call {}", call.call_id)),
            EventKind::CallPending(call) => (true, format!("the decision on {}", call.call_id)),
            EventKind::CallDecided(call) => (false, format!("the decision on {}", call.call_id)),
            EventKind::RequestStarted(_) => (true, attempt()),
            EventKind::RequestCompleted(_) | EventKind::RequestFailed(_) => (false, attempt()),
            kind => {
                let is_message = matches!(kind, EventKind::UserMessage(_));
                ensure!(!is_message || is_completed && open.is_empty(), "a message came before the end of {open:?}");
                is_completed = matches!(kind, EventKind::TurnCompleted(_));
                continue;
            }
        };
        is_completed = false;
        ensure!(!starts || started.insert(what.clone()) && open.insert(what.clone()), "{what} started twice");
        ensure!(starts || open.remove(&what), "{what} ended twice, or never started");
    }
    ensure!(open.is_empty(), "never ended: {open:?}");
    Ok(())
}

fn functions_run_once_and_with_leave(Outcome { log, runs, .. }: &Outcome) -> Verdict {
    let (mut approved, mut allowed) = (HashSet::new(), HashMap::new());
    for event in log {
        match &event.kind {
            EventKind::CallDecided(call) if call.decision == Decision::Approve => approved.extend([&call.call_id]),
            EventKind::CallStarted(call) => {
                let has_leave =
                    call.tool != FORBIDDEN && (call.tool != NEEDS_APPROVAL || approved.contains(&call.call_id));
                allowed.insert(call.input.to_value(), has_leave);
            }
            _ => {}
        }
    }
    let mut ran = HashSet::new();
    for input in runs.lock().unwrap().iter() {
        ensure!(ran.insert(input), "a function ran twice: {input}");
        ensure!(allowed.contains_key(input), "a function ran with no trace in the log: {input}");
        ensure!(allowed[input], "a function ran without leave: {input}");
    }
    Ok(())
}

/// Holds each stored response against what the provider served.
fn responses_are_bought_and_counted_once(outcome: &Outcome, attempts: &[Attempt<'_>]) -> Verdict {
    let requests = outcome.provider.fake.requests();
    let (mut bought, mut stored) = (HashSet::new(), 0);
    for attempt in attempts {
        let Some(EventKind::RequestCompleted(trip)) = attempt.end else { continue };
        let (usage, served) = (&trip.usage, attempt.served.ok_or("a response was stored that was never served")?);
        // A typed answer that was wrong is rightly asked for again in the same words.
        ensure!(attempt.started.for_output || bought.insert(served.request.raw()), "a response was bought again");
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

fn totals_add_up(Outcome { log, info, .. }: &Outcome) -> Verdict {
    let (mut session, mut turn) = <((Usage, Cost), (Usage, Cost))>::default();
    for event in log {
        let (usage, cost) = match &event.kind {
            EventKind::RequestCompleted(trip) => (Some(&trip.usage), Some(&trip.cost)),
            EventKind::RequestFailed(failed) => (failed.usage.as_ref(), failed.cost.as_ref()),
            EventKind::TurnCompleted(end) => {
                ensure!((&end.usage, &end.cost) == (&turn.0, &turn.1), "{end:?} is not the sum {turn:?}");
                continue;
            }
            EventKind::UserMessage(_) => {
                turn = Default::default();
                continue;
            }
            _ => continue,
        };
        for sum in [&mut session, &mut turn] {
            usage.into_iter().for_each(|usage| sum.0 += usage);
            cost.into_iter().for_each(|cost| sum.1 += cost);
        }
    }
    ensure!((&info.usage, &info.cost) == (&session.0, &session.1), "{info:?} is not the sum {session:?}");
    Ok(())
}
