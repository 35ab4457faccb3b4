//! The user's configuration.

use std::fs;

use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    replica::Replica,
    scene::{KEY, Run, Scene, function},
};

const DEFAULT_PATH: &str = ".config/outboard/config.yaml";

/// A configuration whose provider `team` is the scene's fake.
fn config(scene: &Scene, default: &str) -> String {
    let team = json!({"api": "messages", "baseUrl": scene.fake.url(), "apiKeyEnv": "TEST_KEY", "maxRetries": 0});
    let models = json!({"fast": "team/small", "smart": ["team/large", "fast"]});
    json!({"model": default, "models": models, "providers": {"team": team}}).to_string()
}

async fn scene() -> Scene {
    let scene = Scene::new(json!({})).await;
    scene.write(DEFAULT_PATH, &config(&scene, "fast"));
    scene.fake.respond_with(|_| Reply::say("Hi."));
    scene
}

fn asked(scene: &Scene) -> Vec<String> {
    scene.fake.requests().iter().map(|request| request.model().to_owned()).collect()
}

fn checked(run: Run) -> Vec<Value> {
    run.exits(0).events()[0]["models"].as_array().unwrap().iter().map(|model| model["model"].clone()).collect()
}

#[tokio::test]
async fn the_flag_beats_the_variable_which_beats_the_configuration_folder() {
    let scene = scene().await;
    for name in ["flag.yaml", "variable.yaml", "xdg/outboard/config.yaml"] {
        scene.write(name, &config(&scene, &format!("team/{name}")));
    }
    let check = async |line: &str, variable: &str, value: &str| Run::of(scene.command(line).env(variable, value)).await;
    let with_flag = "check --json --config flag.yaml";
    assert_eq!(checked(check(with_flag, "OUTBOARD_CONFIG", "variable.yaml").await), ["flag.yaml"]);
    assert_eq!(checked(check("check --json", "OUTBOARD_CONFIG", "variable.yaml").await), ["variable.yaml"]);
    assert_eq!(checked(check("check --json", "OUTBOARD_CONFIG", "").await), ["small"]);
    let xdg = scene.path("xdg").display().to_string();
    assert_eq!(checked(check("check --json", "XDG_CONFIG_HOME", &xdg).await), ["xdg/outboard/config.yaml"]);

    check("check", "OUTBOARD_CONFIG", "/dev/null").await.exits(2).tells("a default `model`");
    check("check", "OUTBOARD_CONFIG", "absent.yaml").await.exits(2).tells("OUTBOARD_CONFIG: cannot read absent.yaml");
    for command in ["check", "run Hi", "chat", "serve --listen 127.0.0.1:0"] {
        scene.run(&format!("{command} --config absent.yaml")).await.exits(2).tells("cannot read absent.yaml");
    }
    scene.write(DEFAULT_PATH, "model: o3\nmodles: {}\n");
    scene.run("run -a agent.json Hi").await.exits(2).tells("config.yaml:2:1: unknown key `modles`");
    assert!(scene.fake.requests().is_empty());
}

#[tokio::test]
async fn a_session_keeps_the_default_model_that_it_began_with() {
    let scene = scene().await;
    scene.run("run -s s One").await.exits(0);
    scene.write(DEFAULT_PATH, &config(&scene, "smart"));
    for line in ["run -c Two", "retry -c -m smart", "run -c Three", "run Four"] {
        scene.run(line).await.exits(0);
    }
    assert_eq!(asked(&scene), ["small", "small", "large", "large", "large"]);
    assert_eq!(scene.fake.requests()[0].header("x-api-key"), Some(KEY));
}

#[tokio::test]
async fn m_replaces_all_that_the_files_model_stands_for() {
    let scene = scene().await;
    scene.write("a.yaml", "{model: smart, fallback: grok-4}");
    scene.write("b.yaml", "system: Be brief.");
    assert_eq!(checked(scene.run("check a.yaml --json").await), ["large", "small", "grok-4"]);
    assert_eq!(checked(scene.run("check a.yaml --json -m gpt-5.6").await), ["gpt-5.6", "grok-4"]);
    assert_eq!(checked(scene.run("check b.yaml --json").await), ["small"]);
    scene.run("check a.yaml -m smrt").await.exits(2).tells("did you mean `smart`?");

    fs::remove_file(scene.path(DEFAULT_PATH)).unwrap();
    assert_eq!(checked(scene.run("check b.yaml --json -m claude-opus-5").await), ["claude-opus-5"]);
    scene.run("check b.yaml").await.exits(2).tells("b.yaml:1:1: the agent needs `model`");
    scene.run("check a.yaml").await.exits(2).tells("a.yaml:1:9: `model` must be PROVIDER/MODEL");
}

#[tokio::test]
async fn a_hint_repeats_the_flag_which_a_session_does_not_keep() {
    let scene = Scene::new(json!({})).await;
    scene.write("team.yaml", &config(&scene, "smart"));
    scene.fake.script([Reply::error(503, "Down."), Reply::error(503, "Down."), Reply::say("Back.")]);
    let failed = scene.run("run --config team.yaml Hi").await.exits(1);
    scene.run(failed.hint("To try again")).await.exits(0).prints("Back.");
    assert_eq!(asked(&scene), ["large", "small", "large"]);
}

#[tokio::test]
async fn a_command_does_not_get_the_key_of_a_provider_that_the_agent_does_not_use() {
    let scene = Scene::new(json!({"tools": [function("env", "env > seen")]})).await;
    scene.write(DEFAULT_PATH, "providers: {openai: {apiKeyEnv: OTHER_KEY}}");
    scene.fake.script([Reply::new().call("env", json!({})), Reply::say("Done.")]);
    Run::of(scene.command("run -a agent.json Hi").env("OTHER_KEY", "synthetic")).await.exits(0);
    assert!(scene.read("seen").contains("PATH=") && !scene.read("seen").contains("OTHER_KEY"));
}

#[tokio::test]
async fn serve_gives_it_to_its_own_agents_and_to_clients() {
    let scene = scene().await;
    scene.write("served.yaml", "{model: fast, models: {fast: anthropic/small, smart: anthropic/large}}");
    scene.write("agents/own.yaml", "system: Be brief.");
    let (file, agents) = (scene.path("served.yaml"), scene.path("agents"));
    let flags = ["--config", file.to_str().unwrap(), "--agents", agents.to_str().unwrap()];
    let server = Replica::start(scene.path("db"), &scene.fake.url(), &flags).await;
    for (agent, options) in
        [(json!("own"), json!({})), (json!("own"), json!({"model": "smart"})), (json!({"model": "fast"}), json!({}))]
    {
        server.api.call(Method::POST, "/v1/runs", json!({"agent": agent, "text": "Hi", "options": options})).await;
    }
    assert_eq!(asked(&scene), ["small", "large", "small"]);
}

#[tokio::test]
async fn its_schema_is_printed() {
    assert_eq!(scene().await.run("schema config").await.exits(0).stdout, outboard::Config::SCHEMA);
}
