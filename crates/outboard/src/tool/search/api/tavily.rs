//! Tavily's search and extract APIs.

use serde::Deserialize;

use super::{
    client::{Client, KeyHeader},
    vendor::{Operation, Vendor, per_thousand},
};
use crate::{
    error::{Error, ErrorKind, Result},
    json::{Node, object},
    message::Page,
    tool::{
        rest::or_empty,
        search::service::{Fetch, Found, Query},
    },
};

/// The price of a thousand credits. A basic search uses one, and so do five fetches.
const CREDIT_CENTS: u64 = 8_00;

pub(super) static TAVILY: Vendor = Vendor {
    name: "tavily",
    title: "Tavily",
    base_url: Some("https://api.tavily.com"),
    base_variable: "TAVILY_BASE_URL",
    key_variable: Some("TAVILY_API_KEY"),
    key_header: KeyHeader::Bearer,
    // The limits of the plan and of pay-as-you-go.
    classify: |status, _| matches!(status, 432 | 433).then_some(ErrorKind::Credentials),
    search: Operation { cents_per_thousand: CREDIT_CENTS, run: |client, query| Box::pin(search(client, query)) },
    fetch: Some(Operation { cents_per_thousand: CREDIT_CENTS / 5, run: |client, page| Box::pin(fetch(client, page)) }),
};

const MAX_QUERY_CHARS: usize = 400;
const MAX_COUNT: usize = 20;
const MAX_ALLOWED: usize = 300;
const MAX_BLOCKED: usize = 150;

#[derive(Deserialize)]
struct Reply {
    results: Vec<Hit>,
    #[serde(default, deserialize_with = "or_empty")]
    failed_results: Vec<Failed>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Hit {
    url: Option<String>,
    title: Option<String>,
    content: Option<String>,
    raw_content: Option<String>,
    published_date: Option<String>,
}

#[derive(Deserialize)]
struct Failed {
    error: Option<String>,
}

#[derive(Deserialize)]
struct Usage {
    credits: Option<f64>,
}

/// The country is not sent: Tavily wants its English name, from a list of its own.
async fn search(client: &Client, query: &Query) -> Result<Found> {
    if query.text.chars().count() > MAX_QUERY_CHARS {
        return Err(Error::new(ErrorKind::Rejected, format!("a query may have at most {MAX_QUERY_CHARS} characters")));
    }
    let (allowed, blocked) = (query.domains.allowed_for_service(MAX_ALLOWED), query.domains.blocked_hosts(MAX_BLOCKED));
    // More results cost no more, and leave enough after ours are filtered.
    let count = if query.domains.is_empty() { query.count.clamp(1, MAX_COUNT) } else { MAX_COUNT };
    let body = object! {
        "query": query.text.as_str(),
        "max_results": count as u64,
        "search_depth": "basic",
        // Without the mode, the list may only rank the results.
        "include_domains_mode": (!allowed.is_empty()).then_some("restrict"),
        "include_domains": (!allowed.is_empty()).then(|| Node::from_iter(allowed.into_iter().map(|site| site.host))),
        "exclude_domains": (!blocked.is_empty()).then(|| Node::from_iter(blocked)),
        "include_published_date": true,
        "include_usage": true,
    };
    let reply: Reply = client.post("/search", body).await?;
    let credits = reply.usage.and_then(|usage| usage.credits);
    let cost = credits.map(|credits| per_thousand(CREDIT_CENTS).times(credits.ceil() as u64));
    Ok(Found { cost, ..Found::new(reply.results.into_iter().map(Page::from)) })
}

/// Tavily's own count says no credit four times and then one, so each fetch is billed at the price instead.
async fn fetch(client: &Client, page: &Fetch) -> Result<Found> {
    let body = object! {"urls": Node::from_iter([page.url.as_str()]), "extract_depth": "basic", "format": "markdown"};
    let reply: Reply = client.post("/extract", body).await?;
    if reply.results.is_empty() {
        // The reason is prose, so a page that is gone cannot be told from one that another way could read.
        let reason = reply.failed_results.into_iter().find_map(|failed| failed.error).unwrap_or_default();
        return Err(client.failure(ErrorKind::Unavailable, "could not read the page", &reason));
    }
    Ok(Found::new(reply.results.into_iter().map(Page::from)))
}

impl From<Hit> for Page {
    fn from(hit: Hit) -> Self {
        Self { url: hit.url, title: hit.title, snippet: hit.content, text: hit.raw_content, date: hit.published_date }
    }
}
