//! Exa's search and contents APIs.

use serde::Deserialize;

use super::{
    client::{Client, KeyHeader},
    vendor::{Operation, Vendor},
};
use crate::{
    cost::Usd,
    error::{ErrorKind, Result},
    json::{Node, object},
    message::Page,
    tool::{
        rest::or_empty,
        search::service::{Fetch, Found, MAX_RESULTS, MAX_TEXT_BYTES, Query},
    },
};

pub(super) static EXA: Vendor = Vendor {
    name: "exa",
    title: "Exa",
    base_url: Some("https://api.exa.ai"),
    base_variable: "EXA_BASE_URL",
    key_variable: Some("EXA_API_KEY"),
    key_header: KeyHeader::Named("x-api-key"),
    classify: |_, tag| REFUSALS.contains(&tag).then_some(ErrorKind::Rejected),
    search: Operation { cents_per_thousand: 7_00, run: |client, query| Box::pin(search(client, query)) },
    fetch: Some(Operation { cents_per_thousand: 1_00, run: |client, page| Box::pin(fetch(client, page)) }),
};

const MAX_DOMAINS: usize = 1_000;

/// The tags that are about the query or the page, though some come with the 403 of a refused account.
const REFUSALS: &[&str] =
    &["CONTENT_FILTER_ERROR", "CRAWL_NOT_FOUND", "ROBOTS_FILTER_FAILED", "SOURCE_NOT_AVAILABLE", "UNSUPPORTED_URL"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    results: Vec<Hit>,
    #[serde(default, deserialize_with = "or_empty")]
    statuses: Vec<Status>,
    cost_dollars: Option<Dollars>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hit {
    url: Option<String>,
    title: Option<String>,
    published_date: Option<String>,
    text: Option<String>,
    highlights: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Status {
    error: Option<CrawlError>,
}

#[derive(Deserialize)]
struct CrawlError {
    tag: Option<String>,
}

#[derive(Deserialize)]
struct Dollars {
    total: Option<f64>,
}

async fn search(client: &Client, query: &Query) -> Result<Found> {
    let allowed = query.domains.allowed_for_service(MAX_DOMAINS);
    let allowed = Vec::from_iter(allowed.into_iter().map(|prefix| prefix.host + &prefix.path));
    let blocked = query.domains.blocked_hosts(if allowed.is_empty() { MAX_DOMAINS } else { 0 });
    // The base price covers ten results, which leaves more after ours are filtered.
    let count = if query.domains.is_empty() { query.count.clamp(1, MAX_RESULTS) } else { MAX_RESULTS };
    let body = object! {
        "query": query.text.as_str(),
        "numResults": count as u64,
        "includeDomains": (!allowed.is_empty()).then(|| Node::from_iter(allowed)),
        "excludeDomains": (!blocked.is_empty()).then(|| Node::from_iter(blocked)),
        "userLocation": query.country.as_deref().filter(|code| code.len() == 2).map(str::to_ascii_uppercase),
        "contents": object! {"highlights": true},
    };
    Ok(client.post::<Reply>("/search", body).await?.into())
}

async fn fetch(client: &Client, page: &Fetch) -> Result<Found> {
    // One more than we keep, so that a page that is cut gets our mark for it.
    let text = object! {"maxCharacters": MAX_TEXT_BYTES as u64 + 1};
    let body = object! {"urls": Node::from_iter([page.url.as_str()]), "text": text};
    let reply: Reply = client.post("/contents", body).await?;
    let Some(error) = reply.statuses.iter().find_map(|status| status.error.as_ref()) else { return Ok(reply.into()) };
    let tag = error.tag.as_deref().unwrap_or_default();
    let kind = if REFUSALS.contains(&tag) { ErrorKind::Rejected } else { ErrorKind::Unavailable };
    Err(client.failure(kind, "could not read the page", tag))
}

impl From<Reply> for Found {
    fn from(reply: Reply) -> Self {
        let pages = reply.results.into_iter().map(|hit| {
            let snippet = hit.highlights.map(|highlights| highlights.join("\n"));
            Page { url: hit.url, title: hit.title, snippet, text: hit.text, date: hit.published_date }
        });
        Self { pages: pages.collect(), cost: reply.cost_dollars.and_then(|dollars| Usd::from_f64(dollars.total?)) }
    }
}
