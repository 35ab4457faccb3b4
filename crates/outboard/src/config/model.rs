//! The keys of a model.

use super::{field::Field, value::Read};
use crate::{cost::Prices, model::Model};

const KEYS: &[&str] = &[
    "provider",
    "model",
    "api",
    "baseUrl",
    "apiKeyEnv",
    "stream",
    "maxRetries",
    "idleTimeout",
    "timeout",
    "maxTokens",
    "contextWindow",
    "cache",
    "body",
    "headers",
    "betas",
    "prices",
];

pub(super) fn read(field: &Field<'_>) -> Read<Model> {
    if !field.is_table() {
        return named(field);
    }
    field.allow(KEYS)?;
    let name = field.require("model")?;
    let mut model = match field.get("provider") {
        Some(provider) => Model::of(provider.text()?, name.text()?),
        None => named(&name)?,
    };
    model = field.set(model, "api", Field::text, Model::api)?;
    model = field.set(model, "baseUrl", Field::text, Model::base_url)?;
    model = field.set(model, "apiKeyEnv", Field::variable, Model::api_key_env)?;
    model = field.set(model, "stream", Field::flag, Model::streaming)?;
    model = field.set(model, "maxRetries", Field::count, Model::max_retries)?;
    model = field.set(model, "idleTimeout", Field::seconds, Model::idle_timeout)?;
    model = field.set(model, "timeout", Field::seconds, Model::timeout)?;
    model = field.set(model, "maxTokens", Field::count, Model::max_tokens)?;
    model = field.set(model, "contextWindow", Field::count, Model::context_window)?;
    model = field.set(model, "cache", Field::flag, Model::cache)?;
    model = field.set(model, "body", Field::object, Model::body)?;
    model = field.set(model, "headers", Field::object, Model::headers)?;
    model = field.add(model, "betas", Field::text, Model::beta)?;
    field.set(model, "prices", prices, Model::prices)
}

fn named(field: &Field<'_>) -> Read<Model> {
    match field.text()?.split_once('/') {
        Some((provider, name)) if !provider.is_empty() && !name.is_empty() => Ok(Model::of(provider, name)),
        _ => Err(field.flaw("must be PROVIDER/MODEL, such as anthropic/claude-opus-5")),
    }
}

fn prices(field: &Field<'_>) -> Read<Prices> {
    field.allow(&["input", "output", "cacheRead", "cacheWrite", "serverTools"])?;
    let mut prices = field.set(Prices::new(), "input", Field::usd, Prices::input)?;
    prices = field.set(prices, "output", Field::usd, Prices::output)?;
    prices = field.set(prices, "cacheRead", Field::usd, Prices::cache_read)?;
    prices = field.set(prices, "cacheWrite", Field::usd, Prices::cache_write)?;
    for (entry, fee) in field.get("serverTools").map_or(Ok(Vec::new()), |fees| fees.entries())? {
        prices = prices.server_tool(entry, fee.usd()?);
    }
    Ok(prices)
}
