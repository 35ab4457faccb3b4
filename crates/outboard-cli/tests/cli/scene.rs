//! A scratch folder, a fake provider, and the binary run between them.

use std::{
    fs,
    path::PathBuf,
    process::{Output, Stdio},
};

use outboard_testkit::Fake;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

pub(crate) const KEY: &str = "sk-test-0123456789abcdef";
pub(crate) const PAGE: (&str, &str) = ("https://example.com/rust", "Rust News");

pub(crate) struct Scene {
    pub(crate) fake: Fake,
    dir: TempDir,
}

impl Scene {
    /// `agent.json` holds `fields`, and unless they name another, a priced Anthropic model on the fake.
    pub(crate) async fn new(fields: Value) -> Self {
        let scene = Self { fake: Fake::start().await, dir: TempDir::new().unwrap() };
        scene.agent(fields);
        scene
    }

    pub(crate) fn agent(&self, mut fields: Value) {
        if fields["model"].is_null() {
            fields["model"] = self.model("claude-opus-5");
        }
        self.write("agent.json", &fields.to_string());
    }

    pub(crate) fn model(&self, name: &str) -> Value {
        json!({
            "provider": "anthropic", "model": name, "baseUrl": self.fake.url(), "apiKeyEnv": "TEST_KEY", "maxRetries": 0,
            "prices": {"input": 2, "output": 10, "serverTools": {"web_search": 0.01}},
        })
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// `outboard` with the words of `line`, in which `~` stands for a space inside a word.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_outboard"));
        command.args(line.split(' ').map(|word| word.replace('~', " "))).current_dir(&self.dir).kill_on_drop(true);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.dir.path());
        command.env("TEST_KEY", KEY).env("ANTHROPIC_BASE_URL", self.fake.url()).env("TZ", "UTC");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) async fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line)).await
    }

    pub(crate) async fn feed(&self, line: &str, input: &[u8]) -> Run {
        let mut child = self.command(line).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).await.unwrap();
        child.wait_with_output().await.unwrap().into()
    }

    /// Starts a command that prints events.
    pub(crate) fn start(&self, line: &str) -> Running {
        let mut child = self.command(line).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Running { child, lines }
    }

    /// The stored events of the session `s`, which must be a log in good order.
    pub(crate) async fn log(&self) -> Run {
        let log = self.run("show s --json").await.exits(0);
        let numbers: Vec<_> = log.events().iter().map(|event| event["seq"].as_u64().unwrap()).collect();
        assert_eq!(numbers, Vec::from_iter(1..=numbers.len() as u64));
        assert_eq!(log.field("tool.call.started", "callId"), log.field("tool.call.completed", "callId"));
        assert_eq!(self.fake.rejections(), []);
        log
    }

    /// Makes a named pipe. Opening it waits for the other end, and reading it ends when every writer is gone.
    pub(crate) fn pipe(&self, name: &str) -> PathBuf {
        assert!(std::process::Command::new("mkfifo").arg(self.path(name)).status().unwrap().success());
        self.path(name)
    }
}

/// A function that runs a shell script.
pub(crate) fn function(name: &str, script: &str) -> Value {
    json!({"name": name, "description": name, "command": ["sh", "-c", script]})
}

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Run {
    pub(crate) async fn of(command: &mut Command) -> Self {
        command.spawn().unwrap().wait_with_output().await.unwrap().into()
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub(crate) fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub(crate) fn tells(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    /// The words after `outboard` in the command that standard error suggests for `purpose`.
    #[track_caller]
    pub(crate) fn hint(&self, purpose: &str) -> &str {
        let line = self.stderr.lines().find(|line| line.starts_with(purpose));
        let command = line.and_then(|line| line.split_once(": outboard "));
        let (_, words) = command.unwrap_or_else(|| panic!("no hint {purpose:?} in:\n{}", self.stderr));
        words.split(" (or ").next().unwrap()
    }

    pub(crate) fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// One field of each event of a type.
    pub(crate) fn field(&self, kind: &str, field: &str) -> Vec<Value> {
        self.events().iter().filter(|event| event["type"] == kind).map(|event| event[field].clone()).collect()
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

pub(crate) struct Running {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Running {
    pub(crate) async fn until(&mut self, kind: &str) {
        while let Some(line) = self.lines.next_line().await.unwrap() {
            if serde_json::from_str::<Value>(&line).unwrap()["type"] == kind {
                return;
            }
        }
        panic!("the output ended with no {kind}");
    }

    pub(crate) async fn signal(self, signal: Signal) -> Run {
        kill_process(Pid::from_raw(self.child.id().unwrap() as i32).unwrap(), signal).unwrap();
        self.end().await
    }

    /// Waits for the exit, and gives the output that `until` has not read.
    pub(crate) async fn end(mut self) -> Run {
        let mut stdout = String::new();
        while let Some(line) = self.lines.next_line().await.unwrap() {
            stdout += &(line + "\n");
        }
        Run { stdout, ..self.child.wait_with_output().await.unwrap().into() }
    }

    pub(crate) async fn close_output(self) -> Run {
        drop(self.lines);
        self.child.wait_with_output().await.unwrap().into()
    }
}
