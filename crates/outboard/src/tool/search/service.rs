//! What a search service is asked, and what it answers.

use std::{fmt::Debug, future, pin::Pin};

use super::domains::Domains;
use crate::{
    cost::Usd,
    error::{Error, ErrorKind, Result},
    message::Page,
};

pub(super) const WEB_SEARCH: &str = "web_search";
pub(super) const WEB_FETCH: &str = "web_fetch";

/// The most results that one search gives.
pub(super) const MAX_RESULTS: usize = 10;
/// The most text that one fetch gives, which is about 25,000 tokens.
pub(super) const MAX_TEXT_BYTES: usize = 100_000;

/// The work of one search or fetch. Dropping it cancels the work.
pub type ServiceFuture<'a> = Pin<Box<dyn Future<Output = Result<Found>> + Send + 'a>>;

/// Something that serves the preset `web_search`, `web_fetch` or both.
///
/// A call has 60 seconds. The [kind](ErrorKind) of its error says what follows:
///
/// | Kind | Means | Follows |
/// |---|---|---|
/// | `Rejected` | This query or URL is refused | The model is told, and no other way is tried |
/// | `Credentials` | The key is missing or refused, or has no credit | The next way is tried |
/// | `Unavailable` | The failure may pass | The next way is tried |
///
/// Messages are shown to the model and stored, so they must hold no secret.
pub trait Service: Debug + Send + Sync + 'static {
    /// A short name, such as `brave`. Events give it as `via`.
    fn name(&self) -> &str;

    /// Whether it serves this preset. By default it serves only `web_search`.
    fn serves(&self, preset: &str) -> bool {
        preset == WEB_SEARCH
    }

    /// Fails if something that it needs is missing, such as a key. It must not use the network.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// The most that one use of `preset` costs, for budgets. By default it is unknown.
    fn price(&self, preset: &str) -> Option<Usd> {
        let _ = preset;
        None
    }

    /// The environment variables that hold its secrets. Commands that run as tools do not inherit them.
    fn secret_variables(&self) -> Vec<String> {
        Vec::new()
    }

    /// Searches. Each page needs a `url`, and should have a `title` and a `snippet`. The best comes first.
    fn search<'a>(&'a self, query: &'a Query) -> ServiceFuture<'a> {
        let _ = query;
        Box::pin(future::ready(Err(unsupported(self.name(), WEB_SEARCH))))
    }

    /// Fetches one page with its `text`. Its `url` is where redirects led, and may be left out if there were none.
    fn fetch<'a>(&'a self, page: &'a Fetch) -> ServiceFuture<'a> {
        let _ = page;
        Box::pin(future::ready(Err(unsupported(self.name(), WEB_FETCH))))
    }
}

pub(super) fn unsupported(service: &str, preset: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{service} does not serve {preset}"))
}

/// What to search for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Query {
    /// The words, as the model wrote them.
    pub text: String,
    /// How many results are wanted, from 1 to 10. A service may give more, since some may be filtered out.
    pub count: usize,
    /// Where results may come from.
    pub domains: Domains,
    /// The user's country as an ISO 3166 code, such as `DE`.
    pub country: Option<String>,
}

impl Query {
    /// A search for five results from anywhere.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), count: 5, domains: Domains::default(), country: None }
    }
}

/// A page to fetch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fetch {
    /// An http or https URL.
    pub url: String,
    /// Where redirects may lead.
    pub domains: Domains,
}

impl Fetch {
    /// A fetch with no domain lists.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), domains: Domains::default() }
    }
}

/// What a search or fetch gave.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Found {
    /// The results of a search, or the one page of a fetch.
    pub pages: Vec<Page>,
    /// What this use cost. Without it, the use is billed at the service's [price](Service::price).
    pub cost: Option<Usd>,
}

impl Found {
    /// These pages, at the service's price.
    pub fn new(pages: impl IntoIterator<Item = Page>) -> Self {
        Self { pages: pages.into_iter().collect(), cost: None }
    }

    /// Sets what this use cost.
    #[must_use]
    pub fn cost(self, cost: Usd) -> Self {
        Self { cost: Some(cost), ..self }
    }
}
