//! What Chat Completions refuses: the rules that every vendor shares, then those of single vendors.

use serde_json::Value;

use super::{is_from, is_mistral, is_openai};
use crate::json::{Json, duplicate, is_identifier, is_one_of};
use crate::ledger::Ledger;
use crate::rejection::{Verdict, refuse, reject, require};
use crate::wire::responses::rules::{
    function_name, id_length, json_schema, reserved_name, settings, unknown_parameter,
};
use crate::wire::{claude, schema};
use crate::{Rejection, Request};

/// From the request type of the `openai` Python SDK 3.76.1.
const OPENAI_FIELDS: &str = "audio frequency_penalty function_call functions logit_bias logprobs \
    max_completion_tokens max_tokens messages metadata modalities model moderation n parallel_tool_calls prediction \
    presence_penalty prompt_cache_key prompt_cache_options prompt_cache_retention reasoning_effort response_format \
    safety_identifier seed service_tier stop store stream stream_options temperature tool_choice tools top_logprobs \
    top_p user verbosity web_search_options";

pub(super) fn check(request: &Request, _: &Ledger) -> Verdict {
    let (body, model) = (request.body(), request.model());
    require!(!model.is_empty(), "missing-field", "you must provide a model parameter");
    require!(!body.list("messages").is_empty(), "missing-field", "Missing required parameter: 'messages'.");
    body.list("messages").iter().enumerate().try_for_each(|(index, sent)| message(index, sent))?;
    pairs(body.list("messages"))?;
    for (index, tool) in body.list("tools").iter().enumerate().filter(|(_, tool)| tool.kind() == "function") {
        require!(tool.has("function"), "missing-field", "Missing required parameter: 'tools[{index}].function'.");
        function_name(&format!("tools[{index}].function.name"), tool["function"].str("name"))?;
        reserved_name(model, tool["function"].str("name"))?;
    }
    match model {
        _ if model.contains("claude") => behind_a_gateway(body),
        _ if is_openai(model) => openai(body, model),
        _ if is_mistral(model) => mistral(body),
        _ if is_from(model, &["deepseek"]) => deepseek(body),
        // <https://github.com/vercel/ai/issues/15713>
        _ if is_from(model, &["grok"]) && (body.has("search_parameters") || hosted_tool(body).is_some()) => {
            let message = "Live search is deprecated. Please switch to the Agent Tools API.";
            Err(Rejection::new("unsupported", message).with_status(410))
        }
        _ => Ok(()),
    }
}

/// <https://developers.openai.com/api/reference/resources/chat/subresources/completions/methods/create>
fn message(index: usize, message: &Value) -> Verdict {
    let (at, role) = (format!("messages[{index}]"), message.role());
    require!(
        is_one_of(role, "system developer user assistant tool function"),
        "invalid-role",
        "Invalid value for '{at}.role': '{role}'."
    );
    require!(
        message.has("content") || message.has("tool_calls"),
        "empty-content",
        "Invalid value for '{at}.content': expected a string, got null."
    );
    require!(
        !message["tool_calls"].as_array().is_some_and(Vec::is_empty),
        "empty-content",
        "Invalid '{at}.tool_calls': empty array. Expected an array with minimum length 1."
    );
    let only_text = message.list("content").iter().all(|part| part.kind() == "text");
    require!(
        role != "tool" || only_text,
        "invalid-value",
        "Invalid '{at}'. Image URLs are only allowed for messages with role 'user'."
    );
    // Groq's assistant input type has no place for its own record of hosted calls.
    require!(
        !message.has("executed_tools"),
        "unknown-field",
        "'messages.{index}' : for 'role:assistant' the following must be satisfied[('messages.{index}' : property \
         'executed_tools' is unsupported)]"
    );
    for call in message.list("tool_calls").iter().filter(|call| call.kind() != "custom") {
        let text = call["function"]["arguments"].is_string();
        require!(text, "invalid-value", "Invalid type for '{at}.tool_calls.function.arguments': expected a string.");
        function_name(&format!("{at}.tool_calls.function.name"), call["function"].str("name"))?;
        // Hosts that render a chat template parse the arguments of earlier calls.
        let parsed: Value = serde_json::from_str(call["function"].str("arguments")).unwrap_or_default();
        require!(parsed.is_object(), "invalid-value", "'{at}.tool_calls.function.arguments' must be a JSON object.");
    }
    let ids = message.list("tool_calls").iter().map(|call| call.str("id"));
    refuse!(id = duplicate(ids), "duplicate-id", "Invalid '{at}.tool_calls': duplicate value for 'id' of '{id}'.");
    Ok(())
}

