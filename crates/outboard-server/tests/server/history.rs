//! Undo, retry and resume.

use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::harness::{World, call, each, on_each_store, unfinished};

on_each_store!(
    an_undo_is_streamed_and_counts_once_for_a_key,
    an_undo_and_a_retry_keep_their_place_among_messages,
    an_undone_call_cannot_be_approved,
    a_turn_after_an_undo_is_cancelled_by_its_own_number,
    a_retry_takes_options_and_counts_once_for_a_key,
    a_retry_that_was_cut_off_goes_on_and_takes_back_no_more,
    an_undo_that_was_not_closed_is_not_done_again,
    a_failed_or_cancelled_turn_is_resumed_and_a_finished_one_is_not,
);

async fn an_undo_is_streamed_and_counts_once_for_a_key(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.respond_with(|_| Reply::say("Noted."));
    let session = server.session("assistant").await;
    let undo = format!("{session}/undo");
    assert_eq!(server.post(&undo, Value::Null).await.0, 409);
    assert_eq!(server.post(&undo, json!({"turn": 1})).await.0, 422);
    server.ask(&session, json!({"text": "one"})).await;
    server.ask(&session, json!({"text": "two"})).await;

    let mut stream = peer.follow(&session).await;
    let (one, other) = tokio::join!(server.post_once(&undo, "k", Value::Null), peer.post_once(&undo, "k", Value::Null));
    assert_eq!([one.0, other.0], [200; 2]);
    assert_eq!((&one.1["turns"], &one.1["status"]), (&json!(1), &json!("done")));
    assert_eq!(stream.until("turn.undone").await["turn"], 2);
    assert_eq!(server.texts(&session).await, ["one", "Noted."]);

    assert_eq!(server.post_once(&undo, "last", Value::Null).await.1["status"], "new");
    assert_eq!(stream.until("turn.undone").await["turn"], 1);
    assert_eq!(server.post_once(&undo, "last", Value::Null).await.0, 200);
    assert_eq!(server.post_once(&format!("{session}/messages"), "last", json!({"text": "three"})).await.0, 422);
}

async fn an_undo_and_a_retry_keep_their_place_among_messages(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.script([call("wait"), Reply::say("A"), Reply::say("B"), Reply::say("C"), Reply::say("D")]);
    let session = server.session("assistant").await;
    let mut stream = server.follow(&session).await;
    server.say(&session, "one").await;
    peer.say(&session, "two").await;
    assert_eq!(server.post(&format!("{session}/undo"), Value::Null).await.0, 202);
    peer.say(&session, "three").await;
    assert_eq!(server.post(&format!("{session}/retry"), Value::Null).await.0, 202);
    world.gate.add_permits(1);

    while stream.until("turn.completed").await["turn"] != 4 {}
    assert_eq!(each(&stream.seen, "turn.undone", "turn"), [2, 3]);
    assert_eq!(server.texts(&session).await, ["one", "A", "three", "D"]);
}

async fn an_undone_call_cannot_be_approved(world: World) {
    let server = world.start().await;
    world.fake.push(call("refund"));
    let session = server.session("assistant").await;
    server.ask(&session, json!({"text": "Refund it."})).await;
    let pending = each(&server.events(&session).await, "tool.call.pending", "callId").remove(0);

    assert_eq!(server.post(&format!("{session}/undo"), Value::Null).await.0, 200);
    let call = format!("{session}/calls/{}", pending.as_str().unwrap());
    assert_eq!(server.post(&call, json!({"decision": "approve"})).await.0, 409);
    assert_eq!(server.post(&format!("{session}/cancel"), Value::Null).await.1["running"], false);
    assert_eq!(world.calls(), 0);
}

async fn a_turn_after_an_undo_is_cancelled_by_its_own_number(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.script([Reply::say("Noted."), unfinished("Well"), unfinished("Hmm.")]);
    let session = server.session("assistant").await;
    let (cancel, mut stream) = (format!("{session}/cancel"), server.follow(&session).await);
    server.say(&session, "one").await;
    assert_eq!(stream.status().await, "done");
    server.post(&format!("{session}/undo"), Value::Null).await;
    server.say(&session, "two").await;
    stream.expect_text("Well").await;

    assert_eq!(peer.post(&cancel, json!({"turn": 1})).await.1["running"], false);
    assert_eq!(peer.post(&cancel, json!({"turn": 2})).await.1["running"], true);
    assert_eq!(stream.status().await, "cancelled");
    server.post(&format!("{session}/retry"), Value::Null).await;
    assert_eq!(peer.post(&cancel, Value::Null).await.1["running"], true);
    assert_eq!(stream.until("user.message").await["turn"], 3);
    assert_eq!(stream.status().await, "cancelled");
}

