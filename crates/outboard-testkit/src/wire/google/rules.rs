//! What Gemini refuses. Pages are cited by their path under <https://ai.google.dev/gemini-api/docs/>, and lists of
//! fields come from the types of the `google-genai` Python SDK 3.12.0.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{field, functions, is_legacy, is_named, parts, signed_content, tools};
use crate::json::{Json, contains, duplicate, is_one_of};
use crate::ledger::Ledger;
use crate::rejection::{Verdict, refuse, require};
use crate::request::Request;
use crate::seal::Seal;
use crate::wire::schema;

const FIELDS: &str = "cachedContent contents continuationToken generationConfig labels model modelArmorConfig \
    safetySettings serviceTier store systemInstruction toolConfig tools";

const PAYLOADS: &str =
    "codeExecutionResult executableCode fileData functionCall functionResponse inlineData text toolCall toolResponse";

const PART_OPTIONS: &str = "audioMetadata audioTranscription documentMetadata imageMetadata mediaProcessing \
    mediaResolution partMetadata speechMetadata spreadsheetMetadata thought thoughtSignature videoMetadata";

/// The signature to put on a call that another provider made (`thought-signatures`).
const PLACEHOLDER: &str = "skip_thought_signature_validator";

pub(super) fn check(request: &Request, ledger: &Ledger) -> Verdict {
    let body = request.body();
    let contents = body.list("contents");
    known_fields(body, "", |key| is_among(key, FIELDS))?;
    require!(!contents.is_empty(), "missing-field", "* GenerateContentRequest.contents: contents is not specified");
    declarations(body)?;
    combinations(request)?;
    settings(body, request.model())?;
    contents.iter().enumerate().try_for_each(|(index, sent)| content(index, sent, ledger))?;
    pairs(request, contents)?;
    signatures(request, contents, ledger)?;
    let takes_prefill = request.model().strip_prefix("gemini-").is_some_and(|version| version < "3.6");
    let ends_on_model = contents.last().is_some_and(|last| last.role() == "model");
    require!(
        !ends_on_model || takes_prefill,
        "ends-on-assistant",
        "Requests ending with a model turn are not supported."
    );
    Ok(())
}

fn is_among(key: &str, names: &str) -> bool {
    names.split_ascii_whitespace().any(|name| is_named(key, name))
}

/// Protobuf JSON refuses every name that it does not know.
fn known_fields(object: &Value, at: &str, known: impl Fn(&str) -> bool) -> Verdict {
    let unknown = object.keys().find(|key| !known(key));
    refuse!(
        key = unknown,
        "unknown-field",
        "Invalid JSON payload received. Unknown name \"{key}\" at '{at}': Cannot find field."
    );
    Ok(())
}

/// `function-calling`. A hosted tool that the fake does not know passes, unless it has another vendor's form.
fn declarations(body: &Value) -> Verdict {
    for (index, tool) in tools(body).iter().enumerate() {
        known_fields(tool, &format!("tools[{index}]"), |key| !is_one_of(key, "type name"))?;
    }
    for (index, function) in functions(body).enumerate() {
        let (at, name) = (format!("tools.function_declarations[{index}]"), function.str("name"));
        let fields = "behavior description name parameters parametersJsonSchema response responseJsonSchema";
        known_fields(function, &at, |key| is_among(key, fields))?;
        function_name(&at, name)?;
        let flaw = schema::gemini(field(function, "parametersJsonSchema"));
        refuse!(flaw = flaw, "invalid-schema", "* GenerateContentRequest.{at}.parameters_json_schema: {flaw}");
        require!(
            !function.has("parameters") || field(function, "parametersJsonSchema").is_null(),
            "invalid-schema",
            "* GenerateContentRequest.{at}: parameters_json_schema must not be set when parameters is set."
        );
    }
    let twice = duplicate(functions(body).map(|function| function.str("name")));
    refuse!(name = twice, "duplicate-tool", "Duplicate function declaration found: {name}");
    let flaw = schema::gemini(field(field(body, "generationConfig"), "responseJsonSchema"));
    refuse!(flaw = flaw, "invalid-schema", "* GenerateContentRequest.generation_config.response_json_schema: {flaw}");
    Ok(())
}

