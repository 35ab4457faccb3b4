//! `useChat`: answers, repeats, edits and resuming.

use std::time::Duration;

use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::{Value, json};

use crate::browser::{
    CHAT, Chunks, SESSION, assert_requests, chat, cut_after, first, register_other, submit, text, types, user,
};
use crate::harness::{Replica, World, each, on_each_store, unfinished};

on_each_store!(
    a_search_is_shown_with_its_sources_and_its_cost,
    a_repeated_request_sends_nothing_twice,
    regenerating_takes_the_answer_back_once,
    an_edit_takes_back_its_turn_and_all_later_ones,
    a_failed_attempt_is_erased_before_the_next,
    a_turn_that_fails_ends_with_an_error,
    a_turn_outlives_its_connection_and_is_resumed_until_it_is_stopped,
    a_turn_whose_replica_stops_is_resumed_on_another,
    a_new_message_ends_the_answer_that_is_being_written,
    files_go_in_and_come_out_as_data_urls,
    a_session_from_the_api_can_be_shown_and_edited,
);

fn regenerate(messages: &[Value], id: Option<&str>) -> Value {
    json!({"id": "c", "messages": messages, "trigger": "regenerate-message", "messageId": id})
}

async fn resume(server: &Replica, query: &str) -> Chunks {
    Chunks::open(server.request(Method::GET, &format!("{CHAT}/c/stream{query}"))).await
}

async fn a_search_is_shown_with_its_sources_and_its_cost(world: World) {
    let server = world.start().await;
    let reply = Reply::new().thinking("Hm.").text("Looking 🔎.").search("wind", &[("https://a.example/", "A")]);
    world.fake.push(reply.text("🌬️ So: ").cited("it blows", "https://a.example/", "A").text("."));
    let chunks = chat(&server, &submit(&[user("u1", "Wind?")])).await;

    assert_eq!(chunks[0], json!({"type": "start", "messageId": "assistant-1"}));
    let call = first(&chunks, "tool-input-available");
    assert_eq!([&call["toolName"], &call["providerExecuted"]], [&json!("web_search"), &json!(true)]);
    assert_eq!(call["toolMetadata"]["executedBy"], "provider");
    assert_eq!(first(&chunks, "tool-output-available")["toolCallId"], call["toolCallId"]);
    assert_eq!(each(&chunks, "source-url", "url"), ["https://a.example/"]);
    let finish = chunks.last().unwrap();
    assert_eq!(finish["finishReason"], "stop");
    assert_eq!(finish["messageMetadata"]["cost"], server.get(SESSION).await.1["cost"]);
    assert_eq!(finish["messageMetadata"]["usage"]["serverToolUse"]["webSearchRequests"], 1);

    let replayed = resume(&server, "?replay=true").await.rest().await;
    assert_eq!(text(&replayed), text(&chunks));
    for chunks in [chunks, replayed] {
        let end = chunks.iter().find(|chunk| chunk["citations"].is_array()).unwrap();
        let own: Vec<_> = chunks.iter().filter(|chunk| chunk["id"] == end["id"]).cloned().collect();
        let units: Vec<_> = text(&own).encode_utf16().collect();
        let [start, end] = ["startIndex", "endIndex"].map(|key| end["citations"][0][key].as_u64().unwrap() as usize);
        assert_eq!(String::from_utf16(&units[start..end]).unwrap(), "it blows");
    }
    assert_requests(&world, 1);
}

async fn a_repeated_request_sends_nothing_twice(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.script([Reply::say("One."), Reply::say("Two.")]);
    let body = submit(&[user("u1", "First")]);
    let (one, other) = tokio::join!(chat(&server, &body), chat(&peer, &body));
    assert_eq!([text(&one), text(&other)], ["One."; 2]);

    assert_eq!(text(&chat(&server, &submit(&[user("u2", "Second")])).await), "Two.");
    assert_eq!(text(&chat(&peer, &body).await), "One.");
    assert_eq!(server.post(CHAT, submit(&[user("u1", "Another")])).await.0, 409);
    assert_eq!(server.texts(SESSION).await, ["First", "One.", "Second", "Two."]);
    assert_requests(&world, 2);
}

