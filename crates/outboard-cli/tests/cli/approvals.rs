//! Calls that wait for a decision from another process.

use outboard_testkit::Reply;
use serde_json::json;

use crate::scene::{Scene, function};

/// An agent that must ask before `refund`, and a model that calls it once for each order.
pub(crate) async fn refunds(orders: &[u32]) -> Scene {
    let tools = [function("refund", "cat >> refunds")];
    let scene = Scene::new(json!({"tools": tools, "policies": {"toolCalls": {"ask": ["refund"]}}})).await;
    let calls = orders.iter().fold(Reply::new(), |reply, order| reply.call("refund", json!({"order": order})));
    scene.fake.script([calls, Reply::say("Settled.")]);
    scene
}

#[tokio::test]
async fn another_process_approves_one_call_and_denies_the_other() {
    let scene = refunds(&[1, 2]).await;
    let waiting = scene.run("run -a agent.json -s s --json Refund").await.exits(3);
    let ids = waiting.field("tool.call.pending", "callId");
    let (first, second) = (ids[0].as_str().unwrap(), ids[1].as_str().unwrap());
    scene.run("resume -s s").await.exits(3).tells(first).tells(second);
    scene.run(&format!("resume -s s --approve {first} --deny {first}")).await.exits(2);
    scene.run(&format!("resume -s s --approve {first} --deny absent")).await.exits(2).tells("absent");
    assert_eq!(scene.read("refunds"), "");

    scene
        .run(&format!("resume -s s --approve {first} --deny {second} --reason Too~late"))
        .await
        .exits(0)
        .prints("Settled.");
    assert!(scene.fake.requests()[1].raw().contains("Too late"));
    scene.run(&format!("resume -s s --approve {first}")).await.exits(2);
    assert_eq!(scene.read("refunds").trim(), r#"{"order":1}"#);
    assert_eq!(scene.fake.requests().len(), 2);
}

#[tokio::test]
async fn the_command_that_a_waiting_run_suggests_works() {
    let scene = refunds(&[1]).await;
    let waiting = scene.run("run -a agent.json --store team.db Refund").await.exits(3).tells(r#"{"order":1}"#);
    let (_, advice) = waiting.stderr.split_once("outboard ").unwrap();
    scene.run(advice.split_once(" (").unwrap().0).await.exits(0).prints("Settled.");
    assert_eq!(scene.read("refunds").trim(), r#"{"order":1}"#);
}

#[tokio::test]
async fn a_new_message_says_that_it_denies_a_waiting_call_and_runs_nothing() {
    for (line, input) in [("run -s s Never~mind", ""), ("chat -s s", "Never mind\n")] {
        let scene = refunds(&[1]).await;
        scene.run("run -a agent.json -s s Refund").await.exits(3);
        let run = scene.feed(line, input.as_bytes()).await.exits(0);
        assert!(run.stderr.starts_with("warning: a new message denies the call to refund"), "{}", run.stderr);
        assert_eq!((&*run.stdout, &*scene.read("refunds")), ("Settled.\n", ""));
        scene.log().await;
    }
}
