//! A background run outlives the process that started it.

use std::time::Duration;

use outboard_testkit::{Reply, Wire};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::scene::{PAGE, Scene};

const ANSWER: &str = "Rust 2 is out.";
/// The provider, the model and its API.
const MODELS: [(&str, &str, &str); 2] =
    [("openai", "gpt-5.6", "responses"), ("google", "gemini-3-pro", "interactions")];

fn research() -> Reply {
    Reply::new()
        .thinking("A plan.")
        .search("rust", &[PAGE])
        .cited(ANSWER, PAGE.0, PAGE.1)
        .delta_size(8)
        .usage(1_000, 500)
}

async fn scene((provider, name, api): (&str, &str, &str)) -> Scene {
    let scene = Scene::new(json!({})).await;
    let mut model = scene.model(name);
    (model["provider"], model["api"], model["background"]) = (provider.into(), api.into(), true.into());
    scene.agent(json!({"model": model, "tools": ["web_search"]}));
    scene
}

/// The events of a run that nothing stops, and the end of its turn.
async fn undisturbed(model: (&str, &str, &str)) -> Vec<Value> {
    let scene = scene(model).await;
    scene.fake.push(research());
    scene.run("run -a agent.json -s s --json News").await.exits(0).events()
}

async fn assert_resumes(scene: &Scene, end: &Value) {
    assert!(scene.run("resume -s s").await.exits(0).stdout.starts_with(ANSWER));
    assert_eq!((scene.fake.requests().len(), scene.fake.runs().len()), (1, 1));
    let log = scene.run("show s --json").await;
    assert_eq!(log.field("agent.message", "text"), [ANSWER]);
    assert_eq!(log.field("turn.completed", "usage"), [end["usage"].clone()]);
    assert_eq!(log.field("turn.completed", "cost"), [end["cost"].clone()]);
    scene.log().await;
}

/// The first connection stalls after the provider's event, so the process gets no further however late the kill lands.
#[tokio::test]
async fn a_kill_after_each_of_the_providers_events_starts_one_run_and_bills_it_once() {
    for model in MODELS {
        let end = undisturbed(model).await.pop().unwrap();
        assert_eq!((&end["usage"]["outputTokens"], &end["cost"]["usd"]), (&json!(500), &json!("0.017")));
        let stream = research().render(if model.0 == "openai" { Wire::Responses } else { Wire::Interactions }, true);
        let events = String::from_utf8_lossy(&stream).matches("\n\n").count();
        assert!(events > 12);
        for count in 1..events {
            let scene = scene(model).await;
            scene.fake.push(research().stall_after(count).runs_for(Duration::from_secs(3_600)));
            let mut running = scene.start("run -a agent.json -s s --json News");
            running.until("model.request.accepted").await;
            assert_eq!(running.signal(Signal::KILL).await.code, None);
            scene.fake.finish_runs();
            assert_resumes(&scene, &end).await;
        }
    }
}

/// The run has not ended when it is killed, so each event has been shown, and stored if it is one that is.
#[tokio::test]
async fn a_kill_after_each_of_our_events_starts_one_run_and_bills_it_once() {
    for model in MODELS {
        let events = undisturbed(model).await;
        let kinds = Vec::from_iter(events.iter().map(|event| event["type"].as_str().unwrap()));
        let place = |kind| kinds.iter().rposition(|it| *it == kind).unwrap();
        for last in place("model.request.accepted")..=place("agent.message.delta") {
            let scene = scene(model).await;
            scene.fake.push(research().runs_for(Duration::from_secs(3_600)));
            let mut running = scene.start("run -a agent.json -s s --json News");
            for kind in &kinds[..=last] {
                running.until(kind).await;
            }
            assert_eq!(running.signal(Signal::KILL).await.code, None);
            // The next process is killed too, while it reads the run again.
            let mut again = scene.start("resume -s s --json");
            again.until(if last % 2 == 0 { "model.request.accepted" } else { "agent.message.delta" }).await;
            assert_eq!(again.signal(Signal::KILL).await.code, None);

            scene.fake.finish_runs();
            assert_resumes(&scene, events.last().unwrap()).await;
        }
    }
}

#[tokio::test]
async fn an_interrupt_cancels_the_run_and_bills_what_it_used() {
    for model in MODELS {
        let scene = scene(model).await;
        scene.fake.push(research().runs_for(Duration::from_secs(3_600)));
        let mut running = scene.start("run -a agent.json -s s --json News");
        running.until("agent.message.delta").await;
        let usage = running.signal(Signal::INT).await.exits(130).field("turn.completed", "usage").remove(0);
        assert!(scene.fake.runs()[0].is_cancelled());
        assert_eq!(usage["outputTokens"], scene.fake.usage().output());
    }
}
