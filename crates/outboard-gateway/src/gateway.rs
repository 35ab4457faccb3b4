//! Setting the gateway up, and stopping it.

use std::{fmt, sync::Arc, time::Duration};

use axum::Router;
use outboard::{Config, Cooldown, Result, Store};
use tokio::sync::Semaphore;

use crate::{
    cache::Cache,
    host::{Host, Records},
    memory,
    models::Models,
    routes,
    shared::Shared,
};

const DEFAULT_REQUESTS: usize = 2_000;
const DEFAULT_COOLDOWN: Duration = Duration::from_secs(30);
const CACHE_BYTES: usize = 16 << 20;

/// Answers the vendors' APIs. Clones are the same gateway.
///
/// ```no_run
/// use outboard_gateway::{Gateway, Host, Records};
///
/// # fn mount(store: outboard::Store, records: impl Records, host: impl Host) {
/// let gateway = Gateway::builder(store, records, host).build();
/// let application = axum::Router::<()>::new().nest_service("/llm", gateway.router());
/// # }
/// ```
#[derive(Clone)]
pub struct Gateway(Arc<Shared>);

/// The settings of a [`Gateway`].
#[must_use]
pub struct GatewayBuilder {
    store: Store,
    records: Box<dyn Records>,
    host: Box<dyn Host>,
    config: Config,
    cooldown: Cooldown,
    max_requests: usize,
    stand_in: Option<String>,
}

impl Gateway {
    /// Starts on a gateway that keeps its transcripts and its ledger in `store`.
    pub fn builder(store: Store, records: impl Records, host: impl Host) -> GatewayBuilder {
        GatewayBuilder {
            store,
            records: Box::new(records),
            host: Box::new(host),
            config: Config::default(),
            cooldown: Cooldown::new(DEFAULT_COOLDOWN),
            max_requests: DEFAULT_REQUESTS,
            stand_in: None,
        }
    }

    /// The routes under `/v1`, as an axum 0.8 router. Put no time limit on its responses.
    pub fn router(&self) -> Router {
        routes::router(self.0.clone())
    }

    /// Deletes the conversations that have had no request for `time`, and says how many. Their cost stays in the ledger.
    pub async fn expire(&self, time: Duration) -> Result<usize> {
        memory::expire(&self.0.store, time).await
    }

    /// Refuses new requests, and waits until those that run have ended and are stored.
    pub async fn drain(&self) {
        self.0.permits.close();
        self.0.requests.close();
        self.0.requests.wait().await;
    }

    /// Cancels the requests that run. [`drain`](Self::drain) then waits only until what they spent is stored.
    pub fn stop(&self) {
        self.0.stopped.cancel();
    }
}

impl GatewayBuilder {
    /// Sets the default model, the aliases, the providers, and the ways to serve presets.
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Shares with other turns which models have just failed.
    pub fn cooldown(self, cooldown: &Cooldown) -> Self {
        Self { cooldown: cooldown.clone(), ..self }
    }

    /// How many requests may run at once, 2,000 by default. Further ones get 429.
    pub fn max_requests(self, max_requests: usize) -> Self {
        Self { max_requests, ..self }
    }

    /// Has this agent answer for any model that is unknown or has no key, as in a demonstration.
    #[doc(hidden)]
    pub fn stand_in(self, slug: impl Into<String>) -> Self {
        Self { stand_in: Some(slug.into()), ..self }
    }

    /// Makes the gateway.
    pub fn build(self) -> Gateway {
        let Self { store, records, host, config, cooldown, max_requests, stand_in } = self;
        let config = config.map_borrowed_models(|model| host.prepare(model));
        Gateway(Arc::new(Shared {
            store,
            records,
            host,
            models: Models::new(config, stand_in),
            cooldown,
            logs: Cache::new(CACHE_BYTES),
            answers: Cache::new(CACHE_BYTES),
            permits: Arc::new(Semaphore::new(max_requests.min(Semaphore::MAX_PERMITS))),
            requests: Default::default(),
            stopped: Default::default(),
        }))
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gateway").finish_non_exhaustive()
    }
}

impl fmt::Debug for GatewayBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GatewayBuilder").finish_non_exhaustive()
    }
}
