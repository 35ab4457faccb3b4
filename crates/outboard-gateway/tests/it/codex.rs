//! Requests in the shapes that Codex sends, and what Open Responses requires.

use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::{
    client::{Api, user},
    harness::{CLAUDE, GPT, World, list, with},
};

const PATCH: &str = "*** Begin Patch\n*** Add File: \"a\"\n*** End Patch";

fn request(input: &[Value]) -> Value {
    let function = |name| json!({"type": "function", "name": name, "parameters": {"type": "object"}});
    let tools = json!([
        {"type": "namespace", "name": "mcp__files__", "tools": [function("read")]},
        {"type": "custom", "name": "apply_patch", "format": {"type": "grammar", "syntax": "lark", "definition": "start: patch"}},
        {"type": "tool_search", "execution": "client", "parameters": {"type": "object"}},
        {"type": "web_search", "external_web_access": false},
    ]);
    with(
        Api::Responses.body(CLAUDE, input, true),
        json!({"tools": tools, "tool_choice": "auto", "client_metadata": {"turn": "1"}}),
    )
}

#[tokio::test(start_paused = true)]
async fn namespaces_custom_tools_and_tool_search_work_on_another_model() {
    let (world, api) = (World::new(), Api::Responses);
    let calls =
        Reply::new().call("mcp__files__read", json!({"path": "a"})).call("apply_patch", json!({"input": PATCH}));
    world
        .fake
        .script([calls.call("tool_search", json!({"query": "goal"})), Reply::new().call("goals__get", json!({}))]);
    let items = api.ask(&world, request(&[user("Do it.")])).await.entries;

    let fields = |item: &Value, keys: [&str; 3]| Value::from_iter(keys.map(|key| item[key].clone()));
    assert_eq!(fields(&items[0], ["type", "namespace", "name"]), json!(["function_call", "mcp__files__", "read"]));
    assert_eq!(fields(&items[1], ["type", "name", "input"]), json!(["custom_tool_call", "apply_patch", PATCH]));
    assert_eq!(
        fields(&items[2], ["type", "execution", "arguments"]),
        json!(["tool_search_call", "client", {"query": "goal"}])
    );
    assert!(world.sent()["tools"].to_string().contains("start: patch"));

    let found = json!([{"type": "namespace", "name": "goals", "tools": [{"type": "function", "name": "get"}]}]);
    let results = [
        json!({"type": "function_call_output", "call_id": items[0]["call_id"], "output": "Text."}),
        json!({"type": "custom_tool_call_output", "call_id": items[1]["call_id"], "output": "Patched."}),
        json!({"type": "tool_search_output", "call_id": items[2]["call_id"], "execution": "client", "tools": found}),
    ];
    let items = api.ask(&world, request(&[&[user("Do it.")], &items[..], &results].concat())).await.entries;
    assert_eq!(fields(&items[0], ["type", "namespace", "name"]), json!(["function_call", "goals", "get"]));
    assert_eq!(list(&world.sent()["messages"][2]["content"]).len(), 3);
}

#[tokio::test(start_paused = true)]
async fn it_hears_of_an_overflow_in_the_stream() {
    let world = World::new();
    world.fake.context_limit(10);
    let got = world.post("/v1/responses", request(&[user(&"Long. ".repeat(100))])).await;
    assert_eq!(Api::Responses.read(&got).error["code"], "context_length_exceeded");
}

#[tokio::test(start_paused = true)]
async fn a_response_has_every_field_that_open_responses_requires() {
    let world = World::new();
    world.fake.respond_with(|_| Reply::say("Hi."));
    let body =
        json!({"model": CLAUDE, "input": "Hello?", "tools": [{"type": "function", "name": "f"}], "stream": true});
    let events = world.post("/v1/responses", body).await.events();
    let never_null = "id object created_at status model output tools tool_choice truncation parallel_tool_calls text top_p \
        presence_penalty frequency_penalty top_logprobs temperature store background service_tier metadata";
    let may_be_null = "completed_at incomplete_details previous_response_id instructions error reasoning usage \
        max_output_tokens max_tool_calls safety_identifier prompt_cache_key";
    for response in [&events[0]["response"], &events.last().unwrap()["response"]] {
        never_null.split_whitespace().for_each(|key| assert!(!response[key].is_null(), "{key}"));
        may_be_null.split_whitespace().for_each(|key| assert!(response.get(key).is_some(), "{key}"));
        assert!(response["tools"][0].get("strict").is_some());
    }
    assert!(events.iter().zip(0..).all(|(event, number)| event["sequence_number"] == number));
}

#[tokio::test(start_paused = true)]
async fn a_compaction_by_any_model_can_be_read_by_any_other() {
    let (world, api) = (World::new(), Api::Responses);
    world.fake.push(Reply::say("The code word is heron.")).respond_with(|_| Reply::say("Yes."));
    let history = [user("Remember."), json!({"role": "assistant", "content": "It is heron."})];
    let compacted = world.post("/v1/responses/compact", json!({"model": CLAUDE, "input": history})).await.json();
    let kinds: Vec<_> = list(&compacted["output"]).iter().map(|item| &item["type"]).collect();
    assert_eq!(
        (&compacted["object"], kinds),
        (&json!("response.compaction"), vec![&json!("message"), &json!("compaction")])
    );

    for model in [CLAUDE, GPT] {
        api.ask(&world, api.body(model, &[list(&compacted["output"]), &[user("Well?")]].concat(), false)).await;
        assert!(world.sent().to_string().contains("The code word is heron."));
    }
    assert_eq!(world.post("/v1/responses/compact", json!({"input": history})).await.status, 400);
}
