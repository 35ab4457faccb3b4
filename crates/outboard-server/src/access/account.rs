//! What a key has spent of its budget, and what each replica has reserved. It does no I/O.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use outboard::{Usd, spending::Need};
use serde::{Deserialize, Serialize};

use super::settings::Budget;

/// What a replica has reserved is released this long after it last said so.
pub(super) const HOLD_TIME: SignedDuration = SignedDuration::from_secs(15);

/// It is stored with its key, so a field may be added but never renamed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Account {
    /// When the period began that `spent` is for.
    period: Timestamp,
    pub(crate) spent: Usd,
    /// The least that any request needed which was refused in this period.
    refused: Option<Usd>,
    /// By replica.
    holds: BTreeMap<String, Hold>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Hold {
    usd: Usd,
    /// When its oldest request that waits for money began to.
    waiting: Option<Timestamp>,
    until: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Decision {
    Grant(Usd),
    Wait,
    Refuse,
}

/// One replica's side of a change.
pub(super) struct Claim<'a> {
    pub(super) replica: &'a str,
    /// What its running requests have reserved.
    pub(super) held: Usd,
    /// Its new requests, oldest first, each with the time that it came.
    pub(super) needs: &'a [(Need, Timestamp)],
}

impl Account {
    /// Forgets what an earlier period spent, and what dead replicas had reserved.
    pub(crate) fn at(mut self, budget: Option<Budget>, now: Timestamp) -> Account {
        if let Some(start) = budget.map(|budget| budget.per.start(now)).filter(|start| *start > self.period) {
            self.restart(start, Usd::ZERO);
        }
        self.holds.retain(|_, hold| hold.until > now);
        self
    }

    pub(crate) fn restart(&mut self, period: Timestamp, spent: Usd) {
        (self.period, self.spent, self.refused) = (period, spent, None);
    }

    pub(crate) fn reserved(&self) -> Usd {
        self.holds.values().map(|hold| hold.usd).sum()
    }

    /// What is left seldom reaches zero. So a budget is also spent once a request has been refused, unless so much is
    /// left that the request must have been an unusually large one.
    pub(super) fn is_spent(&self, budget: Budget) -> bool {
        let left = budget.usd.saturating_sub(self.spent);
        let is_little = left.to_f64() <= (budget.usd.to_f64() / 10.0).max(0.01);
        left == Usd::ZERO || is_little && self.refused.is_some_and(|needed| needed > left)
    }

    /// Decides each of a replica's needs, first come first served across replicas, and notes what it then holds.
    pub(super) fn decide(&mut self, budget: Option<Budget>, claim: Claim<'_>, now: Timestamp) -> Vec<Decision> {
        let before = self.holds.remove(claim.replica);
        let (elsewhere, mut held, mut waiting) = (self.reserved(), claim.held, None);
        let first_elsewhere = self.holds.values().filter_map(|hold| hold.waiting).min();
        let mut decide = |&(need, since): &(Need, Timestamp)| {
            let Some(left) = budget.map(|budget| budget.usd.saturating_sub(self.spent)) else {
                held += need.most;
                return Decision::Grant(need.most);
            };
            let free = left.saturating_sub(elsewhere + held);
            let is_behind = waiting.is_some() || first_elsewhere.is_some_and(|first| first < since);
            if need.least > left {
                self.refused = self.refused.into_iter().chain([need.least]).min();
                Decision::Refuse
            } else if need.enough > Usd::ZERO && (is_behind || free < need.enough.max(need.least) && free < left) {
                waiting.get_or_insert(since);
                Decision::Wait
            } else if need.least > free {
                Decision::Refuse
            } else {
                held += need.most.min(free);
                Decision::Grant(need.most.min(free))
            }
        };
        let decisions = claim.needs.iter().map(&mut decide).collect();
        if held > Usd::ZERO || waiting.is_some() {
            // An account that has not changed need not be written, so a hold is renewed only when a third is over.
            let kept = before.map(|hold| hold.until).filter(|until| *until > now + HOLD_TIME * 2 / 3);
            self.holds
                .insert(claim.replica.into(), Hold { usd: held, waiting, until: kept.unwrap_or(now + HOLD_TIME) });
        }
        decisions
    }
}

#[cfg(test)]
mod tests {
    use super::{Decision::*, *};
    use crate::access::settings::Period;

    fn usd(dollars: u32) -> Usd {
        dollars.to_string().parse().unwrap()
    }

    fn time(second: i64) -> Timestamp {
        "2026-03-31T23:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_secs(second)
    }

    fn budget() -> Budget {
        Budget { usd: usd(100), per: Period::Month }
    }

    /// Each need is its least, enough and most, and when it came.
    fn ask(account: &mut Account, replica: &str, held: u32, needs: &[([u32; 3], i64)], now: i64) -> Vec<Decision> {
        let needs = Vec::from_iter(needs.iter().map(|&([a, b, c], at)| (Need::new(usd(a), usd(b), usd(c)), time(at))));
        *account = account.clone().at(Some(budget()), time(now));
        account.decide(Some(budget()), Claim { replica, held: usd(held), needs: &needs }, time(now))
    }

    #[test]
    fn a_request_gets_its_worst_case_or_what_is_free_and_waits_rather_than_be_cut_short() {
        let (mut account, need) = (Account::default(), ([1, 20, 60], 0));
        assert_eq!(ask(&mut account, "a", 0, &[need; 3], 0), [Grant(usd(60)), Grant(usd(40)), Wait]);
        assert_eq!(ask(&mut account, "a", 100, &[([5, 0, 9], 0)], 0), [Refuse]);
        assert!(!account.is_spent(budget()));

        account.spent = usd(95);
        assert_eq!(ask(&mut account, "a", 0, &[need, ([6, 6, 6], 0)], 0), [Grant(usd(5)), Refuse]);
        assert!(account.is_spent(budget()));
    }

    #[test]
    fn replicas_take_turns_and_a_dead_one_gives_its_money_back() {
        let (mut account, all) = (Account::default(), [1, 100, 100]);
        assert_eq!(ask(&mut account, "a", 0, &[(all, 0)], 0), [Grant(usd(100))]);
        assert_eq!(ask(&mut account, "b", 0, &[(all, 1)], 1), [Wait]);
        assert_eq!(ask(&mut account, "a", 0, &[(all, 2)], 2), [Wait]);
        assert_eq!(ask(&mut account, "b", 0, &[(all, 1)], 3), [Grant(usd(100))]);
        assert_eq!(ask(&mut account, "a", 0, &[(all, 2)], 15), [Wait]);
        assert_eq!(ask(&mut account, "a", 0, &[(all, 2)], 19), [Grant(usd(100))]);
    }

    #[test]
    fn one_large_request_does_not_spend_a_budget_and_a_new_month_starts_afresh() {
        let mut account = Account::default();
        assert_eq!(ask(&mut account, "a", 0, &[([200; 3], 0)], 0), [Refuse]);
        assert!(!account.is_spent(budget()));
        account.spent = usd(100);
        assert!(account.clone().at(Some(budget()), time(3_599)).is_spent(budget()));
        assert!(!account.at(Some(budget()), time(3_600)).is_spent(budget()));
    }
}
