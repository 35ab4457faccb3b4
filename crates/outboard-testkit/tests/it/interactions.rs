use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::client::{Client, refusals};

const PATH: &str = "/v1beta/interactions";

fn user() -> Value {
    json!({"type": "user_input", "content": [{"type": "text", "text": "Hello"}]})
}

/// Steps 1 and 2 are a search, 3 is a thought, 4 is a call and 5 answers it.
fn called() -> Client {
    let tools = json!([{"type": "google_search"}, {"type": "function", "name": "lookup"}]);
    let body = json!({"model": "gemini-3.6-flash", "store": false, "tools": tools, "input": [user()]});
    let mut client = Client::new(PATH, body);
    let steps = client.ask(Reply::new().search("a", &[]).call("lookup", json!({"id": 1})))["steps"].take();
    let result = json!({"type": "function_result", "call_id": steps[3]["id"], "name": "lookup", "result": "7"});
    client.list("/input").extend(steps.as_array().unwrap().iter().cloned().chain([result]));
    client
}

fn agent() -> Client {
    Client::new(PATH, json!({"agent": "deep-research-preview-04-2026", "background": true, "input": "Hello"}))
}

refusals! { called, c;
    field_of_the_other_api: c.set("/generationConfig", json!({})) => "unknown-field", "generationConfig";
    unknown_setting: c.set("/generation_config", json!({"topP": 1})) => "unknown-field", "topP";
    no_input: c.remove("/input") => "missing-field", "input";
    agent_named_as_a_model: c.set("/model", "deep-research-preview-04-2026") => "invalid-value", "'agent' field";
    background_without_storage: c.set("/background", true) => "unsupported", "store=false";
    keyed_tool: c.set("/tools/0", json!({"googleSearch": {}})) => "missing-field", "tools[0]";
    built_in_beside_functions_on_gemini_2: c.set("/model", "gemini-2.5-flash") => "unsupported", "combined";
    step_with_a_role: c.set("/input/0/role", "user") => "unknown-field", "role";
    empty_message: c.set("/input/0/content", json!([])) => "empty-content", "input[0]";
    changed_search: c.set("/input/1/arguments/queries/0", "b") => "altered-state", "signature";
    search_without_its_result: c.list("/input").remove(2) => "unanswered-call", "input[1]";
    result_without_its_search: c.list("/input").remove(1) => "orphan-result", "input[1]";
    unsigned_thought: c.set("/input/3/signature", "") => "missing-state", "signature";
    call_without_its_thought: c.list("/input").remove(3) => "missing-state", "thought signature";
    arguments_as_text: c.set("/input/4/arguments", "{}") => "invalid-value", "arguments";
    call_without_its_result: c.set("/input/5", user()) => "unanswered-call", "no function result";
    result_of_no_call: c.set("/input/5/call_id", "other") => "orphan-result", "input[5]";
    made_up_continuation: c.set("/continuation_token", "abc") => "unknown-state", "continuation";
}

refusals! { agent, c;
    agent_in_the_foreground: c.remove("/background") => "missing-field", "background=true";
    agent_with_a_system_prompt: c.set("/system_instruction", "Be brief.") => "unsupported", "system_instruction";
    agent_with_a_function: c.set("/tools", json!([{"type": "function", "name": "a"}])) => "unsupported", "Function";
}

#[test]
fn a_call_needs_no_thought_in_an_earlier_turn_and_takes_a_stand_in() {
    called().set("/input/3/signature", "skip_thought_signature_validator").assert_accepted();
    let mut client = called();
    client.list("/input").remove(3);
    client.push("/input", user()).assert_accepted();
}
