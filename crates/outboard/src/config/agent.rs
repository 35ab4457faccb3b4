//! The keys at the top of an agent file.

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    compaction::Compaction,
    model::ModelItem,
    scalars::{Dollars, Object},
    tool::ToolItem,
};
use crate::{cost::Usd, wire::ModelSettings};

/// An agent: its models, tools, policy and limits.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Outboard agent")]
pub(crate) struct AgentKeys {
    /// The agent's name in sessions and on the server. The default is the file's stem.
    pub(super) slug: Option<String>,
    /// The system prompt.
    pub(crate) system: Option<String>,
    /// A JSON Schema for a typed answer.
    pub(crate) output: Option<Object>,
    /// The model that each step asks first. The default is the configuration's.
    pub(super) model: Option<ModelItem>,
    /// The models to try next, in order.
    #[serde(default)]
    pub(super) fallback: Vec<ModelItem>,
    /// Provider tools, presets, functions and MCP servers.
    #[serde(default)]
    pub(super) tools: Vec<ToolItem>,
    #[serde(default)]
    pub(crate) policies: Policies,
    #[serde(default)]
    pub(crate) limits: LimitKeys,
    #[serde(default)]
    pub(crate) settings: ModelSettings,
    #[serde(default)]
    pub(crate) compaction: Compaction,
    /// Where an editor finds this schema. Outboard ignores it.
    #[serde(rename = "$schema")]
    #[schemars(with = "Option<String>")]
    pub(super) _schema: Option<IgnoredAny>,
}

/// Which calls need approval.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename = "policies", rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Policies {
    pub(crate) tool_calls: Option<ToolCalls>,
}

/// Which calls may run. A hosted call has already run when Outboard hears of it, so it is not governed.
#[derive(Deserialize, JsonSchema)]
#[serde(rename = "toolCalls", deny_unknown_fields)]
pub(crate) struct ToolCalls {
    /// For a tool that no list names.
    #[schemars(extend("default" = "allow"))]
    pub(crate) default: Option<Rule>,
    /// The tools whose calls run.
    #[serde(default)]
    pub(crate) allow: Vec<String>,
    /// The tools whose calls wait for a decision.
    #[serde(default)]
    pub(crate) ask: Vec<String>,
    /// The tools whose calls are refused.
    #[serde(default)]
    pub(crate) deny: Vec<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename = "rule", rename_all = "lowercase")]
pub(crate) enum Rule {
    Allow,
    Ask,
    Deny,
}

/// Budgets for one turn.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename = "limits", rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct LimitKeys {
    /// The most responses, paused ones included.
    #[schemars(range(min = 1), extend("default" = 20))]
    pub(crate) max_steps: Option<u32>,
    /// The most US dollars. Only the tokens that one hosted call's results add can pass it.
    max_cost_usd: Option<Dollars>,
    /// The most billed uses of hosted tools. The model then answers without them.
    pub(crate) max_server_tool_requests: Option<u64>,
}

impl LimitKeys {
    pub(crate) fn max_cost(&self) -> Option<Usd> {
        self.max_cost_usd.map(|dollars| dollars.0)
    }
}
