//! Sums the store's ledger into rows.

use std::collections::BTreeMap;

use clap::ValueEnum;
use jiff::tz::TimeZone;
use outboard::{Cost, CostStatus, LedgerEntry, LedgerKind, Usage};
use serde::Serialize;

/// The row, by model, for what tools that we ran spent by themselves.
const TOOLS: &str = "(tools)";

#[derive(Clone, Copy, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(super) enum Grouping {
    Day,
    Model,
    Agent,
    Tool,
}

impl Grouping {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Model => "model",
            Self::Agent => "agent",
            Self::Tool => "tool",
        }
    }
}

#[derive(Serialize)]
pub(super) struct Report {
    pub(super) by: Grouping,
    pub(super) rows: Vec<Row>,
    pub(super) total: Sum,
}

#[derive(Serialize)]
pub(super) struct Row {
    pub(super) key: String,
    #[serde(flatten)]
    pub(super) sum: Sum,
}

#[derive(Default, Serialize)]
pub(super) struct Sum {
    /// Attempts to get a response, failed ones included.
    pub(super) requests: u64,
    /// Tool calls, whoever ran them.
    pub(super) calls: u64,
    pub(super) usage: Usage,
    pub(super) cost: Cost,
}

impl Sum {
    /// The hosted-tool requests that providers bill, if any were reported.
    pub(super) fn billed(&self) -> Option<u64> {
        self.usage.server_tool_requests.values().copied().reduce(u64::saturating_add)
    }

    fn merge(&mut self, other: &Sum) {
        self.requests += other.requests;
        self.calls += other.calls;
        self.usage += &other.usage;
        self.cost += &other.cost;
    }
}

pub(super) struct Ledger {
    by: Grouping,
    zone: TimeZone,
    rows: BTreeMap<String, Sum>,
}

impl Ledger {
    pub(super) fn new(by: Grouping, zone: TimeZone) -> Self {
        Self { by, zone, rows: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, entry: LedgerEntry) {
        let LedgerEntry { at, agent, kind, provider, model, tool, usage, cost, .. } = entry;
        let is_request = kind == LedgerKind::Request;
        let sum = Sum { requests: is_request.into(), calls: (!is_request).into(), usage, cost };
        match (self.by, tool) {
            (Grouping::Day, _) => self.enter(&self.zone.to_datetime(at).date().to_string(), &sum),
            (Grouping::Agent, _) => self.enter(&agent, &sum),
            (Grouping::Model, None) => self.enter(&format!("{provider}/{model}"), &sum),
            (Grouping::Model, Some(_)) => {
                self.enter(&format!("{provider}/{model}"), &Sum { calls: 1, ..Sum::default() });
                if !sum.usage.is_empty() || sum.cost != Cost::default() {
                    self.enter(TOOLS, &Sum { calls: 0, ..sum });
                }
            }
            (Grouping::Tool, Some(tool)) => self.enter(&tool, &sum),
            (Grouping::Tool, None) => self.enter_fees(&sum),
        }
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
        self.rows.entry(key.to_owned()).or_default().merge(sum);
    }

    /// Days are in order, and anything else has the dearest first.
    pub(super) fn report(self) -> Report {
        let mut total = Sum::default();
        self.rows.values().for_each(|sum| total.merge(sum));
        let mut rows: Vec<_> = self.rows.into_iter().map(|(key, sum)| Row { key, sum }).collect();
        if self.by != Grouping::Day {
            rows.sort_by_key(|row| std::cmp::Reverse(row.sum.cost.usd));
        }
        Report { by: self.by, rows, total }
    }
}

fn unknown(what: &str) -> Cost {
    let mut cost = Cost::default();
    (cost.status, cost.missing) = (CostStatus::Partial, vec![what.to_owned()]);
    cost
}
