use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::harness::{World, call, each};

fn path(session: &str, pending: &Value) -> String {
    format!("{session}/calls/{}", pending["callId"].as_str().unwrap())
}

#[tokio::test]
async fn a_decision_counts_once_even_after_a_restart() {
    let world = World::new().await;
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

#[tokio::test]
async fn calls_of_one_step_are_decided_one_by_one() {
    let world = World::new().await;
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

#[tokio::test]
async fn a_message_queued_before_a_call_was_pending_waits_for_the_decision() {
    let world = World::new().await;
    let server = world.start().await;
    world.fake.script([call("wait"), call("refund")]).respond_with(|_| Reply::say("Noted."));
    let session = server.session("assistant").await;
    let mut stream = server.follow(&session).await;
    server.say(&session, "Refund it.").await;
    server.say(&session, "Thank you.").await;
    world.gate.add_permits(1);
    let pending = stream.until("tool.call.pending").await;
    assert_eq!(stream.status().await, "waiting");

    assert_eq!(server.post(&path(&session, &pending), json!({"decision": "approve"})).await.0, 202);
    assert_eq!([stream.status().await, stream.status().await], ["done"; 2]);
    assert_eq!(each(&stream.seen, "tool.call.completed", "isError"), [false; 2]);
}

#[tokio::test]
async fn a_message_sent_while_a_call_is_pending_takes_its_place() {
    let world = World::new().await;
    let server = world.start().await;
    world.fake.script([call("wait"), call("refund")]).respond_with(|_| Reply::say("Noted."));
    let session = server.session("assistant").await;
    let mut stream = server.follow(&session).await;
    server.say(&session, "one").await;
    server.say(&session, "two").await;
    world.gate.add_permits(1);
    let pending = stream.until("tool.call.pending").await;
    stream.status().await;

    server.say(&session, "three").await;
    while stream.until("turn.completed").await["turn"] != 3 {}
    assert_eq!(each(&stream.seen, "user.message", "text"), ["one", "two", "three"]);
    assert_eq!(server.post(&path(&session, &pending), json!({"decision": "approve"})).await.0, 409);
    assert_eq!(world.calls(), 1);
}
