//! The commands of `outboard chat`, on a pseudo-terminal and from a script.

use outboard_testkit::Reply;
use serde_json::json;

use crate::{
    scene::{KEY, Scene},
    terminal::Terminal,
};

const PROMPT: &str = "› ";

async fn scene() -> Scene {
    let scene = Scene::new(json!({})).await;
    scene.fake.respond_with(|request| Reply::say(format!("Said by {}.", request.model())).usage(1000, 100));
    scene
}

fn start(scene: &Scene, flags: &str) -> Terminal {
    let mut command = scene.command(&format!("chat -m anthropic/claude-opus-5 {flags}"));
    command.env("ANTHROPIC_API_KEY", KEY);
    Terminal::start(command)
}

/// Types a line at the next prompt, and waits for `reply`.
async fn enter(terminal: &mut Terminal, line: &str, reply: &str) {
    terminal.answer(PROMPT, &format!("{line}\r")).await;
    terminal.until(reply).await;
}

fn sent(scene: &Scene) -> Vec<String> {
    scene.fake.requests().iter().map(|request| request.last_user_text().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn an_unknown_command_is_not_sent() {
    let scene = scene().await;
    let mut terminal = start(&scene, "-s s");
    enter(&mut terminal, "/modle x", "did you mean /model?").await;
    enter(&mut terminal, "/summarise", "was not sent").await;
    enter(&mut terminal, "/undo twice", "write it as `/undo`").await;
    enter(&mut terminal, "/help", "Take back the last turn").await;
    enter(&mut terminal, "//summarise", "Said by").await;
    enter(&mut terminal, "/etc/hosts is what?", "Said by").await;
    terminal.answer(PROMPT, "\x04").await;
    terminal.exits(0).await;

    scene.feed("chat -a agent.json", b"/clear\nNever\n").await.exits(2).tells("/clear is no command");
    assert_eq!(sent(&scene), ["/summarise", "/etc/hosts is what?"]);
}

#[tokio::test]
async fn the_model_and_the_tools_change_and_the_session_remembers_them() {
    let scene = scene().await;
    let mut terminal = start(&scene, "-s s");
    enter(&mut terminal, "/cost", "Nothing has been used").await;
    enter(&mut terminal, "One", "Said by claude-opus-5").await;
    enter(&mut terminal, "/model nowhere/x", "unknown provider").await;
    enter(&mut terminal, "/model", "anthropic/claude-opus-5").await;
    enter(&mut terminal, "/model claude-haiku-4-5", "anthropic/claude-haiku-4-5").await;
    enter(&mut terminal, "/tools", "There are no tools").await;
    enter(&mut terminal, "/tools web_search", "web_search_20250305").await;
    enter(&mut terminal, "/retry", "Said by claude-haiku-4-5").await;
    enter(&mut terminal, "/cost", "about $0.0090").await;
    enter(&mut terminal, "/new", "outboard chat -s s").await;
    enter(&mut terminal, "Two", "Said by claude-haiku-4-5").await;
    enter(&mut terminal, "/undo", "Took back turn 1").await;
    terminal.answer(PROMPT, "/quit\r").await;
    terminal.exits(0).await;

    let fresh = scene.fake.requests().pop().unwrap();
    assert!(fresh.declares_search() && !fresh.raw().contains("One"));
    let mut again = scene.command("run -s s Three");
    crate::scene::Run::of(again.env("ANTHROPIC_API_KEY", KEY)).await.exits(0).prints("claude-haiku-4-5");
    assert!(scene.fake.requests().pop().unwrap().declares_search());
}

#[tokio::test]
async fn a_message_can_have_several_lines() {
    let scene = scene().await;
    let mut terminal = start(&scene, "--no-store");
    terminal.answer(PROMPT, "\"\"\"\r").await;
    for line in ["/undo\r", "\r", "  two\r", "\"\"\"\r"] {
        terminal.answer("… ", line).await;
    }
    terminal.until("Said by").await;
    enter(&mut terminal, "\x1b[200~Pasted\rtext\x1b[201~", "Said by").await;
    terminal.answer(PROMPT, "\"\"\"Dropped\r").await;
    terminal.answer("… ", "\x04").await;
    terminal.until("no closing").await;
    terminal.answer(PROMPT, "\x04").await;
    assert!(!terminal.exits(0).await.contains("To come back") && !scene.path(".local").exists());

    scene.feed("chat -a agent.json", b"\"\"\"From\r\na script\"\"\"\r\n").await.exits(0);
    scene.feed("chat -a agent.json", b"\"\"\"Open\n").await.exits(2).tells("no closing");
    assert_eq!(sent(&scene), ["/undo\n\n  two", "Pasted\ntext", "From\na script"]);
}
