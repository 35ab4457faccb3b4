//! Tool calls, whoever runs them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    cost::Cost,
    json::Json,
    message::{Origin, Usage},
};

/// A piece of a call's input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallDelta {
    /// The call's id.
    pub call_id: String,
    /// The piece.
    pub text: String,
    /// How many bytes of the input come before it.
    pub offset: usize,
}

/// A call that the model asked for, and that has not run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallPending {
    /// The id to answer it by.
    pub call_id: String,
    /// The name that the model called.
    pub name: String,
    /// The name of the provider tool, else `name`.
    pub tool: String,
    /// The label of the MCP server, where the provider asks for approval to call one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// Who would run it.
    pub executed_by: Executor,
    /// Its input.
    pub input: Json,
    /// What it waits for.
    #[serde(default)]
    pub needs: Needs,
}

/// What a pending call waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Needs {
    /// To be [approved or denied](crate::Turn::decide).
    #[default]
    Decision,
    /// Its [result](crate::Turn::result), because the caller runs it. It can also be denied.
    Result,
}

/// The answer to a pending call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallDecided {
    /// The call's id.
    pub call_id: String,
    /// The answer.
    pub decision: Decision,
    /// Why. The model is told the reason for a denial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// Whether a pending call may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// It runs.
    Approve,
    /// The model gets an error in place of a result.
    Deny,
}

/// Who runs a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Executor {
    /// The model's provider, inside the request.
    Provider,
    /// This program, or its caller.
    Application,
}

/// A call begins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallStarted {
    /// The provider's id, or one of ours where that is absent or was used before in the session.
    pub call_id: String,
    /// The provider's own name for the call.
    pub name: String,
    /// The name of the provider tool, else `name`.
    pub tool: String,
    /// Who runs it.
    pub executed_by: Executor,
    /// For a served preset, the way that is tried first: a service's name, or a model's `provider/name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
    /// Its input.
    pub input: Json,
    /// For a hosted call, how many bytes of its response's text came before it, if any did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text_offset: Option<usize>,
    /// The tool's label for interfaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// The tool's `meta`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meta: Option<Json>,
    /// The tool's `version`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

/// A call ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallCompleted {
    /// The id that it started with.
    pub call_id: String,
    /// The provider's own name for the call.
    pub name: String,
    /// The name of the provider tool, else `name`.
    pub tool: String,
    /// Who ran it.
    pub executed_by: Executor,
    /// For a served preset, the way that served it, else the last that was tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
    /// Its result or its error: a string for text, else any JSON.
    pub output: Json,
    /// Whether it failed.
    pub is_error: bool,
    /// How it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_kind: Option<CallError>,
    /// What it used. A hosted call's share is also in its request's usage, so do not add the two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// What it cost. A hosted call's share is also in its request's cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
    /// If a borrowed model worked on it, each way's share of `usage` and `cost`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub charges: Vec<Charge>,
    /// The tool's label for interfaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// The tool's `meta`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meta: Option<Json>,
    /// The tool's `version`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

/// What one way spent on a served call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Charge {
    /// The way.
    pub via: String,
    /// The borrowed model. A service has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// What it used.
    pub usage: Usage,
    /// What it cost.
    pub cost: Cost,
}

/// How a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallError {
    /// It ran and failed, or there is no code to run.
    Failed,
    /// Its input or its name is wrong, so it did not run.
    Invalid,
    /// The policy or a person refused it.
    Denied,
    /// It ran out of time.
    Timeout,
    /// It was cut off, and may or may not have acted.
    Interrupted,
}

impl CallStarted {
    pub(crate) fn new(call_id: String, name: String, tool: String, executed_by: Executor, input: Json) -> Self {
        Self {
            call_id,
            name,
            tool,
            executed_by,
            via: None,
            input,
            text_offset: None,
            action: None,
            meta: None,
            version: None,
        }
    }

    pub(crate) fn after_text(self, bytes: usize) -> Self {
        Self { text_offset: (bytes > 0).then_some(bytes), ..self }
    }

    /// The end of this call, with no usage or cost.
    pub(crate) fn completed(&self, output: Json, error_kind: Option<CallError>) -> CallCompleted {
        let Self { call_id, name, tool, executed_by, via, input: _, text_offset: _, action, meta, version } =
            self.clone();
        let (is_error, usage, cost) = (error_kind.is_some(), None, None);
        CallCompleted {
            call_id,
            name,
            tool,
            executed_by,
            via,
            output,
            is_error,
            error_kind,
            usage,
            cost,
            charges: Vec::new(),
            action,
            meta,
            version,
        }
    }
}
