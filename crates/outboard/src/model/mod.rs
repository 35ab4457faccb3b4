//! A model, and one attempt to get a response from it.

mod context_size;
mod divert;
mod exchange;
mod failure;
mod files;
mod link;
pub mod middleware;
mod reading;
mod run;
mod timeouts;

use std::{fmt, io, sync::Arc, time::Duration};

use bytes::Bytes;
pub(crate) use exchange::{BROKEN_OFF, Exchange};
pub(crate) use failure::Failure;
use futures_core::Stream;
pub(crate) use link::Link;
use middleware::Middleware;
pub(crate) use run::RunState;
use secrecy::SecretString;

use crate::{
    cost::Prices,
    error::{Error, Result},
    json::{Json, Node},
    provider::{self, ProviderSpec, transport::Transport},
    variables::Variables,
    wire::background::BackgroundApi,
};

/// A model at a provider, and how to reach it. All models on one tokio runtime share their connections.
///
/// Nothing is checked until it is used, or an agent is built with it.
///
/// ```
/// use outboard::Model;
///
/// let claude = Model::new("anthropic/claude-opus-5").max_tokens(8_000);
/// let local = Model::of("llama", "qwen3").api("chat").base_url("http://127.0.0.1:8080/v1");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Model {
    provider: String,
    name: String,
    pub(crate) api: Option<String>,
    pub(crate) base_url: Option<String>,
    api_key: Option<SecretString>,
    api_key_env: Option<String>,
    idle_timeout: Duration,
    timeout: Duration,
    pub(crate) body: Option<Json>,
    headers: Option<Json>,
    transport: Transport,
    middleware: Vec<Arc<dyn Middleware>>,
    pub(crate) variables: Variables,
    pub(crate) streaming: bool,
    background: Option<bool>,
    pub(crate) max_retries: u32,
    pub(crate) max_tokens: Option<u64>,
    pub(crate) context_window: Option<u64>,
    pub(crate) cache: Option<bool>,
    pub(crate) betas: Vec<String>,
    pub(crate) prices: Prices,
    /// Its base URL or secrets are those of an alias, and so not meant for other models of its provider.
    pub(crate) is_reached_by_alias: bool,
}

impl Model {
    /// A model written as `PROVIDER/MODEL`, which is split at the first slash, or by a vendor's own name for it.
    pub fn new(id: impl AsRef<str>) -> Self {
        let id = id.as_ref();
        let (provider, name) = id.split_once('/').unwrap_or_else(|| (provider::vendor_of(id).unwrap_or_default(), id));
        Self::of(provider, name)
    }

