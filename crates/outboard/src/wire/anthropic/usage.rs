//! Reads token counts and hosted tool counters.

use serde_json::{Value, value::RawValue};

use super::sandboxed_web_tools;
use crate::{
    cost::ModelCall,
    json::Json,
    message::Usage,
    wire::{Draft, Family, Fault, camel_case, charge},
};

#[derive(Default)]
pub(super) struct Meter {
    /// An object, once there is any.
    stated: Value,
    used: Vec<Family>,
    has_searched: bool,
    was_advised: bool,
}

impl Meter {
    /// Notes that a hosted tool of `family` ran.
    pub(super) fn note(&mut self, family: Family) {
        self.used.push(family);
    }

    /// A failed search or consultation is free, so only one that worked has to have a count.
    pub(super) fn note_success(&mut self, family: Family) {
        self.has_searched |= family == Family::WEB_SEARCH;
        self.was_advised |= family == Family::ADVISOR;
    }

    /// A stream's figures are running totals: a later value replaces an earlier one, and an absent one changes nothing.
    pub(super) fn update(&mut self, usage: &RawValue, draft: &mut Draft) -> Result<(), Fault> {
        overlay(&mut self.stated, Value::Object(serde_json::from_str(usage.get())?));
        let stated = &self.stated;
        self.count_tokens(draft);
        draft.bill_details.service.note(stated);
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

    /// The totals cover only the model that answered. They leave out compaction, an advisor and a model that declined.
    fn count_tokens(&self, draft: &mut Draft) {
        let last = self.last_round();
        let fallback = last.filter(|last| last["type"] == "fallback_message").map(|last| &last["model"]);
        draft.served_by = fallback.and_then(Value::as_str).map(str::to_owned).or(draft.served_by.take());
        let is_in_totals = |round: &Value| is_answer(round) && fallback.is_none_or(|served| round["model"] == *served);

        let advisor = draft.tool_set().find(Family::ADVISOR).and_then(|provider_tool| provider_tool.text("/model"));
        let others = self.rounds().iter().filter(|round| !is_in_totals(round)).map(|round| {
            let is_for_tool = round["type"] == "advisor_message";
            let model = round["model"].as_str().map(str::to_owned).or_else(|| advisor.clone().filter(|_| is_for_tool));
            ModelCall { model, usage: tokens(round), is_for_tool, ..ModelCall::default() }
        });
        let answer = ModelCall {
            model: draft.served_by.clone(),
            usage: tokens(&self.stated),
            context_tokens: last.and_then(|last| tokens(last).input_tokens),
            ..ModelCall::default()
        };
        let calls: Vec<_> = others.chain([answer]).collect();
        let Usage { server_tool_use, server_tool_requests, .. } = std::mem::take(&mut draft.usage);
        draft.usage = Usage { server_tool_use, server_tool_requests, ..calls.iter().map(|call| &call.usage).sum() };
        draft.bill_details.calls = if calls.len() > 1 || draft.served_by.is_some() { calls } else { Vec::new() };
    }

    pub(super) fn end(&self, draft: &mut Draft) {
        let rounds = self.rounds();
        // The totals are sums over the server's rounds, so they are the context's size only if there was one round.
        draft.context_tokens = match self.last_round() {
            Some(last) => tokens(last).input_tokens,
            None => draft.usage.input_tokens.filter(|_| self.used.is_empty() && rounds.is_empty()),
        };

        if self.was_advised && rounds.iter().all(|round| round["type"] != "advisor_message") {
            draft.leave_uncounted("the advisor model's tokens");
        }
        if draft.served_by.is_some() && rounds.is_empty() {
            draft.leave_uncounted("the tokens of a model that declined");
        }
        // The sandbox is free beside a web tool that runs in it.
        if self.used.contains(&Family::CODE) && sandboxed_web_tools(draft.tool_set()).next().is_none() {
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

    fn last_round(&self) -> Option<&Value> {
        self.rounds().iter().rfind(|round| is_answer(round))
    }
}

/// Whether a model worked on the answer in this round, as opposed to advising or summarising.
fn is_answer(round: &Value) -> bool {
    round["type"] == "message" || round["type"] == "fallback_message"
}

/// The counts of the totals or of one round.
fn tokens(stated: &Value) -> Usage {
    // `input_tokens` leaves out what was read from the cache or written to it.
    let input =
        ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"].map(|key| stated[key].as_u64());
    Usage {
        input_tokens: input.into_iter().flatten().reduce(u64::saturating_add),
        output_tokens: stated["output_tokens"].as_u64(),
        cache_read_tokens: input[1],
        cache_write_tokens: input[2],
        cache_write_1h_tokens: stated["cache_creation"]["ephemeral_1h_input_tokens"]
            .as_u64()
            .filter(|count| *count > 0),
        reasoning_tokens: stated["output_tokens_details"]["thinking_tokens"].as_u64(),
        ..Usage::default()
    }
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
