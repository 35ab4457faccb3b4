//! What a client that runs functions itself needs: reports, claims, and a change of its agent file.

use std::time::Duration;

use outboard_testkit::Reply;
use serde_json::json;

use crate::harness::{World, call, on_each_store, unfinished};

on_each_store!(
    a_turn_has_a_report_once_it_has_ended,
    only_one_claim_of_a_call_succeeds,
    an_agent_file_is_replaced_between_turns_by_the_rules_for_a_new_one,
    a_server_that_allows_everything_stores_no_secret_and_forgets_runs,
);

const MODEL: &str = "anthropic/claude-sonnet-4-5";

async fn a_turn_has_a_report_once_it_has_ended(world: World) {
    let server = world.start().await;
    world.fake.script([
        Reply::new().search("q", &[("https://a.example/", "A")]).cited("Yes.", "https://a.example/", "A"),
        unfinished("So"),
    ]);
    let session = server.session("assistant").await;
    server.ask(&session, json!({"text": "One?"})).await;
    let (_, report) = server.get(&format!("{session}/turns/last")).await;
    assert_eq!([&report["turn"], &report["text"]], [&json!(1), &json!("Yes.")]);
    assert_eq!(report["messages"], server.get(&format!("{session}/messages")).await.1["messages"]);

    let mut stream = server.follow(&session).await;
    server.say(&session, "Two?").await;
    stream.until("agent.message.delta").await;
    for (turn, status) in [("1", 200), ("2", 409), ("last", 409), ("3", 404), ("x", 404)] {
        assert_eq!(server.get(&format!("{session}/turns/{turn}")).await.0, status, "{turn}");
    }
}

async fn only_one_claim_of_a_call_succeeds(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.push(call("locate"));
    let session =
        server.create(json!({"agent": {"model": MODEL, "tools": [{"name": "locate", "runBy": "caller"}]}})).await;
    server.ask(&session, json!({"text": "Where?"})).await;
    let id = server.get(&format!("{session}/turns/1")).await.1["pending"][0]["callId"].take();
    let claim = format!("{session}/calls/{}/claim", id.as_str().unwrap());
    for (replica, key, status) in [(&server, "a", 204), (&peer, "b", 409), (&peer, "a", 204)] {
        assert_eq!(replica.post_once(&claim, key, json!({})).await.0, status, "{key}");
    }
    assert_eq!(server.post(&format!("{session}/calls/other/claim"), json!({})).await.0, 404);
}

async fn an_agent_file_is_replaced_between_turns_by_the_rules_for_a_new_one(world: World) {
    let server = world.start().await;
    world.fake.respond_with(|_| Reply::say("Hi."));
    let session = server.create(json!({"agent": {"model": MODEL}})).await;
    for (agent, status) in [
        (json!({"model": MODEL, "system": "Be terse."}), 200),
        (json!({"model": MODEL, "slug": "other"}), 422),
        (json!({"model": MODEL, "tools": [{"name": "f", "command": ["date"]}]}), 422),
    ] {
        assert_eq!(server.patch(&session, json!({"agent": agent})).await.0, status, "{agent}");
    }
    server.ask(&session, json!({"text": "Hello?"})).await;
    assert!(world.last_request().contains("Be terse."));
    assert_eq!(server.patch(&server.session("assistant").await, json!({"agent": {"model": MODEL}})).await.0, 422);
}

async fn a_server_that_allows_everything_stores_no_secret_and_forgets_runs(world: World) {
    let server = world.start_with(|server| server.allow_everything().keep_runs(Duration::from_secs(1))).await;
    let program = json!({"model": MODEL, "tools": [{"name": "f", "command": ["date"]}]});
    server.create(json!({"agent": program, "id": "kept"})).await;
    assert_eq!(server.key(json!({})).await.0.post("/v1/sessions", json!({"agent": program})).await.0, 403);
    let model = json!({"model": MODEL, "headers": {"x-key": "written out"}});
    let (status, problem) = server.post("/v1/sessions", json!({"agent": {"model": model}})).await;
    assert!(status == 422 && problem["detail"].as_str().unwrap().contains("$env"), "{problem}");

    server.create(json!({"agent": "assistant", "metadata": {"source": "run"}})).await;
    while server.find("").await != ["kept"] {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