    /// A model by its provider's label and its name. A label that is not built in needs an `api` and a `base_url`.
    pub fn of(provider: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            provider: provider.into(),
            name: name.into(),
            api: None,
            base_url: None,
            api_key: None,
            api_key_env: None,
            idle_timeout: Duration::from_secs(300),
            timeout: Duration::from_secs(3600),
            body: None,
            headers: None,
            transport: Transport::default(),
            middleware: Vec::new(),
            variables: Variables::default(),
            streaming: true,
            background: None,
            max_retries: 2,
            max_tokens: None,
            context_window: None,
            cache: None,
            betas: Vec::new(),
            prices: Prices::default(),
            is_reached_by_alias: false,
        }
    }

    /// The provider's label.
    pub fn provider(&self) -> &str {
        &self.provider
    }

    /// The model's name at its provider.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Chooses `messages`, `responses`, `chat` or `interactions`, where the provider has a choice.
    pub fn api(mut self, api: impl Into<String>) -> Self {
        self.api = Some(api.into());
        self
    }

    /// Sets the base URL, in the form that the vendor's own SDK takes.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.base_url = Some(url.into());
        self
    }

    /// Sets the key. By default it is read from the provider's usual variable.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.api_key = Some(key.into().into());
        self
    }

    /// Names the variable that holds the key.
    pub fn api_key_env(mut self, variable: impl Into<String>) -> Self {
        self.api_key_env = Some(variable.into());
        self
    }

    /// Gives this model a value for an environment variable, without changing the process's.
    pub fn variable(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.set(name.into(), value.into());
        self
    }

    /// Whether responses are streamed, as they are by default. The events are the same either way.
    pub fn streaming(mut self, streaming: bool) -> Self {
        self.streaming = streaming;
        self
    }

    /// Whether requests run in the background at the provider, which then stores them. By default only those of
    /// deep-research models do.
    ///
    /// Such a run outlives a broken connection, and in a stored session a crash: Outboard attaches to it again and does
    /// not start another. It needs OpenAI's Responses API or Gemini's Interactions API.
    pub fn background(mut self, background: bool) -> Self {
        self.background = Some(background);
        self
    }

    /// Sets how often a transient failure is retried before the next model is tried. The default is 2.
    pub fn max_retries(mut self, retries: u32) -> Self {
        self.max_retries = retries;
        self
    }

    /// Sets how long a response may go without a byte. The default is five minutes.
    ///
    /// For a response that is not streamed, it applies once the response has begun.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.idle_timeout = timeout;
        self
    }

    /// Sets how long a whole request may take. The default is one hour.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Caps the output tokens of each response. By default a model may write as much as it can.
    pub fn max_tokens(mut self, tokens: u64) -> Self {
        self.max_tokens = Some(tokens);
        self
    }

    /// Sets how many tokens the model can read, in place of the built-in figure. Old turns are summarised to fit.
    pub fn context_window(mut self, tokens: u64) -> Self {
        self.context_window = Some(tokens);
        self
    }

    /// Whether to ask for prompt caching. It is on for agents, and off for a single call.
    pub fn cache(mut self, cache: bool) -> Self {
        self.cache = Some(cache);
        self
    }

    /// Sets fields to merge into each request, in which `{"$env": "NAME"}` stands for a secret.
    ///
    /// It cannot set the keys for the model, history, tools, streaming or storage.
    pub fn body(mut self, fields: impl Into<Json>) -> Self {
        self.body = Some(fields.into());
        self
    }

    /// Sets extra headers, as an object whose values are strings or `{"$env": "NAME"}`.
    pub fn headers(mut self, headers: impl Into<Json>) -> Self {
        self.headers = Some(headers.into());
        self
    }

    /// Adds an `anthropic-beta` flag.
    pub fn beta(mut self, flag: impl Into<String>) -> Self {
        self.betas.push(flag.into());
        self
    }

    /// Overrides the built-in prices.
    pub fn prices(mut self, prices: Prices) -> Self {
        self.prices = prices;
        self
    }

    /// Sends requests through `send` in place of the network: to a fake in the same process, or your own client.
    ///
    /// It should neither retry nor follow redirects. An error of the kind
    /// [`ConnectionRefused`](io::ErrorKind::ConnectionRefused) says that nothing was sent, so nothing was billed.
    pub fn transport<F, B>(mut self, send: impl Fn(http::Request<Bytes>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<http::Response<B>>> + Send + 'static,
        B: Stream<Item = io::Result<Bytes>> + Send + 'static,
    {
        self.transport = Transport::custom(send);
        self
    }

    /// Adds a layer of [middleware](crate::middleware) around each request. The first one added sees a request first.
    pub fn middleware(mut self, layer: impl Middleware) -> Self {
        self.middleware.push(Arc::new(layer));
        self
    }

    /// Applies `change`. A model that has a base URL or a key's variable is still reached as before.
    ///
    /// Use it for models from a [`Config`](crate::Config), so that a key which `change` gives to a provider's models
    /// does not go to another URL, nor a configured key to the URL that `change` sets.
    #[doc(hidden)]
    pub fn map_keeping_connection(self, change: impl FnOnce(Self) -> Self) -> Self {
        match self.base_url.is_some() || self.api_key_env.is_some() {
            true => change(self.clone()).reached_like(&self),
            false => change(self),
        }
    }

    /// Takes from another model of the same provider all that says how that provider is reached.
    pub(crate) fn reached_like(self, other: &Self) -> Self {
        let Self { api, base_url, api_key, api_key_env, headers, transport, variables, .. } = other.clone();
        Self { api, base_url, api_key, api_key_env, headers, transport, variables, ..self }
    }

    /// Takes the middleware of `other`, unless it has its own.
    pub(crate) fn or_middleware_of(self, other: &Self) -> Self {
        if self.middleware.is_empty() { Self { middleware: other.middleware.clone(), ..self } } else { self }
    }

    /// Checks all that can be checked with no key, and finds the provider's spec.
    pub(crate) fn spec(&self) -> Result<&'static ProviderSpec> {
        if self.provider.is_empty() || self.name.is_empty() {
            let written = self.to_string();
            return Err(Error::usage(format!(
                "write the model `{}` as PROVIDER/MODEL, such as anthropic/claude-opus-5",
                written.trim_start_matches('/')
            )));
        }
        let spec = provider::spec(&self.provider, &self.name, self.api.as_deref())?;
        let checked = || {
            // A base URL made of variables may lack them until it is used.
            spec.base
                .resolve(self.base_url.as_deref(), &self.variables)
                .map(drop)
                .or_else(|error| if error.kind() == crate::error::ErrorKind::Usage { Err(error) } else { Ok(()) })?;
            self.background_api(spec)?;
            self.body.iter().try_for_each(|body| check_body(body, spec))?;
            self.headers.iter().try_for_each(crate::provider::transport::check_headers)
        };
        checked().map_err(|error| Error::usage(format!("{self}: {error}")))?;
        Ok(spec)
    }

    /// `None` unless its requests run in the background. Fails if it cannot run as the user asks.
    fn background_api(&self, spec: &ProviderSpec) -> Result<Option<&'static BackgroundApi>> {
        match (self.background, spec.wire.background(&self.name)) {
            (Some(true), None) => {
                Err(Error::usage("`background` needs OpenAI's Responses API, or Gemini with `api: interactions`"))
            }
            (Some(false), Some(background)) if background.is_required => {
                Err(Error::usage("`background` cannot be false, since this model runs only in the background"))
            }
            (asked, background) => Ok(background.filter(|it| asked.unwrap_or(it.is_default)).map(|it| it.api)),
        }
    }

    /// The variables that hold this model's own secrets.
    pub(crate) fn secret_variables(&self) -> impl Iterator<Item = String> {
        self.body.iter().chain(&self.headers).flat_map(Variables::named_in).chain(self.api_key_env.clone())
    }
}

/// Checks extra top-level fields for a request on `spec`.
pub(crate) fn check_body(body: &Json, spec: &ProviderSpec) -> Result<()> {
    if !body.is_object() {
        return Err(Error::usage("`body` must be an object"));
    }
    match spec.wire.traits().reserved.iter().find(|key| Node::from(body).remove(key)) {
        Some(key) => Err(Error::usage(format!("`body` cannot set `{key}`, which Outboard writes itself"))),
        None => Ok(()),
    }
}

impl From<&str> for Model {
    fn from(id: &str) -> Self {
        Self::new(id)
    }
}

impl From<String> for Model {
    fn from(id: String) -> Self {
        Self::new(id)
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider, self.name)
    }
}

/// Leaves the settings out, since headers may hold secrets.
impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Model({self})")
    }
}
