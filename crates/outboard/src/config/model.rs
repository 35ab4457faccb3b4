//! The keys of a model.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    With as _,
    scalars::{Dollars, ModelId, Object, Seconds, Variable, headers_schema},
};
use crate::{cost::Prices, model::Model, variables::Variables};

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "model", untagged)]
pub(super) enum ModelItem {
    #[serde(rename = "(text)")]
    Id(ModelId),
    #[serde(rename = "(table)")]
    Table(Box<ModelKeys>),
}

/// A model, and how to reach it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename = "modelTable", rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct ModelKeys {
    /// The provider's label. One that Outboard does not know works given `api` and `baseUrl`.
    pub(super) provider: Option<String>,
    /// The model's name, or when there is no `provider`, PROVIDER/MODEL, a vendor's own name or an alias.
    pub(super) model: String,
    #[serde(rename = "..keys")]
    #[schemars(flatten)]
    pub(super) keys: SharedKeys,
}

// The keys that a model may have of its own, or share with all the models of its provider.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct SharedKeys {
    /// The API to use, where the provider has a choice.
    #[schemars(extend("examples" = ["messages", "responses", "chat", "interactions"]))]
    pub(super) api: Option<String>,
    /// The base URL, read as the vendor's own SDK reads it.
    pub(super) base_url: Option<String>,
    /// The variable that holds the key, in place of the provider's usual one.
    pub(super) api_key_env: Option<Variable>,
    /// `false` asks for whole responses.
    #[schemars(extend("default" = true))]
    pub(super) stream: Option<bool>,
    /// `true` runs requests in the background at the provider, so that they outlive a cut or a crash. Deep-research
    /// models have it by default.
    pub(super) background: Option<bool>,
    /// Retries of a transient failure before the next model is tried.
    #[schemars(extend("default" = 2))]
    pub(super) max_retries: Option<u32>,
    /// Seconds without a byte.
    #[schemars(extend("default" = 300))]
    pub(super) idle_timeout: Option<Seconds>,
    /// Seconds for a whole request.
    #[schemars(extend("default" = 3600))]
    pub(super) timeout: Option<Seconds>,
    /// The cap on output tokens.
    pub(super) max_tokens: Option<u64>,
    /// The context size in tokens, in place of the built-in figure.
    pub(super) context_window: Option<u64>,
    /// `false` turns prompt caching off.
    #[schemars(extend("default" = true))]
    pub(super) cache: Option<bool>,
    /// Fields merged into each request. It cannot set the model, history, tools, streaming or storage keys.
    pub(super) body: Option<Object>,
    /// More HTTP headers.
    #[schemars(default, schema_with = "headers_schema")]
    pub(super) headers: Option<Object>,
    /// `anthropic-beta` flags.
    #[serde(default)]
    pub(super) betas: Vec<String>,
    pub(super) prices: Option<PriceKeys>,
}

/// Prices in place of the built-in ones.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename = "prices", rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct PriceKeys {
    /// US dollars per million input tokens.
    input: Option<Dollars>,
    /// US dollars per million output tokens.
    output: Option<Dollars>,
    /// US dollars per million tokens read from the cache.
    cache_read: Option<Dollars>,
    /// US dollars per million tokens written to the cache.
    cache_write: Option<Dollars>,
    /// US dollars per request, by tool name.
    #[serde(default)]
    server_tools: BTreeMap<String, Dollars>,
}

impl ModelItem {
    /// The name as it is written, without the `provider` key.
    pub(super) fn name(&self) -> &str {
        match self {
            Self::Id(id) => &id.0,
            Self::Table(table) => &table.model,
        }
    }

    pub(super) fn has_provider_key(&self) -> bool {
        matches!(self, Self::Table(table) if table.provider.is_some())
    }

    /// Its provider and its name there, if both are written.
    pub(super) fn provider_and_name(&self) -> Option<(&str, &str)> {
        match self {
            Self::Table(table) if table.provider.is_some() => table.provider.as_deref().zip(Some(&table.model)),
            _ => split_id(self.name()),
        }
    }

    pub(super) fn keys(&self) -> Option<&SharedKeys> {
        if let Self::Table(table) = self { Some(&table.keys) } else { None }
    }
}

