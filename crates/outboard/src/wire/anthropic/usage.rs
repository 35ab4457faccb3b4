//! Reads token counts and hosted tool counters.

use serde_json::{Value, value::RawValue};

use super::sandboxed_web_tools;
use crate::{
    conversation::Json,
    wire::{Draft, Family, Fault, camel_case, charge},
};

#[derive(Default)]
pub(super) struct Meter {
    /// An object, once there is any.
    stated: Value,
    used: Vec<Family>,
    has_searched: bool,
}

impl Meter {
    /// Notes that a hosted tool of `family` ran.
    pub(super) fn note(&mut self, family: Family) {
        self.used.push(family);
    }

    /// A failed search is free, so only one that worked has to have a count.
    pub(super) fn note_success(&mut self, family: Family) {
        self.has_searched |= family == Family::WEB_SEARCH;
    }

    /// A stream's figures are running totals: a later value replaces an earlier one, and an absent one changes nothing.
    pub(super) fn update(&mut self, usage: &RawValue, draft: &mut Draft) -> Result<(), Fault> {
        overlay(&mut self.stated, Value::Object(serde_json::from_str(usage.get())?));
        let stated = &self.stated;
        // Compaction is billed at the model's own rates, but left out of the totals.
        let compactions = || self.rounds().iter().filter(|round| round["type"] == "compaction");
        let billed = || compactions().chain([stated]);
        let count = |key: &str| billed().filter_map(|part| part.get(key)?.as_u64()).reduce(u64::saturating_add);
        let detail = |key: &str, inner: &str| {
            billed().filter_map(|part| part.get(key)?.get(inner)?.as_u64()).reduce(u64::saturating_add)
        };

        let usage = &mut draft.usage;
        usage.input_tokens = prompt_tokens(count);
        usage.output_tokens = count("output_tokens");
        usage.cache_read_tokens = count("cache_read_input_tokens");
        usage.cache_write_tokens = count("cache_creation_input_tokens");
        usage.cache_write_1h_tokens = detail("cache_creation", "ephemeral_1h_input_tokens").filter(|count| *count > 0);
        usage.reasoning_tokens = detail("output_tokens_details", "thinking_tokens");
        draft.stated_cost = charge::stated(stated);

        for (counter, count) in stated.get("server_tool_use").and_then(Value::as_object).into_iter().flatten() {
            let Some(count) = count.as_u64() else { continue };
            draft.count(&camel_case(counter), count);
            let family = Family::of(counter);
            if family.is_metered() {
                draft.bill(family, count);
            }
        }
        Ok(())
    }

    pub(super) fn end(&self, draft: &mut Draft) {
        let rounds = self.rounds();
        let last = rounds.iter().rfind(|round| round["type"] == "message" || round["type"] == "fallback_message");
        // The totals are sums over the server's rounds, so they are the context's size only if there was one round.
        draft.context_tokens = match last {
            Some(last) => prompt_tokens(|key| last[key].as_u64()),
            None => draft.usage.input_tokens.filter(|_| self.used.is_empty() && rounds.is_empty()),
        };

        // After a fallback on the server, the totals are those of the model that answered.
        if let Some(served) = last.filter(|last| last["type"] == "fallback_message").map(|last| &last["model"]) {
            draft.served_by = served.as_str().map(str::to_owned).or(draft.served_by.take());
            if rounds.iter().any(|round| round["type"] == "message" && round["model"] != *served) {
                draft.leave_uncounted("the tokens of a model that declined");
            }
        }
        if rounds.iter().any(|round| round["type"] == "advisor_message") || self.used.contains(&Family::ADVISOR) {
            draft.leave_uncounted("the advisor model's tokens");
        }
        // The sandbox is free beside a web tool that runs in it.
        if self.used.contains(&Family::CODE) && sandboxed_web_tools(draft.offer()).next().is_none() {
            draft.leave_uncounted("container time");
        }
        if self.has_searched && !draft.usage.server_tool_use.contains_key("webSearchRequests") {
            draft.leave_uncounted("the number of web searches");
        }
    }

    pub(super) fn stated(&self) -> Option<Json> {
        (!self.stated.is_null()).then(|| self.stated.clone().into())
    }

    /// What each model call inside the request used. Only some betas list them.
    fn rounds(&self) -> &[Value] {
        self.stated.get("iterations").and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }
}

/// `input_tokens` leaves out what was read from the cache or written to it.
fn prompt_tokens(count: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let parts = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
    parts.into_iter().filter_map(count).reduce(u64::saturating_add)
}

fn overlay(earlier: &mut Value, later: Value) {
    match (earlier, later) {
        (earlier @ (Value::Object(_) | Value::Null), Value::Object(later)) => {
            let stated = later.into_iter().filter(|(_, value)| !value.is_null());
            stated.for_each(|(key, value)| overlay(&mut earlier[key], value));
        }
        (earlier, later) => *earlier = later,
    }
}