fn function_name(at: &str, name: &str) -> Verdict {
    super::function_name(&format!("* GenerateContentRequest.{at}"), name)
}

/// `thinking` and `function-calling`
fn settings(body: &Value, model: &str) -> Verdict {
    let config = field(body, "generationConfig");
    let stops = field(config, "stopSequences").as_array().map_or(0, Vec::len);
    require!(stops <= 5, "invalid-value", "The number of stop_sequences must not exceed 5.");
    let thinking = field(config, "thinkingConfig");
    let level = field(thinking, "thinkingLevel");
    require!(
        level.is_null()
            || !(is_legacy(model) || *level == "MINIMAL" && (model.contains("-pro") || model.contains("gemini-4"))),
        "unsupported",
        "Thinking level is not supported for this model."
    );
    require!(
        *field(thinking, "thinkingBudget") != 0 || !model.contains("-pro"),
        "invalid-value",
        "Budget 0 is invalid. This model only works in thinking mode."
    );
    let is_forced = field(field(body, "toolConfig"), "functionCallingConfig")["mode"] == "ANY";
    require!(
        !is_forced || field(config, "responseMimeType") != "application/json",
        "unsupported",
        "Forced function calling (ANY mode) with a response mime type: 'application/json' is unsupported"
    );
    Ok(())
}

/// `tool-combination` and `structured-output`
fn combinations(request: &Request) -> Verdict {
    let (body, model) = (request.body(), request.model());
    let config = field(body, "toolConfig");
    let flagged = field(config, "includeServerSideToolInvocations") == true;
    let has_functions = functions(body).next().is_some();
    let mut keys = tools(body).iter().flat_map(Json::keys);
    let built_in = keys.find(|key| is_among(key, "codeExecution fileSearch googleMaps googleSearch urlContext"));
    require!(
        has_functions || flagged || field(config, "functionCallingConfig").is_null(),
        "invalid-value",
        "Function calling config is set without function_declarations."
    );
    if is_legacy(model) {
        require!(!flagged, "unsupported", "Tool call context circulation is not enabled for models/{model}");
        refuse!(
            tool = built_in.filter(|_| has_functions),
            "unsupported",
            "Built-in tools ({{{tool}}}) and Function Calling cannot be combined in the same request."
        );
        let json = field(field(body, "generationConfig"), "responseMimeType") == "application/json";
        require!(
            !json || built_in.is_none(),
            "unsupported",
            "Tool use with a response mime type: 'application/json' is unsupported"
        );
    } else {
        require!(
            flagged || request.is_vertex() || !has_functions || built_in.is_none(),
            "missing-field",
            "Please enable tool_config.include_server_side_tool_invocations to use Built-in tools with Function \
             calling."
        );
    }
    Ok(())
}

