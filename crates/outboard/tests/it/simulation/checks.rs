//! What must hold after any schedule.

use std::collections::{HashMap, HashSet};

use outboard::{Cost, Decision, Event, EventKind, Usage, event::Problem};
use outboard_testkit::Wire;

use super::{
    agents::{FORBIDDEN, NEEDS_APPROVAL},
    user::Outcome,
};

type Verdict = Result<(), String>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

pub(super) fn check(outcome: &Outcome) -> Verdict {
    only_scripted_rejections(outcome)?;
    what_was_shown_was_stored(outcome)?;
    all_that_starts_ends_once(&outcome.log)?;
    functions_run_once_and_with_leave(outcome)?;
    responses_are_bought_and_counted_once(outcome)?;
    totals_add_up(outcome)
}

/// The schedule ends containers and limits the context, and a client cannot know either beforehand.
fn only_scripted_rejections(outcome: &Outcome) -> Verdict {
    for request in outcome.provider.fake.requests() {
        let Some(rejection) = request.rejection() else { continue };
        outcome.chance.count(match rejection.rule() {
            "dead-container" if !rejection.message().starts_with("Container with id") => "fault: dead containers",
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
fn responses_are_bought_and_counted_once(outcome: &Outcome) -> Verdict {
    let served = outcome.provider.served.lock().unwrap();
    let whole = outcome.provider.fake.requests().into_iter().filter_map(|request| request.usage());
    let mut uncounted: HashMap<_, _> = whole.map(|usage| (usage.output(), usage)).collect();
    let (mut bought, mut is_aside) = (HashSet::new(), false);
    for event in &outcome.log {
        let usage = match &event.kind {
            EventKind::RequestStarted(started) => {
                is_aside = started.for_output;
                continue;
            }
            EventKind::RequestCompleted(trip) => &trip.usage,
            _ => continue,
        };
        let Some(reply) = served.iter().find(|reply| Some(reply.output) == usage.output_tokens) else { continue };
        ensure!(usage.input_tokens == Some(reply.input), "{} input tokens were counted as {usage:?}", reply.input);
        // A typed answer that was wrong is rightly asked for again in the same words.
        ensure!(is_aside || bought.insert(reply.request.raw()), "a stored response was bought again");
        let searches = usage.server_tool_use.get(Usage::WEB_SEARCH_REQUESTS).copied().unwrap_or(0);
        let stated = uncounted.remove(&reply.output).filter(|_| reply.request.wire() == Wire::Anthropic);
        ensure!(stated.is_none_or(|stated| stated.searches() == searches), "{stated:?} was counted as {usage:?}");
    }
    ensure!(uncounted.len() <= outcome.interruptions, "whole responses went uncounted: {uncounted:?}");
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
