//! Setting a replica up, running it and draining it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::future::pending;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::{Router, middleware};
use outboard::{Agent, Config, Model, Store};
use outboard_gateway::{Gateway, GatewayBuilder};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tower_http::cors::CorsLayer;

use crate::access::Access;
use crate::agents::{AgentFactory, Agents, Allowed};
use crate::app::App;
use crate::daily_usage::DailyUsage;
use crate::database::Database;
use crate::error::Error;
use crate::gateway::ServerHost;
use crate::live::{Live, Relay, Signal};
use crate::telemetry::{Metrics, observe_request};
use crate::upkeep::Keep;
use crate::workers::Workers;
use crate::{connections, cors, limits, routes, upkeep, work};

/// Under the 30 seconds that Kubernetes and ECS allow between SIGTERM and SIGKILL.
const DEFAULT_DRAIN: Duration = Duration::from_secs(25);
/// How long responses and the last signals have to get out.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
/// How long the gateway has to cancel background runs and store their bills. The library waits 10 seconds for a run's
/// id, and 10 for its cancel.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(22);

/// One replica of the sessions server.
pub struct Server {
    app: Arc<App>,
    gateway: Gateway,
    relay: Option<Arc<Relay>>,
    cors: Option<CorsLayer>,
    drain: Duration,
    keep: Keep,
}

/// The settings of a [`Server`]. Nothing fails before [`open`](ServerBuilder::open).
#[must_use]
pub struct ServerBuilder {
    token: String,
    agents: Vec<Agent>,
    hosts: Vec<String>,
    origins: Vec<String>,
    factory: AgentFactory,
    max_turns: usize,
    drain: Duration,
    keep: Keep,
    stand_in: Option<String>,
}

impl Server {
    /// Starts on a server whose `/v1` routes and `/metrics` need this bearer token, or a key that was made with it.
    pub fn builder(token: impl Into<String>) -> ServerBuilder {
        ServerBuilder {
            token: token.into(),
            agents: Vec::new(),
            hosts: Vec::new(),
            origins: Vec::new(),
            factory: AgentFactory {
                allowed: Allowed::default(),
                config: None,
                webhook_secret: None,
                map_models: Arc::new(|model| model),
            },
            max_turns: limits::DEFAULT_TURNS,
            drain: DEFAULT_DRAIN,
            keep: Keep::default(),
            stand_in: None,
        }
    }

    /// Answers requests and runs turns, those left unfinished by an earlier run included, until `shutdown` completes.
    ///
    /// Then it takes no more work, and returns once its turns have ended or the [drain](ServerBuilder::drain) is over.
    /// Dropping the future stops the turns at once, as a crash would.
    pub async fn serve(self, listener: TcpListener, shutdown: impl Future<Output = ()>) {
        let http = tokio::spawn(connections::serve(listener, self.router(), self.app.stopped.clone()));
        self.run(shutdown).await;
        let _ = timeout(FLUSH_TIMEOUT, http).await;
    }

    /// The API, the gateway and the console as an axum 0.8 router, to mount in your own application. [`run`](Server::run) must be
    /// running for as long as it gets requests.
    ///
    /// It may be nested under any path that has no parameters. It is also a tower service, so an application on
    /// another version of axum can mount it with `nest_service`.
    ///
    /// The connections are then your application's, and so are the time limits on a request's head and on a client
    /// that has stopped reading. Put no time limit on the responses: event streams and runs take long.
    ///
    /// ```no_run
    /// # async fn mount(server: outboard_server::Server, listener: tokio::net::TcpListener) -> std::io::Result<()> {
    /// let application = axum::Router::new().nest_service("/agents", server.router());
    /// let shutdown = async { drop(tokio::signal::ctrl_c().await) };
    /// axum::serve(listener, application).with_graceful_shutdown(server.run(shutdown)).await
    /// # }
    /// ```
    pub fn router(&self) -> Router {
        let router = self.gateway.router().merge(routes::router(self.app.clone()));
        let router = router.layer(middleware::from_fn_with_state(self.app.metrics.clone(), observe_request));
        self.cors.clone().into_iter().fold(router, Router::layer)
    }

