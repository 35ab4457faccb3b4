//! Who wrote a response, and so who can read its raw blocks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The model that wrote a message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Origin {
    /// The provider's label.
    pub provider: String,
    /// The model's name.
    pub model: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) wire: String,
    /// A digest of the wire, endpoint and key.
    #[serde(default, alias = "realm", skip_serializing_if = "String::is_empty")]
    pub(crate) account: String,
    /// The same without the key. Store format 1 lacks it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) endpoint: Option<String>,
}

impl Origin {
    /// Whether the two differ at most in their keys, so that one may be able to read the other's blocks.
    pub(crate) fn shares_endpoint(&self, other: &Self) -> bool {
        match (&self.endpoint, &other.endpoint) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.is_model(other),
        }
    }

    /// Whether both are the same model, under whatever keys.
    pub(crate) fn is_model(&self, other: &Self) -> bool {
        self.model == other.model && self.provider == other.provider && self.wire == other.wire
    }

    /// Names the model together with the account that it is asked under.
    pub(crate) fn account_model(&self) -> String {
        format!("{} {}", self.account, self.model)
    }
}