/// <https://developers.openai.com/api/docs/guides/function-calling>
fn pairs(messages: &[Value]) -> Verdict {
    let mut waiting: Vec<&str> = Vec::new();
    for message in messages.iter().chain([&Value::Null]) {
        if message.role() == "tool" {
            let Some(call) = waiting.iter().position(|id| *id == message.str("tool_call_id")) else {
                reject!(
                    "orphan-result",
                    "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with \
                     'tool_calls'."
                );
            };
            waiting.remove(call);
        } else {
            require!(
                waiting.is_empty(),
                "unanswered-call",
                "An assistant message with 'tool_calls' must be followed by tool messages responding to each \
                 'tool_call_id'. The following tool_call_ids did not have response messages: {}",
                waiting.join(", ")
            );
            waiting.extend(message.list("tool_calls").iter().map(|call| call.str("id")));
        }
    }
    Ok(())
}

fn openai(body: &Value, model: &str) -> Verdict {
    if let Some(key) = body.unknown_key(OPENAI_FIELDS) {
        return Err(unknown_parameter(key));
    }
    settings(body, model, body.str("reasoning_effort"))?;
    require!(
        !body.has("max_tokens") || model.starts_with("gpt-4"),
        "unsupported",
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    );
    require!(
        !body.has("web_search_options") || model.contains("search"),
        "unsupported",
        "Web search options not supported with this model."
    );
    require!(
        !body.has("stream_options") || body["stream"] == true,
        "invalid-value",
        "The 'stream_options' parameter is only allowed when 'stream' is enabled."
    );
    require!(
        !body.has("tool_choice") || body.has("tools"),
        "invalid-value",
        "Invalid value for 'tool_choice': 'tool_choice' is only allowed when 'tools' are specified."
    );
    refuse!(
        kind = hosted_tool(body),
        "unsupported",
        "Invalid value: '{kind}'. Supported values are: 'function' and 'custom'."
    );
    for tool in body.list("tools") {
        json_schema("function", &tool["function"], &tool["function"]["parameters"])?;
    }
    let format = &body["response_format"]["json_schema"];
    json_schema("response_format", format, &format["schema"])?;
    // <https://github.com/anomalyco/opencode/issues/12668>
    call_ids(body).try_for_each(|id| id_length("messages.tool_calls.id", id, 40))
}

/// A gateway hands schemas and cache marks on to Claude.
fn behind_a_gateway(body: &Value) -> Verdict {
    for function in body.list("tools").iter().filter_map(|tool| tool.get("function")) {
        refuse!(
            flaw = schema::claude_input(&function["parameters"], function["strict"] == true),
            "invalid-schema",
            "{flaw}"
        );
    }
    let format = body["response_format"]["json_schema"].get("schema");
    refuse!(flaw = format.and_then(schema::claude_strict), "invalid-schema", "output_config.format.schema: {flaw}");
    let messages = body.list("messages").iter().flat_map(|message| message.list("content").iter().chain([message]));
    claude::cache_marks(body.list("tools").iter().chain(messages).chain([body]).map(|it| &it["cache_control"]))
}

/// By the request type of the `mistralai` Python SDK 3.12.0.
fn mistral(body: &Value) -> Verdict {
    let invalid = |rule, message| Err(Rejection::new(rule, message).with_status(422));
    let messages = body.list("messages");
    let foreign = ["max_completion_tokens", "seed", "store", "user"].into_iter().find(|key| body.has(key));
    let extra =
        messages.iter().find_map(|message| message.unknown_key("role content name prefix tool_calls tool_call_id"));
    if let Some(key) = foreign.or(extra) {
        return invalid("unknown-field", format!("{key}: Extra inputs are not permitted"));
    }
    if let Some(kind) =
        hosted_tool(body).filter(|kind| is_one_of(kind, "web_search web_search_premium code_interpreter"))
    {
        return invalid("unsupported", format!("Input should be 'function', not '{kind}'"));
    }
    // <https://github.com/zed-industries/zed/issues/53034>
    let foreign = call_ids(body).find(|id| id.len() != 9 || !is_identifier(id, "", 9));
    refuse!(id = foreign, "foreign-id", "Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9.");
    // The request validator of `mistral-common`
    let abrupt = messages.windows(2).any(|pair| pair[0].role() == "tool" && pair[1].role() == "user");
    require!(!abrupt, "invalid-role", "Unexpected role 'user' after role 'tool'");
    Ok(())
}

/// <https://api-docs.deepseek.com/guides/thinking_mode>
fn deepseek(body: &Value) -> Verdict {
    if body["thinking"].kind() == "disabled" {
        return Ok(());
    }
    let forced = body["tool_choice"] == "required" || body["tool_choice"].is_object();
    require!(!forced, "unsupported", "Thinking mode does not support this tool_choice");
    let bare = |message: &Value| message.role() == "assistant" && !message.has("reasoning_content");
    require!(
        !body.has("tools") || !body.list("messages").iter().any(bare),
        "missing-state",
        "The `reasoning_content` in the thinking mode must be passed back to the API."
    );
    Ok(())
}

fn hosted_tool(body: &Value) -> Option<&str> {
    body.list("tools").iter().map(Json::kind).find(|kind| !is_one_of(kind, "function custom"))
}

fn call_ids(body: &Value) -> impl Iterator<Item = &str> {
    body.list("messages").iter().flat_map(|message| message.list("tool_calls")).map(|call| call.str("id"))
}
