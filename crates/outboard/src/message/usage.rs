//! What a request, a turn or a session used, as the providers counted it.

use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Tokens and hosted-tool requests, counted the same way for every provider.
///
/// An absent count was not reported, and a count of zero was reported as zero. Sums keep the two apart.
///
/// ```
/// use outboard::Usage;
///
/// let first: Usage = serde_json::from_str(r#"{"inputTokens": 900, "serverToolUse": {"webSearchRequests": 2}}"#)?;
/// let second: Usage = serde_json::from_str(r#"{"inputTokens": 100, "cacheReadTokens": 0}"#)?;
/// let total: Usage = [first, second].iter().sum();
///
/// assert_eq!(total.input_tokens, Some(1000));
/// assert_eq!(total.cache_read_tokens, Some(0));
/// assert_eq!(total.reasoning_tokens, None);
/// assert_eq!(total.server_tool_use[Usage::WEB_SEARCH_REQUESTS], 2);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Usage {
    /// Every token that the model read, including cache reads, cache writes and tool-use tokens.
    ///
    /// This is not the size of the context: a provider rereads the prompt after each hosted call, and counts it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    /// Every token that the model wrote, including its reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    /// The share of the input that was read from the prompt cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read_tokens: Option<u64>,
    /// The share of the input that was written to the prompt cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    /// The share of the cache writes that is kept for an hour, at a higher price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_1h_tokens: Option<u64>,
    /// The share of the output that was reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_tokens: Option<u64>,
    /// The share of the input that hosted tools added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_use_tokens: Option<u64>,
    /// What hosted tools did, by counter: [`Usage::WEB_SEARCH_REQUESTS`] and the like, and any that a provider states.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub server_tool_use: BTreeMap<String, u64>,
    /// What the provider bills for, by the name of the tool entry. These are the counts that get priced.
    ///
    /// They can be lower than [`server_tool_use`](Usage::server_tool_use): OpenAI does not bill for opening a page,
    /// and Gemini 2.5 bills once for a prompt however many queries it ran.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub server_tool_requests: BTreeMap<String, u64>,
}

impl Usage {
    /// Counts web searches, on any provider.
    pub const WEB_SEARCH_REQUESTS: &'static str = "webSearchRequests";
    /// Counts fetched pages, on any provider.
    pub const WEB_FETCH_REQUESTS: &'static str = "webFetchRequests";
    /// Counts the queries that Gemini lists, including repeated and empty ones.
    pub const GOOGLE_WEB_SEARCH_QUERIES: &'static str = "googleWebSearchQueries";
    /// Counts Kimi's basic searches that found something.
    pub const KIMI_SEARCH_REQUESTS: &'static str = "kimiSearchRequests";
    /// Counts Kimi's pro searches that found something.
    pub const KIMI_SEARCH_PRO_REQUESTS: &'static str = "kimiSearchProRequests";
    /// Counts Kimi's fetches that returned a page.
    pub const KIMI_FETCH_REQUESTS: &'static str = "kimiFetchRequests";

    /// Adds `other` to this usage. A count stays absent only if neither side has it, and stops at `u64::MAX`.
    pub fn merge(&mut self, other: &Usage) {
        add_count(&mut self.input_tokens, other.input_tokens);
        add_count(&mut self.output_tokens, other.output_tokens);
        add_count(&mut self.cache_read_tokens, other.cache_read_tokens);
        add_count(&mut self.cache_write_tokens, other.cache_write_tokens);
        add_count(&mut self.cache_write_1h_tokens, other.cache_write_1h_tokens);
        add_count(&mut self.reasoning_tokens, other.reasoning_tokens);
        add_count(&mut self.tool_use_tokens, other.tool_use_tokens);
        add_counters(&mut self.server_tool_use, &other.server_tool_use);
        add_counters(&mut self.server_tool_requests, &other.server_tool_requests);
    }

    /// Whether nothing was reported, not even a zero.
    pub fn is_empty(&self) -> bool {
        *self == Usage::default()
    }
}

fn add_count(total: &mut Option<u64>, count: Option<u64>) {
    if let Some(count) = count {
        *total = Some(total.unwrap_or(0).saturating_add(count));
    }
}

fn add_counters(totals: &mut BTreeMap<String, u64>, counters: &BTreeMap<String, u64>) {
    for (name, count) in counters {
        let total = totals.entry(name.clone()).or_default();
        *total = total.saturating_add(*count);
    }
}

impl AddAssign<&Usage> for Usage {
    fn add_assign(&mut self, other: &Usage) {
        self.merge(other);
    }
}

impl<'a> Sum<&'a Usage> for Usage {
    fn sum<I: Iterator<Item = &'a Usage>>(usages: I) -> Usage {
        let mut total = Usage::default();
        usages.for_each(|usage| total.merge(usage));
        total
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Usage>>(usages: I) -> Usage {
        let mut total = Usage::default();
        usages.for_each(|usage| total.merge(&usage));
        total
    }
}

#[cfg(test)]
mod tests;
