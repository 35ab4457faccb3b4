//! Sums what the rows have cost.

use std::collections::BTreeSet;

use crate::cost::{Cost, CostStatus, Usd};

/// What one row has cost.
#[derive(Clone, Default)]
pub(super) struct RowBill {
    pub(super) cost: Cost,
    /// How many of its attempts broke off, so that the provider never said what they used.
    pub(super) broken: u64,
}

#[derive(Clone, Default)]
pub(super) struct Spent {
    known: Usd,
    missing: BTreeSet<String>,
    broken: u64,
    /// The rows that have a known cost above zero.
    paid_rows: u64,
    highest: Usd,
}

impl Spent {
    pub(super) fn add(&mut self, bill: &RowBill) {
        let usd = bill.cost.usd.unwrap_or_default();
        self.known += usd;
        self.missing.extend(bill.cost.missing.iter().cloned());
        self.broken += bill.broken;
        self.paid_rows += u64::from(usd > Usd::ZERO);
        self.highest = self.highest.max(usd);
    }

    /// Counts a row's new bill in place of the one that was added `before`.
    pub(super) fn replace(&mut self, before: &RowBill, now: &RowBill) {
        let usd = before.cost.usd.unwrap_or_default();
        self.known = self.known.saturating_sub(usd);
        self.broken = self.broken.saturating_sub(before.broken);
        self.paid_rows = self.paid_rows.saturating_sub(u64::from(usd > Usd::ZERO));
        self.add(now);
    }

    /// What counts against the budget. An attempt that broke off counts as much as an average row.
    pub(super) fn counted(&self) -> Usd {
        self.known + self.mean().unwrap_or_default().times(self.broken)
    }

    pub(super) fn mean(&self) -> Option<Usd> {
        (self.paid_rows > 0).then(|| self.known.share(self.paid_rows))
    }

    /// The most that one row has cost.
    pub(super) fn highest(&self) -> Option<Usd> {
        (self.paid_rows > 0).then_some(self.highest)
    }

    pub(super) fn cost(&self) -> Cost {
        let is_partial = !self.missing.is_empty();
        Cost {
            usd: Some(self.known).filter(|known| *known > Usd::ZERO || !is_partial),
            status: if is_partial { CostStatus::Partial } else { CostStatus::Estimated },
            missing: self.missing.iter().cloned().collect(),
            ..Cost::default()
        }
    }
}
