//! The services that come with Outboard, and their settings.

use std::io;

use bytes::Bytes;
use futures_core::Stream;

use super::{
    api::{self, Account, Vendor},
    service::{Fetch, Found, Query, Service, ServiceFuture, WEB_FETCH, WEB_SEARCH, unsupported},
};
use crate::{
    cost::Usd,
    error::{Error, Result},
    provider::transport::Transport,
    text::clip,
};

const LOCAL: &str = "local";
const NO_FETCHER: &str = "the service `local` needs Outboard's `fetch` feature";

/// A search or fetch service that comes with Outboard.
///
/// | Name | Serves | Key | Base URL |
/// |---|---|---|---|
/// | `brave` | `web_search` | `BRAVE_API_KEY` | `BRAVE_BASE_URL`, else `https://api.search.brave.com` |
/// | `exa` | Both | `EXA_API_KEY` | `EXA_BASE_URL`, else `https://api.exa.ai` |
/// | `tavily` | Both | `TAVILY_API_KEY` | `TAVILY_BASE_URL`, else `https://api.tavily.com` |
/// | `kimi` | Both | `MOONSHOT_API_KEY` | `MOONSHOT_BASE_URL`, else `https://api.moonshot.ai/v1` |
/// | `searxng` | `web_search` | None; one that is given goes as a bearer token | `SEARXNG_BASE_URL` |
/// | `local` | `web_fetch`, from this machine | | |
///
/// ```
/// use outboard::search::{Builtin, Service};
///
/// let searxng = Builtin::new("searxng")?.base_url("http://localhost:8888");
/// searxng.check()?;
/// # Ok::<(), outboard::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Builtin {
    /// The local fetcher has none.
    vendor: Option<&'static Vendor>,
    account: Account,
    price: Option<Usd>,
    allows_private: bool,
}

impl Builtin {
    /// The service of this name. Fails if there is none. Variables are read when it is used.
    pub fn new(name: &str) -> Result<Self> {
        let vendor = api::VENDORS.iter().copied().find(|vendor| vendor.name == name);
        if vendor.is_none() && name != LOCAL {
            let names = Vec::from_iter(Self::names()).join(", ");
            return Err(Error::usage(format!("there is no service named {:?}: use one of {names}", clip(name, 100))));
        }
        Ok(Self { vendor, account: Account::default(), price: None, allows_private: false })
    }

    /// The names that [`new`](Self::new) takes.
    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        api::VENDORS.iter().map(|vendor| vendor.name).chain([LOCAL])
    }

    /// Sets where the service's API is. The key is sent there.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.account.base_url = Some(url.into());
        self
    }

    /// Sets the key.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.account.key = Some(key.into().into());
        self
    }

    /// Names the environment variable that holds the key, in place of the usual one.
    pub fn api_key_env(mut self, variable: impl Into<String>) -> Self {
        self.account.key_variable = Some(variable.into());
        self
    }

    /// Sets what one search or fetch costs, in place of the list price and of what the service states.
    pub fn price(mut self, price: Usd) -> Self {
        self.price = Some(price);
        self
    }

    /// Lets `local` fetch from loopback and private networks, such as an intranet. Link-local and cloud metadata
    /// addresses stay blocked. Any page can then link or redirect to those networks, so set allowed domains too.
    pub fn allow_private(mut self, allow: bool) -> Self {
        self.allows_private = allow;
        self
    }

    /// Sends API requests through `send` in place of the network, as [`Model::transport`](crate::Model::transport)
    /// does. `local` takes none, since it must choose the address that it connects to.
    pub fn transport<F, B>(mut self, send: impl Fn(http::Request<Bytes>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<http::Response<B>>> + Send + 'static,
        B: Stream<Item = io::Result<Bytes>> + Send + 'static,
    {
        self.account.transport = Transport::custom(send);
        self
    }

    /// A use that the service does not bill stays free at any price.
    fn repriced(&self, found: Found) -> Found {
        match self.price {
            Some(price) if found.cost != Some(Usd::ZERO) => found.cost(price),
            _ => found,
        }
    }

    #[cfg(feature = "fetch")]
    async fn fetch_locally(&self, page: &Fetch) -> Result<Found> {
        super::local::fetch(page, self.allows_private).await
    }

    #[cfg(not(feature = "fetch"))]
    async fn fetch_locally(&self, _: &Fetch) -> Result<Found> {
        Err(Error::usage(NO_FETCHER))
    }
}

impl Service for Builtin {
    fn name(&self) -> &str {
        self.vendor.map_or(LOCAL, |vendor| vendor.name)
    }

    fn serves(&self, preset: &str) -> bool {
        Service::price(self, preset).is_some()
    }

    fn check(&self) -> Result<()> {
        match self.vendor {
            Some(_) if self.allows_private => Err(Error::usage("only the service `local` takes `allowPrivate`")),
            Some(vendor) => vendor.client(&self.account).map(drop),
            None if self.account.is_set() => Err(Error::usage("the service `local` takes no URL, key or transport")),
            None if cfg!(feature = "fetch") => Ok(()),
            None => Err(Error::usage(NO_FETCHER)),
        }
    }

    fn price(&self, preset: &str) -> Option<Usd> {
        let listed = match (self.vendor, preset) {
            (Some(vendor), WEB_SEARCH) => vendor.search.price(),
            (Some(vendor), WEB_FETCH) => vendor.fetch.as_ref()?.price(),
            (None, WEB_FETCH) => Usd::ZERO,
            _ => return None,
        };
        Some(self.price.unwrap_or(listed))
    }

    fn secret_variables(&self) -> Vec<String> {
        let usual = self.vendor.and_then(|vendor| vendor.key_variable).map(str::to_owned);
        usual.into_iter().chain(self.account.key_variable.clone()).collect()
    }

    fn search<'a>(&'a self, query: &'a Query) -> ServiceFuture<'a> {
        Box::pin(async move {
            let vendor = self.vendor.ok_or_else(|| unsupported(LOCAL, WEB_SEARCH))?;
            let client = vendor.client(&self.account)?;
            Ok(self.repriced((vendor.search.run)(&client, query).await?))
        })
    }

    fn fetch<'a>(&'a self, page: &'a Fetch) -> ServiceFuture<'a> {
        Box::pin(async move {
            let Some(vendor) = self.vendor else { return Ok(self.repriced(self.fetch_locally(page).await?)) };
            let fetch = vendor.fetch.as_ref().ok_or_else(|| unsupported(vendor.name, WEB_FETCH))?;
            let client = vendor.client(&self.account)?;
            Ok(self.repriced((fetch.run)(&client, page).await?))
        })
    }
}
