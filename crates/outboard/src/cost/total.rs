//! What something cost, and how far the figure can be trusted.

use std::collections::BTreeMap;
use std::fmt;
use std::iter::Sum;
use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Usd;

/// What a tool call, a request, a turn or a session cost.
///
/// Something that was used but has no count or no price is never taken to be free. It makes the cost
/// [partial](CostStatus::Partial), along with every sum that the cost goes into. The default stands for nothing used.
///
/// ```
/// use outboard::{Cost, CostStatus};
///
/// let mut cost: Cost = serde_json::from_str(r#"{"usd": "0.0123", "status": "estimated"}"#)?;
/// assert_eq!(cost.to_string(), "$0.0123");
///
/// cost.merge(&serde_json::from_str(r#"{"status": "partial", "missing": ["container time"]}"#)?);
/// assert_eq!(cost.status, CostStatus::Partial);
/// assert_eq!(cost.to_string(), "at least $0.0123 (not priced: container time)");
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Cost {
    /// The sum of what is known. `None` if nothing is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usd: Option<Usd>,
    /// Where the money went.
    #[serde(default)]
    pub parts: CostParts,
    /// Where the figure comes from, and whether it is complete.
    pub status: CostStatus,
    /// What was used but is not in [`usd`](Cost::usd), in words: sorted, and without repeats.
    #[serde(default)]
    pub missing: Vec<String>,
}

/// How far a [`Cost`] can be trusted. A sum has the status of its least certain term.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum CostStatus {
    /// The provider stated the amount, tool fees included.
    Reported,
    /// Everything that was used was counted and priced.
    #[default]
    Estimated,
    /// Something has no count or no price, and [`Cost::missing`] names it.
    Partial,
}

/// A [`Cost`] by channel. A channel that was not used, or has no price, is absent.
///
/// The parts never overlap. They add up to [`Cost::usd`], less any amount that a provider stated, which has no parts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct CostParts {
    /// Input tokens that were neither read from the prompt cache nor written to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Usd>,
    /// Output tokens, apart from those reported as reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Usd>,
    /// Tokens read from the prompt cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<Usd>,
    /// Tokens written to the prompt cache, however long they are kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<Usd>,
    /// Reasoning tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Usd>,
    /// The fees of hosted tools, by the name of the provider tool.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub server_tools: BTreeMap<String, Usd>,
}

impl Cost {
    /// The cost of something that was used but has no count or no price.
    pub(crate) fn unknown(what: impl Into<String>) -> Cost {
        Cost { status: CostStatus::Partial, missing: vec![what.into()], ..Cost::default() }
    }

    /// An amount that the provider stated.
    pub(crate) fn reported(usd: Usd) -> Cost {
        Cost { usd: Some(usd), status: CostStatus::Reported, ..Cost::default() }
    }

    /// The sum of `parts`.
    pub(crate) fn estimated(parts: CostParts) -> Cost {
        Cost { usd: Some(parts.total()), parts, ..Cost::default() }
    }

    /// Adds `other` to this cost. The order and grouping of merges make no difference.
    pub fn merge(&mut self, other: &Cost) {
        self.status = match (self.status, other.status) {
            (status, _) if other.is_nothing() => status,
            (_, status) if self.is_nothing() => status,
            (CostStatus::Partial, _) | (_, CostStatus::Partial) => CostStatus::Partial,
            (CostStatus::Estimated, _) | (_, CostStatus::Estimated) => CostStatus::Estimated,
            (CostStatus::Reported, CostStatus::Reported) => CostStatus::Reported,
        };
        add_amount(&mut self.usd, other.usd);
        self.parts.merge(&other.parts);
        self.missing.extend_from_slice(&other.missing);
        self.missing.sort_unstable();
        self.missing.dedup();
    }

    fn is_nothing(&self) -> bool {
        *self == Cost::default()
    }
}

impl CostParts {
    fn total(&self) -> Usd {
        let tokens = [self.input, self.output, self.cache_read, self.cache_write, self.reasoning];
        tokens.iter().flatten().chain(self.server_tools.values()).sum()
    }

    fn merge(&mut self, other: &CostParts) {
        add_amount(&mut self.input, other.input);
        add_amount(&mut self.output, other.output);
        add_amount(&mut self.cache_read, other.cache_read);
        add_amount(&mut self.cache_write, other.cache_write);
        add_amount(&mut self.reasoning, other.reasoning);
        for (provider_tool, fee) in &other.server_tools {
            *self.server_tools.entry(provider_tool.clone()).or_default() += *fee;
        }
    }
}

fn add_amount(total: &mut Option<Usd>, amount: Option<Usd>) {
    if let Some(amount) = amount {
        *total.get_or_insert_default() += amount;
    }
}

/// A phrase for people: `$0.0123`, `at least $0.0123 (not priced: container time)` or `unknown (not priced: …)`.
///
/// A precision, as in `{:.4}`, applies to the amount.
impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let usd = self.usd.unwrap_or_default();
        let amount = f.precision().map_or_else(|| usd.to_string(), |places| format!("{usd:.places$}"));
        match (self.status, self.usd) {
            (CostStatus::Partial, None) => f.write_str("unknown")?,
            (CostStatus::Partial, Some(_)) => write!(f, "at least ${amount}")?,
            _ => write!(f, "${amount}")?,
        }
        if !self.missing.is_empty() {
            write!(f, " (not priced: {})", self.missing.join(", "))?;
        }
        Ok(())
    }
}

impl AddAssign<&Cost> for Cost {
    fn add_assign(&mut self, other: &Cost) {
        self.merge(other);
    }
}

impl<'a> Sum<&'a Cost> for Cost {
    fn sum<I: Iterator<Item = &'a Cost>>(costs: I) -> Cost {
        let mut total = Cost::default();
        costs.for_each(|cost| total.merge(cost));
        total
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Cost>>(costs: I) -> Cost {
        let mut total = Cost::default();
        costs.for_each(|cost| total.merge(&cost));
        total
    }
}

#[cfg(test)]
mod tests;
