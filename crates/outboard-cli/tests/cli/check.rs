//! `check`.

use serde_json::json;

use crate::scene::{Run, Scene};

#[tokio::test]
async fn each_tool_gets_a_verdict_on_each_model_with_no_key_or_network() {
    let pinned = json!({"definition": {"type": "file_search"}, "provider": "openai"});
    let hook = json!({"name": "notify", "url": "https://hooks.example.com/notify"});
    let scene = Scene::new(json!({"fallback": ["ollama/qwen3"], "tools": ["web_search", pinned, hook]})).await;
    let run = Run::of(scene.command("check -a agent.json --json --config /dev/null").env_clear()).await.exits(0);
    let verdicts = |model: usize| {
        let tools = run.events()[0]["models"][model]["tools"].as_array().unwrap().clone();
        tools.iter().map(|tool| tool["verdict"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(verdicts(0), ["sent", "skipped"]);
    assert_eq!(verdicts(1), ["refused", "skipped"]);

    scene.run("check -a agent.json").await.exits(0).prints("2. ollama/qwen3").prints("cannot run").prints("refused");
    scene.run("run -a agent.json Hi").await.exits(2).tells("OUTBOARD_WEBHOOK_SECRET");
    assert!(scene.fake.requests().is_empty());
}

#[tokio::test]
async fn an_agent_that_no_model_can_run_fails_the_check() {
    let scene = Scene::new(json!({})).await;
    scene.run("check -m ollama/qwen3 -T web_search").await.exits(2).prints("refused").tells("no model can run");
}

#[tokio::test]
async fn every_example_passes_and_all_of_its_models_can_run_it() {
    let scene = Scene::new(json!({})).await;
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/agents")).unwrap();
    let files = folder.map(|entry| entry.unwrap().path());
    let agents: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == "yaml" || it == "json")).collect();
    assert!(agents.len() >= 5);
    for agent in agents {
        let run = Run::of(scene.command("check -a").arg(&agent)).await.exits(0);
        assert!(!run.stdout.contains("cannot run"), "{}", run.stdout);
    }
}

#[tokio::test]
async fn the_file_may_be_named_without_its_flag() {
    let scene = Scene::new(json!({"tools": ["web_search"]})).await;
    assert_eq!(scene.run("check agent.json").await.exits(0).stdout, scene.run("check -a agent.json").await.stdout);
    scene.run("check agent.json -a agent.json").await.exits(2);
}

#[tokio::test]
async fn a_misspelt_model_or_pin_fails_with_the_nearest_name_and_a_new_one_passes() {
    let scene = Scene::new(json!({})).await;
    scene.run("check -m claude-opsu-5").await.exits(2).tells("did you mean anthropic/claude-opus-5?");
    scene.run("check -m anthropic/claude-opus-9").await.exits(0).prints("is not in the price table");
    scene.run("check -m ollama/claude-opsu-5").await.exits(0);
    scene.agent(json!({"model": scene.model("claude-opsu-5"), "fallback": ["openai/gtp-5.6"]}));
    let run = scene.run("check agent.json --json").await.exits(2).tells("did you mean openai/gpt-5.6?");
    assert_eq!(run.events()[0]["mistakes"].as_array().unwrap().len(), 1);

    let pinned = |pin| json!({"tools": [{"definition": {"type": "web_search"}, "provider": pin}]});
    scene.agent(pinned("opnai"));
    scene
        .run("check agent.json")
        .await
        .exits(2)
        .tells("`opnai`, which is not a known provider: did you mean `openai`?");
    scene.write("config.yaml", "providers: {opnai: {api: chat, baseUrl: 'http://127.0.0.1:1'}}");
    scene.run("check agent.json --config config.yaml").await.exits(0);
    scene.agent(pinned("warehouse"));
    scene.run("check agent.json").await.exits(0).prints("so it is never sent");
}
