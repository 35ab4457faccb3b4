use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::client::{Client, refusals};

fn user() -> Value {
    json!({"role": "user", "content": "Hello"})
}

/// Message 1 calls a function and message 2 answers.
fn called(model: &str, reply: Reply) -> Client {
    let tools = json!([{"type": "function", "function": {"name": "lookup", "parameters": {"type": "object"}}}]);
    let mut client = Client::new("/v1/chat/completions", json!({"model": model, "tools": tools, "messages": [user()]}));
    let message = client.ask(reply.call("lookup", json!({})))["choices"][0]["message"].take();
    let result = json!({"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "7"});
    client.push("/messages", message).push("/messages", result);
    client
}

fn openai() -> Client {
    called("gpt-5.6", Reply::new())
}

fn mistral() -> Client {
    called("mistral-large-latest", Reply::new().thinking("Hm."))
}

fn deepseek() -> Client {
    called("deepseek-v4-pro", Reply::new().thinking("Hm."))
}

fn rename_call(client: &mut Client, id: &str) {
    client.set("/messages/1/tool_calls/0/id", id).set("/messages/2/tool_call_id", id);
}

/// Gives the function a closed input with one property.
fn with_property(client: &mut Client, property: Value) -> &mut Client {
    let schema =
        json!({"type": "object", "properties": {"a": property}, "required": ["a"], "additionalProperties": false});
    client.set("/tools/0/function/parameters", schema)
}

fn claude() -> Client {
    called("anthropic/claude-opus-5", Reply::new())
}

refusals! { claude, c;
    union_at_the_root_on_claude: c.set("/tools/0/function/parameters/oneOf", [json!({})]) => "invalid-schema", "top level";
    odd_property_name: c.set("/tools/0/function/parameters/properties", json!({"$top": {}})) => "invalid-schema", "keys";
    strict_bound: with_property(c, json!({"type": "number", "minimum": 1})).set("/tools/0/function/strict", true)
        => "invalid-schema", "minimum";
    strict_recursion: with_property(c, json!({"$ref": "#"})).set("/tools/0/function/strict", true)
        => "invalid-schema", "Circular";
    long_mark_after_a_short_one: c.set("/messages/0/cache_control", json!({})).set("/cache_control", json!({"ttl": "1h"}))
        => "invalid-value", "must not come after";
}

refusals! { openai, c;
    no_model: c.remove("/model") => "missing-field", "model";
    no_messages: c.remove("/messages") => "missing-field", "messages";
    unknown_role: c.set("/messages/0/role", "model") => "invalid-role", "model";
    message_with_nothing_in_it: c.remove("/messages/1/tool_calls") => "empty-content", "got null";
    empty_list_of_calls: c.list("/messages/1/tool_calls").clear() => "empty-content", "empty array";
    image_in_a_result: c.set("/messages/2/content", [json!({"type": "image_url"})]) => "invalid-value", "only allowed";
    replayed_hosted_calls: c.set("/messages/1/executed_tools", json!([])) => "unknown-field", "executed_tools";
    arguments_as_an_object: c.set("/messages/1/tool_calls/0/function/arguments", json!({}))
        => "invalid-value", "arguments";
    repeated_call_id: { let call = c.at("/messages/1/tool_calls/0").clone(); c.push("/messages/1/tool_calls", call) }
        => "duplicate-id", "duplicate";
    call_without_a_result: c.remove("/messages/2") => "unanswered-call", "must be followed";
    text_before_the_result: c.list("/messages").insert(2, user()) => "unanswered-call", "must be followed";
    result_without_a_call: c.remove("/messages/1") => "orphan-result", "role 'tool'";
    flat_function: c.set("/tools/0", json!({"type": "function", "name": "lookup"}))
        => "missing-field", "tools[0].function";
    function_name_with_a_dot: c.set("/tools/0/function/name", "a.b") => "invalid-name", "pattern";
    strict_tool_with_an_open_schema: c.set("/tools/0/function/strict", true)
        => "invalid-schema", "additionalProperties";
    made_up_name: c.set("/messages/1/tool_calls/0/function/name", "a b") => "invalid-name", "pattern";
    arguments_cut_off: c.set("/messages/1/tool_calls/0/function/arguments", "{") => "invalid-value", "JSON object";
    union_at_the_root: c.set("/tools/0/function/parameters/anyOf", [json!({})]) => "invalid-schema", "top level";
    unknown_type: with_property(c, json!({"type": "int"})) => "invalid-schema", "2020-12";
    array_without_items: with_property(c, json!({"type": "array"})) => "invalid-schema", "missing items";
    strict_reference_beside_a_description: with_property(c, json!({"$ref": "#", "description": "A."}))
        .set("/tools/0/function/strict", true) => "invalid-schema", "$ref cannot have keywords";
    strict_any_value: with_property(c, json!({})).set("/tools/0/function/strict", true) => "invalid-schema", "'type'";
    name_that_grok_reserves: c.set("/model", "grok-4.3").set("/tools/0/function/name", "web_search")
        => "invalid-name", "reserved";
    unknown_top_level_field: c.set("/enable_search", true) => "unknown-field", "enable_search";
    max_tokens_on_a_reasoning_model: c.set("/max_tokens", 99) => "unsupported", "max_completion_tokens";
    search_options_on_another_model: c.set("/web_search_options", json!({})) => "unsupported", "Web search options";
    stream_options_without_a_stream: c.set("/stream_options", json!({})) => "invalid-value", "stream_options";
    tool_choice_without_tools: c.remove("/tools").set("/tool_choice", "none") => "invalid-value", "tool_choice";
    hosted_tool: c.push("/tools", json!({"type": "web_search"})) => "unsupported", "web_search";
    long_call_id: rename_call(c, &"x".repeat(41)) => "foreign-id", "maximum length 40";
    live_search_on_xai: c.set("/model", "grok-4.3").set("/search_parameters", json!({})) => "unsupported", "deprecated";
}

refusals! { mistral, c;
    field_that_mistral_lacks: c.set("/seed", 1) => "unknown-field", "seed";
    foreign_reasoning_on_mistral: c.set("/messages/1/reasoning_content", "Hm.") => "unknown-field", "reasoning_content";
    search_on_mistral: c.push("/tools", json!({"type": "web_search"})) => "unsupported", "should be 'function'";
    foreign_id_on_mistral: rename_call(c, "call_0001") => "foreign-id", "length of 9";
    user_after_a_result_on_mistral: c.push("/messages", user()) => "invalid-role", "after role 'tool'";
}

refusals! { deepseek, c;
    dropped_reasoning_on_deepseek: c.remove("/messages/1/reasoning_content") => "missing-state", "must be passed back";
    forced_call_on_deepseek: c.set("/tool_choice", "required") => "unsupported", "tool_choice";
}

#[test]
fn deepseek_needs_no_reasoning_with_thinking_off() {
    deepseek().remove("/messages/1/reasoning_content").set("/thinking", json!({"type": "disabled"})).assert_accepted();
}
