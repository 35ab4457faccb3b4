//! Brave's Web Search API.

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
        search::{
            domains::Domains,
            service::{Found, Query},
        },
    },
};

pub(super) static BRAVE: Vendor = Vendor {
    name: "brave",
    title: "Brave",
    base_url: Some("https://api.search.brave.com"),
    base_variable: "BRAVE_BASE_URL",
    key_variable: Some("BRAVE_API_KEY"),
    key_header: KeyHeader::Named("x-subscription-token"),
    classify,
    search: Operation { cents_per_thousand: 5_00, run: |client, query| Box::pin(search(client, query)) },
    fetch: None,
};

const MAX_QUERY_CHARS: usize = 400;
const MAX_QUERY_WORDS: usize = 50;
const MAX_COUNT: usize = 20;
/// The rules travel in the URL, which must stay short.
const MAX_RULES: usize = 50;

/// Brave refuses a search for any other country.
const COUNTRIES: &str =
    "AR AT AU BE BR CA CH CL CN DE DK ES FI FR GB HK ID IN IT JP KR MX MY NL NO NZ PH PL PT RU SA SE TR TW US ZA";

#[derive(Deserialize)]
struct Reply {
    /// Left out when nothing was found.
    #[serde(default, deserialize_with = "or_empty")]
    web: Web,
}

#[derive(Default, Deserialize)]
struct Web {
    #[serde(default, deserialize_with = "or_empty")]
    results: Vec<Hit>,
}

#[derive(Deserialize)]
struct Hit {
    url: Option<String>,
    title: Option<String>,
    description: Option<String>,
    page_age: Option<String>,
    age: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    extra_snippets: Vec<String>,
}

/// A wrong key is a 422 and a key of another plan a 400, like a bad query.
fn classify(_: u16, code: &str) -> Option<ErrorKind> {
    let is_about_account = code.starts_with("SUBSCRIPTION_")
        || matches!(code, "OPTION_NOT_IN_PLAN" | "RESOURCE_NOT_ALLOWED" | "QUOTA_LIMITED" | "USAGE_LIMIT_EXCEEDED");
    is_about_account.then_some(ErrorKind::Credentials)
}

async fn search(client: &Client, query: &Query) -> Result<Found> {
    if query.text.chars().count() > MAX_QUERY_CHARS || query.text.split_whitespace().count() > MAX_QUERY_WORDS {
        let message = format!("a query may have at most {MAX_QUERY_CHARS} characters and {MAX_QUERY_WORDS} words");
        return Err(Error::new(ErrorKind::Rejected, message));
    }
    // More results cost no more, and leave enough after ours are filtered.
    let count = if query.domains.is_empty() { query.count.clamp(1, MAX_COUNT) } else { MAX_COUNT };
    let mut parameters = vec![
        ("q", query.text.clone()),
        ("count", count.to_string()),
        ("result_filter", "web".into()),
        ("text_decorations", "false".into()),
        ("extra_snippets", "true".into()),
    ];
    let country = query.country.as_deref().unwrap_or_default();
    let country = COUNTRIES.split(' ').find(|known| known.eq_ignore_ascii_case(country));
    parameters.extend(country.map(|country| ("country", country.into())));
    parameters.extend(goggles(&query.domains).map(|rules| ("goggles", rules)));

    let reply: Reply = client.get("/res/v1/web/search", &parameters).await?;
    Ok(Found::new(reply.web.results.into_iter().map(|hit| {
        let snippet = Vec::from_iter(hit.description.into_iter().chain(hit.extra_snippets)).join("\n");
        Page { url: hit.url, title: hit.title, snippet: Some(snippet), text: None, date: hit.page_age.or(hit.age) }
    })))
}

/// The domain lists as inline ranking rules. A bare `$discard` drops whatever no other rule matches.
fn goggles(domains: &Domains) -> Option<String> {
    let allowed = domains.allowed_for_service(MAX_RULES);
    let mut rules = Vec::from_iter((!allowed.is_empty()).then(|| "$discard".to_owned()));
    rules.extend(allowed.iter().map(|prefix| format!("{}$site={}", prefix.path, prefix.host)));
    rules.extend(domains.blocked_hosts(MAX_RULES - allowed.len()).iter().map(|host| format!("$discard,site={host}")));
    (!rules.is_empty()).then(|| rules.join("\n"))
}
