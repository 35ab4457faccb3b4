use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{World, answer, call, each, on_each_store};

on_each_store!(
    a_decision_counts_once_even_after_a_restart,
    calls_of_one_step_are_decided_one_by_one,
    a_message_queued_before_a_call_was_pending_waits_for_the_decision,
    a_message_sent_while_a_call_is_pending_takes_its_place,
    messages_that_ask_to_be_held_wait_for_the_decision,
    a_decision_may_be_repeated_with_its_own_key_only,
    a_message_does_not_deny_a_call_that_its_sender_has_not_seen,
);

fn path(session: &str, pending: &Value) -> String {
    format!("{session}/calls/{}", pending["callId"].as_str().unwrap())
}

async fn a_decision_counts_once_even_after_a_restart(world: World) {
    let mut server = world.start().await;
    world.fake.script([call("refund"), Reply::say("Refunded.")]);
    let session = server.session("assistant").await;
    server.say(&session, "Refund it.").await;
    let call = path(&session, &server.follow(&session).await.until("tool.call.pending").await);
    server.stop().await.unwrap();

    let server = world.start().await;
    let peer = world.peer(&server).await;
    assert_eq!(server.get(&session).await.1["status"], "waiting");
    let approve = json!({"decision": "approve"});
    assert_eq!(server.post(&format!("{session}/calls/unknown"), approve.clone()).await.0, 404);
    let (one, other) = tokio::join!(server.post(&call, approve.clone()), peer.post(&call, approve));
    assert_eq!([one.0.min(other.0), one.0.max(other.0)], [202, 409]);

    let mut stream = server.follow(&session).await;
    assert_eq!([stream.status().await, stream.status().await], ["waiting", "done"]);
    assert_eq!(server.post(&call, json!({"decision": "deny"})).await.0, 409);
    assert_eq!(world.calls(), 1);
}

async fn calls_of_one_step_are_decided_one_by_one(world: World) {
    let server = world.start().await;
    world.fake.script([call("refund").call("refund", json!({"again": true})), Reply::say("Refunded once.")]);
    let session = server.session("assistant").await;
    let mut stream = server.follow(&session).await;
    server.say(&session, "Refund it.").await;
    for decision in [json!({"decision": "approve"}), json!({"decision": "deny", "reason": "Once is enough."})] {
        assert_eq!(server.post(&path(&session, &stream.until("tool.call.pending").await), decision).await.0, 202);
    }

    while stream.status().await != "done" {}
    assert_eq!(each(&stream.seen, "tool.call.decided", "decision"), ["approve", "deny"]);
    assert!(world.fake.requests()[1].body().to_string().contains("Once is enough."));
    assert_eq!(world.calls(), 1);
}

async fn a_message_queued_before_a_call_was_pending_waits_for_the_decision(world: World) {
    let server = world.start().await;
    let (session, mut stream, pending) = world.waiting_with_a_queued_message(&server).await;

    assert_eq!(server.post(&path(&session, &pending), json!({"decision": "approve"})).await.0, 202);
    assert_eq!([stream.status().await, stream.status().await], ["done"; 2]);
    assert_eq!(each(&stream.seen, "tool.call.completed", "isError"), [false; 2]);
}

async fn a_message_sent_while_a_call_is_pending_takes_its_place(world: World) {
    let server = world.start().await;
    let (session, mut stream, pending) = world.waiting_with_a_queued_message(&server).await;

    server.say(&session, "three").await;
    while stream.until("turn.completed").await["turn"] != 3 {}
    assert_eq!(each(&stream.seen, "user.message", "text"), ["one", "two", "three"]);
    assert_eq!(server.post(&path(&session, &pending), json!({"decision": "approve"})).await.0, 409);
    assert_eq!(world.calls(), 1);
}

async fn a_message_does_not_deny_a_call_that_its_sender_has_not_seen(world: World) {
    let server = world.start().await;
    world.fake.script([call("refund"), Reply::say("Noted.")]);
    let session = server.session("assistant").await;
    let mut stream = server.follow(&session).await;
    let send = |text: &str, last_seq: u64| {
        let request = server.request(Method::POST, &format!("{session}/messages")).header("idempotency-key", text);
        answer(request.body(json!({"text": text, "lastSeq": last_seq}).to_string()))
    };
    let first = send("one", 0).await;
    let waiting = stream.until("turn.completed").await["seq"].as_u64().unwrap();

    assert_eq!(send("one", 0).await, first);
    assert_eq!(send("two", 1).await.0, 409);
    assert_eq!(send("two", waiting).await.0, 202);
    assert_eq!([stream.status().await, stream.status().await], ["cancelled", "done"]);
}

async fn messages_that_ask_to_be_held_wait_for_the_decision(world: World) {
    let server = world.start().await;
    let (session, mut stream, pending) = world.waiting_with_a_queued_message(&server).await;
    for text in ["three", "four"] {
        server.post(&format!("{session}/messages"), json!({"text": text, "hold": true})).await;
        while server.get(&session).await.1["status"] != "waiting" {}
    }
    assert_eq!(server.get(&format!("{session}/queue")).await.1["messages"].as_array().unwrap().len(), 3);

    assert_eq!(server.post(&path(&session, &pending), json!({"decision": "approve"})).await.0, 202);
    for _ in 0..4 {
        assert_eq!(stream.status().await, "done");
    }
    server.ask(&session, json!({"text": "five", "hold": true})).await;
    assert_eq!(each(&server.events(&session).await, "user.message", "text"), ["one", "two", "three", "four", "five"]);
}

async fn a_decision_may_be_repeated_with_its_own_key_only(world: World) {
    let server = world.start().await;
    let (session, mut stream, pending) = world.waiting_with_a_queued_message(&server).await;
    let decide = async |key, decision: &str| {
        server.post_once(&path(&session, &pending), key, json!({"decision": decision})).await.0
    };

    assert_eq!(
        [decide("a", "approve").await, decide("a", "approve").await, decide("b", "approve").await],
        [202, 202, 409]
    );
    assert_eq!(stream.status().await, "done");
    assert_eq!(
        [decide("a", "approve").await, decide("a", "deny").await, decide("b", "approve").await],
        [202, 409, 409]
    );
    assert_eq!(each(&server.events(&session).await, "tool.call.decided", "callId").len(), 1);
}
