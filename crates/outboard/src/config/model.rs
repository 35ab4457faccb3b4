//! The keys of a model.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    With as _,
    field::Field,
    scalars::{Dollars, ModelId, Object, Seconds, Variable, headers_schema},
    value::Read,
};
use crate::{cost::Prices, model::Model};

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
#[schemars(extend("if" = {"required": ["provider"]}, "else" = {"properties": {"model": {"pattern": "^[^/]+/."}}}))]
pub(super) struct ModelKeys {
    /// The provider's label. One that Outboard does not know works given `api` and `baseUrl`.
    pub(super) provider: Option<String>,
    /// The model's name, or PROVIDER/MODEL when there is no `provider`.
    pub(super) model: String,
    /// The API to use, where the provider has a choice.
    #[schemars(extend("examples" = ["messages", "responses", "chat"]))]
    pub(super) api: Option<String>,
    /// The base URL, read as the vendor's own SDK reads it.
    pub(super) base_url: Option<String>,
    /// The variable that holds the key, in place of the provider's usual one.
    pub(super) api_key_env: Option<Variable>,
    /// `false` asks for whole responses.
    #[schemars(extend("default" = true))]
    pub(super) stream: Option<bool>,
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
#[derive(Deserialize, JsonSchema)]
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
    /// The model that is written at `field`. If it names one of `known`, it starts from that one.
    pub(super) fn to_model(&self, field: &Field<'_>, known: &[Model]) -> Read<Model> {
        let keys = match self {
            Self::Id(id) => return Ok(or_known(named(&id.0, field)?, known)),
            Self::Table(keys) => keys,
        };
        let model = match &keys.provider {
            Some(provider) => Model::of(provider, &keys.model),
            None => named(&keys.model, &field.at("model"))?,
        };
        // A key that was given in code must not go to another URL, nor win over the variable that is named here.
        let has_own_connection = keys.base_url.is_some() || keys.api_key_env.is_some();
        let model = if has_own_connection { model } else { or_known(model, known) };
        Ok(model
            .with(&keys.api, Model::api)
            .with(&keys.base_url, Model::base_url)
            .with(&keys.api_key_env, |model, variable| model.api_key_env(&variable.0))
            .with(keys.stream, Model::streaming)
            .with(keys.max_retries, Model::max_retries)
            .with(keys.idle_timeout, |model, seconds| model.idle_timeout(seconds.0))
            .with(keys.timeout, |model, seconds| model.timeout(seconds.0))
            .with(keys.max_tokens, Model::max_tokens)
            .with(keys.context_window, Model::context_window)
            .with(keys.cache, Model::cache)
            .with(&keys.body, Model::body)
            .with(&keys.headers, Model::headers)
            .with(&keys.betas, Model::beta)
            .with(keys.prices.as_ref().map(PriceKeys::to_prices), Model::prices))
    }
}

fn named(id: &str, field: &Field<'_>) -> Read<Model> {
    match id.split_once('/') {
        Some((provider, name)) if !provider.is_empty() && !name.is_empty() => Ok(Model::of(provider, name)),
        _ => Err(field.flaw("must be PROVIDER/MODEL, such as anthropic/claude-opus-5")),
    }
}

fn or_known(model: Model, known: &[Model]) -> Model {
    let same = known.iter().find(|known| known.provider() == model.provider() && known.name() == model.name());
    same.cloned().unwrap_or(model)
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
