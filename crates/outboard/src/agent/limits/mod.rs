//! A turn's limits, and what they leave for each request.

mod budget;
mod estimate;
mod meter;

use std::{collections::BTreeMap, sync::Arc};

pub(super) use self::{budget::Budget, estimate::PromptSize, meter::Meter};
use super::Rung;
use crate::{
    Error, Result, Usd,
    conversation::Node,
    session::TurnLog,
    wire::{Cap, Declared, Offer, Wire},
};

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

/// How often one request may use each hosted tool.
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
}

/// The caps of the turn's last request to the same provider.
#[derive(Clone, Copy)]
pub(super) struct PreviousCaps<'a> {
    pub(super) caps: &'a BTreeMap<String, u64>,
    /// Signed thinking or an open call depends on the definitions staying as they were.
    pub(super) are_relied_on: bool,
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
        if self.money_left(turn) == Some(Usd::ZERO) {
            return Some(self.cost_reached(turn));
        }
        let steps = turn.steps.iter().filter(|step| !step.is_stopped()).count();
        (steps >= self.steps as usize).then(|| format!("the turn reached its limit of {} steps", self.steps))
    }

    /// Tells the user that the budget ended the turn.
    pub(super) fn cost_reached(&self, turn: &TurnLog) -> String {
        let reached = format!("the turn reached its cost limit of ${}", self.cost.unwrap_or_default());
        if turn.unreported == Usd::ZERO {
            return reached;
        }
        format!("{reached}, counting ${:.4} for tokens that the provider never reported", turn.unreported)
    }

    pub(super) fn money_left(&self, turn: &TurnLog) -> Option<Usd> {
        Some(self.cost?.saturating_sub(turn.cost.usd.unwrap_or_default() + turn.unreported))
    }

    /// Caps the hosted tools of `offer`, and sets what they may cost aside in `budget`.
    pub(super) fn terms(
        &self,
        turn: &TurnLog,
        wire: &dyn Wire,
        offer: Arc<Offer>,
        previous: Option<PreviousCaps<'_>>,
        mut budget: Option<&mut Budget>,
    ) -> Terms {
        if budget.is_none() && self.server_tool_requests.is_none() {
            return Terms { offer, ..Terms::default() };
        }
        let counted = self.server_tool_requests.map_or(u64::MAX, |limit| limit.saturating_sub(turn.metered));
        let metered: Vec<_> = offer.entries.iter().filter(|entry| entry.family.is_metered()).collect();
        let mut terms = Terms::default();
        for (index, entry) in metered.iter().enumerate() {
            let before = previous.and_then(|previous| previous.caps.get(&entry.name).copied());
            let relied_on = before.filter(|_| previous.is_some_and(|previous| previous.are_relied_on));
            let wanted = if counted == 0 { 0 } else { relied_on.unwrap_or(counted) };
            let uses = match &mut budget {
                Some(budget) => budget.allot(entry, wire.cap(entry), wanted, before, (metered.len() - index) as u64),
                None => wanted,
            };
            if uses == 0 {
                terms.spent.push(entry.name.clone());
                terms.forbid_tools |= relied_on > Some(0);
            } else if uses < u64::MAX && wire.cap(entry) == Cap::Request {
                terms.max_tool_calls = Some(terms.max_tool_calls.unwrap_or(u64::MAX).min(uses).min(counted));
            }
            let declared = relied_on.filter(|_| uses == 0).unwrap_or(uses);
            terms.caps.extend((declared < u64::MAX).then(|| (entry.name.clone(), declared)));
        }
        Terms { offer: Arc::new(capped(&offer, &terms.caps, wire)), ..terms }
    }
}

/// `offer` without the entries that have no use left, and with each cap that lives in a definition lowered.
fn capped(offer: &Offer, caps: &BTreeMap<String, u64>, wire: &dyn Wire) -> Offer {
    let mut offer = offer.clone();
    offer.entries.retain(|entry| caps.get(&entry.name) != Some(&0));
    for entry in &mut offer.entries {
        if let (Cap::Definition(path), Some(&cap)) = (wire.cap(entry), caps.get(&entry.name)) {
            let mut definition = Node::from(&entry.definition);
            *definition.at(path) = cap.min(own_cap(entry, path)).into();
            entry.definition = definition.to_json();
        }
    }
    offer
}

/// The cap that the user gave the entry.
fn own_cap(entry: &Declared, path: &'static str) -> u64 {
    Node::from(&entry.definition).at(path).to_json().decode().unwrap_or(u64::MAX)
}
