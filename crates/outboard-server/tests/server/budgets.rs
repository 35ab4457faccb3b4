//! A key's budget, on the sessions API and on the gateway.

use futures_util::future::join_all;
use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Replica, World, on_each_store, unfinished};

on_each_store!(
    requests_in_every_dialect_stop_at_the_budget_with_a_refusal_that_is_final,
    a_forwarded_request_has_its_caps_lowered_to_what_is_left,
    a_turn_ends_at_the_budget_and_the_next_is_refused_until_it_is_raised,
    a_model_with_no_price_is_refused,
    a_request_that_ends_early_gives_its_reservation_back,
    a_new_budget_counts_what_the_key_has_spent,
    a_budget_that_comes_in_mid_turn_counts_the_rest_of_that_turn,
);

/// $3 for a million input tokens, and $15 for a million output tokens.
const SONNET: &str = "anthropic/claude-sonnet-4-5";

fn budget(usd: f64) -> Value {
    json!({"budget": {"usd": usd, "per": "total"}})
}

fn usd(value: &Value) -> f64 {
    value.as_str().unwrap().parse().unwrap()
}

/// A provider that writes as much as it may, up to a cent and a half's worth.
fn write_at_length(world: &World) {
    world.fake.respond_with(|request| {
        Reply::say("Long.").usage(10, request.body()["max_tokens"].as_u64().unwrap().min(1_000))
    });
}

async fn spent(holder: &Replica) -> f64 {
    usd(&holder.get("/v1/usage").await.1["total"]["cost"]["usd"])
}