    /// Does the background work of a [mounted](Server::router) server until `shutdown` completes: it continues turns
    /// that were left unfinished, and exchanges events with the other replicas.
    ///
    /// Then the router takes no more work. This returns once the turns have ended or the [drain](ServerBuilder::drain)
    /// is over, and has ended the event streams, so stop your listener after it. Dropping the future stops the turns
    /// at once, as a crash would.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let Server { app, gateway, relay, drain, keep, .. } = self;
        let _stop = Stop(&app, &gateway);
        let idle = async || _ = tokio::join!(app.workers.idle(), gateway.drain());
        let life = async {
            shutdown.await;
            app.draining.cancel();
            let _ = timeout(drain, idle()).await;
            drop(Stop(&app, &gateway));
            let flush = async {
                app.workers.idle().await;
                if let Some(relay) = &relay {
                    relay.flush().await;
                }
            };
            let _ = tokio::join!(timeout(FLUSH_TIMEOUT, flush), timeout(CANCEL_TIMEOUT, gateway.drain()));
        };
        tokio::select! {
            () = life => {}
            () = work::sweep_forever(&app) => {}
            () = upkeep::run_forever(&app, &gateway, keep) => {}
            () = exchange_signals(&app, relay.as_deref()) => {}
        }
    }
}

/// Ends the turns and the streams when it is dropped.
struct Stop<'a>(&'a App, &'a Gateway);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.draining.cancel();
        self.0.stopped.cancel();
        self.0.live.close();
        self.1.stop();
    }
}

async fn exchange_signals(app: &App, relay: Option<&Relay>) {
    let Some(relay) = relay else { return pending().await };
    let receive = |session: &str, signal: &Signal| match signal {
        Signal::Cancel { turn } => app.workers.cancel(session, *turn),
        _ => app.live.receive(session, signal),
    };
    tokio::join!(relay.notify(), relay.listen(|| app.live.resync(), receive));
}

impl ServerBuilder {
    /// Serves an agent of the host's own, under its slug. It may do anything, and cannot be replaced over HTTP.
    pub fn agent(mut self, agent: Agent) -> Self {
        self.agents.push(agent);
        self
    }

    /// Gives all that comes over HTTP the default model, aliases, providers, presets and services of `config`.
    ///
    /// Clients may name them with no further permission, and can change neither their base URLs nor their keys.
    pub fn config(mut self, config: Config) -> Self {
        self.factory.config = Some(config);
        self
    }

    /// Lets agents and options that come over HTTP read this environment variable.
    pub fn allow_secret(mut self, variable: impl Into<String>) -> Self {
        self.factory.allowed.add_secret(variable.into());
        self
    }

    /// Lets agents and options that come over HTTP have functions and MCP servers at this `HOST` or `HOST:PORT`.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Lets agents that come with the server's own token use all that an agent file may: any variable and host, and
    /// programs. Whoever has the token, or can write to the store, can then run commands as the server.
    pub fn allow_everything(mut self) -> Self {
        self.factory.allowed.is_everything = true;
        self
    }

    /// Lets pages at this origin, such as `https://app.example.com`, call the server. `*` stands for any.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    /// Signs calls to their functions with this `whsec_…` secret, in place of `OUTBOARD_WEBHOOK_SECRET`.
    pub fn webhook_secret(mut self, secret: impl Into<String>) -> Self {
        self.factory.webhook_secret = Some(secret.into());
        self
    }

    /// Changes each model that is named over HTTP, in an agent or in a turn's options, for
    /// example to give it a key or a base URL. A model that has either from the [configuration](Self::config) keeps both.
    pub fn map_models(mut self, map: impl Fn(Model) -> Model + Send + Sync + 'static) -> Self {
        self.factory.map_models = Arc::new(map);
        self
    }

    /// Deletes the server's sessions and the gateway's conversations this long after their last event, which is at
    /// least a second. By default sessions are kept for good, and the gateway's conversations for 30 days.
    pub fn keep(mut self, time: Duration) -> Self {
        self.keep.all = Some(time.max(Duration::from_secs(1)));
        self
    }

