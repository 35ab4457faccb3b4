//! What the Interactions API refuses. Pages are cited by their path under <https://ai.google.dev/gemini-api/docs/>, and
//! lists of fields come from the types of the `google-genai` Python SDK 3.12.0.

use serde_json::Value;

use super::signed_content;
use crate::json::{Json, duplicate, fingerprint, is_one_of};
use crate::ledger::Ledger;
use crate::rejection::{Rejection, Verdict, refuse, require};
use crate::request::Request;
use crate::seal::Seal;
use crate::wire::{google::function_name, schema};

const FIELDS: &str = "agent agent_config background cache_control cached_content continuation_token environment \
    generation_config input input_mode labels model previous_interaction_id response_format response_mime_type \
    response_modalities safety_settings service_tier store stream system_instruction tools webhook_config";

const SETTINGS: &str = "audio_config image_config max_output_tokens proactivity_config seed speech_config \
    stop_sequences stream_function_call_arguments temperature thinking_level thinking_summaries tool_choice top_p \
    transcription_config video_config";

const HOSTED: &str =
    "code_execution file_search google_maps google_search processing retrieval tool_search url_context";

const CONTENT: &str = "audio document image text video";

/// The signature to put before a call that another provider made (`thought-signatures`).
const PLACEHOLDER: &str = "skip_thought_signature_validator";

pub(super) fn check(request: &Request, ledger: &Ledger) -> Verdict {
    let body = request.body();
    known_fields(body, "", FIELDS)?;
    require!(body.has("model") != body.has("agent"), "missing-field", "Provide exactly one of 'model' and 'agent'.");
    let input = body.list("input");
    require!(body["input"].is_string() || !input.is_empty(), "missing-field", "Missing input.");
    // `interactions-overview`
    require!(
        body["background"] != true || body["store"] != false,
        "unsupported",
        "store=false is incompatible with background=true."
    );
    if body.has("agent") {
        agent(request)?
    } else {
        model(request)?
    }
    tools(body)?;
    if let Some(token) = body["continuation_token"].as_str() {
        let flaw = Seal::verify(request, ledger, token, fingerprint(&body["input"], "")).err();
        refuse!(flaw = flaw, flaw.rule(), "The continuation token is not valid for this request.");
    }
    // The input may be the content of one message, in place of steps.
    if input.iter().all(|item| is_one_of(item.kind(), CONTENT)) {
        return input.iter().try_for_each(|block| content("input", block, ledger));
    }
    input.iter().enumerate().try_for_each(|(index, sent)| step(&format!("input[{index}]"), sent, ledger))?;
    pairs(input, body.has("previous_interaction_id"))?;
    signatures(request, input, ledger)
}

fn known_fields(object: &Value, at: &str, known: &str) -> Verdict {
    object.unknown_key(known).map_or(Ok(()), |key| Err(unknown_parameter(key, at)))
}

fn unknown_parameter(key: &str, at: &str) -> Rejection {
    Rejection::new("unknown-field", format!("Unknown parameter '{key}' at '{at}'.")).with_code("parameter_unknown")
}

/// `deep-research`, and the errors that the agents send.
fn agent(request: &Request) -> Verdict {
    let (body, agent) = (request.body(), request.model());
    require!(body["background"] == true, "missing-field", "background=true is required for agent interactions.");
    let refused = ["system_instruction", "generation_config", "response_format"].into_iter().find(|key| body.has(key));
    refuse!(key = refused, "unsupported", "The '{key}' parameter is not supported for the {agent} agent.");
    require!(request.function_names().is_empty(), "unsupported", "Function tools are not supported for {agent}.");
    let options = "collaborative_planning enable_bigquery_tool thinking_summaries type visualization";
    known_fields(&body["agent_config"], "agent_config", options)
}

