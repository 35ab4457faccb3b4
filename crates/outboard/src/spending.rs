//! Who pays for a turn, and a budget that many turns share.
//!
//! `maxCostUsd` holds one turn to an amount. A [`SharedBudget`] holds any number of them, as the server does for each
//! of its keys. Before each request to a model, a turn reserves the most that the request can cost. If it gets less,
//! the request's caps are lowered to fit. Afterwards the turn reports what it spent, and gives the reservation back.

use std::{any::Any, fmt, pin::Pin, sync::Arc};

use crate::{cost::Usd, error::Result};

/// What the methods of a [`SharedBudget`] return. Write `Box::pin(async move { … })` to make one.
pub type BudgetFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Whoever a turn's spending is put down to. Give it to [`Session::payer`](crate::Session::payer).
#[derive(Clone)]
pub struct Payer {
    pub(crate) id: Arc<str>,
    pub(crate) budget: Option<Arc<dyn SharedBudget>>,
    pub(crate) on_spend: Option<Arc<OnSpend>>,
}

pub(crate) type OnSpend = dyn Fn(Usd) + Send + Sync;

impl Payer {
    /// The ledger's entries get `id` as their [`payer`](crate::LedgerEntry::payer).
    pub fn new(id: impl Into<Arc<str>>) -> Self {
        Self { id: id.into(), budget: None, on_spend: None }
    }

    /// Holds its turns to `budget`. They pass over any model that has no price.
    #[must_use]
    pub fn budget(self, budget: Arc<dyn SharedBudget>) -> Self {
        Self { budget: Some(budget), ..self }
    }

    /// Tells `on_spend` what its turns spend, step by step, and holds them to nothing.
    #[must_use]
    pub fn on_spend(self, on_spend: impl Fn(Usd) + Send + Sync + 'static) -> Self {
        Self { on_spend: Some(Arc::new(on_spend)), ..self }
    }

    /// Whether it has been given a budget.
    pub fn has_budget(&self) -> bool {
        self.budget.is_some()
    }
}

impl fmt::Debug for Payer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Payer").field("id", &self.id).field("has_budget", &self.has_budget()).finish()
    }
}

/// Money that turns draw on at the same time.
pub trait SharedBudget: Send + Sync {
    /// Sets aside as much of `need.most` as is free, or gives `None` if that is less than `need.least`.
    ///
    /// While less than `need.enough` is free and other reservations are open, it should wait for them to end. The
    /// future is dropped if the turn is cancelled.
    fn reserve(&self, need: Need) -> BudgetFuture<'_, Result<Option<Reservation>>>;

    /// Counts `usd` as spent from this call on. The future ends when that is stored.
    fn spend(&self, usd: Usd) -> BudgetFuture<'_, ()>;
}

/// What one request asks of a [`SharedBudget`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Need {
    /// With less, it cannot be made.
    pub least: Usd,
    /// With less, its answer may well be cut short.
    pub enough: Usd,
    /// Its worst case.
    pub most: Usd,
}

impl Need {
    /// The first two are lowered to `most` if they are above it.
    pub fn new(least: Usd, enough: Usd, most: Usd) -> Self {
        Self { least: least.min(most), enough: enough.min(most), most }
    }

    /// A response that has outgrown its reservation cannot wait for money, and asks with no `enough`.
    pub(crate) fn is_top_up(self) -> bool {
        self.enough == Usd::ZERO
    }
}

/// Money that is set aside until this is dropped.
pub struct Reservation {
    usd: Usd,
    _guard: Box<dyn Any + Send + Sync>,
}

impl Reservation {
    /// Dropping `guard` must free the money.
    pub fn new(usd: Usd, guard: impl Any + Send + Sync) -> Self {
        Self { usd, _guard: Box::new(guard) }
    }

    /// How much is set aside.
    pub fn usd(&self) -> Usd {
        self.usd
    }
}

impl fmt::Debug for Reservation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reservation").field(&self.usd).finish()
    }
}
