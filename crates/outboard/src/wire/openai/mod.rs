//! What Responses and Chat Completions have in common.

pub(super) mod error;
pub(super) mod markers;
pub(super) mod request;
pub(crate) mod settings;
pub(super) mod usage;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::json::Json;

/// A hosted call's arguments, which come as JSON text that a model can get wrong.
pub(super) fn arguments(text: &str) -> Json {
    text.parse().unwrap_or_else(|_| Json::string(text))
}

/// Reads a field that a response can do without, so that a host's odd value for it does not cost the answer.
pub(super) fn lenient<'de, D: Deserializer<'de>, T: Deserialize<'de>>(field: D) -> Result<Option<T>, D::Error> {
    Ok(serde_json::from_str(<&RawValue>::deserialize(field)?.get()).unwrap_or_default())
}
