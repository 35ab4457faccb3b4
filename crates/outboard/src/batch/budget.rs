//! Holds all rows to one budget. Each request reserves its share before it is sent.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::spent::{RowBill, Spent};
use crate::{
    cost::{Cost, Usd},
    error::Result,
    spending::{BudgetFuture, Need, Reservation, SharedBudget},
};

/// A request is sent only while what is left covers its least need and this many times the costliest row. With less,
/// its lowered caps would be likely to cut the answer short.
const MARGIN: u64 = 4;
/// A request at the provider holds its money for hours, so this many times the costliest row has to do.
const PROVIDER_MARGIN: u64 = 10;

pub(super) struct Budget {
    limit: Option<Usd>,
    /// Among how many requests what is left is shared out.
    shares: u64,
    is_at_provider: bool,
    money: Mutex<Money>,
    freed: Notify,
}

struct Money {
    spent: Spent,
    /// What the running rows have spent that is not in their bills yet.
    running: Usd,
    held: Usd,
}

/// Why a request gets no money.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shortage {
    /// Other requests hold it, and will give some back.
    Held,
    Spent,
}

/// Money that is set aside until this is dropped.
pub(super) struct Hold {
    budget: Arc<Budget>,
    usd: Usd,
}

impl Budget {
    pub(super) fn new(limit: Option<Usd>, spent: Spent, shares: u64, is_at_provider: bool) -> Self {
        let money = Money { spent, running: Usd::ZERO, held: Usd::ZERO }.into();
        Self { limit, shares: shares.max(1), is_at_provider, money, freed: Notify::new() }
    }

    pub(super) fn has_limit(&self) -> bool {
        self.limit.is_some()
    }

    pub(super) fn cost(&self) -> Cost {
        self.money().spent.cost()
    }

    pub(super) fn hold(self: &Arc<Self>, usd: Usd) -> Hold {
        self.money().held += usd;
        Hold { budget: self.clone(), usd }
    }

    /// How much a request gets now.
    fn grant(&self, need: Need) -> Result<Usd, Shortage> {
        let money = self.money();
        let unspent = self.limit.unwrap_or_default().saturating_sub(money.spent.counted() + money.running);
        let unreserved = unspent.saturating_sub(money.held);
        if need.is_top_up() {
            return if unreserved < need.least { Err(Shortage::Spent) } else { Ok(need.most.min(unreserved)) };
        }
        let enough = need.enough.max(need.least);
        let with_margin = |rows| money.spent.highest().map(|highest| enough.min(need.least + highest.times(rows)));
        let (stop_below, wait_below) = match self.is_at_provider {
            true => with_margin(PROVIDER_MARGIN).map_or((need.least, enough), |usd| (usd, usd)),
            false => (with_margin(MARGIN).unwrap_or(need.least), enough),
        };
        if unspent < stop_below {
            Err(Shortage::Spent)
        } else if unreserved < wait_below && money.held > Usd::ZERO {
            Err(Shortage::Held)
        } else {
            Ok(wait_below.max(unspent.share(self.shares)).min(need.most).min(unreserved))
        }
    }

    fn money(&self) -> MutexGuard<'_, Money> {
        self.money.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Hold {
    /// Takes `usd` of it out as a hold of its own.
    pub(super) fn split(&mut self, usd: Usd) -> Self {
        let usd = usd.min(self.usd);
        self.usd = self.usd.saturating_sub(usd);
        Self { budget: self.budget.clone(), usd }
    }

    pub(super) fn add(&mut self, usd: Usd) {
        self.budget.money().held += usd;
        self.usd += usd;
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut money = self.budget.money();
        money.held = money.held.saturating_sub(self.usd);
        self.budget.freed.notify_waiters();
    }
}

/// One row's side of the budget, while its turn runs.
///
/// A request that gets no money is not refused, which would end the turn for good. The turn is suspended instead, and
/// a later run can go on with it.
pub(super) struct Account {
    budget: Arc<Budget>,
    suspend: CancellationToken,
    draws: Mutex<Draws>,
    /// What was set aside for the first request when it went to the provider.
    prepaid: Mutex<Option<Hold>>,
}

/// What a row has had from the budget.
#[derive(Clone, Copy, Default)]
pub(super) struct Draws {
    spent: Usd,
    /// What its last request got.
    pub(super) granted: Usd,
    /// Its last request had lower caps than it would have had with no budget.
    pub(super) last_got_less_than_most: bool,
    /// Some request got so little that an ordinary answer could be cut short.
    pub(super) got_less_than_enough: bool,
    /// Its last request got that little, and has spent none of it, so it may not have been made.
    is_stalled: bool,
    /// A response outgrew its reservation, and there was no more.
    was_refused: bool,
    pub(super) shortage: Option<Shortage>,
}

impl Draws {
    /// Whether a lack of this money can be what ended the turn.
    pub(super) fn ran_out(&self) -> bool {
        self.is_stalled || self.was_refused
    }
}

impl Account {
    pub(super) fn new(budget: &Arc<Budget>, suspend: CancellationToken, prepaid: Option<Hold>) -> Self {
        Self { budget: budget.clone(), suspend, draws: Mutex::default(), prepaid: prepaid.into() }
    }

    /// Counts the row's bill as it is `now` in place of the one `before`, and of what the turn has reported since.
    pub(super) fn close(&self, before: &RowBill, now: &RowBill) -> Draws {
        let (draws, mut money) = (*self.draws(), self.budget.money());
        money.running = money.running.saturating_sub(draws.spent);
        money.spent.replace(before, now);
        draws
    }

    async fn draw(&self, need: Need) -> Option<Hold> {
        if let Some(mut hold) = self.prepaid.lock().unwrap_or_else(PoisonError::into_inner).take() {
            // The response is there, so it is taken even if its request was sent before there was a budget.
            if hold.usd < need.least {
                hold.add(need.most);
            }
            return Some(hold);
        }
        let shortage = loop {
            let freed = self.budget.freed.notified();
            match self.budget.grant(need) {
                Ok(usd) => return Some(self.budget.hold(usd)),
                Err(_) if need.is_top_up() => return None,
                Err(Shortage::Held) if !self.budget.is_at_provider => freed.await,
                Err(shortage) => break shortage,
            }
        };
        self.draws().shortage = Some(shortage);
        self.suspend.cancel();
        std::future::pending().await
    }

    fn draws(&self) -> MutexGuard<'_, Draws> {
        self.draws.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl SharedBudget for Account {
    fn reserve(&self, need: Need) -> BudgetFuture<'_, Result<Option<Reservation>>> {
        Box::pin(async move {
            let hold = self.draw(need).await;
            let (usd, mut draws) = (hold.as_ref().map_or(Usd::ZERO, |hold| hold.usd), self.draws());
            draws.granted = usd;
            if !need.is_top_up() {
                draws.last_got_less_than_most = usd < need.most;
            }
            (draws.is_stalled, draws.was_refused) = (usd < need.enough, hold.is_none());
            draws.got_less_than_enough |= draws.ran_out();
            Ok(hold.map(|hold| Reservation::new(usd, hold)))
        })
    }

    fn spend(&self, usd: Usd) -> BudgetFuture<'_, ()> {
        self.draws().spent += usd;
        self.draws().is_stalled = false;
        self.budget.money().running += usd;
        Box::pin(std::future::ready(()))
    }
}
