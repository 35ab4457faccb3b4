//! Calls a service, and holds what goes in and comes out to the same rules whichever service it is.

use std::{collections::HashSet, time::Duration};

use super::{
    domains::Domains,
    service::{Fetch, Found, MAX_RESULTS, MAX_TEXT_BYTES, Query, Service, ServiceFuture, WEB_FETCH, WEB_SEARCH},
    web_url,
};
use crate::{
    cost::Usd,
    error::{Error, ErrorKind, Result},
    message::Page,
    text::clip,
    tool::rest::Lost,
};

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_QUERY_BYTES: usize = 2_000;
const MAX_TITLE_BYTES: usize = 300;
const MAX_DATE_BYTES: usize = 50;
const MAX_SNIPPET_BYTES: usize = 2_400;

/// Marks the error of a use that was paid for all the same, with its cost if that is known.
struct Billed(Option<Usd>);

/// What a [`search`] or [`fetch`] that failed with `error` cost, if that is known.
pub(crate) fn cost_of_failure(error: &Error) -> Option<Usd> {
    error.detail::<Billed>().map_or(Some(Usd::ZERO), |billed| billed.0)
}

/// Gives at most `query.count` pages. Each has a URL of its own that the domain lists allow, and no `text`.
pub(crate) async fn search(service: &dyn Service, query: &Query) -> Result<Found> {
    query.domains.check()?;
    let text = query.text.trim();
    if text.is_empty() || text.len() > MAX_QUERY_BYTES {
        return Err(Error::new(ErrorKind::Rejected, format!("a query must have 1 to {MAX_QUERY_BYTES} bytes")));
    }
    let query = Query { text: text.into(), count: query.count.clamp(1, MAX_RESULTS), ..query.clone() };
    let found = priced(service, WEB_SEARCH, service.search(&query)).await?;

    let mut seen = HashSet::new();
    let pages = found.pages.into_iter().filter_map(|page| {
        let url = allowed(page.url.as_deref()?, &query.domains).ok().filter(|url| seen.insert(url.clone()))?;
        let snippet = bounded(page.snippet.as_deref(), MAX_SNIPPET_BYTES);
        let snippet = snippet.or_else(|| bounded(page.text.as_deref(), MAX_SNIPPET_BYTES));
        Some(Page { snippet, ..labelled(url, &page) })
    });
    Ok(Found { pages: pages.take(query.count).collect(), cost: found.cost })
}

/// Gives exactly one page, which has text and a URL that the domain lists allow.
pub(crate) async fn fetch(service: &dyn Service, wanted: &Fetch) -> Result<Found> {
    wanted.domains.check()?;
    let wanted = Fetch { url: allowed(&wanted.url, &wanted.domains)?, ..wanted.clone() };
    let found = priced(service, WEB_FETCH, service.fetch(&wanted)).await?;

    let refused = |why: &str| Error::new(ErrorKind::Rejected, why).with_detail(Billed(found.cost));
    let page = found.pages.into_iter().next().unwrap_or_default();
    let url = page.url.as_deref().filter(|url| !url.is_empty()).unwrap_or(&wanted.url);
    let url = allowed(url, &wanted.domains).map_err(|why| refused("the page redirects elsewhere").caused_by(why))?;
    let text = bounded(page.text.as_deref(), MAX_TEXT_BYTES).ok_or_else(|| refused("the page has no text"))?;
    Ok(Found { pages: vec![Page { text: Some(text), ..labelled(url, &page) }], cost: found.cost })
}

async fn priced(service: &dyn Service, preset: &str, work: ServiceFuture<'_>) -> Result<Found> {
    let price = service.price(preset);
    let late = || Error::new(ErrorKind::Unavailable, format!("{} did not answer in time", service.name()));
    match tokio::time::timeout(TIMEOUT, work).await.unwrap_or_else(|_| Err(late().with_detail(Lost))) {
        Ok(found) => Ok(Found { cost: found.cost.or(price), ..found }),
        Err(error) if error.detail::<Lost>().is_some() && price != Some(Usd::ZERO) => {
            Err(error.with_detail(Billed(None)))
        }
        Err(error) => Err(error),
    }
}

/// `text` in the form that was checked, so that no other parser reads another host from it.
fn allowed(text: &str, domains: &Domains) -> Result<String> {
    let url = web_url::parse(text)?;
    if !domains.allows(url.as_str()) {
        return Err(Error::new(ErrorKind::Rejected, "the URL is outside the allowed domains"));
    }
    let is_bare_origin = url.as_str().strip_suffix('/') == Some(text);
    Ok(if is_bare_origin { text.into() } else { url.into() })
}

/// A page with only its URL, title and date.
fn labelled(url: String, page: &Page) -> Page {
    let line = |text: &Option<String>, limit| Some(bounded(text.as_deref(), limit)?.replace(char::is_control, " "));
    let (title, date) = (line(&page.title, MAX_TITLE_BYTES), line(&page.date, MAX_DATE_BYTES));
    Page { url: Some(url), title, date, ..Page::default() }
}

fn bounded(text: Option<&str>, limit: usize) -> Option<String> {
    text.map(str::trim).filter(|text| !text.is_empty()).map(|text| clip(text, limit).into_owned())
}
