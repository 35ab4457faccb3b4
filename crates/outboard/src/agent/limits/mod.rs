//! A turn's limits, and what they leave for each request.

mod budget;
mod estimate;
mod meter;
mod served;

use std::{collections::BTreeMap, sync::Arc};

pub(crate) use self::estimate::text_tokens;
pub(super) use self::{budget::Budget, estimate::PromptSize, meter::Meter, served::lower_own_caps};
use super::Candidate;
use crate::{
    cost::Usd,
    error::{Error, Result},
    history::TurnLog,
    json::Node,
    wire::{Cap, DeclaredTool, ToolSet, Wire},
};

#[derive(Clone, Debug)]
pub(super) struct Limits {
    pub(super) steps: u32,
    pub(super) cost: Option<Usd>,
    pub(super) server_tool_requests: Option<u64>,
    /// The steps that came with the conversation do not count, since a gateway's client asked for each of them.
    pub(super) is_per_request: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self { steps: 20, cost: None, server_tool_requests: None, is_per_request: false }
    }
}

/// How often one request may use each hosted tool.
#[derive(Default)]
pub(super) struct Terms {
    pub(super) tool_set: Arc<ToolSet>,
    /// The most uses of each provider tool that `tool_set` was made with.
    pub(super) caps: BTreeMap<String, u64>,
    /// The provider tools that may not be used any more.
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
    pub(super) fn check(&self, candidates: &[Candidate]) -> Result<()> {
        if self.steps == 0 {
            return Err(Error::usage("`maxSteps` must be at least 1"));
        }
        match candidates.iter().find(|candidate| self.cost.is_some() && !candidate.rates().is_priced()) {
            Some(Candidate { model, .. }) => {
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
        let steps = self.counted_steps(turn);
        (steps >= self.steps as usize).then(|| format!("the turn reached its limit of {} steps", self.steps))
    }

    pub(super) fn counted_steps(&self, turn: &TurnLog) -> usize {
        turn.steps.iter().filter(|step| !step.is_stopped() && (step.trip.is_some() || !self.is_per_request)).count()
    }

    /// Tells the user that the budget ended the turn.
    pub(super) fn cost_reached(&self, turn: &TurnLog) -> String {
        let Some(limit) = self.cost else { return "the turn reached the end of the budget that pays for it".into() };
        let reached = format!("the turn reached its cost limit of ${limit}");
        if turn.unreported == Usd::ZERO {
            return reached;
        }
        format!("{reached}, counting ${:.4} for tokens that the provider never reported", turn.unreported)
    }

    pub(super) fn money_left(&self, turn: &TurnLog) -> Option<Usd> {
        Some(self.cost?.saturating_sub(turn.spent()))
    }

    /// Caps the hosted tools of `tool_set`, and sets what they may cost aside in `budget`.
    pub(super) fn terms(
        &self,
        turn: &TurnLog,
        wire: &dyn Wire,
        tool_set: Arc<ToolSet>,
        previous: Option<PreviousCaps<'_>>,
        mut budget: Option<&mut Budget>,
    ) -> Terms {
        if budget.is_none() && self.server_tool_requests.is_none() {
            return Terms { tool_set, ..Terms::default() };
        }
        let counted = self.server_tool_requests.map_or(u64::MAX, |limit| limit.saturating_sub(turn.metered));
        let metered: Vec<_> =
            tool_set.provider_tools.iter().filter(|provider_tool| provider_tool.family.is_metered()).collect();
        let mut terms = Terms::default();
        for (index, provider_tool) in metered.iter().enumerate() {
            let before = previous.and_then(|previous| previous.caps.get(&provider_tool.name).copied());
            let relied_on = before.filter(|_| previous.is_some_and(|previous| previous.are_relied_on));
            let wanted = if counted == 0 { 0 } else { relied_on.unwrap_or(counted) };
            let uses = match &mut budget {
                Some(budget) => {
                    budget.allot(provider_tool, wire.cap(provider_tool), wanted, before, (metered.len() - index) as u64)
                }
                None => wanted,
            };
            if uses == 0 {
                terms.spent.push(provider_tool.name.clone());
                terms.forbid_tools |= relied_on > Some(0);
            } else if uses < u64::MAX && wire.cap(provider_tool) == Cap::Request {
                terms.max_tool_calls = Some(terms.max_tool_calls.unwrap_or(u64::MAX).min(uses).min(counted));
            }
            let declared = relied_on.filter(|_| uses == 0).unwrap_or(uses);
            terms.caps.extend((declared < u64::MAX).then(|| (provider_tool.name.clone(), declared)));
        }
        Terms { tool_set: Arc::new(capped(&tool_set, &terms.caps, wire)), ..terms }
    }
}

/// `tool_set` without the provider tools that have no use left, and with each cap that lives in a definition lowered.
fn capped(tool_set: &ToolSet, caps: &BTreeMap<String, u64>, wire: &dyn Wire) -> ToolSet {
    let mut tool_set = tool_set.clone();
    tool_set.provider_tools.retain(|provider_tool| caps.get(&provider_tool.name) != Some(&0));
    for provider_tool in &mut tool_set.provider_tools {
        if let (Cap::Definition(path), Some(&cap)) = (wire.cap(provider_tool), caps.get(&provider_tool.name)) {
            let mut definition = Node::from(&provider_tool.definition);
            *definition.at(path) = cap.min(own_cap(provider_tool, path)).into();
            provider_tool.definition = definition.to_json();
        }
    }
    tool_set
}

/// The cap that the user gave the provider tool.
fn own_cap(provider_tool: &DeclaredTool, path: &'static str) -> u64 {
    Node::from(&provider_tool.definition).at(path).to_json().decode().unwrap_or(u64::MAX)
}
