//! Reads a request.

use outboard::{Effort, ModelSettings};

use super::history;
use crate::{
    json::{Field, Object},
    problem::Result,
    request::{Choice, Function, Keys, Request},
};

const KEYS: Keys = Keys {
    read: &[
        "messages",
        "system",
        "tools",
        "tool_choice",
        "max_tokens",
        "stop_sequences",
        "thinking",
        "output_config",
        "output_format",
        "metadata",
        "container",
    ],
    hints: &["cache_control", "context_management", "service_tier", "speed"],
    obstacles: &["mcp_servers", "inference_geo"],
};

/// Claude Code's first system block. It changes with each request, and only Anthropic reads it.
const ATTRIBUTION: &str = "x-anthropic-billing-header:";

pub(super) fn read(body: Object<'_>) -> Result<Request<'_>> {
    let cap = body.require("max_tokens")?;
    let mut request = read_prompt(body)?;
    match request.body.count("max_tokens")? {
        Some(0) => request.cannot_translate(cap, "must be at least 1"),
        tokens => request.set(tokens, ModelSettings::max_tokens),
    }
    Ok(request)
}

pub(super) fn read_prompt(body: Object<'_>) -> Result<Request<'_>> {
    let mut request = Request::new(body.clone(), &KEYS)?;
    if let Some(system) = body.get("system") {
        request.system.extend(history::texts(system)?.into_iter().filter(|text| !text.starts_with(ATTRIBUTION)));
    }
    let messages = body.require("messages")?;
    let entries: Vec<_> = messages.list()?.collect();
    if entries.is_empty() {
        return Err(messages.invalid("must have at least one message"));
    }
    read_tools(&body, messages, &mut request)?;
    entries.into_iter().try_for_each(|entry| history::read_entry(entry, &mut request))?;

    request.set_stop(body.get("stop_sequences"))?;
    request.set_user(body.object("metadata")?.map(|it| it.string("user_id")).transpose()?.flatten());
    if let Some(choice) = body.object("tool_choice")? {
        read_choice(&choice, &mut request)?;
    }
    read_output(&body, &mut request)?;
    if let Some(skills) = body.get("container").and_then(|container| container.object().ok()?.get("skills")) {
        request.cannot_translate(skills, "are Anthropic's own");
    }
    Ok(request)
}

fn read_tools<'a>(body: &Object<'a>, messages: Field<'a>, request: &mut Request<'a>) -> Result<()> {
    let tools = body.list("tools")?.into_iter().map(Field::object).collect::<Result<Vec<_>>>()?;
    let is_search =
        |tool: &Object<'_>| tool.string("type").ok().flatten().is_some_and(|it| it.starts_with("tool_search_"));
    let has_hosted_search = tools.iter().any(is_search);
    for tool in &tools {
        let kind = tool.string("type")?.unwrap_or("custom".into());
        if kind == "custom" {
            let function = Function::new(&tool.text("name")?, tool.string("description")?, tool.get("input_schema"))?;
            let reference = || format!(r#""tool_name":{}"#, tool.get("name").map_or("", Field::raw));
            // A deferred tool is for the model to see once a search has found it.
            if tool.flag("defer_loading")? != Some(true) || has_hosted_search || messages.raw().contains(&reference()) {
                request.tools.add_function(tool.field, function)?;
            }
            if tool.flag("strict")? == Some(true) {
                request.hint("tools.strict");
            }
        } else if is_search(tool) {
            request.hint("tool_search");
        } else {
            read_hosted(tool, &kind, request)?;
        }
    }
    Ok(())
}

fn read_hosted<'a>(tool: &Object<'a>, kind: &str, request: &mut Request<'a>) -> Result<()> {
    if ["bash_", "text_editor_", "computer_", "memory_"].iter().any(|start| kind.starts_with(start)) {
        request.cannot_translate(tool.field, "has a schema that only Claude knows: declare it as a function");
    }
    let preset = ["web_search", "web_fetch", "code_execution"].into_iter().find(|preset| kind.starts_with(preset));
    let hosted = request.tools.add_hosted(tool.field, preset)?;
    tool.count("max_uses")?;
    hosted.option("maxUses", tool.get("max_uses"));
    hosted.domains("allowedDomains", tool.get("allowed_domains"))?;
    hosted.domains("blockedDomains", tool.get("blocked_domains"))?;
    hosted.location(tool.get("user_location"))
}

fn read_choice(choice: &Object<'_>, request: &mut Request<'_>) -> Result<()> {
    request.tools.choice = match &*choice.text("type")? {
        "auto" => Some(Choice::Auto),
        "none" => Some(Choice::None),
        "any" => Some(Choice::Required),
        "tool" => {
            let name = choice.text("name")?;
            let mut presets = request.tools.hosted.iter().filter_map(|hosted| hosted.preset);
            let function = || Choice::Function(request.tools.declared_name(None, &name));
            Some(presets.find(|preset| *preset == name).map_or_else(function, Choice::Preset))
        }
        _ => {
            request.cannot_translate(choice.field, "is of a type that only Anthropic knows");
            None
        }
    };
    if choice.flag("disable_parallel_tool_use")? == Some(true) {
        request.hint("tool_choice.disable_parallel_tool_use");
    }
    Ok(())
}

/// The reasoning effort, and the answer's schema.
fn read_output(body: &Object<'_>, request: &mut Request<'_>) -> Result<()> {
    let (config, thinking) = (body.object("output_config")?, body.object("thinking")?);
    if let Some(tokens) = thinking.as_ref().map(|it| it.count("budget_tokens")).transpose()?.flatten() {
        let effort = match tokens {
            0..4_096 => Effort::Low,
            4_096..16_384 => Effort::Medium,
            _ => Effort::High,
        };
        request.set(Some(effort), ModelSettings::effort);
    }
    request.set_effort(config.as_ref().and_then(|it| it.get("effort")), "output_config.effort");
    request.set(thinking.filter(|it| it.is("type", "disabled")).map(|_| Effort::None), ModelSettings::effort);
    for (key, _) in config.iter().flat_map(Object::fields).filter(|(key, _)| *key != "effort" && *key != "format") {
        request.hint(&format!("output_config.{key}"));
    }
    if let Some(format) = config.and_then(|it| it.get("format")).or(body.get("output_format")) {
        match format.object()? {
            format if format.is("type", "json_schema") => request.schema = Some(format.require("schema")?.to_json()),
            _ => request.cannot_translate(format, "is of a type that only Anthropic knows"),
        }
    }
    Ok(())
}
