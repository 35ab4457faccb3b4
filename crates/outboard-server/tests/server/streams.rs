use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::Value;

use crate::harness::{Stream, World, on_each_store, unfinished};

on_each_store!(
    a_reader_who_joins_in_mid_answer_gets_the_text_so_far,
    a_stream_resumes_from_any_event_with_no_gap_or_repeat,
    a_stream_of_one_turn_outlasts_a_wait_and_ends_with_that_turn,
);

fn stored(events: &[Value]) -> Vec<Value> {
    events.iter().filter(|event| event.get("seq").is_some()).cloned().collect()
}

async fn a_reader_who_joins_in_mid_answer_gets_the_text_so_far(world: World) {
    let server = world.start().await;
    let text = "Zürich 🦀 \"so\" far\n".repeat(600);
    world.fake.push(unfinished(&text));
    let session = server.session("assistant").await;
    let mut early = server.follow(&session).await;
    server.say(&session, "Tell me.").await;
    early.expect_text(&text).await;

    let peer = world.peer(&server).await;
    let mut late = peer.follow(&session).await;
    late.expect_text(&text).await;
    assert_eq!(stored(&late.seen), server.events(&session).await);

    server.post(&format!("{session}/cancel"), Value::Null).await;
    let before = early.seen.len();
    early.status().await;
    assert_eq!(early.seen[before..], stored(&early.seen[before..]), "the replay reached a reader who had the text");
}

async fn a_stream_resumes_from_any_event_with_no_gap_or_repeat(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.push(Reply::new().search("q", &[("https://example.com/", "E")]).text("Long. ".repeat(2_000)));
    let session = server.session("assistant").await;
    let mut live = peer.follow(&session).await;
    server.say(&session, "Tell me.").await;
    live.status().await;
    let events = server.events(&session).await;
    assert_eq!(stored(&live.seen), events);

    for last in 0..events.len() {
        let request = peer.request(Method::GET, &format!("{session}/events?after=1")).header("last-event-id", last);
        let mut resumed = Stream::open(request).await;
        resumed.status().await;
        assert_eq!(resumed.seen, events[last..]);
    }
}

async fn a_stream_of_one_turn_outlasts_a_wait_and_ends_with_that_turn(world: World) {
    let server = world.start().await;
    let (session, _, _) = world.waiting_with_a_queued_message(&server).await;
    let mut stream = Stream::open(server.request(Method::GET, &format!("{session}/events?oneTurn=true"))).await;
    assert_eq!(stream.status().await, "waiting");

    server.post(&format!("{session}/cancel"), Value::Null).await;

    assert_eq!(stream.status().await, "cancelled");
    assert_eq!(stream.next().await, None);
}