/// `thinking`, `function-calling` and `structured-output`
fn model(request: &Request) -> Verdict {
    let (body, model) = (request.body(), request.model());
    require!(
        !model.starts_with("deep-research"),
        "invalid-value",
        "'{model}' refers to an agent, but was provided in the 'model' field. Please use the 'agent' field instead."
    );
    require!(!body.has("agent_config"), "unsupported", "'agent_config' cannot be used with a model.");
    let instruction = &body["system_instruction"];
    require!(
        instruction.is_null() || instruction.is_string(),
        "invalid-value",
        "Expected string for system_instruction."
    );

    let config = &body["generation_config"];
    known_fields(config, "generation_config", SETTINGS)?;
    require!(config.list("stop_sequences").len() <= 5, "invalid-value", "At most 5 stop sequences are allowed.");
    let levels = if model.contains("-pro") { "low medium high xhigh" } else { "minimal low medium high xhigh" };
    let level = config["thinking_level"].as_str().filter(|level| !is_one_of(level, levels));
    refuse!(level = level, "unsupported", "'{level}' is not a supported thinking level for this model.");
    let choice = &config["tool_choice"];
    let mode = choice.as_str().or(choice["allowed_tools"]["mode"].as_str());
    require!(
        choice.is_null() || mode.is_some_and(|mode| is_one_of(mode, "any auto none validated")),
        "invalid-value",
        "The value {choice} is not supported for 'generation_config.tool_choice'."
    );

    let format = &body["response_format"];
    if format.kind() == "text" {
        known_fields(format, "response_format", "mime_type schema type")?;
        refuse!(flaw = schema::gemini(&format["schema"]), "invalid-schema", "response_format.schema: {flaw}");
    }
    Ok(())
}

/// `function-calling` and `tool-combination`. A type of tool that the fake does not know passes.
fn tools(body: &Value) -> Verdict {
    let functions = || body.list("tools").iter().filter(|tool| tool.kind() == "function");
    for (index, tool) in body.list("tools").iter().enumerate() {
        let at = format!("tools[{index}]");
        require!(tool.has("type"), "missing-field", "The 'type' parameter is required at '{at}'.");
        if tool.kind() == "function" {
            known_fields(tool, &at, "defer_loading description name parameters short_description type")?;
            function_name(&at, tool.str("name"))?;
            refuse!(flaw = schema::gemini(&tool["parameters"]), "invalid-schema", "{at}.parameters: {flaw}");
        }
        require!(
            !body.str("model").starts_with("gemini-2") || !is_one_of(tool.kind(), HOSTED) || functions().count() == 0,
            "unsupported",
            "Built-in tools and Function Calling cannot be combined in the same request."
        );
    }
    let twice = duplicate(functions().map(|function| function.str("name")));
    refuse!(name = twice, "duplicate-tool", "Duplicate function declaration found: {name}");
    Ok(())
}

fn hosted_tool(step: &Value) -> Option<&str> {
    let tool = step.kind().strip_suffix("_call").or(step.kind().strip_suffix("_result"));
    tool.filter(|tool| is_one_of(tool, HOSTED) || *tool == "mcp_server_tool")
}

fn step(at: &str, step: &Value, ledger: &Ledger) -> Verdict {
    let fields = match step.kind() {
        "user_input" | "system_input" | "model_output" => "content type",
        "thought" => "signature summary type",
        "function_call" => "arguments id name type",
        "function_result" => "call_id is_error name result type",
        _ if hosted_tool(step).is_some() => {
            "arguments call_id id is_error name result search_type server_name signature type"
        }
        kind => {
            require!(ledger.served(kind), "unknown-block", "The value '{kind}' is not supported for 'type' at '{at}'.");
            return Ok(());
        }
    };
    if let Some(key) = ledger.unknown_key(step, fields) {
        return Err(unknown_parameter(key, at));
    }
    match step.kind() {
        "function_call" => {
            require!(!step.str("id").is_empty(), "missing-field", "The 'id' parameter is required at '{at}'.");
            require!(step["arguments"].is_object(), "invalid-value", "Expected an object at '{at}.arguments'.");
            function_name(at, step.str("name"))
        }
        "function_result" => {
            require!(step.has("result"), "missing-field", "The 'result' parameter is required at '{at}'.");
            step.list("result").iter().try_for_each(|block| content(at, block, ledger))
        }
        "user_input" | "model_output" => {
            require!(!step.list("content").is_empty(), "empty-content", "'{at}.content' must not be empty.");
            step.list("content").iter().try_for_each(|block| content(at, block, ledger))
        }
        _ => Ok(()),
    }
}

