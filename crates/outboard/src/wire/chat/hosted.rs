//! Hosted calls, in the form of Groq's `executed_tools`. They cannot be sent back.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{
    json::{Json, Node, object},
    message::{Block, BlockRole, Source},
    wire::{
        Draft, Family, Fault, Hosted,
        openai::{self, lenient},
        paragraphs::Boundary,
    },
};

#[derive(Deserialize)]
struct Tool {
    index: Option<usize>,
    #[serde(rename = "type")]
    kind: Option<String>,
    name: Option<String>,
    arguments: Option<Json>,
    output: Option<Json>,
    #[serde(default, deserialize_with = "lenient")]
    search_results: Option<Found>,
    #[serde(default, deserialize_with = "lenient")]
    code_results: Option<Vec<CodeResult>>,
}

#[derive(Deserialize)]
struct Found {
    results: Option<Vec<Page>>,
}

#[derive(Deserialize)]
struct Page {
    url: Option<String>,
    title: Option<String>,
}

#[derive(Deserialize)]
struct CodeResult {
    png: Option<Json>,
}

struct Run {
    key: String,
    family: Family,
    tool: Tool,
    raw: Json,
    is_open: bool,
}

#[derive(Default)]
pub(super) struct Executed(BTreeMap<usize, Run>);

impl Executed {
    /// A stream has each call twice: without its output, then whole.
    pub(super) fn add(&mut self, raw: Json, draft: &mut Draft) -> Result<(), Fault> {
        let tool: Tool = raw.decode()?;
        let index = tool.index.unwrap_or(self.0.len());
        let (key, family, is_open) = match self.0.remove(&index) {
            Some(run) => (run.key, run.family, run.is_open),
            None => {
                let call = tool.call(draft);
                let known = (call.key.clone(), call.family, true);
                draft.separate(Boundary::HostedCall);
                draft.start(call);
                known
            }
        };
        let run = self.0.entry(index).or_insert(Run { key, family, tool, raw, is_open });
        if run.tool.output.is_some() {
            run.finish(draft);
        }
        Ok(())
    }

    /// The family of each call.
    pub(super) fn families(&self) -> Vec<Family> {
        self.0.values().map(|run| run.family).collect()
    }

    /// The answer has no citations that can be resolved, so its sources are what the searches found.
    pub(super) fn sources(&self) -> impl Iterator<Item = Source> {
        let pages = self.0.values().flat_map(|run| run.tool.pages());
        pages.map(|page| Source { url: page.url.clone(), title: page.title.clone(), ..Source::default() })
    }

    pub(super) fn record(self, draft: &mut Draft) {
        for mut run in self.0.into_values() {
            run.finish(draft);
            draft.blocks_lack_hosted_calls = true;
            draft.blocks.push(Block::new(run.raw, BlockRole::Unsendable));
            for (at, _) in run.tool.code_results.iter().flatten().enumerate().filter(|(_, result)| result.png.is_some())
            {
                draft.produce_inline("image/png", &format!("/code_results/{at}/png"));
            }
        }
    }
}

impl Run {
    fn finish(&mut self, draft: &mut Draft) {
        if std::mem::take(&mut self.is_open) {
            let output = self.tool.output.as_ref();
            let pages: Vec<_> = self
                .tool
                .pages()
                .map(|page| object! {"url": page.url.as_ref(), "title": page.title.as_ref()})
                .collect();
            let results = (!pages.is_empty()).then(|| Node::from(pages));
            let is_error =
                self.family != Family::CODE && output.is_some_and(|output| output.get().starts_with("\"Error"));
            draft.finish(&self.key, object! {"results": results, "output": output}.to_json(), is_error);
        }
    }
}

impl Tool {
    fn pages(&self) -> impl Iterator<Item = &Page> {
        self.search_results.iter().flat_map(|found| found.results.iter().flatten()).filter(|page| page.url.is_some())
    }

    fn call(&self, draft: &mut Draft) -> Hosted {
        let name = self.name.clone().or_else(|| self.kind.clone()).unwrap_or_default();
        let family = Family::of_call(&name);
        // The one `browser_search` provider tool also opens pages and finds in them.
        let browser = draft.tool_set().find(Family::WEB_SEARCH).filter(|_| name.starts_with("browser."));
        let provider_tool = browser.map(|provider_tool| provider_tool.name.clone());
        let input = self.arguments.as_ref().map_or_else(Json::empty_object, |text| openai::arguments(&text.to_text()));
        Hosted { key: draft.key(None), name, family, provider_tool, input }
    }
}
