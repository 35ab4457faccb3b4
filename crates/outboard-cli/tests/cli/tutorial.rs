//! `docs/tutorial.md`, run as it is written.

use std::{path::Path, process::Stdio};

use outboard_testkit::Reply;
use serde_json::json;
use tokio::process::Command;

use crate::scene::{KEY, PAGE, Run, Scene};

/// The page's commands and their output, each with its language. The packages' tests run its programs.
fn blocks() -> Vec<(String, String)> {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/tutorial.md")).unwrap();
    let blocks = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    let blocks = blocks.filter(|(language, _)| ["sh", "text"].contains(language));
    blocks.map(|(language, text)| (language.into(), text.into())).collect()
}

/// A terminal and a pipe differ in their blank lines.
fn lines(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.is_empty()).collect()
}

async fn shell(scene: &Scene, script: &str, key: Option<&str>) -> Run {
    let folder = Path::new(env!("CARGO_BIN_EXE_outboard")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let mut command = Command::new("sh");
    command.args(["-c", &format!("exec 2>&1\n{script}")]).current_dir(scene.path("")).env_clear();
    command.env("PATH", path).env("HOME", scene.path("")).env("ANTHROPIC_BASE_URL", scene.fake.url());
    command.envs(key.map(|key| ("ANTHROPIC_API_KEY", key)));
    Run::of(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped())).await
}

/// Each `sh` block prints the `text` block after it, or nothing. Only the last needs a key.
#[tokio::test]
async fn each_command_prints_what_the_page_shows() {
    let scene = Scene::new(json!({})).await;
    let mut blocks = blocks();
    let (_, with_key) = blocks.pop().unwrap();
    let steps: Vec<_> = blocks.chunk_by(|_, (language, _)| language == "text").collect();
    assert!(steps.len() >= 8);
    for step in steps {
        let (script, expected) = (&step[0].1, step.get(1).map_or("", |(_, text)| text));
        let run = shell(&scene, script, None).await.exits(if expected.contains("waiting: ") { 3 } else { 0 });
        assert_eq!(lines(&run.stdout), lines(expected), "{script}");
    }
    assert!(scene.fake.requests().is_empty());
    assert_eq!(scene.run("usage --json").await.exits(0).events()[0]["rows"], json!([]));

    scene.fake.push(Reply::new().search("wind", &[PAGE]).cited("Over half.", PAGE.0, PAGE.1));
    shell(&scene, &with_key, Some(KEY)).await.exits(0).prints("Over half.");
}
