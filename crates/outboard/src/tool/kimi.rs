//! Kimi's web search and fetch. They are REST endpoints that this program calls, so they work with any model.
//!
//! ```no_run
//! use outboard::{Agent, kimi::{Kimi, Query}};
//!
//! # async fn run() -> outboard::Result<()> {
//! let kimi = Kimi::new();
//! let agent = Agent::builder().model("deepseek/deepseek-v4-pro").tool(kimi.search_tool()).tool(kimi.fetch_tool());
//!
//! let found = kimi.search(Query::new("Rust release notes").limit(3)).await?;
//! println!("{:?} {:?}", found.hits, found.usage);
//! # Ok(()) }
//! ```

mod tools;

use std::fmt;

use http::header::CONTENT_TYPE;
use secrecy::SecretString;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub(crate) use self::tools::{fetch_preset, search_preset};
use super::rest::{Call, REPLY_TIMEOUT, or_empty};
use crate::{
    error::{Error, ErrorKind, Result},
    json::{Node, object},
    message::Usage,
    provider::{self, Endpoint, transport::Transport},
    text::clip,
    variables::Variables,
    wire::{ApiError, Cause},
};

/// How long the server may search. We wait a little longer for its answer.
const SEARCH_SECONDS: u64 = REPLY_TIMEOUT.as_secs() - 10;

/// A client of the endpoints. Clones share their connections.
///
/// A call is never retried, since a lost reply may have been billed. Dropping its future cancels it.
#[derive(Clone, Default)]
#[must_use]
pub struct Kimi {
    api_key: Option<SecretString>,
    base_url: Option<String>,
    transport: Transport,
}

/// What to search for.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Query {
    text: String,
    limit: Option<u8>,
    is_pro: bool,
    sites: Vec<String>,
    start: Option<String>,
    end: Option<String>,
}

/// The results of a search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Found {
    /// The pages, best first.
    pub hits: Vec<Hit>,
    /// One billed search, or zero if nothing was found.
    pub usage: Usage,
}

/// A page that a search found. A field that Kimi left out is empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Hit {
    /// The page's title.
    #[serde(deserialize_with = "or_empty")]
    pub title: String,
    /// Its address.
    #[serde(deserialize_with = "or_empty")]
    pub url: String,
    /// When it was published.
    #[serde(deserialize_with = "or_empty", skip_serializing_if = "String::is_empty")]
    pub date: String,
    /// A summary.
    #[serde(deserialize_with = "or_empty", skip_serializing_if = "String::is_empty")]
    pub snippet: String,
    /// The parts that match the query. Only a pro search has them.
    #[serde(rename(deserialize = "chunks"), deserialize_with = "or_empty", skip_serializing_if = "Vec::is_empty")]
    pub passages: Vec<Passage>,
}

/// A part of a page that matches the query.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Passage {
    /// The words.
    #[serde(deserialize_with = "or_empty")]
    pub text: String,
    /// How well they match. Higher is better.
    #[serde(deserialize_with = "or_empty")]
    pub score: f64,
}

/// A fetched page.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Page {
    /// Its address.
    #[serde(default, deserialize_with = "or_empty")]
    pub url: String,
    /// Its title.
    #[serde(default, deserialize_with = "or_empty")]
    pub title: String,
    /// Its content.
    #[serde(deserialize_with = "or_empty")]
    pub markdown: String,
    /// One billed fetch, or zero if the page was blank.
    #[serde(skip)]
    pub usage: Usage,
}

impl Query {
    /// A basic search.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Sets the number of results, from 1 to 20. The default is 5.
    pub fn limit(self, limit: u8) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Makes it a pro search, which costs more and returns scored passages.
    pub fn pro(self) -> Self {
        Self { is_pro: true, ..self }
    }

    /// Makes it a pro search of this domain, and of up to four others.
    pub fn site(mut self, domain: impl Into<String>) -> Self {
        self.sites.push(domain.into());
        self.pro()
    }

    /// Makes it a pro search of pages from this date on, written as `YYYY`, `YYYY-MM` or `YYYY-MM-DD`.
    pub fn since(self, date: impl Into<String>) -> Self {
        Self { start: Some(date.into()), ..self.pro() }
    }

    /// Makes it a pro search of pages up to this date.
    pub fn until(self, date: impl Into<String>) -> Self {
        Self { end: Some(date.into()), ..self.pro() }
    }
}

