//! Turns what is left of a turn's limits into the provider's own caps.

use std::{collections::BTreeMap, sync::Arc};

use super::Rung;
use crate::{
    Error, Result, Usd,
    conversation::Node,
    cost::Tariff,
    session::TurnLog,
    wire::{Cap, Declared, Offer, Wire},
};

/// OpenAI refuses a lower cap on output tokens.
const MIN_OUTPUT_TOKENS: u64 = 16;

#[derive(Clone, Debug)]
pub(super) struct Limits {
    pub(super) steps: u32,
    pub(super) cost: Option<Usd>,
    pub(super) server_tool_requests: Option<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { steps: 20, cost: None, server_tool_requests: None }
    }
}

/// What the limits allow one request.
#[derive(Default)]
pub(super) struct Terms {
    pub(super) offer: Arc<Offer>,
    /// The most uses of each entry that `offer` was made with.
    pub(super) caps: BTreeMap<String, u64>,
    /// The entries that may not be used any more.
    pub(super) spent: Vec<String>,
    /// Some of them have to stay declared, so the model may call nothing.
    pub(super) forbid_tools: bool,
    pub(super) max_tool_calls: Option<u64>,
    /// Set only if the budget is what limits the output.
    pub(super) max_tokens: Option<u64>,
}

impl Limits {
    pub(super) fn check(&self, rungs: &[Rung]) -> Result<()> {
        if self.steps == 0 {
            return Err(Error::usage("`maxSteps` must be at least 1"));
        }
        match rungs.iter().find(|rung| self.cost.is_some() && !rung.tariff().is_priced()) {
            Some(Rung { model, .. }) => {
                Err(Error::usage(format!("`maxCostUsd` cannot hold, because {model} has no price: give its `prices`")))
            }
            None => Ok(()),
        }
    }

    /// Which limit forbids another request, if any does.
    pub(super) fn reached(&self, turn: &TurnLog) -> Option<String> {
        let out_of_steps = turn.steps.len() >= self.steps as usize;
        self.overspent(turn)
            .or_else(|| out_of_steps.then(|| format!("the turn reached its limit of {} steps", self.steps)))
    }

    pub(super) fn overspent(&self, turn: &TurnLog) -> Option<String> {
        let limit = self.cost.filter(|_| self.money_left(turn) == Some(Usd::ZERO))?;
        Some(format!("the turn reached its cost limit of ${limit}"))
    }

    fn money_left(&self, turn: &TurnLog) -> Option<Usd> {
        Some(self.cost?.saturating_sub(turn.cost.usd.unwrap_or_default()))
    }

    /// `frozen` holds the caps of the request before, if something depends on the definitions staying as they were.
    pub(super) fn terms(
        &self,
        turn: &TurnLog,
        rung: &Rung,
        offer: Arc<Offer>,
        frozen: Option<&BTreeMap<String, u64>>,
    ) -> Terms {
        if self.cost.is_none() && self.server_tool_requests.is_none() {
            return Terms { offer, ..Terms::default() };
        }
        let (wire, tariff) = (rung.row.wire, rung.tariff());
        let metered = offer.entries.iter().filter(|entry| entry.family.is_metered());
        let left: Vec<_> = metered.filter_map(|entry| Some((entry, self.uses_left(turn, entry, &tariff)?))).collect();
        let caps =
            frozen.cloned().unwrap_or_else(|| left.iter().map(|(entry, uses)| (entry.name.clone(), *uses)).collect());
        let spent: Vec<_> = left.iter().filter(|(_, uses)| *uses == 0).map(|(entry, _)| entry.name.clone()).collect();
        let per_request = left.iter().filter(|(entry, uses)| *uses > 0 && wire.cap(entry) == Cap::Request);

        let affordable = self.money_left(turn).and_then(|money| tariff.output_tokens_for(money));
        let otherwise = rung.model.max_tokens.unwrap_or(wire.traits().output_ceiling);
        Terms {
            forbid_tools: spent.iter().any(|name| caps.get(name) != Some(&0)),
            max_tool_calls: per_request.map(|(_, uses)| *uses).min(),
            max_tokens: affordable.map(|tokens| tokens.max(MIN_OUTPUT_TOKENS)).filter(|tokens| *tokens < otherwise),
            offer: Arc::new(capped(&offer, &caps, wire)),
            caps,
            spent,
        }
    }

    fn uses_left(&self, turn: &TurnLog, entry: &Declared, tariff: &Tariff) -> Option<u64> {
        let counted = self.server_tool_requests.map(|limit| limit.saturating_sub(turn.metered));
        let affordable = self.money_left(turn).and_then(|money| money.fits(tariff.fee(&entry.name, entry.fee())?));
        counted.into_iter().chain(affordable).min()
    }
}

/// `offer` without the entries that have no use left, and with each cap that lives in a definition lowered.
fn capped(offer: &Offer, caps: &BTreeMap<String, u64>, wire: &dyn Wire) -> Offer {
    let mut offer = offer.clone();
    offer.entries.retain(|entry| caps.get(&entry.name) != Some(&0));
    for entry in &mut offer.entries {
        if let (Cap::Definition(path), Some(&cap)) = (wire.cap(entry), caps.get(&entry.name)) {
            let mut definition = Node::from(&entry.definition);
            let own = definition.at(path).to_json().decode().unwrap_or(u64::MAX);
            *definition.at(path) = cap.min(own).into();
            entry.definition = definition.to_json();
        }
    }
    offer
}
