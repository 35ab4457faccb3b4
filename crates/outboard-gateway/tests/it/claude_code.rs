//! Requests in the shapes that Claude Code sends.

use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::{
    client::{Api, user},
    harness::{CLAUDE, GEMINI, GPT, OLLAMA, PAGE, World, list, with},
};

fn main_request(model: &str, more: &[Value]) -> Value {
    let (mark, schema) = (json!({"type": "ephemeral"}), json!({"type": "object"}));
    let messages = [&[user("Do it."), json!({"role": "system", "content": "The folder is /work."})], more].concat();
    json!({
        "model": model,
        "max_tokens": 32_000,
        "stream": true,
        "system": [
            {"type": "text", "text": "x-anthropic-billing-header: cc_version=1;"},
            {"type": "text", "text": "You write code.", "cache_control": mark},
        ],
        "messages": messages,
        "tools": [
            {"name": "ToolSearch", "description": "Finds tools.", "input_schema": schema},
            {"name": "WebSearch", "description": "Searches.", "input_schema": schema, "defer_loading": true},
        ],
        "thinking": {"type": "adaptive"},
        "output_config": {"effort": "high"},
        "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
        "metadata": {"user_id": "u".repeat(150)},
    })
}

#[tokio::test(start_paused = true)]
async fn its_main_loop_runs_on_another_model_and_loads_a_deferred_tool() {
    let world = World::new();
    world.fake.script([Reply::new().thinking("Hmm.").call("ToolSearch", json!({"query": "web"})), Reply::say("Done.")]);
    let got = world.post("/v1/messages?beta=true", main_request(GPT, &[])).await;
    let (first, sent) = (Api::Messages.read(&got), world.sent());
    assert_eq!((got.header("x-outboard-dropped"), &*first.reason), ("context_management", "tool_use"));
    assert_eq!((&sent["instructions"], &sent["reasoning"]["effort"]), (&json!("You write code."), &json!("high")));
    assert!(sent["input"].to_string().contains("The folder is /work."));

    let found = json!([{"type": "tool_reference", "tool_name": "WebSearch"}]);
    let result = json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": first.calls[0].0, "content": found}]});
    Api::Messages.ask(&world, main_request(GPT, &[first.entries[0].clone(), result])).await;
    let requests = world.fake.requests();
    assert_eq!(
        [requests[0].function_names(), requests[1].function_names()],
        [vec!["ToolSearch"], vec!["ToolSearch", "WebSearch"]]
    );
}

#[tokio::test(start_paused = true)]
async fn its_search_request_gets_results_findings_and_a_count() {
    let search = json!({"tools": [{"type": "web_search_20250305", "name": "web_search", "max_uses": 8}]});
    let forced = with(search.clone(), json!({"tool_choice": {"type": "tool", "name": "web_search"}}));
    for (model, fields) in
        [GPT, GEMINI].into_iter().flat_map(|model| [(model, search.clone()), (model, forced.clone())])
    {
        let (world, api) = (World::new(), Api::Messages);
        world.fake.push(Reply::new().search("tides", &[PAGE]).cited("High at noon.", PAGE.0, PAGE.1));
        let read = api
            .ask(&world, with(api.body(model, &[user("Perform a web search for the query: tides")], true), fields))
            .await;

        let block = |kind| list(&read.entries[0]["content"]).iter().find(|block| block["type"] == kind).unwrap();
        assert_eq!(block("server_tool_use")["input"], json!({"query": "tides"}));
        assert_eq!(block("web_search_tool_result")["content"][0]["url"], PAGE.0);
        assert_eq!(
            (read.text.trim(), &read.usage["server_tool_use"]["web_search_requests"]),
            ("High at noon.", &json!(1))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn reasoning_that_it_dropped_after_a_refusal_is_not_forced_back_on_it() {
    let (world, api) = (World::new(), Api::Messages);
    world.fake.script([
        Reply::new().thinking("Hmm.").text("Hi."),
        Reply::error(400, "Invalid `signature` in `thinking` block"),
        Reply::say("Yes."),
    ]);
    let first = api.ask(&world, api.question(CLAUDE, true)).await;
    let history = [vec![user("Hello?")], api.bare("Hi.", &first), vec![user("Really?")]].concat();
    assert_eq!(api.ask(&world, api.body(CLAUDE, &history, true)).await.text, "Yes.");
    assert_eq!(world.sent()["messages"], json!(history));
}

#[tokio::test(start_paused = true)]
async fn tokens_are_estimated_for_another_model() {
    let world = World::new();
    let body = json!({"model": OLLAMA, "system": "s".repeat(400), "messages": [user(&"u".repeat(4_000))]});
    assert_eq!(world.post("/v1/messages/count_tokens?beta=true", body).await.json(), json!({"input_tokens": 1_100}));
    assert!(world.fake.requests().is_empty());
}
