//! How a turn fares.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    cost::Cost,
    json::Json,
    message::{File, Usage},
};

/// Something that went wrong, or had to be left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SessionError {
    /// What kind of thing.
    pub kind: Problem,
    /// What happened, with the provider's own message if there is one.
    pub message: String,
    /// The names of the provider tools concerned.
    pub tools: Vec<String>,
    /// Whether it ends the turn.
    pub fatal: bool,
}

/// The kinds of [`SessionError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[schemars(rename = "ErrorKind")]
pub enum Problem {
    /// The provider refused the request.
    RequestRejected,
    /// A model does not support a provider tool that was meant for it, or one of its options.
    ToolUnsupported,
    /// A provider tool is not sent to a model, because it is pinned to another provider.
    ToolSkipped,
    /// A model does not support one of the [settings](crate::ModelSettings), or its value.
    SettingUnsupported,
    /// An MCP server could not be reached at the start of the turn, or its tools do not fit the agent. Or one of
    /// the ways to serve a preset failed.
    ToolUnavailable,
    /// A model cannot take an attached file.
    FileUnsupported,
    /// A response had a block of a kind that this release does not know. It is kept and sent back.
    ResultUnreadable,
    /// Hosted results went to a model as text, not in their own form.
    NotReplayed,
    /// Part of the history was left off the wire to make a request acceptable.
    HistoryRepaired,
    /// Old turns could not be summarised.
    SummaryFailed,
    /// A key or another secret is missing, or was refused.
    MissingCredentials,
    /// No attempt gave a whole response.
    RequestFailed,
    /// One of the turn's limits is spent.
    LimitReached,
    /// The [budget](crate::spending::SharedBudget) that pays for the turn, such as a key's, has too little left.
    BudgetSpent,
    /// The answer does not fit the output schema.
    OutputInvalid,
    /// A produced file could not be saved, or a container's files could not be listed.
    DownloadFailed,
    /// A kind that a later release stored.
    Other,
}

/// The progress of saving a produced file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FileDelta {
    /// The file's id.
    pub id: String,
    /// Its name.
    pub name: String,
    /// How many bytes have been saved.
    pub saved: u64,
    /// How many there are, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
}

/// The end of a turn, with totals for all of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TurnCompleted {
    /// How it ended.
    pub status: Status,
    /// What its attempts and its tools used.
    pub usage: Usage,
    /// What they cost.
    pub cost: Cost,
    /// The typed answer.
    #[serde(default, deserialize_with = "super::present", skip_serializing_if = "Option::is_none")]
    pub output: Option<Json>,
    /// What hosted tools produced.
    pub files: Vec<File>,
}

/// How a turn ended. A new message can follow any of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The model answered.
    Done,
    /// The provider stopped it: a token cap, a refusal or a filter.
    Incomplete,
    /// Calls wait for a decision or a result. It can be resumed.
    Waiting,
    /// It reached `maxSteps` or `maxCostUsd`.
    Limit,
    /// No model gave an answer. It can be resumed.
    Failed,
    /// It was cancelled. It can be resumed.
    Cancelled,
}

impl Status {
    /// The word that events use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Incomplete => "incomplete",
            Self::Waiting => "waiting",
            Self::Limit => "limit",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    /// Whether the turn is over for good.
    pub(crate) fn is_final(self) -> bool {
        matches!(self, Self::Done | Self::Incomplete | Self::Limit)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
