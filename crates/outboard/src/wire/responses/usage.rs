//! Counts hosted work. A count that the host states wins over the number of items.

use serde_json::{Value, value::RawValue};

use super::{hosted, item::Item};
use crate::{
    cost::ModelCall,
    json::Json,
    message::Usage,
    wire::{Draft, Family, openai},
};

/// xAI bills an X search by what it fetches: each fee, and its counter.
const X_RESULTS: [(&str, &str); 2] = [("x_posts", "x_posts_fetched"), ("x_users", "x_users_fetched")];

#[derive(Default)]
pub(super) struct Meter {
    /// The families of the calls that the provider would bill.
    billable: Vec<Family>,
    /// Searches, page opens and finds alike.
    web_calls: u64,
    fetches: u64,
    has_container: bool,
    has_work: bool,
}

impl Meter {
    /// Counts a finished hosted call.
    pub(super) fn note(&mut self, item: &Item, draft: &mut Draft) {
        let family = hosted::family(item);
        self.has_work = true;
        self.has_container |= family == Family::CODE || item.kind == "shell_call";
        if family == Family::WEB_SEARCH && item.kind != "view_image_call" {
            self.web_calls += 1;
            draft.count(Usage::WEB_SEARCH_REQUESTS, self.web_calls);
        } else if family == Family::WEB_FETCH {
            self.fetches += 1;
            draft.count(Usage::WEB_FETCH_REQUESTS, self.fetches);
        }
        // Opening a page or finding in it is free.
        let is_free =
            item.kind.starts_with("view_") || item.inner("action", "type").is_some_and(|action| action != "search");
        if family.is_metered() && !is_free && !hosted::has_failed(item) {
            self.billable.push(family);
            draft.bill(family, self.count(family));
        }
    }

    fn count(&self, family: Family) -> u64 {
        self.billable.iter().filter(|billed| **billed == family).count() as u64
    }

    pub(super) fn end(
        &self,
        usage: Option<&Json>,
        tool_usage: Option<&Json>,
        tools: Option<&RawValue>,
        draft: &mut Draft,
    ) {
        let [usage, tool_usage] = [usage, tool_usage].map(|stated| stated.map_or(Value::Null, Json::to_value));
        if draft.tool_set().find(Family::WEB_SEARCH).is_some() {
            draft.count(Usage::WEB_SEARCH_REQUESTS, self.web_calls);
            draft.bill(Family::WEB_SEARCH, self.count(Family::WEB_SEARCH));
        }
        openai::usage::read(&usage, draft);
        if self.web_calls > 0 {
            draft.count(Usage::WEB_SEARCH_REQUESTS, self.web_calls);
        }
        if let Some(searches) = tool_usage["web_search"]["num_requests"].as_u64() {
            draft.bill(Family::WEB_SEARCH, searches);
        }
        bill_images(&tool_usage["image_gen"], tools, draft);
        bill_x_results(&usage["server_side_tool_usage_details"], draft);
        if self.has_container && openai::usage::billed(&usage, Family::CODE).is_none() {
            draft.leave_uncounted("container time");
        }
        // What hosted tools read counts as input, once for each round.
        let last_round = usage["context_details"]["input_tokens"].as_u64();
        draft.context_tokens = last_round.or(draft.usage.input_tokens.filter(|_| !self.has_work));
    }
}

/// An image is billed by the tokens of the model that drew it. If nothing names that model, the tool has no price.
fn bill_images(stated: &Value, tools: Option<&RawValue>, draft: &mut Draft) {
    let mut usage = Usage::default();
    openai::usage::read_tokens(stated, &mut usage);
    if usage.input_tokens.max(usage.output_tokens) <= Some(0) {
        return;
    }
    draft.count("imageGenerationInputTokens", usage.input_tokens.unwrap_or(0));
    draft.count("imageGenerationOutputTokens", usage.output_tokens.unwrap_or(0));

    let applied: Vec<Json> = tools.and_then(|tools| serde_json::from_str(tools.get()).ok()).unwrap_or_default();
    let provider_tool = draft.tool_set().find(Family::IMAGE);
    let name = provider_tool.map_or(Family::IMAGE.name(), |provider_tool| &provider_tool.name).to_owned();
    let is_image_tool = |tool: &&Json| tool.text_at("/type").is_some_and(|kind| Family::of(&kind) == Family::IMAGE);
    let mut definitions =
        applied.iter().filter(is_image_tool).chain(provider_tool.map(|provider_tool| &provider_tool.definition));
    let Some(model) = definitions.find_map(|tool| tool.text_at("/model")).map(String::from) else {
        if !draft.usage.server_tool_requests.contains_key(&name) {
            draft.leave_uncounted("the image model's tokens");
        }
        return;
    };
    let mut media = openai::usage::media_tokens(stated);
    if stated["output_tokens_details"].is_null() {
        media.output.image = usage.output_tokens.unwrap_or(0);
    }
    let call = ModelCall { model: Some(model), usage, media, context_tokens: None, is_for_tool: true };
    draft.bill_details.tools.insert(name, call);
}

fn bill_x_results(counters: &Value, draft: &mut Draft) {
    for (fee, counter) in X_RESULTS {
        let Some(count) = counters[counter].as_u64().filter(|count| *count > 0) else { continue };
        draft.usage.server_tool_requests.insert(fee.into(), count);
        draft.fees.insert(fee.into(), fee.into());
        let searches = draft.fees.values_mut().filter(|kind| *kind == Family::X_SEARCH.name());
        searches.for_each(|kind| *kind = "x_query".into());
    }
}