impl From<&str> for Query {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl Kimi {
    /// A client that reads `MOONSHOT_API_KEY` and `MOONSHOT_BASE_URL` when it is used.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the key.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { api_key: Some(key.into().into()), ..self }
    }

    /// Sets the base URL, such as `https://api.moonshot.cn/v1`.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        Self { base_url: Some(url.into()), ..self }
    }

    pub(super) fn transport(self, transport: Transport) -> Self {
        Self { transport, ..self }
    }

    /// Searches the web. Fails if there is no key, or Kimi refuses or does not answer within 40 seconds.
    pub async fn search(&self, query: impl Into<Query>) -> Result<Found> {
        #[derive(Deserialize)]
        struct Reply {
            search_results: Vec<Hit>,
        }

        let Query { text, limit, is_pro, sites, start, end } = query.into();
        let body = object! {
            "text_query": text,
            "limit": limit.map(u64::from),
            "timeout_seconds": SEARCH_SECONDS,
            "sites": (!sites.is_empty()).then(|| Node::from_iter(sites)),
            "time_window": (start.is_some() || end.is_some()).then(|| object! {"start": start, "end": end}),
        };
        let (name, counter) = if is_pro {
            ("search_pro", Usage::KIMI_SEARCH_PRO_REQUESTS)
        } else {
            ("search", Usage::KIMI_SEARCH_REQUESTS)
        };
        let hits = self.post::<Reply>(name, body).await?.search_results;
        Ok(Found { usage: used(name, [counter, Usage::WEB_SEARCH_REQUESTS], !hits.is_empty()), hits })
    }

    /// Fetches a page as Markdown. Fails as [`search`](Self::search) does, and if the page has nothing to extract.
    pub async fn fetch(&self, url: &str) -> Result<Page> {
        let page: Page = self.post("fetch", object! {"url": url}).await?;
        let counters = [Usage::KIMI_FETCH_REQUESTS, Usage::WEB_FETCH_REQUESTS];
        Ok(Page { usage: used("fetch", counters, !page.markdown.trim().is_empty()), ..page })
    }

    async fn post<T: DeserializeOwned>(&self, name: &str, body: Node<'_>) -> Result<T> {
        let (spec, key) = (provider::spec("kimi", "", None)?, self.api_key.as_ref());
        let endpoint = Endpoint::new(spec, self.base_url.as_deref(), key, None, &Variables::default())?;
        let request =
            http::Request::post(format!("{}/tools/{name}", endpoint.base)).header(CONTENT_TYPE, "application/json");
        let request = request.body(body.to_bytes().into());
        let mut request = request.map_err(|error| Error::usage("Kimi's URL is not valid").caused_by(error))?;
        endpoint.authorize(&mut request).await?;

        let call = Call { name: format!("Kimi's {name}"), secrets: endpoint.secrets() };
        let (status, text) = call.send(&self.transport, request).await?;
        if status.is_success() {
            return call.decode(&text);
        }
        let api_error = ApiError::read(Some(status.as_u16()), &call.secrets.hide(&text));
        // A 403 with a body is about the URL, not the account.
        let (kind, reason) = match status.as_u16() {
            401 | 403 if api_error.message.is_empty() => (ErrorKind::Credentials, "the key or the account was refused"),
            402 | 429 if api_error.cause() == Cause::CannotServe => (ErrorKind::Credentials, &*api_error.message),
            _ if api_error.cause() == Cause::Transient => (ErrorKind::Unavailable, &*api_error.message),
            _ => (ErrorKind::Rejected, &*api_error.message),
        };
        let code = api_error.codes.first().map_or_else(String::new, |code| format!(" ({})", clip(code, 100)));
        let message = format!("Kimi's {name} answered {}{code}: {reason}", status.as_u16());
        Err(Error::new(kind, message).with_status(api_error.status))
    }
}

impl fmt::Debug for Kimi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kimi").finish_non_exhaustive()
    }
}

/// Kimi bills a call only if it returned something. Only its own counter is priced.
fn used(name: &str, counters: [&str; 2], is_billed: bool) -> Usage {
    let count = u64::from(is_billed);
    let server_tool_use = counters.map(|counter| (counter.to_owned(), count)).into();
    Usage { server_tool_use, server_tool_requests: [(format!("kimi_{name}"), count)].into(), ..Usage::default() }
}
