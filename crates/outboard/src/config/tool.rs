//! The keys of an item in `tools`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    Host, With as _,
    field::Field,
    json as json_text,
    mcp::McpKeys,
    model::is_label,
    reader,
    scalars::{CommandLine, Object, PresetName, Seconds, Word},
    value::Read,
    way::{self, Scope, WayItem},
};
use crate::{
    error::Result,
    json::Json,
    tool::{AnyTool, Handler, ProviderTool, Tool},
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "tool", untagged)]
pub(super) enum ToolItem {
    #[serde(rename = "(text)")]
    PresetName(PresetName),
    Definition(Box<DefinitionKeys>),
    Preset(Box<PresetKeys>),
    Mcp(Box<McpItem>),
    /// A provider's tool object that was pasted straight into the list.
    #[serde(rename = "type")]
    #[schemars(skip)]
    Misplaced,
    #[serde(rename = "(table)")]
    Function(Box<FunctionKeys>),
}

/// A provider's own tool. One that the provider does not run, such as `bash`, takes a `command`, a `url` or `runBy`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename = "providerTool", deny_unknown_fields)]
#[schemars(extend("dependencies" = {
    "env": ["command"],
    "returns": ["command"],
    "url": {"not": {"required": ["command"]}},
    "runBy": {"not": {"anyOf": [{"required": ["command"]}, {"required": ["url"]}]}}
}))]
pub(super) struct DefinitionKeys {
    /// The provider's tool object, sent as written. It needs a `type`, or the keyed form `{"googleSearch": {}}`.
    #[schemars(extend("minProperties" = 1))]
    pub(super) definition: Object,
    #[serde(rename = "..provider")]
    #[schemars(flatten)]
    pub(super) provider: ProviderKeys,
    #[serde(rename = "..handler")]
    #[schemars(flatten)]
    pub(super) handler: HandlerKeys,
    #[serde(rename = "..call")]
    #[schemars(flatten)]
    pub(super) call: CallKeys,
}

/// A preset with its options.
#[derive(Deserialize, JsonSchema)]
#[serde(rename = "preset", deny_unknown_fields)]
pub(super) struct PresetKeys {
    pub(super) preset: PresetName,
    #[serde(default)]
    pub(super) options: PresetOptions,
    /// The ways to serve it. Each model uses the first that can. The default is the configuration's, else `native`.
    #[schemars(length(min = 1, max = 16))]
    pub(super) via: Option<Vec<WayItem>>,
    #[serde(rename = "..provider")]
    #[schemars(flatten)]
    pub(super) provider: ProviderKeys,
    #[serde(rename = "..call")]
    #[schemars(flatten)]
    pub(super) call: CallKeys,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename = "mcpTool", deny_unknown_fields)]
pub(super) struct McpItem {
    pub(super) mcp: McpKeys,
}

/// A function of your own: run as a `command`, posted to a `url`, or run by the caller.
#[derive(Deserialize, JsonSchema)]
#[serde(rename = "function", deny_unknown_fields)]
#[schemars(extend(
    "oneOf" = [{"required": ["command"]}, {"required": ["url"]}, {"required": ["runBy"]}],
    "dependencies" = {"env": ["command"], "returns": ["command"]}
))]
pub(super) struct FunctionKeys {
    /// What the model calls it.
    #[schemars(required, length(min = 1))]
    pub(super) name: Option<String>,
    /// What the model is told that it does.
    pub(super) description: Option<String>,
    /// Fields added to its declaration, such as `defer_loading`.
    pub(super) body: Option<Object>,
    #[serde(rename = "..handler")]
    #[schemars(flatten)]
    pub(super) handler: HandlerKeys,
    #[serde(rename = "..call")]
    #[schemars(flatten)]
    pub(super) call: CallKeys,
}