fn content(at: &str, block: &Value, ledger: &Ledger) -> Verdict {
    match block.kind() {
        "text" => {
            require!(block["text"].is_string(), "empty-content", "Missing text in content of type text at '{at}'.");
            known_fields(block, at, "annotations text type")
        }
        kind if is_one_of(kind, CONTENT) => {
            let media_type = block.str("mime_type");
            let fits = match kind {
                "document" => media_type == "text/csv" || media_type.starts_with("application/"),
                kind => media_type.starts_with(kind),
            };
            require!(fits || block.has("uri"), "invalid-value", "Unsupported MIME type '{media_type}' at '{at}'.");
            require!(block.has("data") != block.has("uri"), "empty-content", "Give 'data' or 'uri' at '{at}'.");
            known_fields(block, at, "annotations data mime_type processing resolution type uri")
        }
        kind => {
            require!(ledger.served(kind), "unknown-block", "The value '{kind}' is not supported for 'type' at '{at}'.");
            Ok(())
        }
    }
}

/// `function-calling` and `tool-combination`. The calls of a stored interaction are not in the input.
fn pairs(input: &[Value], follows_stored: bool) -> Verdict {
    let mut waiting: Vec<&str> = Vec::new();
    for (index, step) in input.iter().enumerate() {
        let follows_result = index > 0 && input[index - 1].kind() == "function_result";
        if step.kind() == "function_result" {
            let call = waiting.iter().position(|id| *id == step.str("call_id")).map(|at| waiting.remove(at));
            require!(
                call.is_some() || follows_stored,
                "orphan-result",
                "No function call has the id of input[{index}]."
            );
            continue;
        }
        if follows_result || step.kind() == "user_input" {
            refuse!(id = waiting.first(), "unanswered-call", "The function call '{id}' has no function result.");
        }
        waiting.extend((step.kind() == "function_call").then(|| step.str("id")));
        if hosted_tool(step).is_some() {
            let (rule, own, other, others) = match step.has("call_id") {
                true => ("orphan-result", "call_id", "id", &input[..index]),
                false => ("unanswered-call", "id", "call_id", &input[index..]),
            };
            let is_paired = others.iter().any(|it| it[other] == step[own]) || !step.has(own);
            require!(is_paired, rule, "The tool step at 'input[{index}]' has no matching step.");
        }
    }
    refuse!(id = waiting.first(), "unanswered-call", "The function call '{id}' has no function result.");
    let ends_on_model = input.last().is_some_and(|last| !is_one_of(last.kind(), "user_input function_result"));
    require!(!ends_on_model, "ends-on-assistant", "Requests ending with a model turn are not supported.");
    Ok(())
}

/// `thinking`: thoughts and hosted steps come back as they were signed, and in the current turn a call needs its thought.
fn signatures(request: &Request, input: &[Value], ledger: &Ledger) -> Verdict {
    let current = input.iter().rposition(|step| step.kind() == "user_input").unwrap_or(0);
    let mut has_thought = false;
    for (index, step) in input.iter().enumerate() {
        let (kind, signature) = (step.kind(), step.str("signature"));
        has_thought = kind == "thought" || has_thought && !is_one_of(kind, "user_input function_result");
        require!(
            kind != "function_call" || has_thought || index < current,
            "missing-state",
            "Function call is missing a thought signature."
        );
        let is_signed = kind == "thought" || hosted_tool(step).is_some_and(|tool| tool != "mcp_server_tool");
        if is_signed && (kind, signature) != ("thought", PLACEHOLDER) {
            require!(!signature.is_empty(), "missing-state", "The step at 'input[{index}]' is missing its signature.");
            let flaw = Seal::verify(request, ledger, signature, signed_content(step)).err();
            refuse!(flaw = flaw, flaw.rule(), "Invalid thought signature.");
        }
    }
    Ok(())
}
