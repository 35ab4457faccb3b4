//! Changes to a session that are no part of a turn.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A conversation was brought into the session. The events of its turns follow, without any `model.request.*`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SessionImported {
    /// How many messages it had.
    pub messages: usize,
    /// The session that it is a copy of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<String>,
}

/// The event's turn was taken back. No model is sent it again, and the log and the ledger keep it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TurnUndone {}
