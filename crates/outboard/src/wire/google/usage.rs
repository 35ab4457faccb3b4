//! Reads token counts, and works out what the built-in tools did. Gemini has no counter for them.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::grounding::{Adjustments, Page};
use crate::{
    cost::ByMedium,
    json::{Json, Node, object},
    message::Usage,
    wire::{Draft, Family, Fault, Hosted},
};

#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Tokens {
    #[serde(rename = "promptTokenCount")]
    prompt: Option<u64>,
    #[serde(rename = "cachedContentTokenCount")]
    cached: Option<u64>,
    #[serde(rename = "toolUsePromptTokenCount")]
    tool_use: Option<u64>,
    #[serde(rename = "candidatesTokenCount")]
    candidates: Option<u64>,
    #[serde(rename = "thoughtsTokenCount")]
    thoughts: Option<u64>,
    #[serde(rename = "totalTokenCount")]
    total: Option<u64>,
}

impl Tokens {
    /// The figures are running totals. One that is absent is zero if the rest add up without it, and else unchanged.
    pub(super) fn update(&mut self, later: Self, draft: &mut Draft) {
        let is_whole = later.total.is_some() && later.total == sum([later.input(), later.candidates, later.thoughts]);
        let earlier = if is_whole { Self::default() } else { *self };
        *self = Self {
            prompt: later.prompt.or(earlier.prompt),
            cached: later.cached.or(self.cached),
            tool_use: later.tool_use.or(earlier.tool_use),
            candidates: later.candidates.or(earlier.candidates),
            thoughts: later.thoughts.or(earlier.thoughts),
            total: later.total.or(earlier.total),
        };
        let usage = &mut draft.usage;
        usage.input_tokens = self.input();
        usage.output_tokens = sum([self.candidates, self.thoughts, is_whole.then_some(0)]);
        usage.cache_read_tokens = self.cached;
        usage.reasoning_tokens = self.thoughts;
        usage.tool_use_tokens = self.tool_use;
        draft.context_tokens = self.prompt;
    }

    fn input(&self) -> Option<u64> {
        sum([self.prompt, self.tool_use])
    }
}

/// Reads the tier and the counts by modality. Every chunk repeats them, so only one that ends the response is read.
pub(super) fn read_details(chunk: &str, draft: &mut Draft) -> Result<(), Fault> {
    #[derive(Deserialize)]
    struct Chunk {
        #[serde(rename = "usageMetadata")]
        usage: Value,
    }

    let Chunk { usage } = serde_json::from_str(chunk)?;
    let by_medium = |lists: &[&str]| {
        let count = |modality: &str| {
            let provider_tools = lists.iter().filter_map(|list| usage[list].as_array()).flatten();
            let provider_tools = provider_tools.filter(|provider_tool| provider_tool["modality"] == modality);
            provider_tools.filter_map(|provider_tool| provider_tool["tokenCount"].as_u64()).fold(0, u64::saturating_add)
        };
        let is_stated = lists.iter().any(|list| usage[list].is_array());
        is_stated.then(|| ByMedium { audio: count("AUDIO"), image: count("IMAGE"), video: count("VIDEO") })
    };
    let media = &mut draft.bill_details.media;
    media.input = by_medium(&["promptTokensDetails", "toolUsePromptTokensDetails"]).unwrap_or(media.input);
    media.cache_read = by_medium(&["cacheTokensDetails"]).unwrap_or(media.cache_read);
    media.output = by_medium(&["candidatesTokensDetails"]).unwrap_or(media.output);
    draft.bill_details.service.note(&usage);
    Ok(())
}

fn sum<const N: usize>(counts: [Option<u64>; N]) -> Option<u64> {
    counts.into_iter().flatten().reduce(u64::saturating_add)
}

/// The hosted calls that a response showed as parts, each with its queries or URLs.
#[derive(Default)]
pub(super) struct Meter(Vec<(Family, Vec<String>)>);

impl Meter {
    pub(super) fn note(&mut self, family: Family, input: &Json) {
        self.0.push((family, strings(input, if family == Family::WEB_FETCH { "/urls" } else { "/queries" })));
    }

