//! Kimi's search and fetch, through the client that `kimi_search` and `kimi_fetch` use.

use secrecy::ExposeSecret;

use super::{
    client::{Client, KeyHeader, usual_kind},
    vendor::{Operation, Vendor, per_thousand},
};
use crate::{
    error::{Error, ErrorKind, Result},
    message::Page,
    tool::{
        kimi::{self, Kimi},
        search::service::{Fetch, Found, Query},
    },
};

const BASIC_CENTS: u64 = 2_00;
/// Only a pro search takes a list of sites.
const PRO_CENTS: u64 = 3_00;
const FETCH_CENTS: u64 = 2_00;

pub(super) static KIMI: Vendor = Vendor {
    name: "kimi",
    title: "Kimi",
    base_url: Some("https://api.moonshot.ai/v1"),
    base_variable: "MOONSHOT_BASE_URL",
    key_variable: Some("MOONSHOT_API_KEY"),
    key_header: KeyHeader::Bearer,
    classify: |_, _| None,
    search: Operation { cents_per_thousand: PRO_CENTS, run: |client, query| Box::pin(search(client, query)) },
    fetch: Some(Operation { cents_per_thousand: FETCH_CENTS, run: |client, page| Box::pin(fetch(client, page)) }),
};

const MAX_COUNT: usize = 20;
const MAX_SITES: usize = 5;

async fn search(client: &Client, query: &Query) -> Result<Found> {
    // More results cost no more, and leave enough after ours are filtered.
    let count = if query.domains.is_empty() { query.count.clamp(1, MAX_COUNT) } else { MAX_COUNT };
    let sites = query.domains.allowed_for_service(MAX_SITES);
    let cents = if sites.is_empty() { BASIC_CENTS } else { PRO_CENTS };
    let asked = kimi::Query::new(&query.text).limit(count as u8);
    let asked = sites.into_iter().fold(asked, |asked, site| asked.site(site.host));

    let hits = connect(client).search(asked).await.map_err(|error| reclassified(error, &[]))?.hits;
    let cost = per_thousand(if hits.is_empty() { 0 } else { cents });
    let pages = hits.into_iter().map(|hit| {
        let passages = hit.passages.into_iter().map(|passage| passage.text);
        let snippet = Vec::from_iter([hit.snippet].into_iter().chain(passages)).join("\n");
        Page { url: Some(hit.url), title: Some(hit.title), snippet: Some(snippet), text: None, date: Some(hit.date) }
    });
    Ok(Found::new(pages).cost(cost))
}

async fn fetch(client: &Client, wanted: &Fetch) -> Result<Found> {
    // A 403 is a URL that Kimi will not fetch, and a 404 a page with no text.
    let page = connect(client).fetch(&wanted.url).await.map_err(|error| reclassified(error, &[403, 404]))?;
    let cost = per_thousand(if page.markdown.trim().is_empty() { 0 } else { FETCH_CENTS });
    let page = Page { url: Some(page.url), title: Some(page.title), text: Some(page.markdown), ..Page::default() };
    Ok(Found::new([page]).cost(cost))
}

fn connect(client: &Client) -> Kimi {
    let kimi = Kimi::new().base_url(&client.base).transport(client.transport.clone());
    client.key.iter().fold(kimi, |kimi, key| kimi.api_key(key.expose_secret()))
}

/// Kimi's client calls every lasting failure a refusal. Here that would keep the next way from being tried.
fn reclassified(error: Error, refusals: &[u16]) -> Error {
    match error.status() {
        Some(status) if error.kind() == ErrorKind::Rejected && !refusals.contains(&status) => {
            Error::new(usual_kind(status), error.to_string()).with_status(Some(status))
        }
        _ => error,
    }
}
