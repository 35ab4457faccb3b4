//! The keys of an entry in `tools`.

use serde_json::json;

use super::{Host, field::Field, value::Read};
use crate::{
    json::Json,
    tool::{AnyTool, Command, Handler, ProviderTool, Tool},
};

const PROVIDER_KEYS: &[&str] = &["name", "provider", "betas", "required", "body"];
const CALL_KEYS: &[&str] = &["input", "action", "mode", "meta", "version", "timeout"];
const HANDLER_KEYS: &[&str] = &["command", "env", "returns", "url"];
const OPTIONS: &[&str] = &["maxUses", "allowedDomains", "blockedDomains", "userLocation", "mode"];

/// Applies [`CALL_KEYS`]. Each kind of tool has setters of the same names for them.
macro_rules! call_options {
    ($field:expr, $tool:expr, $kind:ty) => {{
        let is_silent = |mode: &Field<'_>| mode.choice(&[("normal", false), ("silent", true)]);
        let mut tool = $field.set($tool, "input", Field::object, <$kind>::input)?;
        tool = $field.set(tool, "action", Field::text, <$kind>::action)?;
        tool = $field.set(tool, "mode", is_silent, <$kind>::silent)?;
        tool = $field.set(tool, "meta", Field::json, <$kind>::meta)?;
        tool = $field.set(tool, "version", Field::text, <$kind>::version)?;
        $field.set(tool, "timeout", Field::seconds, <$kind>::timeout)?
    }};
}

pub(super) fn read(field: &Field<'_>, host: &Host<'_>) -> Read<AnyTool> {
    if !field.is_table() {
        preset(field.text()?, field)
    } else if let Some(definition) = field.get("definition") {
        field.allow(&[&["definition"], PROVIDER_KEYS, CALL_KEYS, HANDLER_KEYS].concat())?;
        let tool = provider_tool(ProviderTool::new(definition.object()?), field)?;
        Ok(handler(field, host)?.into_iter().fold(tool, ProviderTool::handler).into())
    } else if let Some(name) = field.get("preset") {
        field.allow(&[&["preset", "options"], PROVIDER_KEYS, CALL_KEYS].concat())?;
        preset(name.text()?, field)
    } else if let Some(server) = field.get("mcp") {
        field.allow(&["mcp"])?;
        mcp(&server, host)
    } else if field.get("type").is_some() {
        Err(field.flaw("looks like a provider's own tool object: put it under `definition`"))
    } else {
        // The keys that make an entry another kind are listed too, so that a misspelt one is recognised.
        field.allow(
            &[&["name", "description", "body"], CALL_KEYS, HANDLER_KEYS, &["definition", "preset", "mcp"]].concat(),
        )?;
        function(field, host)
    }
}

/// `field` is the entry: a table, or just the preset's name.
fn preset(name: &str, field: &Field<'_>) -> Read<AnyTool> {
    let mut tool = ProviderTool::preset(name);
    if let Some(options) = field.get("options") {
        options.allow(OPTIONS)?;
        for (name, value) in OPTIONS.iter().filter_map(|&name| Some((name, options.get(name)?))) {
            tool = tool.option(name, option(name, &value)?);
        }
    }
    Ok(provider_tool(tool, field)?.into())
}

fn option(name: &str, field: &Field<'_>) -> Read<Json> {
    Ok(match name {
        "maxUses" => json!(field.count::<u64>()?).into(),
        "allowedDomains" | "blockedDomains" => json!(field.texts()?).into(),
        "userLocation" => field.object()?,
        _ => json!(field.text()?).into(),
    })
}

fn provider_tool(mut tool: ProviderTool, field: &Field<'_>) -> Read<ProviderTool> {
    tool = field.set(tool, "name", Field::text, ProviderTool::name)?;
    tool = field.set(tool, "provider", Field::text, ProviderTool::provider)?;
    tool = field.add(tool, "betas", Field::text, ProviderTool::beta)?;
    tool = field.set(tool, "required", Field::flag, ProviderTool::required)?;
    tool = field.set(tool, "body", Field::object, ProviderTool::body)?;
    Ok(call_options!(field, tool, ProviderTool))
}

