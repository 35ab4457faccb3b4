//! The search results that a client gives Claude to cite, on its own API and on Bedrock.
//! <https://platform.claude.com/docs/en/build-with-claude/search-results>

use serde_json::Value;

use crate::json::Json;
use crate::rejection::{Verdict, refuse, require};

/// How one wire spells these blocks.
pub(super) struct Shape {
    /// The search result that a block is, if it is one.
    result: fn(&Value) -> Option<&Value>,
    /// The blocks inside a tool's result.
    inner: fn(&Value) -> &[Value],
    /// The citations of a block that point at a search result.
    citations: fn(&Value) -> Vec<Citation<'_>>,
    result_fields: &'static str,
    text_fields: &'static str,
}

pub(super) const ANTHROPIC: Shape = Shape {
    result: |block| (block.kind() == "search_result").then_some(block),
    inner: |block| if block.kind() == "tool_result" { block.list("content") } else { &[] },
    citations: |block| {
        let cited = block.list("citations").iter().filter(|cited| cited.kind() == "search_result_location");
        let keys = ["search_result_index", "start_block_index", "end_block_index"];
        cited
            .map(|cited| Citation { source: cited.str("source"), place: keys.map(|key| cited[key].as_u64()) })
            .collect()
    },
    result_fields: "type source title content citations cache_control",
    text_fields: "type text citations cache_control",
};

pub(super) const BEDROCK: Shape = Shape {
    result: |block| block.get("searchResult"),
    inner: |block| block["toolResult"].list("content"),
    citations: |block| {
        let cited = block["citationsContent"].list("citations").iter().filter_map(|cited| {
            let location = cited["location"].get("searchResultLocation")?;
            let place = ["searchResultIndex", "start", "end"].map(|key| location[key].as_u64());
            Some(Citation { source: cited.str("source"), place })
        });
        cited.collect()
    },
    result_fields: "source title content citations",
    text_fields: "text",
};

struct Citation<'a> {
    source: &'a str,
    /// The index of the result, then the start and the end of its cited blocks.
    place: [Option<u64>; 3],
}

/// What else in a request bears on its search results.
pub(super) struct Context {
    pub(super) has_hosted_search: bool,
    pub(super) has_output_format: bool,
}

impl Shape {
    /// The latest result from `source`, with its index among all those of the conversation.
    pub(super) fn find<'a>(&self, body: &'a Value, source: &str) -> Option<(usize, &'a Value)> {
        self.all(body).into_iter().enumerate().rfind(|(_, result)| result.str("source") == source)
    }

    pub(super) fn is_used_in(&self, body: &Value) -> bool {
        !self.all(body).is_empty()
    }

    pub(super) fn check(&self, body: &Value, context: &Context) -> Verdict {
        let mut results = Vec::new();
        for (index, message) in body.list("messages").iter().enumerate() {
            for (position, block) in message.list("content").iter().enumerate() {
                let at = format!("messages.{index}.content.{position}");
                let own = self.results_in(block);
                require!(
                    own.is_empty() || message.role() == "user",
                    "invalid-role",
                    "{at}: `search_result` blocks can only be in `user` messages"
                );
                require!(
                    own.is_empty() || own.len() >= (self.inner)(block).len(),
                    "invalid-value",
                    "{at}: if any blocks in a tool result are of type `search_result`, all blocks must be of that type"
                );
                own.iter().try_for_each(|result| self.fields(&at, result))?;
                results.extend(own);
                require!(
                    (self.citations)(block).iter().all(|citation| citation.fits(&results)),
                    "orphan-citation",
                    "{at}: Could not find search result for citation index."
                );
            }
        }
        let citable = results.iter().filter(|result| is_citable(result)).count();
        require!(
            citable == 0 || citable == results.len(),
            "unsupported",
            "Citations must be either enabled or disabled on all `search_result` blocks."
        );
        require!(
            citable == results.len() || !context.has_hosted_search,
            "unsupported",
            "Citations must be enabled on all `search_result` blocks when the web search tool is enabled."
        );
        require!(
            citable == 0 || !context.has_output_format,
            "unsupported",
            "Citations cannot be enabled when output format is set."
        );
        Ok(())
    }

    fn all<'a>(&self, body: &'a Value) -> Vec<&'a Value> {
        let blocks = body.list("messages").iter().flat_map(|message| message.list("content"));
        blocks.flat_map(|block| self.results_in(block)).collect()
    }

    fn results_in<'a>(&self, block: &'a Value) -> Vec<&'a Value> {
        [block].into_iter().chain((self.inner)(block)).filter_map(self.result).collect()
    }

    fn fields(&self, at: &str, result: &Value) -> Verdict {
        let texts = result.list("content");
        let missing = ["source", "title"].into_iter().find(|key| !result[key].is_string());
        refuse!(key = missing, "missing-field", "{at}.search_result.{key}: Field required");
        let unknown = texts.iter().find_map(|text| text.unknown_key(self.text_fields));
        let unknown = result.unknown_key(self.result_fields).or(unknown);
        refuse!(key = unknown, "unknown-field", "{at}.search_result.{key}: Extra inputs are not permitted");
        require!(
            !texts.is_empty() && texts.iter().all(|text| !text.str("text").trim().is_empty()),
            "empty-content",
            "{at}.search_result.content: text content blocks must be non-empty"
        );
        Ok(())
    }
}

pub(super) fn is_citable(result: &Value) -> bool {
    result["citations"]["enabled"] == true
}

impl Citation<'_> {
    /// Whether it still points at blocks of the result that it was made from.
    fn fits(&self, results: &[&Value]) -> bool {
        let [Some(index), Some(start), Some(end)] = self.place else { return false };
        results.get(index as usize).is_some_and(|result| {
            let is_same = self.source.is_empty() || self.source == result.str("source");
            is_same && start < end && end <= result.list("content").len() as u64
        })
    }
}
