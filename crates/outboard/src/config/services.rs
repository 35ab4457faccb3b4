//! The keys of a search service, and the services that a configuration sets up.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    With as _,
    field::{Field, nearest},
    scalars::{Dollars, Variable},
    value::Read,
};
use crate::{
    provider::Base,
    tool::search::{Builtin, Service as _},
    variables::Variables,
};

/// The one service that has no API: it fetches from this machine.
const LOCAL: &str = "local";

// The keys that a way may have of its own, or share with every use of its service.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ServiceKeys {
    /// Where the service's API is. Its key is sent there.
    pub(super) base_url: Option<String>,
    /// The variable that holds the key, in place of the service's usual one.
    pub(super) api_key_env: Option<Variable>,
    /// US dollars for one search or fetch, in place of the list price.
    pub(super) price: Option<Dollars>,
    /// Lets `local` fetch from this machine and from private networks.
    #[schemars(extend("default" = false))]
    pub(super) allow_private: Option<bool>,
}

/// The keys for every use of one service. A way's own keys win.
#[derive(Deserialize, JsonSchema)]
#[serde(rename = "serviceTable", deny_unknown_fields)]
pub(super) struct ServiceTable {
    #[serde(rename = "..keys")]
    #[schemars(flatten)]
    pub(super) keys: ServiceKeys,
}

/// A configuration's `services`, by name.
#[derive(Default)]
pub(super) struct Services(BTreeMap<String, ServiceKeys>);

impl Services {
    /// `field` is the table that has `keys`.
    pub(super) fn add(&mut self, name: &str, keys: &ServiceKeys, field: &Field<'_>) -> Read<()> {
        if !is_service(name) {
            return Err(field.flaw(format_args!("is not a service: {}", advice(name, &[]))));
        }
        keys.check(name, field)?;
        self.0.insert(name.into(), keys.clone());
        Ok(())
    }

    /// The service of this name, with `own` keys over the configured ones. `None` if there is no such service.
    pub(super) fn get(&self, name: &str, own: &ServiceKeys) -> Option<Builtin> {
        let keys = self.0.get(name).map_or_else(|| own.clone(), |configured| own.over(configured));
        Builtin::new(name).ok().map(|service| keys.apply(service))
    }

    pub(super) fn secret_variables(&self) -> impl Iterator<Item = String> {
        self.0.values().filter_map(|keys| Some(keys.api_key_env.clone()?.0))
    }
}

pub(super) fn is_service(name: &str) -> bool {
    Builtin::names().any(|known| known == name)
}

/// The variables in which a service looks for its key when none is named.
pub(super) fn usual_variables(name: &str) -> Vec<String> {
    Builtin::new(name).map(|service| service.secret_variables()).unwrap_or_default()
}

/// What to write in place of `name`, where the services and `others` would do.
pub(super) fn advice(name: &str, others: &[&'static str]) -> String {
    let known: Vec<_> = others.iter().copied().chain(Builtin::names()).collect();
    match nearest(name, &known) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("use one of {}", known.join(", ")),
    }
}

impl ServiceKeys {
    /// Fails if the service `name` has no use for one of them. `field` is their table.
    pub(super) fn check(&self, name: &str, field: &Field<'_>) -> Read<()> {
        let stray = match name {
            LOCAL => field.get("baseUrl").or(field.get("apiKeyEnv")),
            _ => field.get("allowPrivate"),
        };
        if let Some(stray) = stray {
            return Err(stray.flaw(format_args!("does not apply to the service `{name}`")));
        }
        let Some(url) = &self.base_url else { return Ok(()) };
        let resolved = Base::Given.resolve(Some(url), &Variables::default());
        resolved.map(drop).map_err(|error| field.at("baseUrl").flaw(format_args!("cannot be used: {error}")))
    }

    /// These keys, and for each that is not written, that of `defaults`, whose key stays with its own base URL.
    fn over(&self, defaults: &Self) -> Self {
        let place = |keys: &Self| keys.base_url.as_deref().map(|url| url.trim_end_matches('/').to_owned());
        let is_elsewhere = self.base_url.is_some() && place(self) != place(defaults);
        let (own, other) = (self.clone(), defaults.clone());
        Self {
            base_url: own.base_url.or(other.base_url),
            api_key_env: own.api_key_env.or(other.api_key_env.filter(|_| !is_elsewhere)),
            price: own.price.or(other.price),
            allow_private: own.allow_private.or(other.allow_private),
        }
    }

    fn apply(&self, service: Builtin) -> Builtin {
        service
            .with(&self.base_url, Builtin::base_url)
            .with(&self.api_key_env, |service, variable| service.api_key_env(&variable.0))
            .with(self.price, |service, price| service.price(price.0))
            .with(self.allow_private, Builtin::allow_private)
    }
}