fn requests(text: &str) -> [(&'static str, Value); 4] {
    let messages = json!([{"role": "user", "content": text}]);
    [
        ("/v1/messages", json!({"model": SONNET, "max_tokens": 1_000, "messages": messages})),
        ("/v1/chat/completions", json!({"model": SONNET, "messages": messages})),
        ("/v1/responses", json!({"model": SONNET, "input": messages})),
        ("/v1/runs", json!({"agent": {"model": SONNET}, "text": text})),
    ]
}

async fn requests_in_every_dialect_stop_at_the_budget_with_a_refusal_that_is_final(world: World) {
    let server = world.start().await;
    write_at_length(&world);
    let (holder, _) = server.key(budget(0.1)).await;
    let all = (0..8).flat_map(|number| requests(&format!("Question {number}?")));
    join_all(all.map(|(path, body)| holder.post(path, body))).await;
    let total = spent(&holder).await;
    assert!((0.09..=0.1).contains(&total), "{total}");
    assert_eq!(usd(&holder.get("/v1/me").await.1["key"]["spentUsd"]), total);

    let sent = world.fake.requests().len();
    for (path, body) in requests("One more?") {
        let response = holder.request(Method::POST, path).body(body.to_string()).send().await.unwrap();
        let is_final = response.status() == 402 || response.headers()["x-should-retry"] == "false";
        let text = response.text().await.unwrap();
        assert!(is_final && text.contains("budget of $0.1 is spent"), "{path}: {text}");
    }
    assert_eq!(world.fake.requests().len(), sent);
}

async fn a_forwarded_request_has_its_caps_lowered_to_what_is_left(world: World) {
    let server = world.start().await;
    world.fake.respond_with(|_| Reply::new().search_as_allowed(100).text("Found.").usage(100, 100));
    let (holder, _) = server.key(budget(0.5)).await;
    let tools = json!([{"type": "web_search_20250305", "name": "web_search"}]);
    let body = json!({"model": SONNET, "max_tokens": 64_000, "tools": tools, "messages": [{"role": "user", "content": "Go."}]});
    assert_eq!(holder.post("/v1/messages", body).await.0, 200);
    let request = world.fake.requests().remove(0);
    assert!(request.body()["max_tokens"].as_u64().unwrap() * 15 < 500_000);
    assert!((1..50).contains(&request.search_cap().unwrap()));
    assert!(spent(&holder).await <= 0.5);
}

async fn a_turn_ends_at_the_budget_and_the_next_is_refused_until_it_is_raised(world: World) {
    let server = world.start().await;
    world.fake.respond_with(|request| {
        Reply::new().call("wait", json!({})).usage(10, request.body()["max_tokens"].as_u64().unwrap().min(1_000))
    });
    world.gate.add_permits(99);
    let (holder, path) = server.key(budget(0.05)).await;
    let session = holder.session("assistant").await;
    assert_eq!(holder.ask(&session, json!({"text": "Go."})).await, "limit");
    assert!(spent(&holder).await <= 0.05);
    let browser = holder.token_for(&session, 60).await;
    assert_eq!(browser.post(&format!("{session}/messages"), json!({"text": "More."})).await.0, 402);

    server.patch(&path, budget(9.0)).await;
    write_at_length(&world);
    assert_eq!(browser.ask(&session, json!({"text": "More."})).await, "done");
}

async fn a_model_with_no_price_is_refused(world: World) {
    let server = world.start().await;
    let (holder, _) = server.key(budget(1.0)).await;
    let run = holder.post("/v1/runs", json!({"agent": {"model": "anthropic/unheard-of"}, "text": "Hello?"})).await;
    for (status, refusal) in [run, holder.complete("anthropic/unheard-of", "Hello?", json!({})).await] {
        assert!(status == 403 && refusal.to_string().contains("no price"), "{refusal}");
    }
    assert_eq!(world.fake.requests().len(), 0);
}

async fn a_request_that_ends_early_gives_its_reservation_back(world: World) {
    let server = world.start().await;
    world.fake.script([Reply::error(401, "The key is wrong."), unfinished("A long answer")]);
    let (holder, _) = server.key(budget(1.0)).await;
    let reserved = async || usd(&holder.get("/v1/me").await.1["key"]["reservedUsd"]);
    let session = holder.session("assistant").await;
    assert_eq!(holder.ask(&session, json!({"text": "One."})).await, "failed");
    while reserved().await > 0.0 {}

    let mut stream = holder.follow(&session).await;
    holder.say(&session, "Two.").await;
    stream.until("agent.message.delta").await;
    assert!(reserved().await > 0.0);
    holder.post(&format!("{session}/cancel"), json!({})).await;
    while reserved().await > 0.0 {}
    assert!(usd(&holder.get("/v1/me").await.1["key"]["spentUsd"]) < 0.1);
}

async fn a_new_budget_counts_what_the_key_has_spent(world: World) {
    let server = world.start().await;
    write_at_length(&world);
    let (holder, path) = server.key(json!({})).await;
    holder.post("/v1/runs", json!({"agent": {"model": SONNET}, "text": "Hello?"})).await;
    assert_eq!(server.patch(&path, budget(0.01)).await.1["spentUsd"], "0.01503");
    assert_eq!(holder.post("/v1/runs", json!({"agent": {"model": SONNET}, "text": "Hello?"})).await.0, 402);
}

async fn a_budget_that_comes_in_mid_turn_counts_the_rest_of_that_turn(world: World) {
    let server = world.start().await;
    world.fake.script([Reply::new().call("wait", json!({})).usage(10, 100), Reply::say("Long.").usage(10, 9_000)]);
    let (holder, path) = server.key(json!({})).await;
    let session = holder.session("assistant").await;
    let mut stream = holder.follow(&session).await;
    holder.say(&session, "Go.").await;
    stream.until("tool.call.started").await;

    let before = usd(&server.patch(&path, budget(0.05)).await.1["spentUsd"]);
    world.gate.add_permits(1);
    assert_eq!(stream.status().await, "done");

    let counted = async || usd(&holder.get("/v1/me").await.1["key"]["spentUsd"]);
    while counted().await == before {}
    assert_eq!(counted().await, spent(&holder).await);
}