async fn regenerating_takes_the_answer_back_once(world: World) {
    let server = world.start().await;
    world.fake.script(["One.", "Two.", "Three."].map(Reply::say)).push(unfinished("Four"));
    let messages = [user("u1", "Hi")];
    chat(&server, &submit(&messages)).await;
    for _ in 0..2 {
        assert_eq!(text(&chat(&server, &regenerate(&messages, Some("assistant-1"))).await), "Two.");
    }
    let unnamed = regenerate(&messages, None);
    for _ in 0..2 {
        let keyed = server.request(Method::POST, CHAT).header("idempotency-key", "k").body(unnamed.to_string());
        assert_eq!(text(&Chunks::open(keyed).await.rest().await), "Three.");
    }
    assert_eq!(server.texts(SESSION).await, ["Hi", "Three."]);
    for _ in 0..2 {
        Chunks::post(&server, CHAT, &unnamed).await.until_text("Four").await;
    }
    assert_requests(&world, 4);
}

async fn an_edit_takes_back_its_turn_and_all_later_ones(world: World) {
    let server = world.start().await;
    world.fake.respond_with(|request| Reply::say(format!("Re {}", request.last_user_text().unwrap())));
    for (id, said) in [("u1", "one"), ("u2", "two"), ("u3", "three")] {
        chat(&server, &submit(&[user(id, said)])).await;
    }
    let edit = json!({"id": "c", "messages": [user("u2", "2")], "trigger": "submit-message", "messageId": "u2"});
    for _ in 0..2 {
        assert_eq!(text(&chat(&server, &edit).await), "Re 2");
    }
    // A repeat that comes late does not bring back a message that the edit removed.
    chat(&server, &submit(&[user("u3", "three")])).await;
    assert_eq!(server.texts(SESSION).await, ["one", "Re one", "2", "Re 2"]);
    assert_requests(&world, 4);
}

async fn a_failed_attempt_is_erased_before_the_next(world: World) {
    let server = world.start().await;
    register_other(&server).await;
    world.fake.script([cut_after("It is sun"), Reply::say("It is sunny.")]);
    let chunks = Chunks::post(&server, "/v1/agents/other/chat", &submit(&[user("u1", "Hi")])).await.rest().await;
    let expected =
        "start start-step text-start text-delta reset-step text-start text-delta text-end finish-step finish";
    assert_eq!((types(&chunks), text(&chunks)), (expected.into(), "It is sunny.".into()));
    assert_eq!(chunks.last().unwrap()["messageMetadata"]["model"], "openai/gpt-5.6");
    assert_requests(&world, 2);
}

async fn a_turn_that_fails_ends_with_an_error(world: World) {
    let server = world.start().await;
    world.fake.script([Reply::error(500, "Out of order."), Reply::say("Hello.")]);
    let chunks = chat(&server, &submit(&[user("u1", "Hi")])).await;
    assert!(types(&chunks).ends_with("message-metadata error"), "{chunks:?}");
    assert!(first(&chunks, "error")["errorText"].as_str().unwrap().contains("Out of order."));
    assert_eq!(text(&chat(&server, &regenerate(&[user("u1", "Hi")], None)).await), "Hello.");
}

async fn a_turn_outlives_its_connection_and_is_resumed_until_it_is_stopped(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    let stream = format!("{CHAT}/c/stream");
    assert_eq!(peer.get(&stream).await.0, 204);
    world.fake.push(unfinished("So far so good"));
    Chunks::post(&server, CHAT, &submit(&[user("u1", "Hi")])).await.until_text("So far so good").await;

    let mut resumed = resume(&peer, "").await;
    resumed.until_text("So far so good").await;
    assert_eq!(peer.post(&format!("{CHAT}/c/stop"), Value::Null).await.0, 204);
    assert_eq!(peer.get(&stream).await.0, 204);
    let chunks = resumed.rest().await;
    assert_eq!(
        (text(&chunks), &chunks.last().unwrap()["finishReason"]),
        ("So far so good".into(), &json!("interrupted"))
    );
    assert_requests(&world, 1);
}

