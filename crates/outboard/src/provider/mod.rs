//! Providers, as data: which wire each speaks, where, and with what credentials.

mod auth;
#[cfg(feature = "aws")]
mod aws;
mod domains;
mod endpoint;
#[cfg(feature = "gcp")]
mod gcp;
mod header;
mod preset;
mod region;
mod specs;
pub(crate) mod transport;
mod vendor;

pub(crate) use auth::Auth;
pub(crate) use domains::with_one_list;
pub(crate) use endpoint::{Base, Endpoint};
pub(crate) use preset::{Recipe, Slot};
pub(crate) use vendor::{may_serve, vendor_of};

use crate::{
    error::{Error, Result},
    wire::Wire,
};

/// One way to reach a provider. A provider with several wires has a spec for each.
pub(crate) struct ProviderSpec {
    /// What users write before the slash.
    pub(crate) label: &'static str,
    /// Unless the user names an `api`, a model gets its provider's first spec whose prefix it starts with.
    pub(crate) models: &'static str,
    pub(crate) wire: &'static dyn Wire,
    /// The vendor whose API this is. Provider tools that are pinned to it are sent here too.
    pub(crate) serves: &'static str,
    pub(crate) base: Base,
    /// The variables that may hold the key, the first one set winning.
    pub(crate) keys: &'static [&'static str],
    pub(crate) auth: Auth,
    pub(crate) presets: &'static [Recipe],
}

/// Finds the spec for a model. A label that we do not know gets the generic spec of its `api`.
pub(crate) fn spec(label: &str, model: &str, api: Option<&str>) -> Result<&'static ProviderSpec> {
    let specs_of = |label| specs::all().filter(move |spec| spec.label == label);
    let speaks = |spec: &&ProviderSpec| api.is_none_or(|api| api == spec.wire.traits().name);
    let known = specs_of(label).filter(speaks).find(|spec| model.starts_with(spec.models));
    let generic = || specs_of(specs::GENERIC).find(speaks).filter(|_| api.is_some());
    known.or_else(|| specs_of(label).rfind(speaks)).or_else(generic).ok_or_else(|| match api {
        Some(api) => {
            Error::usage(format!("unknown api `{api}`: use messages, responses or chat, or on Gemini interactions"))
        }
        None => {
            let labels = labels().join(", ");
            Error::usage(format!("unknown provider `{label}`: use one of {labels}, or give its `api` and `baseUrl`"))
        }
    })
}

/// The labels of the built-in providers, in order.
pub(crate) fn labels() -> Vec<&'static str> {
    let mut labels: Vec<_> = specs::all().map(|spec| spec.label).filter(|label| *label != specs::GENERIC).collect();
    labels.sort_unstable();
    labels.dedup();
    labels
}

pub(crate) fn is_built_in(label: &str) -> bool {
    label != specs::GENERIC && specs::all().any(|spec| spec.label == label)
}

/// The variables that may hold the key of the provider with this label.
pub(crate) fn key_variables(label: &str) -> impl Iterator<Item = &'static str> {
    specs::all().filter(move |spec| spec.label == label).flat_map(|spec| spec.keys).copied()
}

/// The specs of `spec`'s provider that `model` could use instead.
pub(crate) fn alternatives(spec: &ProviderSpec, model: &str) -> impl Iterator<Item = &'static ProviderSpec> {
    specs::all().filter(move |other| other.label == spec.label && model.starts_with(other.models))
}

/// The variables that any provider reads a secret from.
pub(crate) fn secret_variables() -> impl Iterator<Item = &'static str> {
    let clouds = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "GOOGLE_APPLICATION_CREDENTIALS"];
    specs::all().flat_map(|spec| spec.keys).copied().chain(clouds)
}
