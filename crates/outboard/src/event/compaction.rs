//! Summaries of the history.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// From now on, one model is sent a summary in place of the oldest part of the conversation.
///
/// The attempt before this event wrote the summary, and has its cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HistoryCompacted {
    /// The provider's label.
    pub provider: String,
    /// The model's name.
    pub model: String,
    /// The summary. There is none where the provider encrypts it, as OpenAI does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// How many whole turns it stands for, from the first.
    pub turns: u64,
    /// How many responses of the next turn it also stands for.
    pub steps: u64,
    /// The provider's own compaction made it.
    pub by_provider: bool,
}
