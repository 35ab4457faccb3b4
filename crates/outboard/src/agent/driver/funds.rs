//! Draws on the payer's shared budget: reserves before each request or served call, and settles after it.

use super::{Driver, Halt, request::Request};
use crate::{
    agent::{
        candidate::Connection,
        limits::Meter,
        ways::{Serving, Way},
    },
    cost::Usd,
    history::Repair,
    json::Json,
    spending::{Need, Reservation, SharedBudget},
};

/// In dollars. A borrowed model gets half of it, and its own caps are then lowered to fit.
const BORROWED_CALL_USD: u64 = 2;

pub(super) struct Funds<'a> {
    budget: &'a dyn SharedBudget,
    reservations: Vec<Reservation>,
}

impl<'a> Funds<'a> {
    pub(super) fn new(budget: &'a dyn SharedBudget) -> Self {
        Self { budget, reservations: Vec::new() }
    }

    fn reserved(&self) -> Usd {
        self.reservations.iter().map(Reservation::usd).sum()
    }
}

impl<'a> Driver<'a> {
    /// What the next request or call may spend, by the turn's own limit and by what is reserved for it.
    pub(super) fn money_left(&self) -> Option<Usd> {
        let own = self.agent.0.limits.money_left(self.journal.turn());
        own.into_iter().chain(self.funds.as_ref().map(Funds::reserved)).min()
    }

    /// Like [`request`](Self::request), once money has been reserved for it.
    pub(super) async fn funded_request<'r>(
        &mut self,
        place: usize,
        connection: &'r Connection,
        output_request: Option<&'r Json>,
        trial: Vec<Repair>,
    ) -> Result<Request<'r>, Halt>
    where
        'a: 'r,
    {
        if self.funds.is_some() {
            self.settle().await;
            let own = self.agent.0.limits.money_left(self.journal.turn());
            let need = self.need(&self.request(place, connection, output_request, trial.clone(), own)?);
            if !self.reserve_funds(need).await? {
                let reason = format!("the budget is spent: the next request needs at least ${:.4}", need.least);
                return Err(Halt::BudgetSpent(reason));
            }
        }
        self.request(place, connection, output_request, trial, self.money_left())
    }

    /// A call that gets nothing is refused as over the limit, and one that is cancelled meanwhile stops by itself.
    pub(super) async fn fund_call(&mut self, serving: &Serving) -> Result<(), Halt> {
        self.settle().await;
        let most = |(_, way): (_, &Way)| match way {
            Way::Service(service) => service.price(serving.ways.preset.name()).unwrap_or_default(),
            _ => Usd::scaled(BORROWED_CALL_USD, 0),
        };
        let most = serving.iter().map(most).sum();
        match self.reserve_funds(Need::new(Usd::ZERO, most, most)).await {
            Ok(_) | Err(Halt::Cancelled) => Ok(()),
            Err(halt) => Err(halt),
        }
    }

    /// Asks for more, with no wait, when hosted results have outgrown the reservation. Says whether it got enough.
    pub(super) async fn top_up(&mut self, meter: &mut Meter<'_>) -> bool {
        let before = self.money_left().unwrap_or_default();
        let need = Need::new(meter.excess(), Usd::ZERO, before + meter.excess());
        if self.reserve_funds(need).await.is_ok() {
            meter.raise_limit(self.money_left().unwrap_or_default());
        }
        !meter.is_over_budget()
    }

    /// Reports what has been spent since the last time, and gives the reservations back.
    pub(super) async fn settle(&mut self) {
        let spent = self.journal.turn().spent();
        let new = spent.saturating_sub(std::mem::replace(&mut self.settled, spent));
        self.on_spend.filter(|_| new > Usd::ZERO).into_iter().for_each(|on_spend| on_spend(new));
        let Some(funds) = &mut self.funds else { return };
        let stored = (new > Usd::ZERO).then(|| funds.budget.spend(new));
        funds.reservations.clear();
        if let Some(stored) = stored {
            stored.await;
        }
    }

    /// Says whether it got at least the least.
    pub(super) async fn reserve_funds(&mut self, need: Need) -> Result<bool, Halt> {
        let Some(budget) = self.funds.as_ref().map(|funds| funds.budget) else { return Ok(true) };
        // The wait can be long, so the user's message and all else so far are stored first.
        self.journal.commit().await?;
        let reservation =
            self.cancellation.run_until_cancelled(budget.reserve(need)).await.ok_or(Halt::Cancelled)??;
        let is_reserved = reservation.is_some();
        if let Some(funds) = &mut self.funds {
            funds.reservations.extend(reservation);
        }
        Ok(is_reserved)
    }
}
