//! What the Responses API refuses. Lists of fields come from the request types of the `openai` Python SDK 3.76.1,
//! and messages follow the errors that it sends.

mod items;
mod pairs;
mod state;

use serde_json::Value;

use super::{compaction, is_third_party};
use crate::json::{Json, is_identifier, is_one_of};
use crate::ledger::Ledger;
use crate::rejection::{Rejection, Verdict, refuse, require};
use crate::request::Request;
use crate::wire::schema;

/// `client_metadata` is in no reference, but Codex sends it with every request.
const FIELDS: &str = "access_programs background background_options client_metadata context_management conversation \
    image include input instructions max_output_tokens max_tool_calls metadata model moderation parallel_tool_calls \
    previous_response_id prompt prompt_cache_key prompt_cache_options prompt_cache_retention reasoning \
    safety_identifier service_tier storage_routing store stream stream_options temperature text tool_choice tools \
    top_logprobs top_p truncation user";

const INCLUDES: &str = "code_interpreter_call.outputs computer_call_output.output.image_url file_search_call.results \
    message.input_image.image_url message.output_text.logprobs reasoning.encrypted_content \
    web_search_call.action.sources web_search_call.results";

pub(super) fn check(request: &Request, ledger: &Ledger) -> Verdict {
    let body = request.body();
    require!(!request.model().is_empty(), "missing-field", "Missing required parameter: 'model'.");
    let has_input = body["input"].is_string() || !body.list("input").is_empty() || body.has("previous_response_id");
    require!(has_input, "missing-field", "Missing required parameter: 'input'.");
    if is_third_party(request.model()) {
        third_party(request)?;
    } else {
        envelope(request)?;
        body.list("tools").iter().enumerate().try_for_each(|(index, declared)| tool(index, declared))?;
        items::check(body, ledger)?;
    }
    pairs::check(request, ledger)?;
    state::check(request, ledger)
}

/// <https://developers.openai.com/api/reference/resources/responses/methods/create>
fn envelope(request: &Request) -> Verdict {
    let body = request.body();
    let fields = if request.is_compaction() { compaction::FIELDS } else { FIELDS };
    if let Some(key) = body.unknown_key(fields).filter(|_| !request.is_gateway()) {
        return Err(unknown_parameter(key));
    }
    let include = body.list("include").iter().find(|name| !is_one_of(name.as_str().unwrap_or_default(), INCLUDES));
    refuse!(name = include, "invalid-value", "Invalid value for 'include': {name}.");
    for (key, least) in [("max_output_tokens", 16), ("max_tool_calls", 1)] {
        refuse!(
            value = body[key].as_u64().filter(|value| *value < least),
            "invalid-value",
            "Invalid '{key}': integer below minimum value. Expected a value >= {least}, but got {value} instead."
        );
    }
    settings(body, request.model(), body["reasoning"].str("effort"))?;
    let format = &body["text"]["format"];
    json_schema("response_format", format, &format["schema"])
}

/// What OpenAI's models refuse on both of its APIs, by the model profiles of `pydantic-ai` 2.85.0.
pub(in crate::wire) fn settings(body: &Value, model: &str, effort: &str) -> Verdict {
    let name = model.rsplit('/').next().unwrap_or_default();
    let (efforts, default) = match name {
        _ if name.starts_with("gpt-4") => ("", "none"),
        "gpt-5" | "gpt-5-mini" | "gpt-5-nano" => ("minimal low medium high", "medium"),
        "gpt-5.1" => ("none low medium high", "none"),
        "gpt-5.6" => ("none low medium high xhigh max", "medium"),
        "o3" | "o4-mini" => ("low medium high", "medium"),
        _ => return Ok(()),
    };
    require!(
        effort.is_empty() || is_one_of(effort, efforts),
        "unsupported",
        "Unsupported value: 'reasoning.effort' does not support '{effort}' with this model."
    );
    let reasons = (if effort.is_empty() { default } else { effort }) != "none";
    let refused = ["temperature", "top_p", "stop"].into_iter().find(|key| reasons && body.has(key));
    refuse!(key = refused, "unsupported", "Unsupported parameter: '{key}' is not supported with this model.");
    require!(body.list("stop").len() <= 4, "invalid-value", "Invalid 'stop': array too long.");
    id_length("safety_identifier", body.str("safety_identifier"), 64)
}