/// The preset's options. A model whose provider lacks a domain filter does not support the tool.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename = "options", rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct PresetOptions {
    /// The most uses in one request.
    pub(super) max_uses: Option<u64>,
    /// Only these domains.
    pub(super) allowed_domains: Option<Vec<String>>,
    /// Never these domains.
    pub(super) blocked_domains: Option<Vec<String>>,
    /// Where to search from: `city`, `region`, `country` and `timezone`.
    pub(super) user_location: Option<Object>,
    /// Which search `kimi_search` uses.
    #[schemars(extend("enum" = ["basic", "pro"], "default" = "basic"))]
    pub(super) mode: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ProviderKeys {
    /// What events and bills call it. The default is the preset's name, or the definition's `name`, else its `type`.
    pub(super) name: Option<String>,
    /// Sends it only to this provider, or to one that serves this provider's API.
    pub(super) provider: Option<String>,
    /// `anthropic-beta` flags.
    #[serde(default)]
    pub(super) betas: Vec<String>,
    /// `false` lets a model that does not support it run without it. By default that model is passed over.
    #[schemars(extend("default" = true))]
    pub(super) required: Option<bool>,
    /// Top-level request fields that it needs, such as `mcp_servers`.
    pub(super) body: Option<Object>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct HandlerKeys {
    /// A program and its arguments. It runs in this file's folder, with no shell, and reads the call's input as JSON.
    pub(super) command: Option<CommandLine>,
    /// Variables to add to the command's environment.
    pub(super) env: Option<BTreeMap<String, Word>>,
    /// With `parts`, the command prints `{text?, json?, images?, isError?}`.
    #[schemars(extend("default" = "text"))]
    pub(super) returns: Option<Returns>,
    /// In place of `command`: each call is posted here, signed with `OUTBOARD_WEBHOOK_SECRET`.
    pub(super) url: Option<String>,
    /// In place of `command`: with `caller`, a call makes the turn wait until the caller gives its result.
    pub(super) run_by: Option<RunBy>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct CallKeys {
    /// A JSON Schema, which a call must fit before anything runs.
    pub(super) input: Option<Object>,
    /// A label for people, such as `Looking up the order`. The model never sees it.
    pub(super) action: Option<String>,
    /// The turn ends without another request when every call of a step is `silent` and succeeds.
    #[schemars(extend("default" = "normal"))]
    pub(super) mode: Option<Mode>,
    /// Any value, copied to the call's events.
    #[schemars(with = "Option<serde_json::Value>")]
    pub(super) meta: Option<Json>,
    /// Copied to the call's events.
    pub(super) version: Option<Word>,
    /// Seconds for a call.
    #[schemars(extend("default" = 600))]
    pub(super) timeout: Option<Seconds>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename = "returns", rename_all = "lowercase")]
pub(super) enum Returns {
    Text,
    Parts,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename = "runBy", rename_all = "lowercase")]
pub(super) enum RunBy {
    Caller,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename = "mode", rename_all = "lowercase")]
pub(super) enum Mode {
    Normal,
    Silent,
}

/// Applies [`CallKeys`]. Each kind of tool has setters of the same names for them.
macro_rules! with_call_keys {
    ($tool:expr, $call:expr) => {
        $tool
            .with(&$call.input, |tool, schema| tool.input(schema))
            .with(&$call.action, |tool, label| tool.action(label))
            .silent($call.mode == Some(Mode::Silent))
            .with($call.meta.clone(), |tool, meta| tool.meta(meta))
            .with(&$call.version, |tool, version| tool.version(&version.0))
            .with($call.timeout, |tool, seconds| tool.timeout(seconds.0))
    };
}

/// Reads one item of `tools` that stands by itself.
pub(super) fn read_tool(item: &Json, host: &Host, scope: Scope<'_>) -> Result<AnyTool> {
    let root = json_text::parse(item.get())?;
    let field = Field::new(&root, "tool");
    Ok(reader::read::<ToolItem>(field.clone())?.to_tool(&field, host, Some(scope))?)
}

/// The tools under the key `tools` of `root`, for an agent whose models are at these `providers`.
///
/// Without a `scope` the tools are fit only to be checked.
pub(super) fn to_tools(
    items: &[ToolItem],
    root: &Field<'_>,
    providers: &[&str],
    host: &Host,
    scope: Option<Scope<'_>>,
) -> Read<Vec<AnyTool>> {
    let tools = root.each("tools", items).into_iter().map(|(item, field)| {
        field.get("provider").iter().try_for_each(|pin| check_pin(pin, providers))?;
        item.to_tool(&field, host, scope)
    });
    tools.collect()
}

