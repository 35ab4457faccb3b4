//! Counts hosted work. Most hosts show no calls on this wire, so a search that is not counted stays unknown.

use serde_json::{Value, value::RawValue};

use crate::{
    json::Json,
    message::Usage,
    wire::{Draft, Family, charge, openai},
};

#[derive(Default)]
pub(super) struct Meter {
    stated: Option<Json>,
}

impl Meter {
    /// A stream's figures are running totals, so the last one holds.
    pub(super) fn update(&mut self, usage: &RawValue, draft: &mut Draft) {
        openai::usage::read(&self.stated.insert(usage.into()).to_value(), draft);
    }

    pub(super) fn stated(&self) -> Option<&Json> {
        self.stated.as_ref()
    }

    /// `executed` has the family of each call that was shown. `metadata` is the message's `provider_metadata`.
    pub(super) fn end(&self, executed: &[Family], metadata: Option<&Json>, draft: &mut Draft) {
        let usage = self.stated.as_ref().map_or(Value::Null, Json::to_value);
        let declared = draft.tool_set().find(Family::WEB_SEARCH);
        let (may_search, shows_searches) =
            (declared.is_some(), declared.is_some_and(|provider_tool| provider_tool.kind == "browser_search"));

        for (family, counter) in
            [(Family::WEB_SEARCH, Usage::WEB_SEARCH_REQUESTS), (Family::WEB_FETCH, Usage::WEB_FETCH_REQUESTS)]
        {
            let shown = executed.iter().filter(|ran| **ran == family).count() as u64;
            let shown = (shown > 0 || shows_searches && family == Family::WEB_SEARCH).then_some(shown);
            if let Some(count) = openai::usage::billed(&usage, family).or(shown) {
                draft.count(counter, count);
                draft.bill(family, count);
            }
        }
        if let Some(metadata) = metadata {
            read_gateway(&metadata.to_value()["gateway"], draft);
        }
        if executed.contains(&Family::CODE) {
            draft.leave_uncounted("container time");
        }
        let searches = draft.usage.server_tool_use.get(Usage::WEB_SEARCH_REQUESTS).copied();
        if searches.is_none() && (may_search || !draft.sources.is_empty()) {
            draft.leave_uncounted("the number of web searches");
        }
        let has_one_round =
            executed.is_empty() && searches.map_or(!may_search && draft.sources.is_empty(), |count| count == 0);
        draft.context_tokens = draft.usage.input_tokens.filter(|_| has_one_round);
    }
}

/// Vercel's gateway hides the runs of its own tools, and gives only the number of each.
fn read_gateway(gateway: &Value, draft: &mut Draft) {
    draft.stated_cost = draft.stated_cost.or_else(|| charge::dollars(&gateway["cost"]));
    let add = |draft: &mut Draft, counter: &str, count: u64| {
        let total = draft.usage.server_tool_use.entry(counter.into()).or_default();
        *total = total.saturating_add(count);
    };
    if let Some(count) = gateway["billableWebSearchCalls"].as_u64().filter(|count| *count > 0) {
        add(draft, Usage::WEB_SEARCH_REQUESTS, count);
        draft.bill(Family::WEB_SEARCH, count);
    }
    for (tool, count) in gateway["gatewayToolCalls"].as_object().into_iter().flatten() {
        let (Some(count), kind) = (count.as_u64(), format!("vercel:{tool}")) else { continue };
        let provider_tool = draft.tool_set().provider_tools.iter().find(|provider_tool| provider_tool.kind == kind);
        let name = provider_tool.map_or(&kind, |provider_tool| &provider_tool.name).clone();
        draft.fees.insert(name.clone(), tool.clone());
        draft.usage.server_tool_requests.insert(name, count);
        match Family::of(&kind) {
            Family::WEB_SEARCH => add(draft, Usage::WEB_SEARCH_REQUESTS, count),
            Family::WEB_FETCH => add(draft, Usage::WEB_FETCH_REQUESTS, count),
            _ => {}
        }
    }
}
