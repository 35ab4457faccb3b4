//! Providers, as rows of data: which wire each speaks, where, and with what credentials.

mod auth;
#[cfg(feature = "aws")]
mod aws;
mod domains;
mod endpoint;
#[cfg(feature = "gcp")]
mod gcp;
mod preset;
mod rows;

pub(crate) use auth::Auth;
pub(crate) use domains::with_one_list;
pub(crate) use endpoint::{Base, Endpoint};
pub(crate) use preset::{Recipe, Slot};

use crate::{Error, Result, wire::Wire};

/// One way to reach a provider. A provider with several wires has a row for each.
pub(crate) struct Row {
    /// What users write before the slash.
    pub(crate) label: &'static str,
    /// Unless the user names an `api`, a model gets its provider's first row whose prefix it starts with.
    pub(crate) models: &'static str,
    pub(crate) wire: &'static dyn Wire,
    /// The vendor whose API this is. Entries pinned to it are sent here too.
    pub(crate) serves: &'static str,
    pub(crate) base: Base,
    /// The variables that may hold the key, the first one set winning.
    pub(crate) keys: &'static [&'static str],
    pub(crate) auth: Auth,
    pub(crate) presets: &'static [Recipe],
}

/// Finds the row for a model. A label that we do not know gets the generic row of its `api`.
pub(crate) fn row(label: &str, model: &str, api: Option<&str>) -> Result<&'static Row> {
    let rows_of = |label| rows::all().filter(move |row| row.label == label);
    let speaks = |row: &&Row| api.is_none_or(|api| api == row.wire.traits().name);
    let known = rows_of(label).filter(speaks).find(|row| model.starts_with(row.models));
    let generic = || rows_of(rows::GENERIC).find(speaks).filter(|_| api.is_some());
    known.or_else(|| rows_of(label).rfind(speaks)).or_else(generic).ok_or_else(|| match api {
        Some(api) => Error::usage(format!("unknown api `{api}`: use messages, responses or chat")),
        None => {
            let mut labels: Vec<_> = rows::all().map(|row| row.label).filter(|l| *l != rows::GENERIC).collect();
            labels.sort_unstable();
            labels.dedup();
            let labels = labels.join(", ");
            Error::usage(format!("unknown provider `{label}`: use one of {labels}, or give its `api` and `baseUrl`"))
        }
    })
}

/// The rows of `row`'s provider that `model` could use instead.
pub(crate) fn alternatives(row: &Row, model: &str) -> impl Iterator<Item = &'static Row> {
    rows::all().filter(move |other| other.label == row.label && model.starts_with(other.models))
}

/// The variables that any provider reads a secret from.
pub(crate) fn secret_variables() -> impl Iterator<Item = &'static str> {
    let clouds = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "GOOGLE_APPLICATION_CREDENTIALS"];
    rows::all().flat_map(|row| row.keys).copied().chain(clouds)
}
