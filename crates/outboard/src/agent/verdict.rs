//! Whether a model is sent a provider tool.

use serde::Serialize;

/// How a provider tool is bound to a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// It is declared in each request, as the provider's own tool.
    Sent,
    /// The model is given a function in its place, and a service or another model does the work.
    Served,
    /// It is pinned to another provider, which is no error.
    Skipped,
    /// It is meant for this model, which does not support it.
    Refused,
}
