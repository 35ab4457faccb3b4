//! The agents that the server can run: the host's own, and every version of those registered over HTTP.

mod allow;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use outboard::{Agent, Config, Definition, Handler, HostAccess, Json, Model, Turn, TurnOptions};

pub(crate) use self::allow::Allowed;
use crate::database::{Database, digest_of};
use crate::limits;
use crate::problem::{Problem, Result};

const MAX_SLUG_BYTES: usize = 64;
/// For an agent that comes with a session and names no slug.
const DEFAULT_SLUG: &str = "agent";
const WEBHOOK_SECRET: &str = "OUTBOARD_WEBHOOK_SECRET";
const PRESETS: [&str; 3] = ["web_search", "web_fetch", "code_execution"];
const MAX_CACHED: usize = 1_000;

/// Makes agents of the definitions that arrive over HTTP.
pub(crate) struct AgentFactory {
    pub(crate) allowed: Allowed,
    pub(crate) config: Option<Config>,
    pub(crate) webhook_secret: Option<String>,
    pub(crate) map_models: Arc<dyn Fn(Model) -> Model + Send + Sync>,
}

impl AgentFactory {
    /// `slug` is that of the path, for an agent that is registered.
    fn build(&self, slug: Option<&str>, json: &Json) -> Result<Agent, String> {
        if json.get().len() > limits::JSON_BYTES {
            return Err(format!("the agent is larger than the limit of {} MiB", limits::JSON_BYTES >> 20));
        }
        self.allowed.check(json.get())?;
        let definition = Definition::parse(json.get()).map_err(explain)?;
        let slug = match (slug, definition.slug()) {
            (Some(slug), Some(written)) if slug != written => {
                return Err(format!("the agent's slug is {written:?}, but the path says {slug:?}"));
            }
            (slug, written) => slug.or(written).unwrap_or(DEFAULT_SLUG).to_owned(),
        };
        check_slug("a slug", &slug)?;
        let definition = self.webhook_secret.iter().fold(definition, Definition::webhook_secret);
        let builder = definition.config(self.config.clone().unwrap_or_default()).builder().map_err(explain)?;
        let builder = builder.slug(slug).map_models(|model| model.map_keeping_connection(&*self.map_models));
        builder.build().map(|agent| self.adopt(agent)).map_err(explain)
    }

    /// Fails if `options` have a function with a `url`, and there is no valid secret to sign its calls with.
    ///
    /// The library finds that only when the turn starts, which is too late to tell the client.
    fn check_signing(&self, options: &TurnOptions) -> Result<(), String> {
        let signs = |access: HostAccess| match access {
            HostAccess::Url { key, url } if key.ends_with(".url") && !key.ends_with(".mcp.url") => Some((key, url)),
            _ => None,
        };
        let Some((key, url)) = options.host_access().map_err(explain)?.into_iter().find_map(signs) else {
            return Ok(());
        };
        let secret = self.webhook_secret.clone().or_else(|| std::env::var(WEBHOOK_SECRET).ok());
        let secret = secret.ok_or_else(|| format!("`{key}` needs a signing secret in {WEBHOOK_SECRET}"))?;
        Handler::webhook(&url, secret.trim()).map(drop).map_err(explain)
    }

    /// A model that a turn's options name comes over HTTP too, so it is looked up and changed like a definition's.
    fn adopt(&self, agent: Agent) -> Agent {
        let map = self.map_models.clone();
        self.mapped_config().into_iter().fold(agent, Agent::with_config).map_option_models(move |model| map(model))
    }

    /// The configuration, with the models that its presets borrow changed like any other.
    fn mapped_config(&self) -> Option<Config> {
        Some(self.config.clone()?.map_borrowed_models(|model| model.map_keeping_connection(&*self.map_models)))
    }
}

fn explain(error: outboard::Error) -> String {
    format!("{error:#}")
}

/// One version of an agent. The host's own agents have no number and no definition.
#[derive(Clone)]
pub(crate) struct Version {
    pub(crate) number: Option<i64>,
    pub(crate) definition: Option<Json>,
    /// Or why it cannot run here: what was allowed when it was registered may not be any more.
    pub(crate) agent: Result<Agent, String>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Registered(String, i64),
    Digest(String),
}

pub(crate) struct Agents {
    database: Database,
    own: BTreeMap<String, Agent>,
    factory: AgentFactory,
    /// A version never changes, so replicas need not tell each other anything.
    cache: Mutex<HashMap<Key, Version>>,
}

impl Agents {
    pub(crate) fn new(database: Database, own: BTreeMap<String, Agent>, factory: AgentFactory) -> Agents {
        let own = own.into_iter().map(|(slug, agent)| (slug, factory.adopt(agent))).collect();
        Agents { database, own, factory, cache: Mutex::default() }
    }

    /// Changes a model that a gateway's client names like one in a definition.
    pub(crate) fn prepare(&self, model: Model) -> Model {
        model.map_keeping_connection(&*self.factory.map_models)
    }

    pub(crate) async fn slugs(&self) -> Result<BTreeSet<String>> {
        Ok(self.database.slugs().await?.into_iter().chain(self.own.keys().cloned()).collect())
    }

