//! What a person sees and types, on a pseudo-terminal.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, process::Stdio, time::Duration};

use outboard_testkit::Reply;
use rustix::{
    fs::{Mode, OFlags},
    io::{FdFlags, fcntl_setfd},
    process::{Pid, Signal, kill_process},
    pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt},
};
use serde_json::json;
use tokio::{
    fs::File,
    io::AsyncReadExt,
    process::{Child, Command},
    time::timeout,
};

use crate::{
    approvals::refunds,
    recovery::stalled,
    results::locator,
    scene::{PAGE, Scene},
};

pub(crate) struct Terminal {
    child: Child,
    screen: File,
    keyboard: std::fs::File,
    seen: Vec<u8>,
    /// How much of `seen` earlier waits have used up.
    passed: usize,
}

impl Terminal {
    pub(crate) fn start(mut command: Command) -> Self {
        let ours = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        fcntl_setfd(&ours, FdFlags::CLOEXEC).and_then(|()| grantpt(&ours)).and_then(|()| unlockpt(&ours)).unwrap();
        let name = ptsname(&ours, Vec::new()).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let theirs =
            || Stdio::from(rustix::fs::open(OsStr::from_bytes(name.as_bytes()), flags, Mode::empty()).unwrap());
        let child = command.env("TERM", "xterm").stdin(theirs()).stdout(theirs()).stderr(theirs()).spawn().unwrap();
        let keyboard = std::fs::File::from(ours);
        Self { child, screen: keyboard.try_clone().unwrap().into(), keyboard, seen: Vec::new(), passed: 0 }
    }

    /// Whether there was more to read. Linux gives an error, and not an end, once the other side has closed.
    async fn read(&mut self) -> bool {
        let Ok(read) = timeout(Duration::from_secs(90), self.screen.read_buf(&mut self.seen)).await else {
            panic!("the command hangs after {:?}", String::from_utf8_lossy(&self.seen));
        };
        read.is_ok_and(|bytes| bytes > 0)
    }

    pub(crate) async fn until(&mut self, text: &str) {
        loop {
            if let Some(at) = self.seen[self.passed..].windows(text.len()).position(|it| it == text.as_bytes()) {
                self.passed += at + text.len();
                return;
            }
            assert!(self.read().await, "no {text:?} in {:?}", String::from_utf8_lossy(&self.seen));
        }
    }

    pub(crate) async fn answer(&mut self, prompt: &str, keys: &str) {
        self.until(prompt).await;
        std::io::Write::write_all(&mut self.keyboard, keys.as_bytes()).unwrap();
    }

    pub(crate) fn interrupt(&self) {
        kill_process(Pid::from_raw(self.child.id().unwrap() as i32).unwrap(), Signal::INT).unwrap();
    }

    /// Everything that was written.
    pub(crate) async fn exits(mut self, code: i32) -> String {
        while self.read().await {}
        let seen = String::from_utf8(self.seen).unwrap();
        assert_eq!(self.child.wait().await.unwrap().code(), Some(code), "{seen}");
        seen
    }
}

#[tokio::test]
async fn text_and_calls_show_before_the_response_ends() {
    let scene = Scene::new(json!({"tools": ["web_search"]})).await;
    scene.fake.push(stalled());
    let mut terminal = Terminal::start(scene.command("run -a agent.json -s s Hi"));
    terminal.until("A start that is never").await;
    terminal.interrupt();
    let shown = terminal.exits(130).await;
    assert!(
        shown.contains("outboard resume -s s") && shown.contains("was stopped here") && !shown.contains("withdrawn")
    );

    scene.fake.script([Reply::new().open_search("rust news"), Reply::say("Never.").stall_at(0)]);
    let mut terminal = Terminal::start(scene.command("resume -s s"));
    terminal.until("searching: ").await;
    terminal.until("rust news").await;
    terminal.interrupt();
    terminal.exits(130).await;
}

#[tokio::test]
async fn a_withdrawn_answer_is_marked_and_no_color_is_honoured() {
    let scene = Scene::new(json!({})).await;
    scene.agent(json!({"tools": ["web_search"], "fallback": [scene.model("claude-sonnet-5")]}));
    for no_color in [None, Some(("NO_COLOR", "1"))] {
        let right = Reply::new().search("rust", &[PAGE]).cited("Ri\x1b]0;owned\x07ght.", PAGE.0, PAGE.1).delta_size(3);
        scene.fake.script([Reply::say("Wrong start").error_after(4, 529, "Overloaded"), right]);
        let mut command = scene.command("run -a agent.json Hi");
        command.envs(no_color);
        let mut terminal = Terminal::start(command);
        for text in ["Wrong start", "withdrawn", "Overloaded", "searched: ", "Right.", PAGE.0, "1 search"] {
            terminal.until(text).await;
        }
        assert_eq!(terminal.exits(0).await.contains("\x1b[0m"), no_color.is_none());
    }
}

