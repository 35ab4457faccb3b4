//! A request to one of the search services.

use http::request::Parts;
use http::{HeaderMap, Method};
use serde_json::Value;

use crate::json::Json;
use crate::rejection::{Rejection, Verdict, require};

/// A search service that the fake plays.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SearchService {
    /// Brave's web search.
    Brave,
    /// Exa's search and contents.
    Exa,
    /// Tavily's search and extract.
    Tavily,
    /// A SearXNG instance.
    Searxng,
    /// Kimi's search, pro search and fetch.
    Kimi,
}

impl SearchService {
    /// Every service, for tests that run on all of them.
    pub const ALL: &[Self] = &[Self::Brave, Self::Exa, Self::Tavily, Self::Searxng, Self::Kimi];

    /// Its name in Outboard, which is also the first segment of its paths on the fake.
    pub fn name(self) -> &'static str {
        match self {
            Self::Brave => "brave",
            Self::Exa => "exa",
            Self::Tavily => "tavily",
            Self::Searxng => "searxng",
            Self::Kimi => "kimi",
        }
    }
}

/// A search or fetch that the fake received.
#[derive(Debug, Clone)]
pub struct SearchRequest {
    pub(super) service: SearchService,
    method: Method,
    /// Below the service's own URL.
    pub(super) path: String,
    headers: HeaderMap,
    pub(super) parameters: Value,
    pub(super) microdollars: u64,
}

impl SearchRequest {
    /// `None` if the path is not below a service's URL.
    pub(super) fn read(head: &Parts, body: &[u8]) -> Option<Self> {
        let (name, path) = head.uri.path().strip_prefix('/')?.split_once('/')?;
        let service = *SearchService::ALL.iter().find(|service| service.name() == name)?;
        let form = |text: &[u8]| form_urlencoded::parse(text).collect();
        let parameters = match head.method {
            Method::GET => form(head.uri.query().unwrap_or_default().as_bytes()),
            _ if service == SearchService::Searxng => form(body),
            _ if head.headers.get("content-type").is_none_or(|kind| kind != "application/json") => Value::Null,
            _ => serde_json::from_slice(body).unwrap_or_default(),
        };
        let (method, headers) = (head.method.clone(), head.headers.clone());
        Some(Self { service, method, path: format!("/{path}"), headers, parameters, microdollars: 0 })
    }

    pub(super) fn check(&self, routes: &[&str]) -> Verdict {
        if !routes.contains(&format!("{} {}", self.method, self.path).as_str()) {
            return Err(Rejection::new("unknown-route", "Not Found").with_status(404));
        }
        require!(self.parameters.is_object(), "malformed", "The body is not a JSON object sent as application/json.");
        Ok(())
    }

    /// The service that the path selected.
    pub fn service(&self) -> SearchService {
        self.service
    }

    /// The words that were searched for, if it was a search.
    pub fn query(&self) -> Option<&str> {
        ["q", "query", "text_query"].into_iter().find_map(|key| self.parameters[key].as_str())
    }

    /// The page that was asked for, if it was a fetch.
    pub fn url(&self) -> Option<&str> {
        let urls = &self.parameters["urls"];
        self.parameters["url"].as_str().or(urls[0].as_str()).or(urls.as_str())
    }

    /// The JSON body, or the URL's query as an object of strings.
    pub fn parameters(&self) -> &Value {
        &self.parameters
    }

    /// The first value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// What the service billed for it at list price, in US dollars.
    pub fn cost(&self) -> f64 {
        Self::total_cost([self])
    }

    /// Sums whole numbers, so that the result prints as the exact amount.
    pub(crate) fn total_cost<'a>(requests: impl IntoIterator<Item = &'a Self>) -> f64 {
        requests.into_iter().map(|request| request.microdollars).sum::<u64>() as f64 / 1e6
    }

    pub(super) fn has_bearer_token(&self) -> bool {
        self.header("authorization").is_some_and(|value| value.starts_with("Bearer "))
    }

    /// Whether a switch is on, in JSON or in a URL's query.
    pub(super) fn is_on(&self, key: &str) -> bool {
        self.parameters[key] == true || self.parameters.str(key) == "true"
    }
}
