//! Decides what to try after a provider has refused a request.
//!
//! Refusals come in words that nobody can list, so we find the cause by asking again with less of the history. Each
//! such request is a trial. Trials change nothing: their repairs are stored only if the provider accepts one.

mod sizes;
mod suspects;
mod unproven;

use std::collections::VecDeque;

use self::{sizes::Sizes, suspects::Suspect};
pub(super) use self::{sizes::is_over_whole_rate_limit, unproven::Unproven};
use crate::{
    history::History,
    history::{Repair, Selection, Weights},
    json::RequestBody,
    model::Failure,
    wire::Cause,
};

/// The most trials after one refusal. The last leaves out all that can be left out.
const MAX_TRIALS: usize = 4;

/// A request that was not accepted, and what the provider said.
pub(super) struct Refused<'a> {
    pub(super) failure: &'a Failure,
    pub(super) history: &'a History,
    pub(super) selection: &'a Selection,
    pub(super) weights: Weights,
    pub(super) body: &'a RequestBody,
    /// The repairs that it had on top of the trial's, to make it fit the context or the budget.
    pub(super) fitted: &'a [Repair],
    pub(super) output_cap: Option<u64>,
    /// We do not know that the context has room for the output cap beside the prompt.
    pub(super) may_lack_room: bool,
}

impl Refused<'_> {
    /// The share of the prompt that would have fitted, if the provider says.
    pub(super) fn fitting_share(&self) -> Option<f64> {
        Sizes::read(self).fitting_share
    }

    pub(super) fn is_about_cap(&self) -> bool {
        Sizes::read(self).is_about_cap
    }
}

/// The trials of one step on one model.
#[derive(Default)]
pub(super) struct Trials {
    made: usize,
    /// Repairs that got the request past one refusal and on to another, so every further trial has them.
    kept: Vec<Repair>,
    current: Vec<Repair>,
    planned: VecDeque<Vec<Repair>>,
    /// The cause that the plan was made for.
    cause: Option<Cause>,
}

impl Trials {
    pub(super) fn have_begun(&self) -> bool {
        self.made > 0
    }

    /// Forgets what was planned, because the history has changed. The next request still counts as a trial.
    pub(super) fn start_over(&mut self) {
        *self = Self { made: self.made, ..Self::default() };
    }

    /// The repairs for the next request.
    pub(super) fn repairs(&self) -> Vec<Repair> {
        self.kept.iter().chain(&self.current).cloned().collect()
    }

    /// Moves on to the next trial, and says whether there is one. `is_new` tells whether some repairs give a request
    /// that has not been refused already.
    pub(super) fn advance(&mut self, refused: &Refused<'_>, is_new: impl Fn(Vec<Repair>) -> bool) -> bool {
        let cause = &refused.failure.cause;
        let is_outage = *cause == Cause::Transient;
        if self.made == MAX_TRIALS || is_outage && self.cause.as_ref().is_some_and(|first| first != cause) {
            return false;
        }
        if self.is_news(refused) {
            self.kept.append(&mut self.current);
            // A cut is worked out afresh for each request, since a trial may make it needless.
            self.kept.extend(refused.fitted.iter().filter(|it| !matches!(it, Repair::Trim { .. })).cloned());
            self.planned = if is_outage { suspects::of_outage(refused) } else { plan(refused, MAX_TRIALS - self.made) };
            self.cause = Some(cause.clone());
        }
        while let Some(next) = self.planned.pop_front() {
            self.current = next;
            if is_new(self.repairs()) {
                self.made += 1;
                return true;
            }
        }
        false
    }

    /// Whether the provider has said something that the plan does not allow for.
    fn is_news(&self, refused: &Refused<'_>) -> bool {
        match (&self.cause, &refused.failure.cause) {
            (None, _) => true,
            (Some(Cause::Overflow), Cause::Overflow) => {
                let sizes = Sizes::read(refused);
                sizes.fitting_share.is_some() || sizes.room.is_some()
            }
            (Some(Cause::Transient), now) => *now != Cause::Transient,
            (_, Cause::Rejected | Cause::Unrecognized | Cause::CannotServe) => false,
            (Some(before), now) => before != now,
        }
    }
}

/// Shares `count` trials among the suspects. Each is left out alone if it can be, so that the others are not lost.
fn plan(refused: &Refused<'_>, count: usize) -> VecDeque<Vec<Repair>> {
    let (mut suspects, everything) = (suspects::of_refusal(refused, count), suspects::everything(refused));
    let count = count - usize::from(!everything.is_empty());
    while suspects.len() > count {
        let least_likely =
            (0..suspects.len()).filter(|&at| suspects[at].doubt > 0).max_by_key(|&at| suspects[at].doubt);
        match (least_likely, count) {
            (Some(at), _) => drop(suspects.remove(at)),
            // The first suspect and the last, which is the old turns, keep a trial each. Those between share one.
            (None, 3..) => {
                let Suspect { repairs, .. } = suspects.remove(2);
                suspects[1].repairs.extend(repairs);
            }
            (None, _) => drop(suspects.pop()),
        }
    }
    // What was refused in its own turn, whatever went with it, would spoil every trial.
    let always = Unproven::find(refused.history, refused.selection).refused();
    let mut trials = VecDeque::<Vec<Repair>>::new();
    for repairs in suspects.into_iter().map(|suspect| suspect.repairs).chain([everything]).filter(|it| !it.is_empty()) {
        let trial = always.iter().chain(repairs.iter().filter(|repair| !always.contains(repair))).cloned().collect();
        if !trials.contains(&trial) {
            trials.push_back(trial);
        }
    }
    trials
}