/// <https://ai.google.dev/api/caching#Content>
fn content(index: usize, content: &Value, ledger: &Ledger) -> Verdict {
    let at = format!("contents[{index}]");
    known_fields(content, &at, |key| is_one_of(key, "role parts"))?;
    require!(matches!(content.role(), "" | "user" | "model"), "invalid-role", "Please use a valid role: user, model.");
    require!(
        !content.list("parts").is_empty(),
        "empty-content",
        "* GenerateContentRequest.{at}.parts: contents.parts must not be empty."
    );
    for (index, part) in content.list("parts").iter().enumerate() {
        let at = format!("{at}.parts[{index}]");
        let is_payload = |key: &str| is_among(key, PAYLOADS) || (!is_among(key, PART_OPTIONS) && ledger.served(key));
        known_fields(part, &at, |key| is_payload(key) || is_among(key, PART_OPTIONS))?;
        require!(
            part.keys().any(is_payload),
            "empty-content",
            "* GenerateContentRequest.{at}.data: required oneof field 'data' must have one initialized field"
        );
        if let call @ Value::Object(_) = field(part, "functionCall") {
            function_name(&format!("{at}.function_call"), call.str("name"))?;
        }
        let (args, response) = (&field(part, "functionCall")["args"], &field(part, "functionResponse")["response"]);
        let wrong = [args, response].into_iter().find(|value| !value.is_null() && !value.is_object());
        refuse!(
            value = wrong,
            "invalid-value",
            "Invalid value at '{at}' (type.googleapis.com/google.protobuf.Struct), {value}"
        );
        // `function-calling`: `$ref` names one of the response's own parts.
        require!(
            field(part, "functionResponse").has("parts") || !contains(response, &|value| value.has("$ref")),
            "invalid-value",
            "The referenced name in function_response.response does not match to a display_name in the \
             function_response.parts."
        );
    }
    Ok(())
}

/// `function-calling` and `tool-combination`
fn pairs(request: &Request, contents: &[Value]) -> Verdict {
    let opens_on_call = contents.first().is_some_and(|first| parts(first, "functionCall").next().is_some());
    require!(
        !opens_on_call,
        "invalid-role",
        "Please ensure that function call turn comes immediately after a user turn or after a function response turn."
    );
    let mut calls: Vec<&str> = Vec::new();
    for content in contents.iter().chain([&Value::Null]) {
        let mut responses: Vec<&str> = parts(content, "functionResponse").map(|part| part.str("name")).collect();
        require!(
            responses.is_empty() || !calls.is_empty(),
            "orphan-result",
            "Please ensure that function response turn comes immediately after a function call turn."
        );
        calls.sort_unstable();
        responses.sort_unstable();
        let mixed = request.is_vertex() && !responses.is_empty() && responses.len() < content.list("parts").len();
        require!(
            responses == calls && !mixed,
            "unanswered-call",
            "Please ensure that the number of function response parts is equal to the number of function call parts \
             of the function call turn."
        );
        calls = parts(content, "functionCall").map(|part| part.str("name")).collect();
        let called = |response: &Value| parts(content, "toolCall").any(|call| call["id"] == response["id"]);
        require!(
            parts(content, "toolResponse").all(called),
            "orphan-result",
            "Tool response part has no matching tool call part."
        );
    }
    Ok(())
}

/// `thought-signatures` and `tool-retrieval`. Only the calls of the current turn have to be signed.
fn signatures(request: &Request, contents: &[Value], ledger: &Ledger) -> Verdict {
    let opens_turn = |content: &Value| content.role() != "model" && parts(content, "functionResponse").next().is_none();
    let current = contents.iter().rposition(opens_turn).unwrap_or(0);
    for (index, content) in contents.iter().enumerate() {
        let first_call = content.list("parts").iter().position(|part| !field(part, "functionCall").is_null());
        for (position, part) in content.list("parts").iter().enumerate() {
            let hosted = [("toolCall", "call"), ("toolResponse", "response")]
                .into_iter()
                .find(|(kind, _)| !field(part, kind).is_null());
            let Some(signature) = field(part, "thoughtSignature").as_str() else {
                refuse!((_, what) = hosted, "missing-state", "Tool {what} part is missing thought_signature.");
                let exempt = index < current || first_call != Some(position) || is_legacy(request.model());
                require!(
                    exempt,
                    "missing-state",
                    "Function call is missing a thought_signature in functionCall parts."
                );
                continue;
            };
            if hosted.is_some() || (signature != PLACEHOLDER && signature != BASE64_STANDARD.encode(PLACEHOLDER)) {
                let flaw = Seal::verify(request, ledger, signature, signed_content(part)).err();
                refuse!(flaw = flaw, flaw.rule(), "Invalid thought signature.");
            }
        }
    }
    Ok(())
}