/// The two parts of `PROVIDER/MODEL`.
pub(super) fn split_id(id: &str) -> Option<(&str, &str)> {
    id.split_once('/').filter(|(provider, name)| !provider.is_empty() && !name.is_empty())
}

/// Whether `text` is spelled like the label of a provider.
pub(super) fn is_label(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
}

impl SharedKeys {
    /// Whether they say where the model is, or which key to send.
    pub(super) fn has_connection(&self) -> bool {
        self.base_url.is_some() || self.api_key_env.is_some()
    }

    /// Whether they name a host, or hold what may be a secret for one.
    pub(super) fn is_bound_to_a_host(&self) -> bool {
        self.has_connection() || self.headers.is_some() || self.secret_variables().next().is_some()
    }

    pub(super) fn key_variable(&self) -> Option<&str> {
        self.api_key_env.as_ref().map(|variable| variable.0.as_str())
    }

    pub(super) fn secret_variables(&self) -> impl Iterator<Item = String> {
        let named = self.body.iter().chain(&self.headers).flat_map(|object| Variables::named_in(&object.0));
        named.chain(self.key_variable().map(str::to_owned))
    }

    /// These keys for a model at `base_url`. If that is not their own, all that may hold a secret is left out.
    pub(super) fn sent_to(&self, base_url: Option<&str>) -> Self {
        let own = self.base_url.as_deref().map(|url| url.trim_end_matches('/'));
        match own == base_url.map(|url| url.trim_end_matches('/')) {
            true => self.clone(),
            false => Self { base_url: None, api_key_env: None, headers: None, body: None, ..self.clone() },
        }
    }

    /// These keys, and for each that is not written, that of `defaults`.
    pub(super) fn over(&self, defaults: &Self) -> Self {
        let (own, other) = (self.clone(), defaults.sent_to(self.base_url.as_deref().or(defaults.base_url.as_deref())));
        Self {
            api: own.api.or(other.api),
            base_url: own.base_url.or(other.base_url),
            api_key_env: own.api_key_env.or(other.api_key_env),
            stream: own.stream.or(other.stream),
            background: own.background.or(other.background),
            max_retries: own.max_retries.or(other.max_retries),
            idle_timeout: own.idle_timeout.or(other.idle_timeout),
            timeout: own.timeout.or(other.timeout),
            max_tokens: own.max_tokens.or(other.max_tokens),
            context_window: own.context_window.or(other.context_window),
            cache: own.cache.or(other.cache),
            body: own.body.or(other.body),
            headers: own.headers.or(other.headers),
            betas: if own.betas.is_empty() { other.betas } else { own.betas },
            prices: own.prices.or(other.prices),
        }
    }

    /// Sets on `model` each key that is written.
    pub(super) fn apply(&self, model: Model) -> Model {
        model
            .with(&self.api, Model::api)
            .with(&self.base_url, Model::base_url)
            .with(self.key_variable(), Model::api_key_env)
            .with(self.stream, Model::streaming)
            .with(self.background, Model::background)
            .with(self.max_retries, Model::max_retries)
            .with(self.idle_timeout, |model, seconds| model.idle_timeout(seconds.0))
            .with(self.timeout, |model, seconds| model.timeout(seconds.0))
            .with(self.max_tokens, Model::max_tokens)
            .with(self.context_window, Model::context_window)
            .with(self.cache, Model::cache)
            .with(&self.body, Model::body)
            .with(&self.headers, Model::headers)
            .with(&self.betas, Model::beta)
            .with(self.prices.as_ref().map(PriceKeys::to_prices), Model::prices)
    }
}

impl PriceKeys {
    fn to_prices(&self) -> Prices {
        Prices::new()
            .with(self.input, |prices, price| prices.input(price.0))
            .with(self.output, |prices, price| prices.output(price.0))
            .with(self.cache_read, |prices, price| prices.cache_read(price.0))
            .with(self.cache_write, |prices, price| prices.cache_write(price.0))
            .with(&self.server_tools, |prices, (tool, fee)| prices.server_tool(tool, fee.0))
    }
}
