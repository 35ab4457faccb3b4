//! `outboard doctor`, with every provider's base URL on the fake.

use outboard_testkit::{Reply, Wire};
use serde_json::json;
use tokio::process::Command;

use crate::{
    scene::{KEY, PAGE, Run, Scene},
    terminal::Terminal,
};

/// Each provider's key and base URL, and what that URL has after the fake's own.
const PROVIDERS: [(&str, &str, &str); 3] = [
    ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ""),
    ("GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL", ""),
    ("OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"),
];

async fn scene() -> Scene {
    let scene = Scene::new(json!({})).await;
    scene.fake.respond_with(|_| working());
    scene
}

/// The fake leaves out each step whose tool is not declared.
fn working() -> Reply {
    Reply::new()
        .search("rust", &[PAGE])
        .fetch("https://example.com", "Example")
        .code("print(1)", "1")
        .text("Private words.")
}

fn doctor(scene: &Scene, line: &str) -> Command {
    let mut command = scene.command(line);
    for (key, base, path) in PROVIDERS {
        command.env(key, KEY).env(base, scene.fake.url() + path);
    }
    command
}

/// The model, what was tried, and the result.
fn results(run: &Run) -> Vec<String> {
    let rows = run.stdout.lines().skip(3).take_while(|line| !line.is_empty());
    rows.map(|row| Vec::from_iter(row.split_whitespace().take(3)).join(" ")).collect()
}

#[tokio::test]
async fn nothing_is_sent_without_consent() {
    let scene = scene().await;
    scene.run("doctor --yes").await.exits(2).tells("no provider has a key");
    Run::of(&mut doctor(&scene, "doctor")).await.exits(2).tells("11 real requests").tells("--yes");
    for (keys, code, requests) in [("\r", 130, 0), ("y\r", 0, 11)] {
        let mut terminal = Terminal::start(doctor(&scene, "doctor"));
        terminal.answer("Make them?", keys).await;
        terminal.exits(code).await;
        assert_eq!(scene.fake.requests().len(), requests);
    }
    assert_eq!(scene.fake.rejections(), []);
}

#[tokio::test]
async fn each_tool_gets_a_result_in_a_report_that_is_safe_to_paste() {
    let scene = scene().await;
    scene.fake.respond_with(|request| match request.wire() {
        Wire::Responses if request.declares_search() => {
            Reply::error(403, format!("Search is off for org-Acme7 (ada@acme.test) with {KEY}, or sk-te***ef."))
        }
        Wire::Google if request.declares_code() => Reply::say("Private words."),
        _ => working(),
    });
    let run =
        Run::of(&mut doctor(&scene, "doctor --yes")).await.exits(1).prints("9 of 11 work").prints("Search is off for");
    let (results, shown) = (results(&run), &run.stdout);
    let unwell = Vec::from_iter(results.iter().filter(|result| !result.ends_with(" ok")));
    assert_eq!(unwell, ["google/gemini-3.5-flash-lite code_execution unsure", "openai/gpt-5.6-luna web_search failed"]);
    for private in [KEY, "Acme7", "acme.test", "sk-te", "127.0.0.1", "Private"] {
        assert!(!shown.contains(private), "{private} in {shown}");
    }
    assert!(!scene.path(".local").exists());

    let one = Run::of(&mut doctor(&scene, "doctor --yes -m claude-opus-5")).await.exits(0).prints("4 of 4 work");
    assert!(!one.stdout.contains("openai"));
}

#[tokio::test]
async fn each_provider_has_a_model_to_try_or_a_note() {
    let scene = scene().await;
    let listed = scene.run("models --json").await.exits(0).events().remove(0);
    let providers = listed["providers"].as_array().unwrap();
    let mut command = scene.command("doctor");
    command.envs(providers.iter().map(|provider| (provider["variable"].as_str().unwrap(), KEY)));
    // With no consent it only prints its plan.
    let plan =
        Run::of(command.env("AWS_EC2_METADATA_DISABLED", "true")).await.exits(2).tells("nothing was sent").stderr;
    for label in providers.iter().map(|provider| provider["label"].as_str().unwrap()).filter(|label| *label != "azure")
    {
        assert!(plan.contains(&format!("\n  {label}/")), "no {label} in {plan}");
    }
}
