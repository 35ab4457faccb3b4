//! Adds the ledger's entries up.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use outboard::{Cost, CostStatus, LedgerEntry, LedgerKind, Usage, Usd};
use serde::{Deserialize, Serialize};

/// The row, by model, for what tools that we ran spent by themselves.
const TOOLS: &str = "(tools)";
/// The row for what has no key, no tenant or no end user.
const NONE: &str = "(none)";

/// What each row stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Grouping {
    Day,
    Model,
    Agent,
    Tool,
    Key,
    Tenant,
    User,
}

impl Grouping {
    /// Every grouping.
    pub const ALL: [Self; 7] = [Self::Day, Self::Model, Self::Agent, Self::Tool, Self::Key, Self::Tenant, Self::User];

    /// As it is written in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Model => "model",
            Self::Agent => "agent",
            Self::Tool => "tool",
            Self::Key => "key",
            Self::Tenant => "tenant",
            Self::User => "user",
        }
    }
}

/// What some entries come to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sum {
    /// Attempts to get a response, failed ones included.
    pub requests: u64,
    /// Tool calls, whoever ran them.
    pub calls: u64,
    /// Tokens and hosted-tool requests.
    pub usage: Usage,
    /// It includes the [fees](Sum::tool_fees).
    pub cost: Cost,
}

impl Sum {
    /// The hosted-tool requests that providers bill, if any were reported.
    pub fn billed(&self) -> Option<u64> {
        self.usage.server_tool_requests.values().copied().reduce(u64::saturating_add)
    }

    /// The part of the cost that is known to be fees for tools.
    pub fn tool_fees(&self) -> Usd {
        self.cost.parts.server_tools.values().sum()
    }

    pub(super) fn merge(&mut self, other: &Sum) {
        self.requests += other.requests;
        self.calls += other.calls;
        self.usage += &other.usage;
        self.cost += &other.cost;
    }
}

/// A sum for each row of one grouping.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sums(pub(super) BTreeMap<String, Sum>);

impl Sums {
    /// Adds an entry to its row. Days are those of `zone`.
    pub fn add(&mut self, by: Grouping, zone: &TimeZone, entry: &LedgerEntry) {
        let LedgerEntry { at, agent, tenant, payer, user, kind, provider, model, tool, usage, cost, .. } = entry;
        let is_request = *kind == LedgerKind::Request;
        let sum =
            Sum { requests: is_request.into(), calls: (!is_request).into(), usage: usage.clone(), cost: cost.clone() };
        match (by, tool) {
            (Grouping::Day, _) => self.enter(&zone.to_datetime(*at).date().to_string(), &sum),
            (Grouping::Agent, _) => self.enter(agent, &sum),
            (Grouping::Key, _) => self.enter(payer, &sum),
            (Grouping::Tenant, _) => self.enter(tenant, &sum),
            (Grouping::User, _) => self.enter(user, &sum),
            (Grouping::Model, None) => self.enter(&format!("{provider}/{model}"), &sum),
            (Grouping::Model, Some(_)) => {
                self.enter(&format!("{provider}/{model}"), &Sum { calls: 1, ..Sum::default() });
                if !sum.usage.is_empty() || sum.cost != Cost::default() {
                    self.enter(TOOLS, &Sum { calls: 0, ..sum });
                }
            }
            (Grouping::Tool, Some(tool)) => self.enter(tool, &sum),
            (Grouping::Tool, None) => self.enter_fees(&sum),
        }
    }

    pub(crate) fn merge(&mut self, other: &Sums) {
        other.0.iter().for_each(|(key, sum)| self.enter(key, sum));
    }

    /// Splits a request's hosted-tool fees by tool.
    fn enter_fees(&mut self, request: &Sum) {
        for (tool, &billed) in request.usage.server_tool_requests.iter().filter(|(_, billed)| **billed > 0) {
            let mut sum = Sum::default();
            sum.usage.server_tool_requests.insert(tool.clone(), billed);
            match request.cost.parts.server_tools.get(tool) {
                Some(&fee) => {
                    sum.cost.usd = Some(fee);
                    sum.cost.parts.server_tools.insert(tool.clone(), fee);
                }
                None if request.cost.status == CostStatus::Reported => {
                    sum.cost = unknown(&format!("{tool} requests within a cost that the provider stated"));
                }
                None => sum.cost = unknown(&format!("{tool} requests")),
            }
            self.enter(tool, &sum);
        }
    }

    fn enter(&mut self, key: &str, sum: &Sum) {
        self.0.entry(if key.is_empty() { NONE } else { key }.to_owned()).or_default().merge(sum);
    }
}

fn unknown(what: &str) -> Cost {
    let mut cost = Cost::default();
    (cost.status, cost.missing) = (CostStatus::Partial, vec![what.to_owned()]);
    cost
}
