//! Deleting what is old, all of a tenant's or an end user's content, and agents.

use std::time::Duration;

use outboard::Store;
use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::json;

use crate::harness::{World, answer, on_each_store, unfinished};

on_each_store!(
    old_sessions_go_but_for_the_command_lines_and_their_cost_stays,
    an_erasure_takes_one_users_or_one_tenants_content_and_stops_its_turns,
    an_erasure_takes_the_files_of_a_session_that_another_program_deleted,
    a_deleted_agents_sessions_can_be_read_and_not_continued,
);

const MODEL: &str = "anthropic/claude-sonnet-4-5";

async fn old_sessions_go_but_for_the_command_lines_and_their_cost_stays(world: World) {
    world.fake.respond_with(|_| Reply::say("Hi."));
    let store = Store::open(&world.store).await.unwrap();
    store.create("mine", "default", [("source".into(), "gateway".into())].into()).await.unwrap();
    let server = world.start_with(|server| server.keep(Duration::from_secs(1))).await;
    server.post("/v1/runs", json!({"agent": "assistant", "text": "Hello?"})).await;
    server.complete("agent/assistant", "Hello?", json!({})).await;
    while server.find("").await.len() > 1 {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    assert_eq!(server.find("").await, ["mine"]);
    assert_eq!(store.ledger(Default::default()).await.unwrap().len(), 2);
}

async fn an_erasure_takes_one_users_or_one_tenants_content_and_stops_its_turns(world: World) {
    let server = world.start().await;
    let ((acme, _), (other, _)) = (server.key(json!({"tenant": "acme"})).await, server.key(json!({})).await);
    world.fake.push(unfinished("A long answer")).respond_with(|_| Reply::say("Hi."));
    for (holder, id, user) in [(&acme, "a", "ada"), (&acme, "b", "bob"), (&other, "a", "ada")] {
        let session = holder.create(json!({"agent": "assistant", "id": id, "metadata": {"user": user}})).await;
        answer(holder.request(Method::POST, &format!("{session}/files?name=a.txt")).body("Text.")).await;
    }
    let mut stream = acme.follow("/v1/sessions/a").await;
    acme.say("/v1/sessions/a", "One.").await;
    acme.say("/v1/sessions/a", "Two.").await;
    stream.until("agent.message.delta").await;
    let (_, response) = acme.post("/v1/responses", json!({"model": MODEL, "input": "Hello?", "user": "ada"})).await;
    let response = format!("/v1/responses/{}", response["id"].as_str().unwrap());
    assert_eq!(acme.get(&response).await.0, 200);

    assert_eq!(acme.delete("/v1/users/ada/sessions").await, (200, json!({"deleted": 2})));
    assert_eq!((acme.find("").await, acme.get(&response).await.0), (vec![json!("b")], 404));
    assert_eq!(server.delete("/v1/tenants/acme/sessions").await, (200, json!({"deleted": 1})));
    assert_eq!((acme.find("").await.len(), other.find("").await.len()), (0, 1));
    assert_eq!(world.number("SELECT count(*) FROM outboard_files").await, 1);
    assert_eq!(world.number("SELECT count(*) FROM outboard_events").await, 0);
    assert_eq!(world.fake.requests().len(), 2);
    assert_eq!(acme.get("/v1/usage").await.1["total"]["requests"], 2);
}

async fn an_erasure_takes_the_files_of_a_session_that_another_program_deleted(world: World) {
    let server = world.start().await;
    let (acme, _) = server.key(json!({"tenant": "acme"})).await;
    let session = acme.create(json!({"agent": "assistant", "id": "a"})).await;
    answer(acme.request(Method::POST, &format!("{session}/files?name=a.txt")).body("Text.")).await;
    assert!(Store::open(&world.store).await.unwrap().delete("@acme:a").await.unwrap());

    assert_eq!(server.delete("/v1/tenants/acme/sessions").await.0, 200);

    assert_eq!(world.number("SELECT count(*) FROM outboard_files").await, 0);
}

async fn a_deleted_agents_sessions_can_be_read_and_not_continued(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.respond_with(|request| Reply::say(request.model()));
    server.put("/v1/agents/a", json!({"model": "anthropic/old"})).await;
    let session = peer.session("a").await;
    peer.ask(&session, json!({"text": "Hello?"})).await;

    assert_eq!(server.delete("/v1/agents/assistant").await.0, 409);
    assert_eq!((server.delete("/v1/agents/a").await.0, server.delete("/v1/agents/a").await.0), (204, 404));
    assert_eq!(peer.get("/v1/agents/a").await.0, 404);
    assert_eq!(server.put("/v1/agents/a", json!({"model": "anthropic/new"})).await.0, 201);
    assert_eq!(peer.post(&format!("{session}/messages"), json!({"text": "Again?"})).await.0, 409);
    assert_eq!((&peer.get(&session).await.1["readOnly"], peer.texts(&session).await.len()), (&json!(true), 2));

    let new = peer.session("a").await;
    peer.ask(&new, json!({"text": "Hello?"})).await;
    assert_eq!(peer.texts(&new).await[1], "new");
}
