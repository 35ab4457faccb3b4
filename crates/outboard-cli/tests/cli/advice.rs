//! The commands that are suggested after a turn goes wrong. Each is run as it was printed.

use outboard_testkit::{Reply, Stop};
use serde_json::json;

use crate::scene::{KEY, Run, Scene, function};

const RUN: &str = "run -a agent.json -s s --store team.db Hi";
const OTHER_MODEL: &str = "To ask another model";
const UNDO: &str = "To take the message back";

/// Runs a suggested command with a key for Anthropic, and a model in place of the placeholder.
async fn follow(scene: &Scene, hint: &str) -> Run {
    let line = hint.replace("PROVIDER/MODEL", "anthropic/claude-sonnet-5");
    Run::of(scene.command(&line).env("ANTHROPIC_API_KEY", KEY)).await.exits(0)
}

#[tokio::test]
async fn an_outage_or_a_missing_key_is_followed_by_resume() {
    let scene = Scene::new(json!({})).await;
    scene.fake.script([Reply::error(529, "Overloaded"), Reply::say("One."), Reply::say("Two."), Reply::say("Three.")]);
    let down = scene.run(RUN).await.exits(1);
    follow(&scene, down.hint("To try again")).await.prints("One.");

    let keyless = scene.run("run -s s --store team.db -m anthropic/claude-haiku-4-5 Hi").await.exits(1);
    follow(&scene, keyless.hint("Set or correct the key")).await.prints("Two.");
    assert_eq!(scene.fake.requests()[2].model(), "claude-haiku-4-5");
    follow(&scene, keyless.hint(OTHER_MODEL)).await.prints("Three.");
}

#[tokio::test]
async fn a_refusal_is_never_followed_by_resume() {
    let blocked = || Reply::error(400, "Output blocked by content filtering policy");
    let refusals: [fn() -> Reply; 3] =
        [|| Reply::error(400, "Bad request."), blocked, || Reply::say("No").stop(Stop::Refusal)];
    for refusal in refusals {
        let scene = Scene::new(json!({})).await;
        scene.fake.script([refusal(), Reply::say("Fine.")]);
        let refused = scene.run(RUN).await.exits(1);
        let shown = scene.run("show s --store team.db").await.prints(refused.hint(UNDO));
        assert!(!refused.stderr.contains("resume") && !shown.stdout.contains("resume"), "{refused:?}");
        follow(&scene, refused.hint(OTHER_MODEL)).await.prints("Fine.");
        follow(&scene, refused.hint(UNDO)).await.tells("Took back turn 2");
    }
}

#[tokio::test]
async fn a_tool_that_the_model_lacks_is_followed_by_another_model() {
    let scene = Scene::new(json!({})).await;
    scene.agent(json!({"model": {"model": "ollama/qwen3", "baseUrl": scene.fake.url()}}));
    scene.fake.script([Reply::say("One."), Reply::say("Two.")]);
    scene.run(RUN).await.exits(0);
    let failed = scene.run("run -s s --store team.db -T web_search Search").await.exits(1).tells("web_search");
    assert!(!failed.stderr.contains("resume"), "{}", failed.stderr);
    follow(&scene, failed.hint("To ask a model that supports it")).await.prints("Two.");
    assert!(scene.fake.requests()[1].declares_search());
}

#[tokio::test]
async fn an_answer_that_ran_out_of_room_or_steps_can_go_on() {
    let scene = Scene::new(json!({"tools": [function("look", "true")], "limits": {"maxSteps": 1}})).await;
    scene.fake.script([Reply::say("Once").stop(Stop::MaxTokens), Reply::new().call("look", json!({}))]);
    let cut = scene.run(RUN).await.exits(1);
    let limited = scene.run(&cut.hint("To ask again with more room").replace("=N", "=9000")).await.exits(1);
    assert_eq!(scene.fake.requests()[1].body()["max_tokens"], 9000);
    assert_eq!(limited.hint("To let it go on"), "run -s s --store team.db \"Go on.\"");
}

#[tokio::test]
async fn an_error_names_its_tools_in_run_and_in_show() {
    let scene = Scene::new(json!({"tools": ["web_search"]})).await;
    scene.fake.respond_with(|_| Reply::error(400, "Not enabled."));
    scene.run("run -a agent.json -s s Hi").await.exits(1).tells("(provider tools: web_search)");
    scene.run("run -a agent.json --json Hi").await.exits(1).tells("(provider tools: web_search)");
    scene.run("show s").await.prints("(provider tools: web_search)");
    scene.run("show s --markdown").await.prints("(provider tools: web\\_search)");
}

#[tokio::test]
async fn a_file_that_was_not_saved_is_followed_by_download() {
    let scene = Scene::new(json!({"tools": ["code_execution"]})).await;
    scene.fake.push(Reply::new().code("plot()", "").file("chart.svg", "image/svg+xml", "<svg/>").text("Done."));
    follow(&scene, scene.run(RUN).await.exits(0).hint("To save the files")).await;
    assert_eq!(scene.read("chart.svg"), "<svg/>");
}