    pub(crate) async fn latest(&self, slug: &str) -> Result<Option<Version>> {
        let is_stored = is_valid_slug(slug) && !self.own.contains_key(slug);
        match if is_stored { self.database.latest_version(slug).await? } else { None } {
            Some((_, true)) => Ok(None),
            latest => self.cached_version(slug, latest.map(|(number, _)| number)).await,
        }
    }

    pub(crate) async fn version(&self, slug: &str, number: i64) -> Result<Option<Version>> {
        let exists = is_valid_slug(slug) && self.database.definition(slug, number).await?.is_some();
        if exists { self.cached_version(slug, Some(number)).await } else { Ok(None) }
    }

    /// It may have been deleted since it was first read.
    pub(crate) async fn cached_version(&self, slug: &str, number: Option<i64>) -> Result<Option<Version>> {
        let Some(number) = number else {
            return Ok(self.own.get(slug).map(|agent| Version { number, definition: None, agent: Ok(agent.clone()) }));
        };
        let key = Key::Registered(slug.to_owned(), number);
        let cached = self.cache().get(&key).cloned();
        if cached.is_some() {
            return Ok(cached);
        }
        let Some(definition) = self.database.definition(slug, number).await? else { return Ok(None) };
        let agent = self.factory.build(Some(slug), &definition);
        Ok(Some(self.remember(key, Version { number: Some(number), definition: Some(definition), agent })))
    }

    /// The agent of a definition that came with a session. The rules for registered agents hold for it too.
    pub(crate) fn unregistered(&self, definition: &Json) -> Version {
        let key = Key::Digest(digest_of(definition));
        let cached = self.cache().get(&key).cloned();
        cached.unwrap_or_else(|| {
            let version = Version { number: None, definition: None, agent: self.factory.build(None, definition) };
            self.remember(key, version)
        })
    }

    /// Reads a turn's options. They must follow the rules for registered agents, and fit `agent`.
    pub(crate) fn options(&self, agent: &Agent, json: &Json) -> Result<TurnOptions, String> {
        let options: TurnOptions = json.decode().map_err(|error| error.to_string())?;
        self.factory.allowed.check_options(&options)?;
        agent.check_options(&options).map_err(explain)?;
        self.factory.check_signing(&options)?;
        Ok(options)
    }

    /// Has `turn` sign its calls to the functions in its options, as a registered agent does.
    pub(crate) fn with_webhook_secret(&self, turn: Turn) -> Turn {
        self.factory.webhook_secret.iter().fold(turn, Turn::webhook_secret)
    }

    /// Makes `definition` an agent's latest version, unless it is already. Also says whether the agent is new.
    pub(crate) async fn register(&self, slug: &str, definition: Json) -> Result<(Version, bool)> {
        self.refuse_own(slug)?;
        let agent = self.factory.build(Some(slug), &definition).map_err(Problem::refused)?;
        loop {
            let number = self.database.latest_version(slug).await?.map_or(1, |(number, _)| number + 1);
            let is_new = match self.latest(slug).await? {
                Some(latest) if latest.definition.as_ref() == Some(&definition) => return Ok((latest, false)),
                latest => latest.is_none(),
            };
            if self.database.add_version(slug, number, &definition).await? {
                return Ok((Version { number: Some(number), definition: Some(definition), agent: Ok(agent) }, is_new));
            }
        }
    }

    /// Deletes every version. Its sessions can then only be read.
    pub(crate) async fn delete(&self, slug: &str) -> Result<()> {
        self.refuse_own(slug)?;
        self.latest(slug).await?.ok_or_else(|| Problem::not_found(format!("there is no agent {slug:?}")))?;
        let is_deleted = self.database.delete_agent(slug).await?;
        is_deleted.then_some(()).ok_or_else(|| Problem::conflict("a session of the agent has a turn running or queued"))
    }

    /// Whether the configuration has this model serve a preset.
    pub(crate) fn borrows(&self, model: &str) -> bool {
        let ways = |config: &Config| PRESETS.map(|preset| config.ways(preset)).concat();
        self.factory.config.iter().flat_map(ways).any(|way| way.to_string() == model)
    }

    fn refuse_own(&self, slug: &str) -> Result<()> {
        if self.own.contains_key(slug) {
            return Err(Problem::conflict(format!("the slug {slug:?} belongs to one of the server's own agents")));
        }
        Ok(())
    }

    fn remember(&self, key: Key, version: Version) -> Version {
        let mut cache = self.cache();
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.entry(key).or_insert(version).clone()
    }

    fn cache(&self) -> MutexGuard<'_, HashMap<Key, Version>> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// `what` is the kind of name, for the message.
pub(crate) fn check_slug(what: &str, slug: &str) -> Result<(), String> {
    let rule = "letters, digits, `.`, `_` and `-`, and start with a letter or a digit";
    if is_valid_slug(slug) { Ok(()) } else { Err(format!("{what} must be at most {MAX_SLUG_BYTES} {rule}")) }
}

fn is_valid_slug(slug: &str) -> bool {
    slug.len() <= MAX_SLUG_BYTES
        && slug.starts_with(|first: char| first.is_ascii_alphanumeric())
        && slug.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