async fn a_turn_whose_replica_stops_is_resumed_on_another(world: World) {
    let mut server = world.start_with(|server| server.drain(Duration::ZERO)).await;
    world.fake.script([unfinished("Half"), Reply::say("Whole.")]);
    let mut broken = Chunks::post(&server, CHAT, &submit(&[user("u1", "Hi")])).await;
    broken.until_text("Half").await;
    let stopped = server.stop();
    assert_eq!(broken.rest().await.last().unwrap()["type"], "error");
    stopped.await.unwrap();

    let chunks = resume(&world.start().await, "?replay=true").await.rest().await;
    assert_eq!((text(&chunks), &chunks[0]["messageId"]), ("Whole.".into(), &json!("assistant-1")));
    assert_requests(&world, 2);
}

async fn a_new_message_ends_the_answer_that_is_being_written(world: World) {
    let server = world.start().await;
    world.fake.script([unfinished("Well"), unfinished("Again"), Reply::say("Fine.")]);
    Chunks::post(&server, CHAT, &submit(&[user("u1", "Hi")])).await.until_text("Well").await;
    Chunks::post(&server, CHAT, &regenerate(&[user("u1", "Hi")], None)).await.until_text("Again").await;
    assert_eq!(text(&chat(&server, &submit(&[user("u2", "Never mind")])).await), "Fine.");
    assert_eq!(server.texts(SESSION).await, ["Hi", "Again", "Never mind", "Fine."]);
    assert_requests(&world, 3);
}

async fn files_go_in_and_come_out_as_data_urls(world: World) {
    let server = world.start().await;
    let reply = Reply::new().code("plot()", "").file("a.csv", "text/csv", "1,2");
    world.fake.push(reply.file("big.bin", "application/octet-stream", vec![0; 9 << 20]).text("Here."));
    let file =
        json!({"type": "file", "mediaType": "image/png", "filename": "a.png", "url": "data:image/png;base64,iVBORwA="});
    let message = json!({"id": "u1", "role": "user", "parts": [file]});
    let urls = each(&chat(&server, &submit(std::slice::from_ref(&message))).await, "file", "url");

    assert!(world.last_request().contains("iVBORwA="));
    assert_eq!(urls[0], "data:text/csv;base64,MSwy");
    let large = server.request(Method::GET, urls[1].as_str().unwrap()).send().await.unwrap();
    assert_eq!(large.bytes().await.unwrap().len(), 9 << 20);
    let (_, stored) = server.get(&format!("{CHAT}/c")).await;
    assert_eq!(stored["messages"][0], message);
    assert_eq!(each(stored["messages"][1]["parts"].as_array().unwrap(), "file", "url"), urls);
}

async fn a_session_from_the_api_can_be_shown_and_edited(world: World) {
    let server = world.start().await;
    assert_eq!(server.get(&format!("{CHAT}/c")).await, (200, json!({"messages": []})));
    let history = json!([{"role": "user", "content": "Who?"}, {"role": "assistant", "content": "Austen."}]);
    server.create(json!({"agent": "assistant", "id": "c", "history": history})).await;
    let (_, stored) = server.get(&format!("{CHAT}/c")).await;
    assert_eq!(stored["messages"][0], user("user-1", "Who?"));
    assert_eq!(stored["messages"][1]["parts"][1]["text"], "Austen.");

    world.fake.push(Reply::say("Jane Austen."));
    chat(&server, &regenerate(&[user("user-1", "Who?")], Some("assistant-1"))).await;
    assert_eq!(server.texts(SESSION).await, ["Who?", "Jane Austen."]);
}

#[tokio::test]
async fn a_quiet_stream_gets_a_comment_every_15_seconds() {
    let world = World::on_sqlite().await;
    let server = world.start().await;
    world.fake.push(unfinished("Hm"));
    let mut chunks = Chunks::post(&server, CHAT, &submit(&[user("u1", "Hi")])).await;
    chunks.until_text("Hm").await;
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(15)).await;
    tokio::time::resume();
    assert_eq!(chunks.frame().await.unwrap(), ":\n\n");
}
