//! A turn's options, and tools that the caller runs.

use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::harness::{World, call, each, on_each_store};

on_each_store!(
    options_hold_for_one_turn,
    options_that_could_not_run_are_refused_at_once,
    a_result_counts_once_and_the_wrong_kind_of_answer_is_refused,
    a_result_can_be_an_error_or_null,
);

fn with_locate() -> Value {
    json!({"text": "Where am I?", "options": {"tools": [{"name": "locate", "runBy": "caller"}]}})
}

async fn options_hold_for_one_turn(world: World) {
    let server = world.start().await;
    world.fake.respond_with(|_| Reply::say("Noted."));
    let session = server.session("assistant").await;
    // The agent has no model of this provider, so only the server's `map_models` leads it to the fake.
    let options = json!({"model": "openai/gpt-4.1", "system": "Be brief.", "settings": {"temperature": 0.25}});
    assert_eq!(server.ask(&session, json!({"text": "one", "options": options})).await, "done");
    assert!(["gpt-4.1", "Be brief.", "0.25"].iter().all(|sent| world.last_request().contains(sent)));

    server.ask(&session, json!({"text": "two"})).await;
    assert!(world.last_request().contains("claude-sonnet-4-5") && !world.last_request().contains("Be brief."));
    assert_eq!(each(&server.events(&session).await, "user.message", "options"), [options, Value::Null]);
}

async fn options_that_could_not_run_are_refused_at_once(world: World) {
    let server = world.start().await;
    let session = server.session("assistant").await;
    for (options, cause) in [
        (json!({"tools": [{"name": "f", "command": ["true"]}]}), "command"),
        (json!({"tools": [{"name": "f", "url": world.fake.url()}]}), "--allow-host"),
        (json!({"tools": [{"definition": {"type": "mcp", "authorization": {"$env": "UNSET"}}}]}), "--allow-secret"),
        (json!({"model": {"model": "openai/m", "baseUrl": world.fake.url()}}), "baseUrl"),
        (json!({"tools": [{"name": "refund", "runBy": "caller"}]}), "refund"),
        (json!({"model": "nobody/m"}), "nobody"),
        (json!({"policies": {}}), "policies"),
    ] {
        let message = json!({"text": "Hello.", "options": options});
        let run = json!({"agent": "assistant", "text": "Hello.", "options": options});
        for (path, body) in [(format!("{session}/messages"), message), ("/v1/runs".into(), run)] {
            let (status, problem) = server.post(&path, body).await;
            assert!(status == 422 && problem["detail"].as_str().unwrap().contains(cause), "{path}: {problem}");
        }
    }
    assert_eq!(server.get("/v1/sessions").await.1["sessions"].as_array().unwrap().len(), 1);
    assert_eq!(server.get(&session).await.1["status"], "new");
}

async fn a_result_counts_once_and_the_wrong_kind_of_answer_is_refused(world: World) {
    let mut server = world.start().await;
    world.fake.script([call("locate").call("refund", json!({})), Reply::say("In Oslo.")]);
    let session = server.session("assistant").await;
    assert_eq!(server.ask(&session, with_locate()).await, "waiting");
    let events = server.events(&session).await;
    let path = |needs: &str| {
        let pending = events.iter().find(|event| event["needs"] == needs).unwrap();
        format!("{session}/calls/{}", pending["callId"].as_str().unwrap())
    };
    let (locate, refund) = (path("result"), path("decision"));
    server.stop().await.unwrap();

    let server = world.start().await;
    let peer = world.peer(&server).await;
    let (result, deny) = (json!({"output": {"city": "Oslo"}}), json!({"decision": "deny"}));
    assert_eq!(server.post(&locate, json!({"decision": "approve"})).await.0, 409);
    assert_eq!(server.post(&refund, result.clone()).await.0, 409);
    for neither in [json!({}), json!({"isError": true}), json!({"decision": "deny", "output": 1})] {
        assert_eq!(server.post(&locate, neither).await.0, 422);
    }
    let (one, other) = tokio::join!(server.post(&locate, result.clone()), peer.post(&locate, result.clone()));
    assert_eq!([one.0.min(other.0), one.0.max(other.0)], [202, 409]);
    assert_eq!(peer.post(&refund, deny).await.0, 202);

    let mut stream = server.follow(&session).await;
    while stream.status().await != "done" {}
    assert_eq!(each(&stream.seen, "tool.call.completed", "output")[0], json!({"city": "Oslo"}));
    assert_eq!(world.last_request().matches("Oslo").count(), 1);
    assert_eq!(server.post(&locate, result).await.0, 409);
}

async fn a_result_can_be_an_error_or_null(world: World) {
    let server = world.start().await;
    for (answer, is_error) in
        [(json!({"output": "No signal.", "isError": true}), true), (json!({"output": null}), false)]
    {
        world.fake.script([call("locate"), Reply::say("Unknown.")]);
        let session = server.session("assistant").await;
        let mut stream = server.follow(&session).await;
        server.post(&format!("{session}/messages"), with_locate()).await;
        let call = format!("{session}/calls/{}", stream.until("tool.call.pending").await["callId"].as_str().unwrap());
        assert_eq!(server.post(&call, answer.clone()).await.0, 202);

        let completed = stream.until("tool.call.completed").await;
        assert_eq!((&completed["output"], &completed["isError"]), (&answer["output"], &json!(is_error)));
        while stream.status().await != "done" {}
    }
}
