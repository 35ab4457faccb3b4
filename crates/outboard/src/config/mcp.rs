//! The keys of an MCP server that Outboard calls itself.

// The keys are read in every build, so that one without the feature can say what is missing.
#![cfg_attr(not(feature = "mcp"), allow(dead_code))]

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Host,
    field::Field,
    scalars::{CommandLine, Object, Seconds, Secret, Variable, Word, headers_schema},
    value::Read,
};
use crate::{
    json::{Json, Node, object},
    tool::AnyTool,
};

/// An MCP server that Outboard calls itself. Its tools are functions on every model.
#[derive(Deserialize, JsonSchema)]
#[serde(rename = "mcp", rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend(
    "oneOf" = [{"required": ["command"]}, {"required": ["url"]}],
    "dependencies" = {"env": ["command"], "headers": ["url"], "signingSecretEnv": ["url"]}
))]
pub(super) struct McpKeys {
    /// A program that speaks MCP on standard input and output, and its arguments.
    pub(super) command: Option<CommandLine>,
    /// The program's variables, beside PATH, HOME and the settings for the locale, the temporary folder, proxies and
    /// certificates. It gets no others.
    pub(super) env: Option<BTreeMap<String, EnvValue>>,
    /// In place of `command`: a server that speaks streamable HTTP.
    pub(super) url: Option<String>,
    /// More HTTP headers.
    #[schemars(default, schema_with = "headers_schema")]
    pub(super) headers: Option<Object>,
    /// The variable with a Standard Webhooks secret, to sign each request.
    pub(super) signing_secret_env: Option<Variable>,
    /// The tools to declare, by the server's names. The default is all.
    pub(super) only: Option<Vec<String>>,
    /// Put in front of each tool's name.
    pub(super) prefix: Option<String>,
    /// Seconds for a call.
    #[schemars(extend("default" = 600))]
    pub(super) timeout: Option<Seconds>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline, untagged)]
pub(super) enum EnvValue {
    #[serde(rename = "(text)")]
    Text(Word),
    #[serde(rename = "(table)")]
    Secret(Secret),
}

impl McpKeys {
    #[cfg(feature = "mcp")]
    pub(super) fn to_tool(&self, field: &Field<'_>, host: &Host) -> Read<AnyTool> {
        use super::With as _;
        use crate::tool::McpServer;

        let server = match (&self.command, &self.url) {
            (Some(_), Some(_)) => return Err(field.at("url").flaw("cannot be used together with `command`")),
            (Some(words), None) => McpServer::stdio(host.command(words)),
            _ if self.env.is_some() => return Err(field.at("env").flaw("only applies to a `command`")),
            (None, Some(url)) => McpServer::http(url),
            (None, None) => return Err(field.flaw("needs `command` or `url`")),
        };
        Ok(server
            .with(self.env.as_ref().map(env_to_json), McpServer::env)
            .with(&self.headers, McpServer::headers)
            .with(&self.signing_secret_env, |server, variable| server.signing_secret_env(&variable.0))
            .with(&self.prefix, McpServer::prefix)
            .with(&self.only, |server, names| server.only(names))
            .with(self.timeout, |server, seconds| server.timeout(seconds.0))
            .into())
    }

    #[cfg(not(feature = "mcp"))]
    pub(super) fn to_tool(&self, field: &Field<'_>, _host: &Host) -> Read<AnyTool> {
        Err(field.flaw("needs Outboard's `mcp` feature, which this build lacks"))
    }
}

fn env_to_json(env: &BTreeMap<String, EnvValue>) -> Json {
    let fields = env.iter().map(|(name, value)| match value {
        EnvValue::Text(text) => (name.into(), Node::from(text.0.as_str())),
        EnvValue::Secret(secret) => (name.into(), object! {"$env": secret.variable.0.as_str()}),
    });
    Node::Object(fields.collect()).to_json()
}
