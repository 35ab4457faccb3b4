use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::client::{Client, refusals};

fn path(model: &str) -> String {
    format!("/model/{model}/converse")
}

/// Message 1 ends in a call, and message 2 answers it.
fn called(model: &str, hosted: Option<Value>, reply: Reply) -> Client {
    let function = json!({"toolSpec": {"name": "lookup", "inputSchema": {"json": {"type": "object"}}}});
    let tools: Vec<Value> = [function].into_iter().chain(hosted).collect();
    let messages = json!([{"role": "user", "content": [{"text": "Hello"}]}]);
    let mut client = Client::new(&path(model), json!({"toolConfig": {"tools": tools}, "messages": messages}));
    let message = client.ask(reply.call("lookup", json!({})))["output"]["message"].take();
    let id = &message["content"].as_array().unwrap().last().unwrap()["toolUse"]["toolUseId"];
    let answer = json!({"role": "user", "content": [{"toolResult": {"toolUseId": id, "content": [{"text": "7"}]}}]});
    client.push("/messages", message).push("/messages", answer);
    client
}

fn grounding() -> Value {
    json!({"systemTool": {"name": "nova_grounding"}})
}

/// A hosted call and its result come before the call.
fn nova() -> Client {
    called("us.amazon.nova-2-lite-v1%3A0", Some(grounding()), Reply::new().search("a", &[]))
}

/// Reasoning comes before the call.
fn claude() -> Client {
    called("us.anthropic.claude-fable-5-2", None, Reply::new().thinking("Hm."))
}

fn document(name: &str) -> Value {
    json!({"document": {"format": "pdf", "name": name, "source": {"bytes": "AA=="}}})
}

refusals! { nova, c;
    unknown_top_level_field: c.set("/model", "m") => "unknown-field", "[model]";
    tool_blocks_without_tools: c.remove("/toolConfig") => "undeclared-tool", "toolConfig field must be defined";
    empty_list_of_tools: c.list("/toolConfig/tools").clear() => "invalid-value", "toolConfig.tools";
    tool_choice_none: c.set("/toolConfig/toolChoice", json!({"none": {}})) => "unknown-field", "toolChoice.none";
    tool_of_another_vendor: c.push("/toolConfig/tools", json!({"type": "web_search"}))
        => "unknown-field", "toolSpec, systemTool";
    function_name_with_a_dot: c.set("/toolConfig/tools/0/toolSpec/name", "a.b") => "invalid-name", "pattern";
    empty_description: c.set("/toolConfig/tools/0/toolSpec/description", "") => "invalid-value", "description";
    schema_without_a_type: c.set("/toolConfig/tools/0/toolSpec/inputSchema/json", json!({}))
        => "invalid-schema", "object";
    two_tools_of_one_name: { let tool = c.at("/toolConfig/tools/0").clone(); c.push("/toolConfig/tools", tool) }
        => "duplicate-tool", "lookup";
    history_that_opens_on_the_assistant: c.remove("/messages/0") => "invalid-role", "must start with";
    two_user_messages_in_a_row: c.remove("/messages/1") => "invalid-role", "alternate";
    empty_message: c.list("/messages/0/content").clear() => "empty-content", "is empty";
    blank_text: c.set("/messages/0/content/0/text", "\n") => "empty-content", "is blank";
    block_of_another_wire: c.set("/messages/0/content/0/type", "text") => "unknown-block", "ContentBlock";
    unknown_call_field: c.set("/messages/1/content/2/toolUse/caller", 1) => "unknown-field", "caller";
    input_that_is_no_object: c.set("/messages/1/content/2/toolUse/input", "{}") => "invalid-value", "json object";
    long_call_id: c.set("/messages/1/content/2/toolUse/toolUseId", "x".repeat(65)) => "foreign-id", "toolUseId";
    foreign_id_on_mistral: c.use_path(&path("mistral.mistral-large")) => "foreign-id", "toolUseId";
    empty_result: c.list("/messages/1/content/1/toolResult/content").clear() => "empty-content", "cannot be empty";
    status_on_writer: c.use_path(&path("writer.palmyra")) => "unsupported", "status";
    text_beside_a_result_on_llama:
        c.use_path(&path("meta.llama4")).push("/messages/2/content", json!({"text": "Also."}))
        => "unsupported", "same turn";
    document_without_text: c.set("/messages/0/content/0", document("report")) => "missing-field", "text block";
    document_name_with_a_dot: c.push("/messages/0/content", document("report.pdf")) => "invalid-name", "file name";
    image_of_an_unknown_format: c.push("/messages/0/content", json!({"image": {"format": "bmp"}}))
        => "invalid-value", "bmp";
    repeated_call_id: { let call = c.at("/messages/1/content/2").clone(); c.push("/messages/1/content", call) }
        => "duplicate-id", "duplicate";
    call_without_a_result: c.set("/messages/2/content/0", json!({"text": "Well?"}))
        => "unanswered-call", "messages.2.content";
    hosted_call_without_its_result: c.remove("/messages/1/content/1") => "unanswered-call", "messages.1.content";
    result_without_a_call: c.remove("/messages/1/content/2") => "orphan-result", "exceeds";
}

refusals! { claude, c;
    system_tool_on_claude: c.push("/toolConfig/tools", grounding()) => "unsupported", "systemTool";
    id_with_a_colon_on_claude: c.set("/messages/1/content/1/toolUse/toolUseId", "functions.x:0")
        => "foreign-id", "functions.x:0";
    prefill: c.push("/messages", json!({"role": "assistant", "content": [{"text": "So"}]}))
        => "ends-on-assistant", "prefill";
    edited_reasoning: c.set("/messages/1/content/0/reasoningContent/reasoningText/text", "Oh.")
        => "altered-state", "signature";
    reasoning_sent_to_another_vendor: c.use_path(&path("us.amazon.nova-pro-v1%3A0")) => "altered-state", "signature";
    changed_system_prompt: c.set("/system", [json!({"text": "Be long."})])
        => "changed-prefix", "different conversation";
    reasoning_moved_behind_the_call: c.list("/messages/1/content").swap(0, 1)
        => "changed-prefix", "different conversation";
}

#[test]
fn cache_points_are_no_part_of_the_prefix() {
    claude().push("/messages/0/content", json!({"cachePoint": {"type": "default"}})).assert_accepted();
}

/// Block 1 of the only message is a PDF with citations on.
fn citing() -> Client {
    let mut pdf = document("a");
    pdf["document"]["citations"] = json!({"enabled": true});
    let messages = json!([{"role": "user", "content": [{"text": "Hello"}, pdf]}]);
    Client::new(&path("us.anthropic.claude-sonnet-5"), json!({"messages": messages}))
}

fn with_format(client: &mut Client, schema: Value) {
    let structure = json!({"jsonSchema": {"schema": schema.to_string()}});
    client.set("/outputConfig", json!({"textFormat": {"type": "json_schema", "structure": structure}}));
}

refusals! { citing, c;
    citations_on_a_word_file: c.set("/messages/0/content/1/document/format", "docx") => "unsupported", "Only txt and pdf";
    citations_on_only_one_document: c.push("/messages/0/content", document("b")) => "unsupported", "on all";
    citations_beside_a_format: with_format(c, json!({"type": "string"})) => "unsupported", "output format";
    format_with_an_open_object: with_format(c, json!({"type": "object"})) => "invalid-schema", "additionalProperties";
    five_cache_points: c.set("/system", vec![json!({"cachePoint": {"type": "default"}}); 5]) => "invalid-value", "Found 5";
}
