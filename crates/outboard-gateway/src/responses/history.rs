//! Reads the items of a history.

use outboard::{Message, Part, Role, message::ToolCall};

use super::{compact, tools::TOOL_SEARCH};
use crate::{
    json::{Field, Node, Object},
    openai::request::{cited, custom_input, read_file, read_image},
    problem::Result,
    request::{History, Request, media, text_part},
};

pub(super) fn read_entry<'a>(entry: Field<'a>, request: &mut Request<'a>) -> Result<()> {
    let item = entry.object()?;
    let unnamed = if item.get("role").is_none() && item.get("id").is_some() { "item_reference" } else { "message" };
    let kind = item.string("type")?.unwrap_or(unnamed.into());
    let is_clients = !item.is("execution", "server");
    match &*kind {
        "message" => read_message(&item, request),
        "reasoning" => request.history.add_answer(entry, Vec::new()),
        "additional_tools" => request.history.add_user(entry, Vec::new()),
        "function_call" | "custom_tool_call" | "tool_search_call" if is_clients => {
            let call = read_call(&item, &kind, request)?;
            request.history.add_answer(entry, vec![Part::ToolCall(call)])
        }
        "function_call_output" | "custom_tool_call_output" => {
            let output = content(item.require("output")?, request)?;
            request.history.add_user(entry, media::tool_result(&item.text("call_id")?, output, false))
        }
        "tool_search_output" if is_clients => {
            let found =
                text_part(format!("These tools can now be called: {}", found_names(&item, None, request)?.join(", ")));
            request.history.add_user(entry, media::tool_result(&item.text("call_id")?, vec![found], false))
        }
        "compaction" | "item_reference" => {
            let summary = compact::summary(&item);
            if summary.is_none() {
                request.cannot_translate(entry, "stands for content that only OpenAI has");
            }
            request.history.add_user(entry, Vec::from_iter(summary.map(text_part)))
        }
        // What a client answers of OpenAI's own tools, such as a shell, is told to another model in words.
        kind if kind.ends_with("_response") || kind.ends_with("_call_output") && !is_hosted_output(&item, request) => {
            let output = text_part(format!("[{kind}]\n{}", item.get("output").unwrap_or(entry).to_json().to_text()));
            request.history.add_user(entry, vec![output])
        }
        kind => {
            let id = item.string("id")?.unwrap_or_default();
            let input = ["action", "code", "arguments", "queries", "operation"].iter().find_map(|key| item.get(key));
            let output = ["results", "outputs", "output"].iter().find_map(|key| item.get(key));
            let call = History::hosted_call(&id, kind.trim_end_matches("_call"), input.into());
            let result = History::hosted_result(&id, output.map_or(Node::from(""), Node::from));
            request.history.add_answer(entry, call.into_iter().chain(result).collect())
        }
    }
}

/// The output of a shell in OpenAI's container is part of the answer.
fn is_hosted_output(item: &Object<'_>, request: &Request<'_>) -> bool {
    let call = request.history.entries.last().and_then(|last| last.object().ok());
    let place = call.and_then(|call| call.object("environment").ok().flatten());
    item.is("type", "shell_call_output") && place.is_some_and(|place| !place.is("type", "local"))
}

fn read_message<'a>(item: &Object<'a>, request: &mut Request<'a>) -> Result<()> {
    let (role, parts) = (item.require("role")?, content(item.require("content")?, request)?);
    match &*role.string()? {
        "user" => request.history.add_user(item.field, parts),
        "assistant" => {
            request.history.add_answer(item.field, parts.into_iter().filter(|it| matches!(it, Part::Text(_))).collect())
        }
        "system" | "developer" => {
            let texts: Vec<_> = parts.into_iter().map(|part| Message::new(Role::User, [part]).text()).collect();
            request.add_instructions(item.field, texts.join("\n\n"))
        }
        _ => Err(role.invalid("must be `system`, `developer`, `user` or `assistant`")),
    }
}

fn content(content: Field<'_>, request: &mut Request<'_>) -> Result<Vec<Part>> {
    if content.is_string() {
        return Ok(vec![text_part(content.string()?)]);
    }
    let mut parts = Vec::new();
    for field in content.list().map_err(|_| content.invalid("must be a string or a list of parts"))? {
        let part = field.object()?;
        match &*part.text("type")? {
            "input_text" | "output_text" | "text" => {
                parts.push(History::text(part.text("text")?, cited(part.list("annotations")?)))
            }
            "refusal" => parts.push(text_part(part.text("refusal")?)),
            "input_image" => parts.extend(read_image(field, part.get("image_url"), request)?),
            "input_file" => parts.extend(read_file(&part, request)?),
            _ => request.cannot_translate(field, "is of a type that only OpenAI's models can read"),
        }
    }
    Ok(parts)
}

fn read_call(item: &Object<'_>, kind: &str, request: &Request<'_>) -> Result<ToolCall> {
    let (name, input) = match kind {
        "custom_tool_call" => (item.text("name")?, custom_input(item.require("input")?)),
        "tool_search_call" => (TOOL_SEARCH.into(), item.require("arguments")?.to_json()),
        _ => (item.text("name")?, History::arguments(&item.text("arguments")?)),
    };
    Ok(ToolCall::new(
        item.text("call_id")?,
        request.tools.declared_name(item.string("namespace")?.as_deref(), &name),
        input,
    ))
}

fn found_names(holder: &Object<'_>, namespace: Option<&str>, request: &Request<'_>) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for tool in holder.list("tools")? {
        let tool = tool.object()?;
        match tool.string("name")? {
            Some(name) if tool.is("type", "namespace") => names.extend(found_names(&tool, Some(&name), request)?),
            name => names.extend(name.map(|name| request.tools.declared_name(namespace, &name))),
        }
    }
    Ok(names)
}
