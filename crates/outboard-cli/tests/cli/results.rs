//! Calls that the caller runs.

use outboard_testkit::Reply;
use serde_json::json;

use crate::scene::Scene;

/// An agent whose caller runs `locate`, and a model that calls it once for each device.
pub(crate) async fn locator(devices: u32) -> Scene {
    let scene = Scene::new(json!({"tools": [{"name": "locate", "description": "Finds it.", "runBy": "caller"}]})).await;
    let calls = (1..=devices).fold(Reply::new(), |reply, device| reply.call("locate", json!({"device": device})));
    scene.fake.script([calls, Reply::say("Found.")]);
    scene
}

#[tokio::test]
async fn the_suggested_command_gives_the_result() {
    let scene = locator(1).await;
    let waiting = scene.run("run -a agent.json --store team.db Where?").await.exits(3).tells(r#"{"device":1}"#);
    scene
        .run(&waiting.hint("waiting: locate needs a result").replace("TEXT", "lat=48"))
        .await
        .exits(0)
        .prints("Found.");
    assert!(scene.fake.requests()[1].raw().contains("lat=48"));
}

#[tokio::test]
async fn results_and_errors_may_come_in_several_commands() {
    let scene = locator(3).await;
    let waiting = scene.run("run -a agent.json -s s --json Where?").await.exits(3);
    assert_eq!(waiting.field("tool.call.pending", "needs"), ["result"; 3]);
    let ids = waiting.field("tool.call.pending", "callId");
    let [a, b, c] = [0, 1, 2].map(|at| ids[at].as_str().unwrap());
    for (flags, cause) in [
        (format!("--result {a}"), "then = and the text"),
        (format!("--result {a}=x --error {a}=y"), "answered twice"),
        (format!("--result {a}=x --result absent=y"), "absent"),
        (format!("--approve {a}"), "result"),
    ] {
        scene.run(&format!("resume -s s {flags}")).await.exits(2).tells(cause);
    }

    scene.run(&format!("resume -s s --result {a}=Paris --result {b}=")).await.exits(3).tells(c);
    scene.run(&format!("resume -s s --error {c}=No~signal")).await.exits(0).prints("Found.");

    let log = scene.log().await;
    assert_eq!(log.field("tool.call.completed", "output"), ["Paris", "", "No signal"]);
    assert_eq!(log.field("tool.call.completed", "isError"), [false, false, true]);
}

#[tokio::test]
async fn a_new_message_warns_that_it_cancels_the_call() {
    let scene = locator(1).await;
    scene.run("run -a agent.json -s s Where?").await.exits(3);
    scene.run("run -s s Never~mind").await.exits(0).tells("cancels the call to locate");
    scene.log().await;
}
