//! How the limits apply to presets that are served, and across a change between served and native.

use std::sync::Arc;

use super::{Limits, PreviousCaps, Terms, own_cap};
use crate::{
    agent::{Candidate, ways::Ways},
    history::TurnLog,
    json::Node,
    wire::{Cap, ToolSet, Wire},
};

impl Limits {
    /// How often the turn may still use a served preset. Its native uses count too.
    pub(in crate::agent) fn uses_left(&self, turn: &TurnLog, ways: &Ways) -> u64 {
        let billed = turn.usage.server_tool_requests.get(&ways.name).copied().unwrap_or_default();
        let own = ways.max_uses.map(|most| most.saturating_sub(billed.max(turn.served_uses(&ways.name))));
        let shared = self.server_tool_requests.filter(|_| ways.preset.family().is_metered());
        own.into_iter().chain(shared.map(|most| most.saturating_sub(turn.metered))).min().unwrap_or(u64::MAX)
    }

    /// Withdraws the functions of the served presets that have no use left.
    pub(in crate::agent) fn withdraw_served(
        &self,
        turn: &TurnLog,
        candidate: &Candidate,
        previous: Option<PreviousCaps<'_>>,
        terms: &mut Terms,
    ) {
        for ways in candidate.served().map(|serving| &serving.ways) {
            let declared = terms.tool_set.declared_name(&ways.name).to_owned();
            let was_refused = turn.served(&ways.name).any(|served| served.is_over_limit);
            if !terms.tool_set.has_function(&declared) || !was_refused && self.uses_left(turn, ways) > 0 {
                continue;
            }
            // Signed thinking and Claude's citations rest on the tools as they were, so there the function stays
            // until the model has called it in vain.
            let previous = previous.filter(|previous| previous.caps.get(&ways.name) != Some(&0));
            let is_relied_on = previous.is_some_and(|previous| previous.are_relied_on);
            let cites = previous.is_some() && candidate.spec.wire.cites_results(candidate.model.name());
            if !was_refused && (is_relied_on || cites) {
                continue;
            }
            terms.spent.push(ways.name.clone());
            if is_relied_on {
                terms.forbid_tools = true;
            } else {
                terms.caps.insert(ways.name.clone(), 0);
                Arc::make_mut(&mut terms.tool_set).functions.retain(|function| function.name != declared);
            }
        }
    }
}

/// Takes the turn's served uses of each native tool off that tool's `maxUses`. Returns the tools that have none left.
pub(in crate::agent) fn lower_own_caps(turn: &TurnLog, wire: &dyn Wire, tool_set: &mut Arc<ToolSet>) -> Vec<String> {
    let mut spent = Vec::new();
    if tool_set.provider_tools.iter().all(|tool| turn.served_uses(&tool.name) == 0) {
        return spent;
    }
    Arc::make_mut(tool_set).provider_tools.retain_mut(|tool| {
        let Cap::Definition(path) = wire.cap(tool) else { return true };
        let own = own_cap(tool, path);
        let left = own.saturating_sub(turn.served_uses(&tool.name));
        if own < u64::MAX {
            let mut definition = Node::from(&tool.definition);
            *definition.at(path) = left.into();
            tool.definition = definition.to_json();
        }
        spent.extend((left == 0).then(|| tool.name.clone()));
        left > 0
    });
    spent
}
