use outboard_testkit::Reply;
use serde_json::json;

use crate::client::{Client, refusals};

/// Message 1 calls a function and message 2 answers.
fn called() -> Client {
    let tools = json!([{"type": "function", "function": {"name": "lookup"}}]);
    let messages = json!([{"role": "user", "content": "Hello"}]);
    let mut client =
        Client::new("/api/chat", json!({"model": "qwen3", "stream": false, "tools": tools, "messages": messages}));
    let message = client.ask(Reply::new().call("lookup", json!({})))["message"].take();
    client.push("/messages", message).push("/messages", json!({"role": "tool", "tool_name": "lookup", "content": "7"}));
    client
}

refusals! { called, c;
    no_model: c.remove("/model") => "missing-field", "model";
    hosted_tool: c.push("/tools", json!({"type": "web_search"})) => "unsupported", "web_search";
    boolean_schema: c.set("/tools/0/function/parameters", json!({"properties": {"a": true}})) => "invalid-schema", "ToolProperty";
    content_in_parts: c.set("/messages/0/content", json!([])) => "invalid-value", "content";
    arguments_as_text: c.set("/messages/1/tool_calls/0/function/arguments", "{}") => "invalid-value", "arguments";
    image_as_a_data_url: c.set("/messages/0/images", ["data:image/png;base64,AA=="]) => "invalid-value", "base64";
    call_without_a_result: c.remove("/messages/2") => "unanswered-call", "lookup";
    result_without_a_call: c.remove("/messages/1") => "orphan-result", "must follow";
}
