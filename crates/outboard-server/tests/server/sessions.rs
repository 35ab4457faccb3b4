use futures_util::future::join_all;
use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::json;

use crate::harness::{World, answer, call, each, on_each_store};

on_each_store!(
    a_message_is_answered_in_the_background,
    messages_wait_their_turn_whichever_replica_takes_them,
    repeats_of_an_idempotency_key_add_one_message,
    a_full_queue_or_replica_answers_429,
    a_failed_turn_is_not_tried_again_and_blocks_nothing,
    sessions_are_filtered_and_paged,
    deleting_waits_for_the_turn_and_ends_the_streams,
    a_session_of_the_command_line_can_be_read_but_not_continued,
);

async fn a_message_is_answered_in_the_background(world: World) {
    let server = world.start().await;
    world.fake.push(Reply::new().search("q", &[("https://example.com/", "E")]).cited(
        "Yes.",
        "https://example.com/",
        "E",
    ));
    let session = server.session("assistant").await;
    assert_eq!(server.get(&session).await.1["status"], "new");
    let mut stream = server.follow(&session).await;
    let (_, accepted) = server.post(&format!("{session}/messages"), json!({"text": "Is it\0 so?"})).await;
    assert_eq!(stream.status().await, "done");

    let events = server.events(&session).await;
    assert_eq!((&events[0]["text"], &events[0]["key"]), (&json!("Is it\0 so?"), &accepted["key"]));
    assert_eq!(each(&events, "tool.call.completed", "executedBy"), ["provider"]);
    assert_eq!(each(&events, "agent.message", "sources")[0][0]["url"], "https://example.com/");
    let (_, page) = server.get(&format!("{session}/events?after=1&limit=2")).await;
    assert_eq!(page, json!({"events": events[1..3], "next": 3}));
}

async fn messages_wait_their_turn_whichever_replica_takes_them(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.push(call("wait")).respond_with(|_| Reply::say("Noted."));
    let session = server.session("assistant").await;
    let mut stream = peer.follow(&session).await;
    server.say(&session, "one").await;
    stream.until("tool.call.started").await;
    peer.say(&session, "two").await;
    server.say(&session, "three").await;
    assert_eq!(peer.get(&session).await.1["status"], "running");

    world.gate.add_permits(1);
    assert_eq!([stream.status().await, stream.status().await, stream.status().await], ["done"; 3]);
    assert_eq!(each(&stream.seen, "user.message", "text"), ["one", "two", "three"]);
}

async fn repeats_of_an_idempotency_key_add_one_message(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.respond_with(|_| Reply::say("Noted."));
    let session = server.session("assistant").await;
    let send = |attempt: usize, text: &str| {
        let request = [&server, &peer][attempt % 2].request(Method::POST, &format!("{session}/messages"));
        answer(request.header("idempotency-key", "k").body(json!({"text": text}).to_string()))
    };
    let answers = join_all((0..8).map(|attempt| send(attempt, "one"))).await;
    assert_eq!(answers, vec![(202, json!({"key": "message-1"})); 8]);
    let mut stream = server.follow(&session).await;
    stream.status().await;

    assert_eq!(send(0, "one").await, answers[0]);
    assert_eq!(send(1, "other").await.0, 422);
    server.say(&session, "two").await;
    stream.status().await;
    assert_eq!(each(&stream.seen, "user.message", "text"), ["one", "two"]);
}

async fn a_full_queue_or_replica_answers_429(world: World) {
    let server = world.start_with(|server| server.max_turns(1)).await;
    world.fake.push(call("wait"));
    let (busy, other) = (server.session("assistant").await, server.session("assistant").await);
    let path = format!("{busy}/messages");
    let answers = join_all((0..40).map(|_| server.post(&path, json!({"text": "hello"})))).await;
    let count = |status| answers.iter().filter(|answer| answer.0 == status).count();
    assert_eq!((count(202), count(429)), (32, 8));

    let refused =
        server.request(Method::POST, &format!("{other}/messages")).body(r#"{"text": "hello"}"#).send().await.unwrap();
    assert_eq!(refused.status(), 429);
    assert_eq!(refused.headers()["retry-after"], "1");
}

async fn a_failed_turn_is_not_tried_again_and_blocks_nothing(world: World) {
    let server = world.start().await;
    world.fake.script([Reply::error(400, "No."), Reply::say("Noted.")]);
    let session = server.session("assistant").await;
    server.say(&session, "one").await;
    server.say(&session, "two").await;

    let mut stream = server.follow(&session).await;
    assert_eq!([stream.status().await, stream.status().await], ["failed", "done"]);
    assert_eq!(world.fake.requests().len(), 2);
}

async fn sessions_are_filtered_and_paged(world: World) {
    let server = world.start().await;
    let mut wanted = Vec::new();
    for plan in ["a&b", "other", "a&b", "a&b"] {
        let (_, session) = server.post("/v1/sessions", json!({"agent": "assistant", "metadata": {"plan": plan}})).await;
        wanted.extend((plan == "a&b").then_some(session));
    }
    wanted.reverse();

    let list = "/v1/sessions?agent=assistant&metadata[plan]=a%26b&limit=2";
    let (_, first) = server.get(list).await;
    assert_eq!(first["sessions"], json!(wanted[..2]));
    let (_, second) = server.get(&format!("{list}&after={}", first["next"].as_str().unwrap())).await;
    assert_eq!(second, json!({"sessions": wanted[2..]}));
}

async fn deleting_waits_for_the_turn_and_ends_the_streams(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.script([call("wait"), Reply::say("Noted.")]);
    let session = server.session("assistant").await;
    let mut stream = server.follow(&session).await;
    server.say(&session, "one").await;
    assert_eq!(answer(peer.request(Method::DELETE, &session)).await.0, 409);

    world.gate.add_permits(1);
    stream.status().await;
    assert_eq!(answer(peer.request(Method::DELETE, &session)).await.0, 204);
    assert_eq!(stream.next().await, None);
    assert_eq!(server.get(&session).await.0, 404);
    assert_eq!(server.post(&format!("{session}/messages"), json!({"text": "two"})).await.0, 404);
}

async fn a_session_of_the_command_line_can_be_read_but_not_continued(world: World) {
    let server = world.start().await;
    let store = outboard::Store::open(&world.store).await.unwrap();
    store.create("local", "assistant", Default::default()).await.unwrap();

    assert_eq!(server.get("/v1/sessions/local/events").await, (200, json!({"events": []})));
    assert_eq!(server.post("/v1/sessions/local/messages", json!({"text": "hello"})).await.0, 409);
    assert_eq!(server.post("/v1/sessions/local/cancel", json!({})).await, (202, json!({"running": false})));
}