fn function(field: &Field<'_>, host: &Host<'_>) -> Read<AnyTool> {
    let name =
        field.get("name").ok_or_else(|| field.flaw("needs `definition`, `preset`, `mcp`, or a function's `name`"))?;
    let description = field.get("description").map_or(Ok(""), |description| description.text())?;
    let handler = handler(field, host)?.ok_or_else(|| field.flaw("is a function, so it needs `command` or `url`"))?;
    let tool = field.set(Tool::with_handler(name.text()?, description, handler), "body", Field::object, Tool::body)?;
    Ok(call_options!(field, tool, Tool).into())
}

#[cfg(feature = "mcp")]
fn mcp(field: &Field<'_>, host: &Host<'_>) -> Read<AnyTool> {
    use crate::tool::McpServer;

    field.allow(&["url", "headers", "signingSecretEnv", "command", "env", "prefix", "only", "timeout"])?;
    let mut server = match (field.get("command"), field.get("url"), field.get("env")) {
        (Some(_), Some(url), _) => return Err(url.flaw("cannot be used together with `command`")),
        (Some(_), None, _) => McpServer::stdio(command(field, host)?),
        (None, _, Some(env)) => return Err(env.flaw("only applies to a `command`")),
        (None, url, None) => McpServer::http(url.ok_or_else(|| field.flaw("needs `command` or `url`"))?.text()?),
    };
    server = field.set(server, "env", server_env, McpServer::env)?;
    server = field.set(server, "headers", Field::object, McpServer::headers)?;
    server = field.set(server, "signingSecretEnv", Field::variable, McpServer::signing_secret_env)?;
    server = field.set(server, "prefix", Field::text, McpServer::prefix)?;
    server = field.set(server, "only", Field::texts, McpServer::only)?;
    Ok(field.set(server, "timeout", Field::seconds, McpServer::timeout)?.into())
}

/// An MCP server's `env`, whose values are text or name a variable.
#[cfg(feature = "mcp")]
fn server_env(env: &Field<'_>) -> Read<Json> {
    let mut variables = serde_json::Map::new();
    for (name, field) in env.entries()? {
        let value = if field.is_table() {
            field.allow(&["$env"])?;
            json!({"$env": field.require("$env")?.variable()?})
        } else {
            json!(field.text()?)
        };
        variables.insert(name.into(), value);
    }
    Ok(json!(variables).into())
}

#[cfg(not(feature = "mcp"))]
fn mcp(field: &Field<'_>, _host: &Host<'_>) -> Read<AnyTool> {
    Err(field.flaw("needs Outboard's `mcp` feature, which this build lacks"))
}

fn handler(field: &Field<'_>, host: &Host<'_>) -> Read<Option<Handler>> {
    match (field.get("command"), field.get("url")) {
        (Some(_), Some(url)) => Err(url.flaw("cannot be used together with `command`")),
        (Some(_), None) => {
            let returns_parts = |returns: &Field<'_>| returns.choice(&[("text", false), ("parts", true)]);
            let mut command = field.set(command(field, host)?, "returns", returns_parts, Command::returns_parts)?;
            for (name, value) in field.get("env").map_or(Ok(Vec::new()), |env| env.entries())? {
                command = command.env(name, value.text()?);
            }
            Ok(Some(Handler::command(command)))
        }
        (None, url) => match field.get("env").or(field.get("returns")) {
            Some(stray) => Err(stray.flaw("only applies to a `command`")),
            None => url.map(|url| webhook(&url, host)).transpose(),
        },
    }
}

/// Reads `command` from the table that holds it.
fn command(field: &Field<'_>, host: &Host<'_>) -> Read<Command> {
    let words = field.require("command")?;
    if !words.is_list() || words.items().is_empty() {
        return Err(words.flaw("must be a list of a program and its arguments, such as [python3, lookup.py]"));
    }
    Ok(host.dir.into_iter().fold(Command::new(words.texts()?), Command::dir))
}

fn webhook(url: &Field<'_>, host: &Host<'_>) -> Read<Handler> {
    let variable = super::WEBHOOK_SECRET;
    let secret = host.webhook_secret.ok_or_else(|| url.flaw(format_args!("needs a signing secret in {variable}")))?;
    Handler::webhook(url.text()?, secret).map_err(|error| url.flaw(format_args!("cannot be called: {error:#}")))
}
