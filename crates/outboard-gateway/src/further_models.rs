//! Finds the models that a request has its provider ask, beside its own `model`. A key's list of models holds for them too.

use outboard::Json;

use crate::json::{Field, Object};

/// Those in a request's body, or in fields that are merged into one.
pub fn further_models(body: &Json) -> Vec<String> {
    Field::root(body).object().map(|body| in_body(&body)).unwrap_or_default()
}

/// Routers take a list to fall back on, and a hosted tool such as an advisor has a model of its own.
pub(crate) fn in_body(body: &Object<'_>) -> Vec<String> {
    let vercel = || body.object("providerOptions").ok()??.object("gateway").ok()??.list("models").ok();
    let fallbacks = ["models", "fallbacks"].into_iter().flat_map(|key| body.list(key).unwrap_or_default());
    let tools = body.list("tools").unwrap_or_default();
    let name = |item: Field<'_>| match item.is_string() {
        true => item.string().ok().map(String::from),
        false => item.object().ok()?.string("model").ok()?.map(String::from),
    };
    fallbacks.chain(vercel().unwrap_or_default()).chain(tools).filter_map(name).collect()
}
