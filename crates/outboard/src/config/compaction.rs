//! What to do with a conversation that outgrows a model's context.

use schemars::JsonSchema;
use serde::Deserialize;

/// What becomes of the oldest part of a conversation that outgrows a model's context. The log always keeps it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename = "compaction", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Compaction {
    /// It is summarised: by the provider's own compaction where there is one, else as for `summary`.
    #[default]
    Auto,
    /// The model is asked to write a summary of it.
    Summary,
    /// It is left out.
    Drop,
}
