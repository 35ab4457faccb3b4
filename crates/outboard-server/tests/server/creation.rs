//! Sessions that start from a history, a definition or another session, and changes to their labels.

use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{World, answer, call, each, on_each_store};

on_each_store!(
    a_history_is_shown_sent_and_exported,
    a_repeat_adds_nothing_even_in_a_race,
    a_bad_history_names_its_place_and_leaves_nothing,
    a_history_may_be_larger_than_other_bodies,
    a_session_of_another_program_is_never_taken_over,
    a_creation_that_was_cut_off_is_finished_by_its_repeat,
    a_definition_serves_its_session_and_forks_and_is_not_listed,
    a_fork_keeps_the_version_and_the_attachments_and_has_spent_nothing,
    a_fork_waits_for_queued_messages,
    a_change_is_checked_whole_and_lasts,
    a_client_cannot_set_what_the_command_line_remembers,
);

const MODEL: &str = "anthropic/claude-sonnet-4-5";

fn emma() -> Value {
    json!([{"role": "user", "content": "Who wrote Emma?"}, {"role": "assistant", "content": "Jane Austen."}])
}

async fn a_history_is_shown_sent_and_exported(world: World) {
    let server = world.start().await;
    let body = json!({"agent": "assistant", "id": "chat/1 é", "title": "Books", "history": emma()});
    let created = server.request(Method::POST, "/v1/sessions").body(body.to_string()).send().await.unwrap();
    let session = created.headers()["location"].to_str().unwrap();
    assert_eq!((created.status().as_u16(), session), (201, "/v1/sessions/chat%2F1%20%C3%A9"));

    let peer = world.peer(&server).await;
    let mut stream = peer.follow(session).await;
    assert_eq!(stream.until("session.imported").await["messages"], 2);
    assert_eq!(stream.status().await, "done");
    world.fake.push(Reply::say("1815."));
    peer.say(session, "When?").await;
    assert_eq!(stream.status().await, "done");
    assert!(world.last_request().contains("Jane Austen."));
    assert_eq!(server.texts(session).await, ["Who wrote Emma?", "Jane Austen.", "When?", "1815."]);
    assert_eq!(server.get(session).await.1["title"], "Books");

    let (_, exported) = server.get(&format!("{session}/messages")).await;
    let copy = server.create(json!({"agent": "assistant", "history": exported})).await;
    assert_eq!(server.get(&format!("{copy}/messages")).await.1, exported);
}

async fn a_repeat_adds_nothing_even_in_a_race(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    let body = json!({"agent": "assistant", "id": "s", "title": "Books", "history": emma()});
    let posts = [&server, &peer, &server, &peer].map(|replica| replica.post("/v1/sessions", body.clone()));
    let mut answers = futures_util::future::join_all(posts).await;
    answers.sort_by_key(|(status, _)| *status);
    assert_eq!(answers.iter().map(|(status, _)| *status).collect::<Vec<_>>(), [200, 200, 200, 201]);
    assert!(answers.iter().all(|(_, session)| session["turns"] == 1 && session["title"] == "Books"), "{answers:?}");

    server.patch("/v1/sessions/s", json!({"title": "Novels"})).await;
    assert_eq!(peer.post("/v1/sessions", body).await.1["title"], "Novels");
    assert_eq!(peer.post("/v1/sessions", json!({"agent": "assistant", "id": "s"})).await.0, 409);
    assert_eq!(each(&server.events("/v1/sessions/s").await, "user.message", "text"), ["Who wrote Emma?"]);
}

async fn a_bad_history_names_its_place_and_leaves_nothing(world: World) {
    let server = world.start().await;
    let second = |role: &str, part: Value| json!([{"role": "user", "content": "Hi."}, {"role": role, "parts": [{"type": "text", "text": "a"}, part]}]);
    for (history, causes) in [
        (second("assistant", json!({"type": "txet"})), ["message 2", "part 2"]),
        (second("user", json!({"type": "toolCall", "id": "c", "name": "f"})), ["message 2", "part 2"]),
        (json!(vec![json!({"role": "user", "content": ""}); 100_001]), ["100000", "messages"]),
    ] {
        let (status, problem) =
            server.post("/v1/sessions", json!({"agent": "assistant", "id": "s", "history": history})).await;
        assert_eq!(status, 422, "{problem}");
        assert!(causes.iter().all(|cause| problem["detail"].as_str().unwrap().contains(cause)), "{problem}");
    }
    for (key, value) in [("id", ".."), ("id", "a\0"), ("id", ""), ("title", "two\nlines")] {
        assert_eq!(server.post("/v1/sessions", json!({"agent": "assistant", key: value})).await.0, 422, "{value:?}");
    }
    assert_eq!(server.get("/v1/sessions").await.1["sessions"], json!([]));
    server.create(json!({"agent": "assistant", "id": "s"})).await;
}