async fn a_retry_takes_options_and_counts_once_for_a_key(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.script([Reply::say("Hello."), Reply::say("Bonjour.")]);
    let session = server.session("assistant").await;
    let (retry, french) = (format!("{session}/retry"), json!({"options": {"system": "Answer in French."}}));
    assert_eq!(server.post(&retry, Value::Null).await.0, 409);
    let mut stream = server.follow(&session).await;
    server.say(&session, "Greet me.").await;
    assert_eq!(stream.status().await, "done");

    assert_eq!(server.post(&retry, json!({"options": {"sistem": ""}})).await.0, 422);
    let (one, other) = tokio::join!(server.post_once(&retry, "k", french.clone()), peer.post_once(&retry, "k", french));
    assert_eq!([one.0, other.0], [202; 2]);
    assert_eq!(stream.status().await, "done");
    assert!(world.last_request().contains("Answer in French.") && !world.last_request().contains("Hello."));
    assert_eq!(server.texts(&session).await, ["Greet me.", "Bonjour."]);
    assert_eq!(server.get(&session).await.1["status"], "done");
}

async fn a_retry_that_was_cut_off_goes_on_and_takes_back_no_more(world: World) {
    let mut server = world.start_with(|server| server.drain(std::time::Duration::ZERO)).await;
    world.fake.script([Reply::say("Hello."), unfinished("Bonj"), Reply::say("Bonjour.")]);
    let session = server.session("assistant").await;
    server.ask(&session, json!({"text": "Greet me."})).await;
    let mut stream = server.follow(&session).await;
    server.post(&format!("{session}/retry"), json!({"options": {"system": "Answer in French."}})).await;
    stream.expect_text("Bonj").await;
    server.stop().await.unwrap();

    let server = world.start().await;
    let mut stream = server.follow(&session).await;
    assert_eq!([stream.status().await, stream.status().await], ["done"; 2]);
    assert_eq!(each(&stream.seen, "turn.undone", "turn"), [1]);
    assert!(world.last_request().contains("Answer in French."));
}

async fn an_undo_that_was_not_closed_is_not_done_again(world: World) {
    let server = world.start().await;
    world.fake.respond_with(|_| Reply::say("Noted."));
    let session = server.session("assistant").await;
    server.ask(&session, json!({"text": "one"})).await;
    server.ask(&session, json!({"text": "two"})).await;
    server.post(&format!("{session}/undo"), Value::Null).await;
    // As if the replica had died between the undo and its note in the inbox.
    world.execute(r#"UPDATE outboard_inbox SET command = '"undo"' WHERE place = 3"#).await;

    server.ask(&session, json!({"text": "three"})).await;
    assert_eq!(server.texts(&session).await, ["one", "Noted.", "three", "Noted."]);
}

async fn a_failed_or_cancelled_turn_is_resumed_and_a_finished_one_is_not(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.script([Reply::raw(500, "text/plain", "down"), unfinished("Well"), Reply::say("Done.")]);
    let session = server.session("assistant").await;
    let (resume, mut stream) = (format!("{session}/resume"), server.follow(&session).await);
    assert_eq!(server.post(&resume, Value::Null).await.0, 409);
    server.say(&session, "Go.").await;
    assert_eq!(stream.status().await, "failed");

    assert_eq!(peer.post_once(&resume, "k", Value::Null).await.0, 202);
    stream.expect_text("Well").await;
    assert_eq!(server.post(&resume, Value::Null).await.0, 409);
    server.post(&format!("{session}/cancel"), json!({"turn": 1})).await;
    assert_eq!(stream.status().await, "cancelled");
    assert_eq!(server.post_once(&resume, "k", Value::Null).await.1["status"], "cancelled");

    assert_eq!(server.post(&resume, Value::Null).await.0, 202);
    assert_eq!(stream.status().await, "done");
    assert_eq!(server.post(&resume, Value::Null).await.0, 409);
    assert_eq!(each(&stream.seen, "user.message", "turn"), [1]);
}
