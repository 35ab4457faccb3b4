//! Checks that a background run is started once, is not left running, and is billed what it used.

use outboard::{CostStatus, EventKind};

use super::{
    attempts::Attempt,
    checks::{Verdict, ensure},
    provider::Served,
    user::Outcome,
};

pub(super) fn check(outcome: &Outcome, all_served: &[Served], attempts: &[Attempt<'_>]) -> Verdict {
    let (chance, fake) = (&outcome.chance, &outcome.provider.fake);
    let refused = fake.requests().iter().filter(|request| request.rejection().is_some()).count();
    ensure!(fake.rejections().len() == refused, "a request about a run was refused: {:?}", fake.rejections());

    for attempt in attempts {
        let (seq, Some(run)) = (attempt.seq, attempt.served.and_then(|served| served.background.as_ref())) else {
            continue;
        };
        chance.count("background runs");
        let is_during =
            |served: &&Served| served.session == attempt.session && (seq..attempt.last_seq).contains(&served.seq);
        ensure!(all_served.iter().filter(is_during).count() <= 1, "the run of event {seq} was asked for again");
        let Some(id) = attempt.run_id else {
            ensure!(!attempt.is_repeated() || !is_broken_off(attempt), "the run of event {seq} was started again");
            continue;
        };
        ensure!(id == run.id(), "event {seq} has the id {id} for the run {}", run.id());
        let usage = match attempt.end {
            Some(EventKind::RequestCompleted(trip)) => Some(&trip.usage),
            Some(EventKind::RequestFailed(failed)) if !failed.detached => failed.usage.as_ref(),
            _ => continue,
        };
        // It says so if a run could not be cancelled, or had expired.
        if attempt.cost().is_some_and(|cost| cost.status != CostStatus::Partial) {
            chance.count(if run.is_cancelled() { "background runs cancelled" } else { "background runs ended" });
            let counted = usage.map_or((0, 0), |it| (it.input_tokens.unwrap_or(0), it.output_tokens.unwrap_or(0)));
            let billed = (run.usage().total_input(), run.usage().output());
            ensure!(counted == billed, "the run of event {seq} used {billed:?} tokens, and {counted:?} were counted");
            ensure!(!run.is_running(), "the run of event {seq} was left running");
        }
        if run.streams() + run.polls() > 0 {
            chance.count("background runs attached to again");
        }
    }
    Ok(())
}

/// Its connection ended with no word from the provider.
fn is_broken_off(attempt: &Attempt<'_>) -> bool {
    matches!(attempt.end, Some(EventKind::RequestFailed(failed)) if failed.status.is_none())
}
