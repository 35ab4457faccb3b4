use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::client::{Client, refusals};

fn opening() -> Client {
    let tools = json!([
        {"type": "web_search"},
        {"type": "code_interpreter", "container": {"type": "auto"}},
        {"type": "function", "name": "lookup", "parameters": {"type": "object"}, "strict": false},
        {"type": "mcp", "server_label": "wiki"},
        {"type": "programmatic_tool_calling"},
    ]);
    Client::new("/v1/responses", json!({"model": "gpt-5.6", "store": false, "tools": tools, "input": [user()]}))
}

fn user() -> Value {
    json!({"role": "user", "content": [{"type": "input_text", "text": "Hello"}]})
}

/// Appends the reply and the answers to its calls.
fn step(mut client: Client, reply: Reply) -> Client {
    let response = client.ask(reply);
    let output = response["output"].as_array().unwrap();
    let answers = output.iter().filter_map(|item| match item["type"].as_str() {
        Some("function_call") => {
            Some(json!({"type": "function_call_output", "call_id": item["call_id"], "output": "7"}))
        }
        Some("mcp_approval_request") => {
            Some(json!({"type": "mcp_approval_response", "approval_request_id": item["id"], "approve": true}))
        }
        _ => None,
    });
    client.list("/input").extend(output.iter().cloned().chain(answers));
    client
}

/// Items 1 to 6 are reasoning, a search, code, a message, a call and its output.
fn worked() -> Client {
    step(opening(), Reply::new().thinking("Hm.").search("a", &[]).code("1", "1").text("So.").call("lookup", json!({})))
}

fn approved() -> Client {
    step(opening(), Reply::new().mcp_approval("wiki", "ask", json!({})))
}

fn programmatic() -> Client {
    step(opening(), Reply::new().programmatic_call("lookup", json!({})))
}

refusals! { opening, c;
    no_model: c.remove("/model") => "missing-field", "'model'";
    no_input: c.remove("/input") => "missing-field", "'input'";
    unknown_top_level_field: c.set("/seed", 1) => "unknown-field", "unknown_parameter";
    unknown_include: c.set("/include", ["everything"]) => "invalid-value", "everything";
    tiny_output_limit: c.set("/max_output_tokens", 15) => "invalid-value", ">= 16";
    call_cap_of_zero: c.set("/max_tool_calls", 0) => "invalid-value", "max_tool_calls";
    code_without_a_container: c.remove("/tools/1/container") => "missing-field", "tools[1].container";
    unknown_function_field: c.set("/tools/2/input_schema", 1) => "unknown-field", "input_schema";
    function_name_with_a_dot: c.set("/tools/2/name", "a.b") => "invalid-name", "tools[2].name";
    strict_tool_with_an_open_schema: c.set("/tools/2/strict", true) => "invalid-schema", "additionalProperties";
    strict_output_with_an_optional_field:
        c.set("/text", json!({"format": {"strict": true, "schema": {"properties": {"a": {}}}}}))
        => "invalid-schema", "every key";
    option_that_kimi_lacks: c.set("/model", "kimi-k3").set("/tools/0/search_context_size", "low")
        => "unsupported", "search_context_size";
    storage_on_openrouter: c.use_path("/api/v1/responses").set("/model", "openai/gpt-5.6").set("/store", true)
        => "unsupported", "store";
    previous_response_that_was_not_stored: c.set("/previous_response_id", "resp_000001")
        => "unknown-state", "previous_response_not_found";
    unknown_role: c.set("/input/0/role", "tool") => "invalid-role", "tool";
    part_of_another_wire: c.set("/input/0/content/0/type", "text") => "unknown-block", "input_text";
    image_url_as_an_object: c.set("/input/0/content/0", json!({"type": "input_image", "image_url": {"url": "u"}}))
        => "invalid-value", "image_url";
    inline_file_without_a_name: c.set("/input/0/content/0", json!({"type": "input_file", "file_data": "d"}))
        => "missing-field", "filename";
    file_that_was_never_uploaded: c.set("/tools/1/container/file_ids", ["file-1"]) => "unknown-file", "file-1";
    container_that_never_existed: c.set("/tools/1/container", "cntr_1") => "dead-container", "not found";
}

refusals! { worked, c;
    status_on_reasoning: c.set("/input/1/status", Value::Null) => "unknown-field", "input[1].status";
    item_without_a_required_field: c.remove("/input/1/summary") => "missing-field", "input[1].summary";
    foreign_item_id: c.set("/input/5/id", "toolu_1") => "foreign-id", "begins with 'fc'";
    long_call_id: c.set("/input/5/call_id", "x".repeat(65)) => "foreign-id", "string_above_max_length";
    arguments_as_an_object: c.set("/input/5/arguments", json!({})) => "invalid-value", "arguments";
    repeated_item: { let item = c.at("/input/4").clone(); c.push("/input", item) } => "duplicate-id", "Duplicate item";
    call_without_an_output: c.set("/input/6", user()) => "unanswered-call", "No tool output found for function call";
    output_without_a_call: c.remove("/input/5") => "orphan-result", "No tool call found for function call output";
    message_before_the_output_on_deepseek: c.set("/model", "deepseek-v4-pro").list("/input").swap(4, 5)
        => "unanswered-call", "for tool call";
    reasoning_without_the_next_item: c.remove("/input/2") => "missing-neighbour", "required following item";
    reasoning_at_the_end: c.list("/input").truncate(2) => "missing-neighbour", "required following item";
    search_without_its_reasoning: c.remove("/input/1") => "missing-neighbour", "required 'reasoning' item";
    reasoning_that_is_only_an_id: c.remove("/input/1/encrypted_content") => "unstored-item", "not persisted";
    reference_to_an_unstored_item: c.push("/input", json!({"type": "item_reference", "id": "msg_1"}))
        => "unstored-item", "msg_1";
    made_up_encrypted_content: c.set("/input/1/encrypted_content", "gAAA")
        => "unknown-state", "invalid_encrypted_content";
    reasoning_of_another_account: c.use_other_key() => "other-account", "invalid_encrypted_content";
    expired_container: c.fake.expire_containers() => "dead-container", "Container is expired.";
}

refusals! { approved, c;
    approval_request_without_an_answer: c.set("/input/2", user()) => "unanswered-call", "do not have an approval";
    repeated_decision: { let item = c.at("/input/2").clone(); c.push("/input", item) } => "orphan-result", "mcpr_";
}

refusals! { programmatic, c;
    edited_program: c.set("/input/1/code", "other()") => "altered-state", "could not be verified";
}

#[test]
fn a_call_without_its_item_id_needs_no_reasoning() {
    let mut client = step(opening(), Reply::new().thinking("Hm.").call("lookup", json!({})));
    client.remove("/input/1").remove("/input/1/id").assert_accepted();
}

#[test]
fn a_stored_response_can_be_continued_by_id() {
    let mut client = opening();
    let response = client.remove("/store").ask(Reply::new().call("lookup", json!({})));
    let output = json!({"type": "function_call_output", "call_id": response["output"][0]["call_id"], "output": "7"});
    client.set("/previous_response_id", response["id"].clone()).set("/input", [output]).assert_accepted();
}

#[test]
fn an_approved_call_opens_the_next_response() {
    assert_eq!(approved().ask(Reply::say("Done."))["output"][0]["type"], "mcp_call");
}
