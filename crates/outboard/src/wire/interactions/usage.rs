//! Reads token counts, and counts what the built-in tools did.

use serde::Deserialize;

use crate::{
    cost::ByMedium,
    json::Json,
    message::Usage,
    wire::{Draft, Family, google},
};

/// A snapshot, which replaces any earlier one.
#[derive(Default, Deserialize)]
pub(super) struct Counts {
    total_input_tokens: Option<u64>,
    total_cached_tokens: Option<u64>,
    total_tool_use_tokens: Option<u64>,
    total_output_tokens: Option<u64>,
    total_thought_tokens: Option<u64>,
    input_tokens_by_modality: Option<Vec<Share>>,
    tool_use_tokens_by_modality: Option<Vec<Share>>,
    cached_tokens_by_modality: Option<Vec<Share>>,
    output_tokens_by_modality: Option<Vec<Share>>,
    grounding_tool_count: Option<Vec<ToolCount>>,
}

#[derive(Deserialize)]
struct Share {
    modality: Option<String>,
    tokens: Option<u64>,
}

#[derive(Deserialize)]
struct ToolCount {
    #[serde(rename = "type")]
    kind: Option<String>,
    count: Option<u64>,
}

impl Counts {
    /// Tokens of tool use and of thought are counted apart from input and output, and billed as those.
    pub(super) fn read_tokens(&self, is_agent: bool, draft: &mut Draft) {
        let sum = |counts: [Option<u64>; 2]| counts.into_iter().flatten().reduce(u64::saturating_add);
        let usage = &mut draft.usage;
        usage.input_tokens = sum([self.total_input_tokens, self.total_tool_use_tokens]);
        usage.output_tokens = sum([self.total_output_tokens, self.total_thought_tokens]);
        usage.cache_read_tokens = self.total_cached_tokens;
        usage.reasoning_tokens = self.total_thought_tokens;
        usage.tool_use_tokens = self.total_tool_use_tokens;
        // An agent's input is a sum over many prompts.
        draft.context_tokens = self.total_input_tokens.filter(|_| !is_agent);

        let media = &mut draft.bill_details.media;
        media.input = by_medium(&[&self.input_tokens_by_modality, &self.tool_use_tokens_by_modality]);
        media.cache_read = by_medium(&[&self.cached_tokens_by_modality]);
        media.output = by_medium(&[&self.output_tokens_by_modality]);
    }

    /// Counts the uses of each tool: by Google's own figure where it gives one, else from the inputs of the `calls`.
    pub(super) fn read_tools(&self, calls: &[(&str, &Json)], is_agent: bool, draft: &mut Draft) {
        let inputs = |kind: &'static str| calls.iter().filter(move |(of, _)| *of == kind).map(|(_, input)| *input);
        for (kind, family) in [("google_search", Family::WEB_SEARCH), ("google_maps", Family::MAPS)] {
            let (stated, seen) = (self.stated(kind), queries(inputs(kind)).len() as u64);
            let count = stated.unwrap_or(seen);
            draft.bill(family, if google::is_legacy(draft.model()) { count.min(1) } else { count });
            if family == Family::WEB_SEARCH && count > 0 {
                draft.count(Usage::WEB_SEARCH_REQUESTS, count);
                draft.count(Usage::GOOGLE_WEB_SEARCH_QUERIES, count);
            }
            // An agent searches by default, and does not show every search.
            let may_have_searched = inputs(kind).next().is_some() || is_agent && family == Family::WEB_SEARCH;
            if stated.is_none() && seen == 0 && may_have_searched {
                draft.leave_uncounted(&format!("the number of {kind} queries"));
            }
        }
        let pages: usize = inputs("url_context").map(|input| strings(input, "urls").len()).sum();
        draft.bill(Family::WEB_FETCH, pages as u64);
        draft.bill(Family::FILE_SEARCH, inputs("file_search").count() as u64);
        if self.stated("retrieval").unwrap_or(0) > 0 || inputs("retrieval").next().is_some() {
            draft.leave_uncounted("retrieval");
        }
    }

    fn stated(&self, kind: &str) -> Option<u64> {
        let counts = self.grounding_tool_count.iter().flatten().filter(|it| it.kind.as_deref() == Some(kind));
        counts.filter_map(|it| it.count).reduce(u64::saturating_add)
    }
}

fn by_medium(lists: &[&Option<Vec<Share>>]) -> ByMedium {
    let count = |modality: &str| {
        let shares = lists.iter().copied().flatten().flatten().filter(|it| it.modality.as_deref() == Some(modality));
        shares.filter_map(|share| share.tokens).fold(0, u64::saturating_add)
    };
    ByMedium { audio: count("audio"), image: count("image"), video: count("video") }
}

/// The queries of these calls that are billed: those that are not empty, each once.
pub(super) fn queries<'a>(inputs: impl IntoIterator<Item = &'a Json>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let all = inputs.into_iter().flat_map(|input| strings(input, "queries"));
    all.filter(|query| !query.trim().is_empty() && seen.insert(query.clone())).collect()
}

fn strings(input: &Json, key: &str) -> Vec<String> {
    Vec::deserialize(&input.to_value()[key]).unwrap_or_default()
}