async fn a_history_may_be_larger_than_other_bodies(world: World) {
    let history = json!([{"role": "user", "content": "a".repeat(5 << 20)}]);
    world.start().await.create(json!({"agent": "assistant", "history": history})).await;
}

async fn a_session_of_another_program_is_never_taken_over(world: World) {
    let server = world.start().await;
    let store = outboard::Store::open(&world.store).await.unwrap();
    store.create("theirs", "assistant", Default::default()).await.unwrap();
    assert_eq!(server.post("/v1/sessions", json!({"agent": "assistant", "id": "theirs"})).await.0, 409);
    assert_eq!(server.post("/v1/sessions/theirs/fork", json!({})).await.0, 409);
    assert_eq!(server.patch("/v1/sessions/theirs", json!({"metadata": {}})).await.0, 409);
    assert_eq!(server.get("/v1/sessions/theirs/messages").await, (200, json!({"messages": []})));

    server.create(json!({"agent": "assistant", "id": "ours"})).await;
    store.delete("ours").await.unwrap();
    server.create(json!({"agent": "assistant", "id": "ours", "title": "Again"})).await;
}

async fn a_creation_that_was_cut_off_is_finished_by_its_repeat(world: World) {
    let server = world.start().await;
    let body = json!({"agent": "assistant", "id": "s", "title": "Books", "history": emma()});
    let session = server.create(body.clone()).await;
    server.patch(&session, json!({"title": ""})).await;
    world.execute("UPDATE outboard_served SET ready = false").await;

    assert_eq!(server.post(&format!("{session}/messages"), json!({"text": "When?"})).await.0, 409);
    let (_, finished) = server.post("/v1/sessions", body).await;
    assert_eq!((&finished["title"], &finished["turns"]), (&json!("Books"), &json!(1)));
    world.fake.push(Reply::say("1815."));
    server.say(&session, "When?").await;
}

async fn a_definition_serves_its_session_and_forks_and_is_not_listed(world: World) {
    let mut server = world.start().await;
    for refused in [
        json!({"model": MODEL, "tools": [{"name": "f", "command": ["true"]}]}),
        json!({"model": {"model": MODEL, "baseUrl": world.fake.url()}}),
        json!({"model": MODEL, "slug": "not a slug"}),
        json!(7),
    ] {
        assert_eq!(server.post("/v1/sessions", json!({"agent": refused})).await.0, 422, "{refused}");
    }
    let session = server.create(json!({"agent": {"slug": "poet", "model": MODEL, "system": "Rhyme."}})).await;
    assert_eq!(server.post(&format!("{session}/fork"), json!({"id": "copy"})).await.1["agent"], "poet");
    assert_eq!(answer(server.request(Method::DELETE, &session)).await.0, 204);
    server.stop().await.unwrap();

    let server = world.start().await;
    world.fake.push(Reply::say("Hello, fellow."));
    server.ask("/v1/sessions/copy", json!({"text": "Hello."})).await;
    assert!(world.last_request().contains("Rhyme."));
    assert_eq!(server.get("/v1/agents").await.1["agents"].as_array().unwrap().len(), 1);
    assert_eq!(server.get("/v1/agents/poet").await.0, 404);
}

async fn a_fork_keeps_the_version_and_the_attachments_and_has_spent_nothing(world: World) {
    let server = world.start().await;
    world.fake.respond_with(|_| Reply::say("Noted.").usage(100, 10));
    server.put("/v1/agents/a", json!({"model": MODEL, "system": "First."})).await;
    let session = server.create(json!({"agent": "a", "metadata": {"customer": "ada"}})).await;
    let (_, upload) = answer(server.request(Method::POST, &format!("{session}/files?name=a.txt")).body("wind")).await;
    server.ask(&session, json!({"text": "one", "files": [upload["id"]]})).await;
    server.ask(&session, json!({"text": "two"})).await;
    server.put("/v1/agents/a", json!({"model": MODEL, "system": "Second."})).await;

    let (peer, fork) = (world.peer(&server).await, format!("{session}/fork"));
    let (status, copy) = peer.post(&fork, json!({"id": "copy", "turns": 1})).await;
    assert_eq!((status, &copy["agentVersion"], &copy["metadata"]["customer"]), (201, &json!(1), &json!("ada")));
    assert_eq!(copy["cost"]["usd"], Value::Null);
    assert_eq!(server.post(&fork, json!({"id": "copy", "turns": 1})).await.0, 200);
    assert_eq!(server.post(&fork, json!({"id": "copy"})).await.0, 409);
    assert_eq!(server.post(&fork, json!({"id": "long", "turns": 3})).await.0, 422);
    assert_eq!(server.post(&fork, json!({"id": "long", "turns": 2})).await.0, 201);
    assert_eq!(answer(server.request(Method::DELETE, &session)).await.0, 204);

    let copy = "/v1/sessions/copy";
    let attached = each(&server.events(copy).await, "user.message", "files").remove(0);
    for file in [&attached[0], &upload] {
        let download = server.request(Method::GET, &format!("{copy}/files/{}", file["id"].as_str().unwrap()));
        assert_eq!(download.send().await.unwrap().text().await.unwrap(), "wind");
    }
    server.ask(copy, json!({"text": "three"})).await;
    assert!(world.last_request().contains("First."));
    assert_eq!(server.texts(copy).await, ["one", "Noted.", "three", "Noted."]);
}