    /// Deletes the sessions whose metadata has `"source": "run"` this long after their last event. The packages for
    /// TypeScript and Python give that to a session which they made for one turn.
    #[doc(hidden)]
    pub fn keep_runs(mut self, time: Duration) -> Self {
        self.keep.runs = Some(time.max(Duration::from_secs(1)));
        self
    }

    /// Has this agent answer the gateway's requests for a model that is unknown or has no key, as in a demonstration.
    #[doc(hidden)]
    pub fn stand_in(mut self, slug: impl Into<String>) -> Self {
        self.stand_in = Some(slug.into());
        self
    }

    /// How many turns this replica runs at once, and how many requests its gateway does: 2,000 of each by default.
    /// Further ones get 429.
    pub fn max_turns(mut self, turns: usize) -> Self {
        self.max_turns = turns;
        self
    }

    /// How long running turns have to end after a shutdown, 25 seconds by default.
    pub fn drain(mut self, time: Duration) -> Self {
        self.drain = time;
        self
    }

    /// Opens a SQLite file or a `postgres://` URL as [`Store::open`] does, and adds the server's tables.
    ///
    /// Fails if the store cannot be opened, the token could not be sent in a header, two agents share a slug, or an
    /// allowed host or origin is malformed.
    pub async fn open(self, store: impl AsRef<OsStr>) -> Result<Server, Error> {
        let place = store.as_ref();
        self.open_with(async { Ok((Store::open(place).await?, Database::open(place).await?)) }).await
    }

    /// The same on a temporary file, as [`Store::open_unsynced`] does.
    pub async fn open_unsynced(self, path: impl AsRef<Path>) -> Result<Server, Error> {
        let path = path.as_ref();
        self.open_with(async { Ok((Store::open_unsynced(path).await?, Database::open_unsynced(path).await?)) }).await
    }

    /// Checks the settings before `opening` touches the store.
    async fn open_with(self, opening: impl Future<Output = Result<(Store, Database), Error>>) -> Result<Server, Error> {
        let token = self.token.trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::usage("the token must be printable ASCII with no spaces, and not empty"));
        }
        let mut factory = self.factory;
        self.hosts.iter().try_for_each(|host| factory.allowed.add_host(host)).map_err(Error::usage)?;
        let cors = cors::layer(&self.origins).map_err(Error::usage)?;
        let mut own = BTreeMap::new();
        for agent in self.agents {
            if let Some(twin) = own.insert(agent.slug().to_owned(), agent) {
                return Err(Error::usage(format!("two agents have the slug {:?}", twin.slug())));
            }
        }

        let (store, database) = opening.await?;
        let relay = match &database {
            Database::Postgres { pool, channel } => Some(Arc::new(Relay::new(pool, channel))),
            Database::Sqlite(_) => None,
        };
        let config = factory.config.clone().unwrap_or_default();
        let app = Arc::new(App {
            access: Access::new(token, database.clone(), config.clone()),
            usage: DailyUsage::new(store.clone(), database.clone()),
            store,
            agents: Agents::new(database.clone(), own, factory),
            database,
            cooldown: outboard::Cooldown::new(limits::COOLDOWN),
            workers: Workers::new(self.max_turns),
            starts: Semaphore::new(limits::STARTING_JOBS),
            live: Arc::new(Live::new(relay.clone())),
            readers: Arc::new(Semaphore::new(limits::READERS)),
            metrics: Arc::new(Metrics::new()),
            draining: CancellationToken::new(),
            stopped: CancellationToken::new(),
        });
        let gateway = Gateway::builder(app.store.clone(), app.database.clone(), ServerHost { app: app.clone() });
        let gateway = gateway.config(config).cooldown(&app.cooldown).max_requests(self.max_turns);
        let gateway = self.stand_in.into_iter().fold(gateway, GatewayBuilder::stand_in).build();
        Ok(Server { app, gateway, relay, cors, drain: self.drain, keep: self.keep })
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("store", &self.app.store).finish_non_exhaustive()
    }
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerBuilder").finish_non_exhaustive()
    }
}