/// Hosted types and options that the fake does not know pass, since vendors keep adding them.
fn tool(index: usize, tool: &Value) -> Verdict {
    let required = match tool.kind() {
        "function" | "custom" => "name",
        "code_interpreter" => "container",
        "file_search" => "vector_store_ids",
        "mcp" => "server_label",
        _ => "type",
    };
    require!(tool.has(required), "missing-field", "Missing required parameter: 'tools[{index}].{required}'.");
    if tool.kind() != "function" {
        return Ok(());
    }
    if let Some(key) =
        tool.unknown_key("allowed_callers defer_loading description name output_schema parameters strict type")
    {
        return Err(unknown_parameter(&format!("tools[{index}].{key}")));
    }
    function_name(&format!("tools[{index}].name"), tool.str("name"))?;
    json_schema("function", tool, &tool["parameters"])
}

fn third_party(request: &Request) -> Verdict {
    for tool in request.body().list("tools") {
        reserved_name(request.model(), tool.str("name"))?;
        // <https://docs.x.ai/developers/tools/web-search>
        require!(
            tool.list("allowed_domains").is_empty() || tool.list("excluded_domains").is_empty(),
            "invalid-tool",
            "allowed_domains and excluded_domains cannot be set together."
        );
    }
    // <https://platform.kimi.ai/docs/api/responses>
    if request.model().contains("kimi") {
        let mut options =
            request.body().list("tools").iter().flat_map(|tool| tool.keys().chain(tool["filters"].keys()));
        let refused = options.find(|key| is_one_of(key, "search_context_size blocked_domains"));
        refuse!(key = refused, "unsupported", "Invalid request: web_search does not support '{key}'.");
    }
    Ok(())
}

pub(in crate::wire) fn unknown_parameter(path: &str) -> Rejection {
    Rejection::new("unknown-field", format!("Unknown parameter: '{path}'.")).with_code("unknown_parameter")
}

pub(in crate::wire) fn function_name(path: &str, name: &str) -> Verdict {
    require!(
        is_identifier(name, "_-", 64),
        "invalid-name",
        "Invalid '{path}': string does not match pattern. Expected a string that matches the pattern \
         '^[a-zA-Z0-9_-]+$'."
    );
    Ok(())
}

pub(in crate::wire) fn id_length(path: &str, id: &str, max: usize) -> Verdict {
    if id.len() <= max {
        return Ok(());
    }
    let message = format!(
        "Invalid '{path}': string too long. Expected a string with maximum length {max}, but got a string with \
         length {} instead.",
        id.len()
    );
    Err(Rejection::new("foreign-id", message).with_code("string_above_max_length"))
}

/// `owner` is the function or the format that has the schema.
pub(in crate::wire) fn json_schema(what: &str, owner: &Value, schema: &Value) -> Verdict {
    if schema.is_null() {
        return Ok(());
    }
    let flaw = schema::openai_strict(schema).filter(|_| owner["strict"] == true).or_else(|| schema::openai(schema));
    refuse!(flaw = flaw, "invalid-schema", "Invalid schema for {what} '{}': {flaw}", owner.str("name"));
    Ok(())
}

/// <https://github.com/can1357/oh-my-pi/issues/7970> and <https://github.com/NousResearch/hermes-agent/issues/95003>
pub(in crate::wire) fn reserved_name(model: &str, name: &str) -> Verdict {
    let is_reserved = model.contains("grok") && is_one_of(name, "tool_search web_search");
    require!(!is_reserved, "invalid-name", "The function name {name} is reserved for the {name} tool");
    Ok(())
}
