//! The search API of the user's own SearXNG instance.

use serde::Deserialize;

use super::{
    client::{Client, KeyHeader},
    vendor::{Operation, Vendor},
};
use crate::{
    error::{Error, ErrorKind, Result},
    message::Page,
    tool::{
        rest::or_empty,
        search::service::{Found, Query},
    },
};

pub(super) static SEARXNG: Vendor = Vendor {
    name: "searxng",
    title: "SearXNG",
    base_url: None,
    base_variable: "SEARXNG_BASE_URL",
    key_variable: None,
    key_header: KeyHeader::Bearer,
    classify: |_, _| None,
    search: Operation { cents_per_thousand: 0, run: |client, query| Box::pin(search(client, query)) },
    fetch: None,
};

/// The engines behind it count each `site:` against their limit on words.
const MAX_SITES: usize = 5;

#[derive(Deserialize)]
struct Reply {
    results: Vec<Hit>,
    /// Each is a name and a reason.
    #[serde(default, deserialize_with = "or_empty")]
    unresponsive_engines: Vec<Vec<Option<String>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hit {
    url: Option<String>,
    title: Option<String>,
    content: Option<String>,
    published_date: Option<String>,
}

async fn search(client: &Client, query: &Query) -> Result<Found> {
    let mut text = without_commands(&query.text);
    if text.is_empty() {
        return Err(Error::new(ErrorKind::Rejected, "the query has no words"));
    }
    let sites = query.domains.allowed_for_service(MAX_SITES);
    for (index, site) in sites.iter().enumerate() {
        text += &format!("{} site:{}{}", if index == 0 { "" } else { " OR" }, site.host, site.path);
    }
    let reply: Reply = client.get("/search", &[("q", text), ("format", "json".into())]).await.map_err(advised)?;
    if reply.results.is_empty() && !reply.unresponsive_engines.is_empty() {
        let engines = reply.unresponsive_engines.into_iter();
        let engines = engines.map(|engine| Vec::from_iter(engine.into_iter().flatten()).join(": "));
        let engines = Vec::from_iter(engines).join(", ");
        return Err(client.failure(ErrorKind::Unavailable, "found nothing, and engines failed", &engines));
    }
    Ok(Found::new(reply.results.into_iter().map(|hit| Page {
        url: hit.url,
        title: hit.title,
        snippet: hit.content,
        text: None,
        date: hit.published_date,
    })))
}

/// A word that starts with `!` picks an engine or redirects to another site, `:` picks a language and `<` a time-out.
fn without_commands(text: &str) -> String {
    // Python, which splits the query, takes some control characters for white space.
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let words = words.map(|word| word.trim_start_matches(['!', ':', '<'])).filter(|word| !word.is_empty());
    Vec::from_iter(words).join(" ")
}

fn advised(error: Error) -> Error {
    if error.status() != Some(403) {
        return error;
    }
    let message = "SearXNG answered 403: add `json` to `search.formats` in its settings.yml";
    Error::new(error.kind(), message).with_status(error.status())
}