async fn a_fork_waits_for_queued_messages(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.push(call("wait")).respond_with(|_| Reply::say("Noted."));
    let session = server.session("assistant").await;
    server.say(&session, "one").await;
    server.say(&session, "two").await;

    let fork = format!("{session}/fork");
    let release = async {
        server.follow(&session).await.until("tool.call.started").await;
        world.gate.add_permits(1);
    };
    let ((status, copy), ()) = tokio::join!(peer.post(&fork, Value::Null), release);
    assert_eq!((status, &copy["turns"], &copy["status"]), (201, &json!(2), &json!("done")));
}

async fn a_change_is_checked_whole_and_lasts(world: World) {
    let server = world.start().await;
    world.fake.script([crate::harness::unfinished("Well")]).respond_with(|_| Reply::say("Noted."));
    server.put("/v1/agents/a", json!({"model": MODEL, "system": "First."})).await;
    let session = server.create(json!({"agent": "a", "metadata": {"old": "1"}})).await;
    server.put("/v1/agents/a", json!({"model": MODEL, "system": "Second."})).await;
    let mut stream = server.follow(&session).await;
    server.say(&session, "one").await;
    stream.expect_text("Well").await;

    for (change, status) in [
        (json!({"title": "Lost", "agentVersion": 2}), 409),
        (json!({"title": "Lost", "agentVersion": 3}), 422),
        (json!({"title": "Lost", "metadata": {"k": "\0"}}), 422),
        (json!({"title": "\n.\n.", "metadata": {}}), 422),
    ] {
        assert_eq!(server.patch(&session, change.clone()).await.0, status, "{change}");
    }
    let (_, unchanged) = server.get(&session).await;
    assert_eq!((&unchanged["title"], &unchanged["metadata"]), (&json!("one"), &json!({"old": "1"})));
    assert_eq!(server.patch(&session, json!({"title": "Kept", "metadata": {"new": "2"}})).await.0, 200);
    server.post(&format!("{session}/cancel"), Value::Null).await;
    assert_eq!(stream.status().await, "cancelled");

    let peer = world.peer(&server).await;
    assert_eq!(peer.patch(&session, json!({"agentVersion": 2})).await.1["agentVersion"], 2);
    server.ask(&session, json!({"text": "two"})).await;
    assert!(world.last_request().contains("Second."));
    let (_, changed) = server.get(&session).await;
    assert_eq!((&changed["title"], &changed["metadata"]), (&json!("Kept"), &json!({"new": "2"})));
    assert_eq!(server.patch(&server.session("assistant").await, json!({"agentVersion": 1})).await.0, 422);
}

async fn a_client_cannot_set_what_the_command_line_remembers(world: World) {
    let server = world.start().await;
    let (session, labels) = ("/v1/sessions/s", json!({"outboard.agent": "other.yaml"}));
    assert_eq!(server.post("/v1/sessions", json!({"agent": "assistant", "metadata": labels})).await.0, 422);
    assert_eq!(server.post("/v1/runs", json!({"agent": "assistant", "text": "Hi.", "metadata": labels})).await.0, 422);
    server.create(json!({"agent": "assistant", "id": "s"})).await;
    assert_eq!(server.patch(session, json!({"metadata": labels})).await.0, 422);

    let store = outboard::Store::open(&world.store).await.unwrap();
    store.set_metadata("s", [("outboard.model".into(), MODEL.into())].into()).await.unwrap();
    let (_, changed) = server.patch(session, json!({"metadata": {"a": "b"}})).await;
    assert_eq!(changed["metadata"], json!({"a": "b", "outboard.model": MODEL}));
}
