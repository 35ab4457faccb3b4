//! Derives the ledger's entries from a session's events, as they are written and when an old store is migrated.
//!
//! An entry is made when its request or call begins, and replaced as more is known. So a process that is killed
//! leaves a partial cost, and not a gap.

use std::collections::HashMap;

use jiff::SignedDuration;

use super::{
    ledger::{LedgerEntry, LedgerKind},
    session,
};
use crate::{
    cost::{Cost, CostParts, Usd},
    event::{CallCompleted, Event, EventKind, Executor},
    message::Usage,
    text::clip,
};

const NOT_ENDED: &str = "an attempt that has not ended";
const MAX_NAME_BYTES: usize = 256;

#[derive(Default)]
pub(crate) struct Tally {
    provider: String,
    model: String,
    /// The attempt that has not ended, with the usage and cost of the hosted calls that have finished in it.
    request: Option<LedgerEntry>,
    /// The application's calls that have not ended, by id.
    calls: HashMap<String, LedgerEntry>,
}

impl Tally {
    /// Takes in the next stored event, and gives the entry that it makes or changes. The store says whose it is.
    pub(crate) fn apply(&mut self, event: &Event) -> Option<LedgerEntry> {
        match &event.kind {
            EventKind::RequestStarted(request) => {
                (self.provider, self.model) = (name(&request.provider), name(&request.model));
                self.request = Some(self.entry(event, LedgerKind::Request, None));
                self.request.clone().map(not_ended)
            }
            EventKind::RequestCompleted(request) => Some(LedgerEntry {
                usage: request.usage.clone(),
                cost: request.cost.clone(),
                ..self.end_request(event)
            }),
            // The attempt that ends its background run has the whole bill.
            EventKind::RequestFailed(failed) if failed.detached => {
                Some(LedgerEntry { usage: Usage::default(), cost: Cost::default(), ..self.end_request(event) })
            }
            EventKind::RequestFailed(failed) => {
                let hosted = self.end_request(event);
                let (usage, cost) = (failed.usage.clone().unwrap_or_default(), failed.cost.clone().unwrap_or_default());
                Some(with_hosted_fees(usage, cost, hosted))
            }
            EventKind::CallStarted(call) if call.executed_by == Executor::Provider => {
                Some(self.entry(event, LedgerKind::HostedCall, Some(&call.tool)))
            }
            EventKind::CallStarted(call) => {
                let entry = self.entry(event, LedgerKind::ApplicationCall, Some(&call.tool));
                self.calls.insert(call.call_id.clone(), entry.clone());
                Some(entry)
            }
            EventKind::CallCompleted(call) if call.executed_by == Executor::Provider => {
                let request = self.request.as_mut()?;
                add_spending(request, call).then(|| not_ended(request.clone()))
            }
            EventKind::CallCompleted(call) => {
                let started = self.calls.remove(&call.call_id);
                let mut entry =
                    started.unwrap_or_else(|| self.entry(event, LedgerKind::ApplicationCall, Some(&call.tool)));
                add_spending(&mut entry, call).then_some(entry)
            }
            _ => None,
        }
    }

    /// The further entries of an event: one for each model that a served call borrowed.
    pub(crate) fn borrowed(&self, event: &Event) -> Vec<LedgerEntry> {
        let EventKind::CallCompleted(call) = &event.kind else { return Vec::new() };
        let entries = call.charges.iter().zip(0..).filter_map(|(charge, place)| {
            let (origin, entry) = (charge.origin.as_ref()?, self.entry(event, LedgerKind::Request, None));
            Some(LedgerEntry {
                // They share their event, so only the time can keep their keys apart.
                at: entry.at.checked_add(SignedDuration::from_micros(place)).ok()?,
                provider: name(&origin.provider),
                model: name(&origin.model),
                usage: charge.usage.clone(),
                cost: charge.cost.clone(),
                ..entry
            })
        });
        entries.collect()
    }

    fn end_request(&mut self, event: &Event) -> LedgerEntry {
        self.request.take().unwrap_or_else(|| self.entry(event, LedgerKind::Request, None))
    }

    fn entry(&self, event: &Event, kind: LedgerKind, tool: Option<&str>) -> LedgerEntry {
        LedgerEntry {
            at: session::as_stored(event.at),
            session: event.session.to_string(),
            seq: event.seq.unwrap_or_default(),
            agent: String::new(),
            tenant: String::new(),
            payer: String::new(),
            user: String::new(),
            kind,
            provider: self.provider.clone(),
            model: self.model.clone(),
            tool: tool.map(name),
            usage: Usage::default(),
            cost: Cost::default(),
        }
    }
}

/// A model can make up a tool's name, of any length, and PostgreSQL refuses a NUL.
fn name(text: &str) -> String {
    clip(text, MAX_NAME_BYTES).replace('\0', "\u{fffd}")
}

fn not_ended(mut request: LedgerEntry) -> LedgerEntry {
    request.cost += &Cost::unknown(NOT_ENDED);
    request
}

/// Says whether the call spent anything.
fn add_spending(entry: &mut LedgerEntry, call: &CallCompleted) -> bool {
    if !call.charges.is_empty() {
        // A borrowed model has an entry of its own.
        for charge in call.charges.iter().filter(|charge| charge.origin.is_none()) {
            entry.usage += &charge.usage;
            entry.cost += &charge.cost;
        }
        return true;
    }
    call.usage.iter().for_each(|usage| entry.usage += usage);
    call.cost.iter().for_each(|cost| entry.cost += cost);
    call.usage.is_some() || call.cost.is_some()
}

/// A failed attempt's own figures, raised to those of its finished hosted calls where they fall short.
///
/// They do in logs of release 0.1, which has only what the provider had counted when the attempt broke off.
fn with_hosted_fees(mut usage: Usage, mut cost: Cost, hosted: LedgerEntry) -> LedgerEntry {
    // An amount that a provider stated has no parts, and includes every fee.
    let is_stated = cost.usd > Some(Usd::ZERO) && cost.parts == CostParts::default();
    for (tool, &finished) in &hosted.usage.server_tool_requests {
        if finished <= usage.server_tool_requests.get(tool).copied().unwrap_or_default() {
            continue;
        }
        usage.server_tool_requests.insert(tool.clone(), finished);
        match hosted.cost.parts.server_tools.get(tool) {
            _ if is_stated => {}
            Some(fees) => {
                let short = fees.saturating_sub(cost.parts.server_tools.get(tool).copied().unwrap_or_default());
                cost +=
                    &Cost::estimated(CostParts { server_tools: [(tool.clone(), short)].into(), ..Default::default() });
            }
            None => hosted.cost.missing.iter().for_each(|what| cost += &Cost::unknown(what.as_str())),
        }
    }
    LedgerEntry { usage, cost, ..hosted }
}

#[cfg(test)]
mod tests;