#[tokio::test]
async fn a_person_decides_each_call_at_a_prompt() {
    let scene = refunds(&[1, 2]).await;
    let mut terminal = Terminal::start(scene.command("run -a agent.json -s s Refund"));
    terminal.until(r#"{"order":1}"#).await;
    terminal.answer("Allow it?", "y\r").await;
    terminal.until(r#"{"order":2}"#).await;
    terminal.answer("Allow it?", "\x03").await;
    terminal.exits(130).await;

    let mut terminal = Terminal::start(scene.command("resume -s s"));
    terminal.until(r#"{"order":2}"#).await;
    terminal.answer("Allow it?", "n already refunded\r").await;
    assert!(terminal.exits(0).await.contains("Settled."));
    assert_eq!(scene.read("refunds").trim(), r#"{"order":1}"#);
    assert!(scene.fake.requests()[1].raw().contains("already refunded"));
}

#[tokio::test]
async fn chat_asks_for_results_and_run_leaves_them_to_a_later_command() {
    let scene = locator(2).await;
    let shown = Terminal::start(scene.command("run -a agent.json -s s Where?")).exits(3).await;
    assert!(shown.contains("--result") && shown.contains(r#"{"device":2}"#), "{shown}");

    let mut terminal = Terminal::start(scene.command("chat -s s"));
    terminal.answer("› ", "/resume\r").await;
    terminal.until(r#"{"device":1}"#).await;
    terminal.answer("Its result", "Paris\r").await;
    terminal.until(r#"{"device":2}"#).await;
    terminal.answer("Its result", "/error No signal\r").await;
    terminal.until("Found.").await;
    terminal.answer("› ", "\x04").await;
    terminal.exits(0).await;
    let log = scene.log().await;
    assert_eq!(log.field("tool.call.completed", "output"), ["Paris", "No signal"]);
    assert_eq!(log.field("tool.call.completed", "isError"), [false, true]);
}

#[tokio::test]
async fn chat_goes_on_after_an_interrupted_turn() {
    let scene = Scene::new(json!({})).await;
    scene.fake.script([stalled(), Reply::say("Better.")]);
    let mut terminal = Terminal::start(scene.command("chat -a agent.json -s s"));
    terminal.answer("› ", "First\r").await;
    terminal.until("A start").await;
    terminal.interrupt();
    terminal.answer("› ", "Secont\x7fd\r").await;
    terminal.until("Better.").await;
    terminal.answer("› ", "\x04").await;
    assert!(terminal.exits(0).await.contains("outboard chat -s s"));
    assert_eq!(scene.log().await.field("user.message", "text"), ["First", "Second"]);
}

#[tokio::test]
async fn a_person_can_hold_back_a_message_that_would_deny_a_call() {
    let scene = refunds(&[1]).await;
    scene.run("run -a agent.json -s s Refund").await.exits(3);

    let mut terminal = Terminal::start(scene.command("chat -s s"));
    terminal.until("a new message denies the call to refund").await;
    terminal.answer("› ", "\x04").await;
    terminal.exits(0).await;

    for (keys, code, requests) in [("n\r", 3, 1), ("y\r", 0, 2)] {
        let mut terminal = Terminal::start(scene.command("run -s s Never~mind"));
        terminal.until("a new message denies the call to refund").await;
        terminal.answer("Send the message?", keys).await;
        terminal.exits(code).await;
        assert_eq!(scene.fake.requests().len(), requests);
    }
}

#[tokio::test]
async fn one_blank_line_parts_a_hosted_call_from_the_text_on_either_side() {
    let scene = Scene::new(json!({"tools": ["web_search"]})).await;
    scene.fake.push(Reply::say("Looking.\n\n").search("rust", &[PAGE]).text("\n\nFound.").delta_size(1));
    let seen = Terminal::start(scene.command("run -a agent.json Hi")).exits(0).await;
    let between = &seen[seen.find("Looking.").unwrap()..seen.find("Found.").unwrap()];
    // The text's line, a blank one, the call's line and a blank one.
    assert_eq!(between.matches('\n').count(), 4, "{between:?}");
}
