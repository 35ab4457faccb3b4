use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::client::{Client, refusals};

const LEGACY: &str = "/v1beta/models/gemini-2.5-flash:generateContent";

fn user() -> Value {
    json!({"role": "user", "parts": [{"text": "Hello"}]})
}

/// Content 1 ends in two calls, and content 2 answers them.
fn called(path: &str) -> Client {
    let tools = json!([{"googleSearch": {}}, {"functionDeclarations": [{"name": "lookup"}]}]);
    let config = json!({"includeServerSideToolInvocations": true});
    let mut client = Client::new(path, json!({"tools": tools, "toolConfig": config, "contents": [user()]}));
    let reply = Reply::new().search("a", &[]).call("lookup", json!({"id": 1})).call("lookup", json!({"id": 2}));
    let content = client.ask(reply)["candidates"][0]["content"].take();
    let response = json!({"functionResponse": {"name": "lookup", "response": {"output": 7}}});
    client.push("/contents", content).push("/contents", json!({"role": "user", "parts": [response, response]}));
    client
}

/// A hosted call and its response come before the calls.
fn gemini() -> Client {
    called("/v1beta/models/gemini-3.6-flash:generateContent")
}

fn vertex() -> Client {
    called("/v1beta1/projects/p/locations/global/publishers/google/models/gemini-3.6-flash:generateContent")
}

fn with_input(client: &mut Client, schema: Value) {
    client.set("/tools/1/functionDeclarations/0/parametersJsonSchema", schema);
}

refusals! { gemini, c;
    unknown_top_level_field: c.set("/stream", true) => "unknown-field", "stream";
    no_contents: c.remove("/contents") => "missing-field", "contents";
    tool_of_another_vendor: c.set("/tools/0", json!({"type": "web_search"})) => "unknown-field", "tools[0]";
    unknown_function_field: c.set("/tools/1/functionDeclarations/0/strict", true) => "unknown-field", "strict";
    function_name_that_starts_with_a_digit: c.set("/tools/1/functionDeclarations/0/name", "1a")
        => "invalid-name", "start with a letter";
    both_kinds_of_schema:
        c.set("/tools/1/functionDeclarations/0", json!({"name": "a", "parameters": {}, "parametersJsonSchema": {}}))
        => "invalid-schema", "must not be set";
    required_property_that_is_not_defined: with_input(c, json!({"required": ["a"]})) => "invalid-schema", "not defined";
    reference_beside_a_description: with_input(c, json!({"properties": {"a": {"$ref": "#", "description": "A."}}}))
        => "invalid-schema", "cannot have keywords";
    loop_of_required_properties: with_input(c, json!({"properties": {"a": {"$ref": "#"}}, "required": ["a"]}))
        => "invalid-schema", "ref loop";
    made_up_name: c.set("/contents/1/parts/2/functionCall/name", "look up") => "invalid-name", "function_call.name";
    two_functions_of_one_name: c.push("/tools/1/functionDeclarations", json!({"name": "lookup"}))
        => "duplicate-tool", "lookup";
    calling_config_without_functions:
        c.remove("/tools/1").set("/toolConfig", json!({"functionCallingConfig": {"mode": "NONE"}}))
        => "invalid-value", "without function_declarations";
    search_beside_functions_without_the_flag: c.remove("/toolConfig")
        => "missing-field", "include_server_side_tool_invocations";
    flag_on_an_old_model: c.use_path(LEGACY) => "unsupported", "circulation";
    search_beside_functions_on_an_old_model: c.use_path(LEGACY).remove("/toolConfig")
        => "unsupported", "cannot be combined";
    search_with_json_on_an_old_model:
        c.use_path(LEGACY).remove("/toolConfig").remove("/tools/1")
            .set("/generationConfig", json!({"responseMimeType": "application/json"}))
        => "unsupported", "mime type";
    unknown_role: c.set("/contents/1/role", "assistant") => "invalid-role", "valid role";
    replayed_grounding: c.set("/contents/1/groundingMetadata", json!({})) => "unknown-field", "groundingMetadata";
    unknown_part_field: c.set("/contents/0/parts/0/type", "text") => "unknown-field", "parts[0]";
    content_without_parts: c.list("/contents/0/parts").clear() => "empty-content", "must not be empty";
    part_that_is_only_a_signature: c.remove("/contents/1/parts/0/toolCall") => "empty-content", "oneof";
    response_that_is_no_object: c.set("/contents/2/parts/0/functionResponse/response", "7")
        => "invalid-value", "Struct";
    reference_in_a_response: c.set("/contents/2/parts/0/functionResponse/response/output", json!([{"$ref": "#"}]))
        => "invalid-value", "referenced name";
    history_that_opens_on_a_call: c.remove("/contents/0") => "invalid-role", "after a user turn";
    call_without_a_response: c.remove("/contents/2/parts/1") => "unanswered-call", "number of function response parts";
    response_without_a_call: c.remove("/contents/1") => "orphan-result", "after a function call turn";
    hosted_response_without_its_call: c.remove("/contents/1/parts/0") => "orphan-result", "no matching";
    unsigned_call: c.remove("/contents/1/parts/2/thoughtSignature") => "missing-state", "Function call is missing";
    unsigned_hosted_part: c.remove("/contents/1/parts/1/thoughtSignature") => "missing-state", "Tool response part";
    calls_reordered: c.list("/contents/1/parts").swap(2, 3) => "missing-state", "Function call is missing";
    edited_signed_call: c.set("/contents/1/parts/2/functionCall/args/name", "x")
        => "altered-state", "Invalid thought signature";
    placeholder_on_a_hosted_part: c.set("/contents/1/parts/0/thoughtSignature", "skip_thought_signature_validator")
        => "unknown-state", "Invalid thought signature";
    signature_of_another_account: c.use_other_key() => "other-account", "Invalid thought signature";
    history_that_ends_on_the_model: c.push("/contents", json!({"role": "model", "parts": [{"text": "So"}]}))
        => "ends-on-assistant", "model turn";
}

refusals! { vertex, c;
    text_beside_responses_on_vertex: c.push("/contents/2/parts", json!({"text": "Also."}))
        => "unanswered-call", "number of function response parts";
}

#[test]
fn a_foreign_call_passes_with_the_placeholder_or_in_an_earlier_turn() {
    let signature = "/contents/1/parts/2/thoughtSignature";
    gemini().set(signature, "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=").assert_accepted();
    gemini().remove(signature).push("/contents", user()).assert_accepted();
}
