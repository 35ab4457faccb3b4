//! Attempts to get a response from a model.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{
    cost::{Cost, Usd},
    json::Json,
    message::{FinishReason, Usage},
};

/// An HTTP attempt begins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RequestStarted {
    /// The provider's label.
    pub provider: String,
    /// The model's name.
    pub model: String,
    /// It only asks for the typed answer, so its text is JSON and no part of the conversation.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub for_output: bool,
    /// It only asks for a summary of old turns, so it has no deltas and no `agent.message`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub for_summary: bool,
}

/// The attempt runs in the background at the provider. After a crash, a new attempt has the same id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RequestAccepted {
    /// The provider's id for the run.
    pub run_id: String,
}

/// How much of the turn's budget is set aside for an attempt. It is raised as the response grows.
///
/// It is no part of the bill. It counts against the budget only if the provider never reports what the attempt used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RequestReserved {
    /// The amount so far.
    pub usd: Usd,
}

/// One trip to a model that gave a whole response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RequestCompleted {
    /// The provider's label.
    pub provider: String,
    /// The model's name.
    pub model: String,
    /// Why the response ended, in the provider's own word.
    pub stop_reason: String,
    /// The same, in words that are the same for every provider. Events that release 0.1 stored have none.
    #[serde(default, deserialize_with = "known_reason", skip_serializing_if = "Option::is_none")]
    pub finish_reason: Option<FinishReason>,
    /// [Middleware](crate::middleware) answered with a recording, so nothing was sent or billed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
    /// What it used, hosted tools included.
    pub usage: Usage,
    /// What it cost, hosted tools included.
    pub cost: Cost,
    /// What else the provider reported, as an object keyed by vendor.
    pub provider_metadata: Json,
}

/// A word that a later release added reads as none.
fn known_reason<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<FinishReason>, D::Error> {
    Ok(Json::deserialize(deserializer)?.decode().ok())
}

/// An attempt that gave no whole response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RequestFailed {
    /// The HTTP status, if the provider gave one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// What went wrong.
    pub message: String,
    /// The provider's own id for the request, which its support asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    /// What happens now.
    pub next: Next,
    /// Its background run goes on. The attempt that attaches to the run or cancels it has the usage and the cost.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub detached: bool,
    /// What it had reported using before it broke off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// A partial cost, if the provider may have billed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
}

impl RequestFailed {
    /// How a partial cost names an attempt that may have been billed.
    pub(crate) const BROKEN_OFF: &str = crate::model::BROKEN_OFF;
}

/// What follows a failed attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Next {
    /// The same model is asked again.
    Retry,
    /// The next model is asked.
    Fallback,
    /// The turn ends.
    Stop,
}
