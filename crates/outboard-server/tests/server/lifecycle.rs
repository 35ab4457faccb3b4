use std::time::Duration;

use outboard_testkit::Reply;
use serde_json::json;

use crate::harness::{World, call, each, on_each_store, unfinished};

on_each_store!(
    a_shutdown_finishes_running_turns_and_takes_no_more,
    a_turn_cut_off_in_mid_answer_goes_on_by_itself,
    a_turn_cut_off_after_an_approval_goes_on_and_repeats_no_call,
);

async fn a_shutdown_finishes_running_turns_and_takes_no_more(world: World) {
    let mut server = world.start().await;
    world.fake.push(call("wait")).respond_with(|_| Reply::say("Noted."));
    let session = server.session("assistant").await;
    let mut stream = server.follow(&session).await;
    server.say(&session, "one").await;
    server.say(&session, "two").await;
    stream.until("tool.call.started").await;

    let stopped = server.stop();
    assert_eq!(server.get("/healthz").await.0, 503);
    assert_eq!(server.post(&format!("{session}/messages"), json!({"text": "refused"})).await.0, 503);
    world.gate.add_permits(1);
    assert_eq!(stream.status().await, "done");
    assert_eq!(stream.next().await, None);
    stopped.await.unwrap();

    let server = world.start().await;
    let mut stream = server.follow(&session).await;
    assert_eq!([stream.status().await, stream.status().await], ["done"; 2]);
    assert_eq!(each(&stream.seen, "user.message", "text"), ["one", "two"]);
}

async fn a_turn_cut_off_in_mid_answer_goes_on_by_itself(world: World) {
    let mut server = world.start_with(|server| server.drain(Duration::ZERO)).await;
    world.fake.script([unfinished("Once upon a"), Reply::say("Once upon a time.")]);
    let session = server.session("assistant").await;
    server.say(&session, "Tell me.").await;
    server.follow(&session).await.until("agent.message.delta").await;
    server.stop().await.unwrap();

    let server = world.start().await;
    let mut stream = server.follow(&session).await;
    assert_eq!(stream.status().await, "done");
    assert_eq!(each(&stream.seen, "user.message", "text"), ["Tell me."]);
    assert_eq!(each(&stream.seen, "agent.message", "text"), ["Once upon a time."]);
}

async fn a_turn_cut_off_after_an_approval_goes_on_and_repeats_no_call(world: World) {
    let mut server = world.start_with(|server| server.drain(Duration::ZERO)).await;
    world.fake.script([call("refund"), unfinished("It is"), Reply::say("It is done.")]);
    let session = server.session("assistant").await;
    let mut stream = server.follow(&session).await;
    server.say(&session, "Refund it.").await;
    let pending = stream.until("tool.call.pending").await;
    let path = format!("{session}/calls/{}", pending["callId"].as_str().unwrap());
    server.post(&path, json!({"decision": "approve"})).await;
    stream.until("agent.message.delta").await;
    server.stop().await.unwrap();

    let server = world.start().await;
    let mut stream = server.follow(&session).await;
    assert_eq!([stream.status().await, stream.status().await], ["waiting", "done"]);
    assert_eq!(world.calls(), 1);
}
