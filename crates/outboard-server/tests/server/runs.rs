use outboard_testkit::Reply;
use serde_json::json;

use crate::harness::{Stream, World, call, each, on_each_store};

on_each_store!(
    a_run_gives_the_text_with_its_sources_and_cost,
    a_run_takes_a_definition_a_history_and_a_schema,
    a_repeat_gets_the_answer_of_the_same_turn,
    a_run_that_waits_or_fails_says_why,
    a_streamed_run_gives_its_own_turn_and_then_the_report,
    a_run_that_a_shutdown_cuts_off_is_answered_by_the_next_start,
);

async fn a_run_gives_the_text_with_its_sources_and_cost(world: World) {
    let server = world.start().await;
    let found =
        Reply::new().search("wind", &[("https://example.com", "Wind")]).cited("Half.", "https://example.com", "Wind");
    world.gate.add_permits(1);
    world.fake.script([Reply::say("Looking.").call("wait", json!({})).usage(100, 10), found.usage(200, 20)]);
    let (status, run) = server.post("/v1/runs", json!({"agent": "assistant", "text": "How much wind?"})).await;

    assert_eq!((status, &run["status"], &run["text"]), (200, &json!("done"), &json!("Looking.\n\nHalf.")));
    assert_eq!((&run["sources"][0]["start"], &run["usage"]["inputTokens"]), (&json!(10), &json!(300)));
    let (_, session) = server.get(&format!("/v1/sessions/{}", run["session"].as_str().unwrap())).await;
    assert_eq!((&session["cost"], &session["status"]), (&run["cost"], &run["status"]));
}

async fn a_run_takes_a_definition_a_history_and_a_schema(world: World) {
    world.fake.respond_with(|_| Reply::say(r#"{"year": 1815}"#));
    let run = json!({
        "agent": {"model": "anthropic/claude-sonnet-4-5"},
        "history": [{"role": "user", "content": "Who wrote Emma?"}, {"role": "assistant", "content": "Jane Austen."}],
        "text": "When?",
        "options": {"output": {"type": "object", "properties": {"year": {"type": "integer"}}, "required": ["year"]}},
    });
    assert_eq!(world.start().await.post("/v1/runs", run).await.1["output"], json!({"year": 1815}));
    assert!(world.last_request().contains("Jane Austen."));
}

async fn a_repeat_gets_the_answer_of_the_same_turn(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.script([Reply::say("First."), Reply::say("Second.")]);
    let run = || json!({"agent": "assistant", "text": "Go."});
    let (one, other) = tokio::join!(server.post_once("/v1/runs", "k", run()), peer.post_once("/v1/runs", "k", run()));
    assert_eq!((&one, &one.1["text"]), (&other, &json!("First.")));

    server.ask(&format!("/v1/sessions/{}", one.1["session"].as_str().unwrap()), json!({"text": "More."})).await;
    assert_eq!(peer.post_once("/v1/runs", "k", run()).await, one);
    assert_eq!(peer.post_once("/v1/runs", "k", json!({"agent": "assistant", "text": "Stop."})).await.0, 409);
    assert_eq!(world.fake.requests().len(), 2);
}

async fn a_run_that_waits_or_fails_says_why(world: World) {
    let server = world.start().await;
    world.fake.script([call("refund"), Reply::raw(500, "text/plain", "down")]);
    let run = || server.post("/v1/runs", json!({"agent": "assistant", "text": "Go."}));
    let (_, waiting) = run().await;
    assert_eq!((&waiting["status"], &waiting["pending"][0]["name"]), (&json!("waiting"), &json!("refund")));
    let (status, failed) = run().await;
    assert_eq!((status, &failed["status"], &failed["errors"][0]["fatal"]), (200, &json!("failed"), &json!(true)));
}

async fn a_run_that_a_shutdown_cuts_off_is_answered_by_the_next_start(world: World) {
    let mut server = world.start_with(|server| server.drain(std::time::Duration::ZERO)).await;
    world.fake.script([call("wait"), Reply::say("Done.")]);
    let run = json!({"agent": "assistant", "id": "r", "text": "Go."});
    let request = server.request(reqwest::Method::POST, "/v1/runs").body(run.to_string());
    let first = tokio::spawn(crate::harness::answer(request));
    while server.get("/v1/sessions/r").await.0 != 200 {}
    server.follow("/v1/sessions/r").await.until("tool.call.started").await;
    server.stop().await.unwrap();

    assert_eq!(first.await.unwrap().0, 503);
    assert_eq!(world.start().await.post("/v1/runs", run).await.1["text"], "Done.");
}

async fn a_streamed_run_gives_its_own_turn_and_then_the_report(world: World) {
    let server = world.start().await;
    world.fake.script([call("refund"), Reply::say("Refunded."), Reply::say("Later.")]);
    let history = json!([{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hi."}]);
    let run = json!({"agent": "assistant", "id": "r", "history": history, "text": "Go."});
    let open = || Stream::open(server.request(reqwest::Method::POST, "/v1/runs").body(run.to_string()));

    let mut first = open().await;
    let pending = first.until("tool.call.pending").await;
    assert_eq!(first.status().await, "waiting");
    let decision = format!("/v1/sessions/r/calls/{}", pending["callId"].as_str().unwrap());
    server.post(&decision, json!({"decision": "approve"})).await;
    first.expect_text("Refunded.").await;
    assert_eq!(first.status().await, "done");
    let report = first.next().await.unwrap();
    assert_eq!((&report, first.next().await), (&server.get("/v1/sessions/r/turns/last").await.1, None));

    server.ask("/v1/sessions/r", json!({"text": "More."})).await;
    let mut repeat = open().await;
    while repeat.next().await.is_some() {}
    for stream in [first, repeat] {
        assert_eq!(each(&stream.seen, "user.message", "text"), ["Go."]);
        assert_eq!(stream.seen.last(), Some(&report));
    }
    assert_eq!(world.fake.requests().len(), 3);
}
