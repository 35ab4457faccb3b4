use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::harness::{Replica, Stream, World, call, each, on_each_store, unfinished};

on_each_store!(
    a_cancel_on_any_replica_ends_only_the_running_turn,
    a_cancel_stops_an_approval_that_is_queued_behind_a_slow_call,
    a_cancel_ends_a_turn_that_only_waits_and_frees_the_queue,
    a_cancel_denies_the_pending_calls,
    a_cancel_that_names_its_turn_leaves_the_next_alone,
    a_cancel_right_after_a_message_ends_its_turn,
    a_stored_cancel_refuses_decisions_and_outlives_its_replica,
);

async fn cancel(server: &Replica, session: &str, body: Value) -> bool {
    let (status, answer) = server.post(&format!("{session}/cancel"), body).await;
    assert_eq!(status, 202, "{answer}");
    answer["running"].as_bool().unwrap()
}

async fn approve(server: &Replica, session: &str, call: &Value) -> u16 {
    server.post(&format!("{session}/calls/{}", call.as_str().unwrap()), json!({"decision": "approve"})).await.0
}

/// A session whose first turn waits for decisions on `reply`, and the ids of those calls.
async fn waiting(world: &World, server: &Replica, reply: Reply) -> (String, Stream, Vec<Value>) {
    world.fake.push(reply).respond_with(|_| Reply::say("Noted."));
    let session = server.session("assistant").await;
    let mut stream = server.follow(&session).await;
    server.say(&session, "one").await;
    assert_eq!(stream.status().await, "waiting");
    let calls = each(&stream.seen, "tool.call.pending", "callId");
    (session, stream, calls)
}

async fn a_cancel_on_any_replica_ends_only_the_running_turn(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.script([unfinished("Once upon a"), Reply::say("Noted.")]);
    let session = server.session("assistant").await;
    assert!(!cancel(&peer, &session, json!({})).await);
    let mut stream = server.follow(&session).await;
    server.say(&session, "one").await;
    stream.until("agent.message.delta").await;
    server.say(&session, "two").await;

    assert!(cancel(&peer, &session, json!({})).await);
    assert_eq!([stream.status().await, stream.status().await], ["cancelled", "done"]);
}

async fn a_cancel_stops_an_approval_that_is_queued_behind_a_slow_call(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    let reply = call("deploy").call("refund", json!({})).call("refund", json!({"again": true}));
    let (session, mut stream, calls) = waiting(&world, &server, reply).await;
    assert_eq!(approve(&server, &session, &calls[0]).await, 202);
    stream.until("tool.call.started").await;
    assert_eq!(approve(&peer, &session, &calls[1]).await, 202);

    assert!(cancel(&peer, &session, json!({})).await);
    assert_eq!(approve(&server, &session, &calls[2]).await, 409);
    assert_eq!(stream.status().await, "cancelled");
    assert_eq!(world.fake.requests().len(), 1);

    server.say(&session, "two").await;
    while stream.until("turn.completed").await["turn"] != 2 {}
    assert_eq!(each(&stream.seen, "tool.call.decided", "decision"), ["approve", "deny", "deny"]);
    assert_eq!(each(&stream.seen, "tool.call.completed", "isError"), [true; 3]);
    assert_eq!(world.fake.requests().len(), 2);
}

async fn a_cancel_ends_a_turn_that_only_waits_and_frees_the_queue(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    let (session, mut stream, pending) = world.waiting_with_a_queued_message(&server).await;

    assert!(cancel(&peer, &session, json!({"turn": 1})).await);
    assert_eq!(approve(&server, &session, &pending["callId"]).await, 409);
    assert_eq!(stream.status().await, "cancelled");
    assert_eq!(stream.until("user.message").await["text"], "two");
    assert_eq!(stream.status().await, "done");
    assert_eq!(world.calls(), 1);
}

async fn a_cancel_denies_the_pending_calls(world: World) {
    let server = world.start().await;
    let (session, mut stream, calls) = waiting(&world, &server, call("refund")).await;
    assert!(cancel(&server, &session, Value::Null).await);
    assert_eq!(stream.status().await, "cancelled");
    assert_eq!(approve(&server, &session, &calls[0]).await, 409);
    assert!(!cancel(&server, &session, Value::Null).await);
    assert_eq!(each(&stream.seen, "tool.call.decided", "decision"), ["deny"]);
}

async fn a_cancel_that_names_its_turn_leaves_the_next_alone(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.script([unfinished("Once upon a"), call("wait"), Reply::say("Noted.")]);
    let session = server.session("assistant").await;
    let mut stream = server.follow(&session).await;
    server.say(&session, "one").await;
    stream.until("agent.message.delta").await;
    server.say(&session, "two").await;
    assert!(!cancel(&peer, &session, json!({"turn": 2})).await);

    let first = json!({"turn": 1});
    let (one, other) = tokio::join!(cancel(&server, &session, first.clone()), cancel(&peer, &session, first.clone()));
    assert!(one || other);
    assert_eq!(stream.status().await, "cancelled");
    stream.until("tool.call.started").await;
    assert!(!cancel(&peer, &session, first).await);
    world.gate.add_permits(1);
    assert_eq!(stream.status().await, "done");
}

async fn a_cancel_right_after_a_message_ends_its_turn(world: World) {
    let server = world.start().await;
    world.fake.respond_with(|_| unfinished("Once upon a"));
    let session = server.session("assistant").await;
    let mut stream = server.follow(&session).await;
    for turn in 1..=5 {
        server.say(&session, "Tell me.").await;
        assert!(cancel(&server, &session, json!({})).await);
        while stream.until("turn.completed").await["turn"] != turn {}
    }
    assert!(each(&stream.seen, "turn.completed", "status").iter().all(|status| status == "cancelled"));
}

async fn a_stored_cancel_refuses_decisions_and_outlives_its_replica(world: World) {
    let mut server = world.start().await;
    let (session, _, calls) = waiting(&world, &server, call("refund")).await;
    server.stop().await.unwrap();

    // With no room for a turn, this replica can only store the cancel.
    let mut full = world.start_with(|server| server.max_turns(0)).await;
    assert!(cancel(&full, &session, json!({"turn": 1})).await);
    assert_eq!(approve(&full, &session, &calls[0]).await, 409);
    full.stop().await.unwrap();

    let server = world.start().await;
    let mut stream = server.follow(&session).await;
    assert_eq!([stream.status().await, stream.status().await], ["waiting", "cancelled"]);
    assert_eq!(world.calls(), 0);
}
