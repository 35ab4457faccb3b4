//! The endpoints as functions that a model can call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Found, Hit, Kimi, Query};
use crate::{
    error::{Error, Result},
    json::Json,
    message::Usage,
    text::clip,
    tool::{Output, Tool, rest::Lost},
};

/// How much text the model is given from one call.
const MAX_TEXT_BYTES: usize = 24_000;
const MAX_LABEL_BYTES: usize = 500;
const MAX_URL_BYTES: usize = 2_000;
const MAX_HITS: usize = 20;

#[derive(Deserialize, JsonSchema)]
struct SearchInput {
    /// What to search for.
    query: String,
    /// How many results to return. The default is 5.
    #[schemars(range(min = 1, max = 20))]
    limit: Option<u8>,
}

#[derive(Deserialize, JsonSchema)]
struct ProSearchInput {
    #[serde(flatten)]
    search: SearchInput,
    /// Search only these domains.
    #[schemars(length(max = 5))]
    sites: Option<Vec<String>>,
    /// The earliest date of publication, as YYYY, YYYY-MM or YYYY-MM-DD.
    start: Option<String>,
    /// The latest date of publication, in the same form.
    end: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct FetchInput {
    /// An http or https URL.
    url: String,
}

impl From<SearchInput> for Query {
    fn from(input: SearchInput) -> Self {
        Self { limit: input.limit, ..Self::new(input.query) }
    }
}

impl From<ProSearchInput> for Query {
    fn from(ProSearchInput { search, sites, start, end }: ProSearchInput) -> Self {
        Self { is_pro: true, sites: sites.unwrap_or_default(), start, end, ..search.into() }
    }
}

impl Kimi {
    /// The function `kimi_search`. The model gets at most 24,000 bytes of snippets.
    pub fn search_tool(&self) -> Tool {
        self.searching::<SearchInput>("Searches the web. Returns titles, URLs and snippets.")
    }

    /// The function `kimi_search` in pro mode, with passages and with filters for site and date.
    pub fn pro_search_tool(&self) -> Tool {
        self.searching::<ProSearchInput>("Searches the web. Returns titles, URLs and the passages that match.")
    }

    /// The function `kimi_fetch`. The model gets the first 24,000 bytes of the page.
    pub fn fetch_tool(&self) -> Tool {
        let kimi = self.clone();
        Tool::new("kimi_fetch", "Fetches a web page as Markdown.", move |input: FetchInput| {
            let kimi = kimi.clone();
            async move {
                kimi.fetch(&input.url).await.map_or_else(failed, |mut page| {
                    shorten(&mut page.url, MAX_URL_BYTES);
                    shorten(&mut page.title, MAX_LABEL_BYTES);
                    shorten(&mut page.markdown, MAX_TEXT_BYTES);
                    billed(&page, page.usage.clone())
                })
            }
        })
    }

    fn searching<T: DeserializeOwned + JsonSchema + Into<Query>>(&self, description: &str) -> Tool {
        let kimi = self.clone();
        Tool::new("kimi_search", description, move |input: T| {
            let (kimi, query) = (kimi.clone(), input.into());
            async move {
                kimi.search(query).await.map_or_else(failed, |Found { mut hits, usage }| {
                    hits.truncate(MAX_HITS);
                    let share = MAX_TEXT_BYTES / hits.len().max(1);
                    hits.iter_mut().for_each(|hit| hit.shorten(share));
                    billed(&hits, usage)
                })
            }
        })
    }
}

/// The function for the preset `kimi_search` with these options.
pub(crate) fn search_preset(options: &[(String, Json)]) -> Result<Tool> {
    let options: Vec<_> = options.iter().map(|(name, value)| (&**name, value.get())).collect();
    match options[..] {
        [] | [("mode", r#""basic""#)] => Ok(Kimi::new().search_tool()),
        [("mode", r#""pro""#)] => Ok(Kimi::new().pro_search_tool()),
        _ => Err(Error::usage("the only option of kimi_search is `mode`: basic or pro")),
    }
}

/// The function for the preset `kimi_fetch`.
pub(crate) fn fetch_preset(options: &[(String, Json)]) -> Result<Tool> {
    if options.is_empty() { Ok(Kimi::new().fetch_tool()) } else { Err(Error::usage("kimi_fetch has no options")) }
}

impl Hit {
    fn shorten(&mut self, mut left: usize) {
        shorten(&mut self.title, MAX_LABEL_BYTES);
        shorten(&mut self.date, MAX_LABEL_BYTES);
        shorten(&mut self.url, MAX_URL_BYTES);
        let mut fit = |text: &mut String| {
            let has_room = left > 0 && !text.is_empty();
            shorten(text, left);
            left = left.saturating_sub(text.len());
            has_room
        };
        fit(&mut self.snippet);
        self.passages.retain_mut(|passage| fit(&mut passage.text));
    }
}

fn shorten(text: &mut String, limit: usize) {
    *text = clip(text, limit).into_owned();
}

fn billed(value: &impl Serialize, usage: Usage) -> Result<Output> {
    Ok(Output { vendor: Some("kimi"), ..Output::json(Json::of(value)?).usage(usage) })
}

fn failed(error: Error) -> Result<Output> {
    Ok(Output { is_unaccounted: error.detail::<Lost>().is_some(), ..Output::error(format!("{error:#}")) })
}