    /// Reports the work that only the metadata shows, and counts it all. Returns the queries of the turn so far.
    pub(super) fn end(&self, adjustments: &Adjustments, is_legacy: bool, draft: &mut Draft) -> BTreeSet<String> {
        let grounding = &adjustments.grounding;
        if let Some(queries) = &grounding.web_search_queries {
            draft.count(Usage::WEB_SEARCH_REQUESTS, distinct(queries).len() as u64);
            draft.count(Usage::GOOGLE_WEB_SEARCH_QUERIES, queries.len() as u64);
        }
        // A search beside a function call is listed again by the response that follows the function's result.
        let previous = draft.setting.previous.as_ref();
        let mut turn = BTreeSet::from_iter(previous.map(|it| strings(it, "/google/turnQueries")).unwrap_or_default());
        let listed = distinct(grounding.web_search_queries.iter().flatten().chain(&grounding.image_search_queries));
        let has = |family| draft.tool_set().find(family).is_some();
        let lister = if has(Family::MAPS) && !has(Family::WEB_SEARCH) { Family::MAPS } else { Family::WEB_SEARCH };

        for (family, name) in [(Family::WEB_SEARCH, "googleSearch"), (Family::MAPS, "googleMaps")] {
            let listed = if family == lister { &listed[..] } else { &[] };
            let new: Vec<_> = listed.iter().copied().filter(|query| !turn.contains(*query)).collect();
            let found = adjustments.output(family);
            // Fetched pages are web chunks too, but only Maps grounds without listing a query.
            let is_unlisted = family == Family::MAPS && found.is_some() && listed.is_empty() && !self.saw(family);
            let is_grounded = found.is_some() && (is_unlisted || !listed.is_empty());
            if !self.saw(family) && (is_unlisted || !new.is_empty()) {
                report(name, family, object! {"queries": Node::from_iter(new.iter().copied())}, found, false, draft);
            }
            let queries = distinct(self.asked(family).chain(new));
            bill(family, if is_legacy { is_grounded.into() } else { queries.len() as u64 }, draft);
            if is_unlisted && !is_legacy {
                draft.leave_uncounted("the number of Maps queries");
            }
            turn.extend(queries.into_iter().cloned());
        }
        self.fetches(adjustments, draft);
        self.retrievals(adjustments, draft);
        turn
    }

    fn fetches(&self, adjustments: &Adjustments, draft: &mut Draft) {
        let (family, pages) = (Family::WEB_FETCH, adjustments.pages());
        if !self.saw(family) && !pages.is_empty() {
            let input = object! {"urls": Node::from_iter(pages.iter().map(|page| &page.retrieved_url))};
            report("urlContext", family, input, adjustments.output(family), !pages.iter().any(Page::was_read), draft);
        }
        bill(family, pages.len().max(self.asked(family).count()) as u64, draft);
    }

    fn retrievals(&self, adjustments: &Adjustments, draft: &mut Draft) {
        let (family, queries) = (Family::FILE_SEARCH, &adjustments.grounding.retrieval_queries);
        let mut calls = self.0.iter().filter(|(of, _)| *of == family).count() as u64;
        if let (0, Some(found)) = (calls, adjustments.output(family)) {
            let input = object! {"queries": (!queries.is_empty()).then(|| Node::from_iter(queries))};
            report("fileSearch", family, input, Some(found), false, draft);
            calls = 1;
        }
        bill(family, calls, draft);
    }

    fn saw(&self, family: Family) -> bool {
        self.0.iter().any(|(of, _)| *of == family)
    }

    fn asked(&self, family: Family) -> impl Iterator<Item = &String> {
        self.0.iter().filter(move |(of, _)| *of == family).flat_map(|(_, asked)| asked)
    }
}

fn report(name: &str, family: Family, input: Node<'_>, found: Option<Json>, is_error: bool, draft: &mut Draft) {
    let name = draft.tool_set().find(family).map_or(name, |provider_tool| &provider_tool.kind).to_owned();
    let key = draft.key(None);
    draft.start(Hosted { key: key.clone(), name, family, provider_tool: None, input: input.to_json() });
    draft.finish(&key, found.unwrap_or_else(|| Node::Array(Vec::new()).to_json()), is_error);
}

/// Vertex's other search and retrieval tools have fees of their own, so they must not be priced as Google's.
fn bill(family: Family, count: u64, draft: &mut Draft) {
    draft.bill(family, count);
    let is_googles = |kind: &str| ["google", "url", "file"].iter().any(|prefix| kind.starts_with(prefix));
    if let Some(provider_tool) =
        draft.setting.tool_set.find(family).filter(|provider_tool| !is_googles(&provider_tool.kind))
    {
        draft.fees.insert(provider_tool.name.clone(), provider_tool.kind.clone());
    }
}

/// How many queries of one call are billed.
pub(super) fn queries(input: &Json) -> u64 {
    distinct(&strings(input, "/queries")).len() as u64
}

/// The queries that are not empty, each once, in their order.
fn distinct<'a>(queries: impl IntoIterator<Item = &'a String>) -> Vec<&'a String> {
    let mut seen = BTreeSet::new();
    queries.into_iter().filter(|query| !query.trim().is_empty() && seen.insert(*query)).collect()
}

fn strings(json: &Json, pointer: &str) -> Vec<String> {
    json.to_value().pointer(pointer).and_then(|list| Vec::deserialize(list).ok()).unwrap_or_default()
}