/// A pin such as `Anthropic` matches no model, so its tool would never be sent.
fn check_pin(pin: &Field<'_>, providers: &[&str]) -> Read<()> {
    let label = pin.text()?;
    match is_label(label) || providers.contains(&label) {
        true => Ok(()),
        false => Err(pin.flaw("must be a provider's label, in lower case, such as anthropic")),
    }
}

impl ToolItem {
    fn to_tool(&self, field: &Field<'_>, host: &Host, scope: Option<Scope<'_>>) -> Read<AnyTool> {
        Ok(match self {
            Self::PresetName(name) => ProviderTool::preset(&name.0).into(),
            Self::Preset(keys) => {
                let ways = keys.via.as_ref().map(|items| way::to_ways(items, &keys.preset.0, field, scope));
                let tool = ProviderTool::preset(&keys.preset.0);
                let tool = tool.with(ways.transpose()?.unwrap_or_default(), ProviderTool::via);
                keys.provider.apply(keys.options.apply(tool), &keys.call).into()
            }
            Self::Definition(keys) => keys
                .provider
                .apply(ProviderTool::new(&keys.definition), &keys.call)
                .with(keys.handler.to_handler(field, host)?, ProviderTool::handler)
                .with(&keys.handler.run_by, |tool, RunBy::Caller| tool.run_by_caller())
                .into(),
            Self::Function(keys) => keys.to_function(field, host)?.into(),
            Self::Mcp(item) => item.mcp.to_tool(&field.at("mcp"), host)?,
            Self::Misplaced => {
                return Err(field.flaw("looks like a provider's own tool object: put it under `definition`"));
            }
        })
    }
}

impl FunctionKeys {
    fn to_function(&self, field: &Field<'_>, host: &Host) -> Read<Tool> {
        let Some(name) = &self.name else {
            return Err(field.flaw("needs `definition`, `preset`, `mcp`, or a function's `name`"));
        };
        let description = self.description.as_deref().unwrap_or_default();
        let tool = match (self.handler.to_handler(field, host)?, &self.handler.run_by) {
            (Some(handler), _) => Tool::with_handler(name, description, handler),
            (None, Some(RunBy::Caller)) => Tool::run_by_caller(name, description),
            (None, None) => return Err(field.flaw("is a function, so it needs `command` or `url`, or `runBy: caller`")),
        };
        Ok(with_call_keys!(tool.with(&self.body, Tool::body), self.call))
    }
}

impl PresetOptions {
    fn apply(&self, tool: ProviderTool) -> ProviderTool {
        tool.with(self.max_uses, |tool, uses| tool.option("maxUses", json!(uses)))
            .with(&self.allowed_domains, |tool, domains| tool.option("allowedDomains", json!(domains)))
            .with(&self.blocked_domains, |tool, domains| tool.option("blockedDomains", json!(domains)))
            .with(&self.user_location, |tool, location| tool.option("userLocation", location))
            .with(&self.mode, |tool, mode| tool.option("mode", json!(mode)))
    }
}

impl ProviderKeys {
    fn apply(&self, tool: ProviderTool, call: &CallKeys) -> ProviderTool {
        with_call_keys!(tool, call)
            .with(&self.name, ProviderTool::name)
            .with(&self.provider, ProviderTool::provider)
            .with(&self.betas, ProviderTool::beta)
            .with(self.required, ProviderTool::required)
            .with(&self.body, ProviderTool::body)
    }
}

impl HandlerKeys {
    /// `field` is the tool that has these keys.
    fn to_handler(&self, field: &Field<'_>, host: &Host) -> Read<Option<Handler>> {
        match (&self.command, &self.url) {
            (Some(_), Some(_)) => Err(field.at("url").flaw("cannot be used together with `command`")),
            (Some(_), _) | (_, Some(_)) if self.run_by.is_some() => {
                Err(field.at("runBy").flaw("cannot be used together with `command` or `url`"))
            }
            (Some(words), None) => {
                let command = host.command(words).returns_parts(self.returns == Some(Returns::Parts));
                let variables = self.env.iter().flatten();
                Ok(Some(Handler::command(
                    command.with(variables, |command, (name, value)| command.env(name, &value.0)),
                )))
            }
            (None, url) => match field.get("env").or(field.get("returns")) {
                Some(stray) => Err(stray.flaw("only applies to a `command`")),
                None => url.as_ref().map(|url| host.webhook(url, &field.at("url"))).transpose(),
            },
        }
    }
}
