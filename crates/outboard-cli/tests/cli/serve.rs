//! `outboard serve` and `outboard sync`.

use std::{fs, path::Path};

use outboard_testkit::{Fake, Reply};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::replica::{Api, Events, Replica, TOKEN};

async fn until(events: &mut Events, kind: &str) -> Value {
    loop {
        let event: Value = events.next().await;
        if event["type"] == kind {
            return event;
        }
    }
}

async fn ask(api: &Api, agent: &str) -> (String, Events) {
    let session = api.session(agent).await;
    let events = api.follow(&session).await;
    api.call(Method::POST, &format!("{session}/messages"), json!({"text": "Hello?"})).await;
    (session, events)
}

/// The exit status, then standard output and standard error together.
async fn sync(api: &Api, token: &str, folder: &Path, flags: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_outboard"));
    command.args(["sync", "--server", &api.url]).arg(folder).args(flags).env_clear().env("OUTBOARD_TOKEN", token);
    let output = command.output().await.unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[tokio::test]
async fn sync_shows_what_changed() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let Replica { api, process: _process } = Replica::start(folder.join("db"), "http://127.0.0.1:1", &[]).await;
    let write = |name: &str, text: &str| fs::write(folder.join(name), text).unwrap();
    write("a.yaml", "model: anthropic/m\nsystem: Be terse.\nlimits: {maxSteps: 3}\ntools: [web_search]\n");
    assert_eq!(sync(&api, TOKEN, folder, &[]).await, (0, "a: created, version 1\n".into()));
    assert_eq!(sync(&api, TOKEN, folder, &[]).await, (0, "a: unchanged, version 1\n".into()));

    write("a.yaml", "model: anthropic/m\nlimits: {maxSteps: 4}\ntools: [web_search, web_fetch]\n");
    let changes = "  ~ limits.maxSteps: 3 → 4\n  - system: \"Be terse.\"\n  + tools[1]: \"web_fetch\"\n";
    assert_eq!(sync(&api, TOKEN, folder, &["--dry-run"]).await, (0, format!("a: would be updated\n{changes}")));
    write("0.yaml", "model: anthropic/m\ntools: [{name: f, command: [date]}]\n");
    let (status, output) = sync(&api, TOKEN, folder, &[]).await;
    assert!(output.starts_with(&format!("a: updated to version 2\n{changes}")), "{output}");
    assert!(status == 1 && output.contains("0: `tools[0].command` is not allowed"), "{output}");

    let (status, output) = sync(&api, "wrong", folder, &[]).await;
    assert!(status == 1 && output.contains("the token is wrong"), "{output}");
    write("z.yaml", "modle: anthropic/m\n");
    assert_eq!(sync(&api, TOKEN, folder, &[]).await.0, 2);
}

#[tokio::test]
async fn the_demo_agent_answers_with_no_key() {
    let folder = tempfile::tempdir().unwrap();
    let server = Replica::start(folder.path().join("db"), "http://127.0.0.1:1", &["--demo"]).await;
    let (_, mut events) = ask(&server.api, "demo").await;
    assert_eq!(until(&mut events, "tool.call.completed").await["executedBy"], "provider");
}

#[tokio::test]
async fn a_folders_agent_runs_commands_without_the_token_and_survives_a_kill() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.yml"), "model: anthropic/m\ntools: [{name: env, command: [/usr/bin/env]}]")
        .unwrap();
    let fake = Fake::start().await;
    let stalls = Reply::say("Long. ".repeat(100)).stall_at(2_000);
    fake.script([Reply::new().call("env", json!({})), stalls, Reply::say("Done.")]);
    let (flags, url) = (["--agents", folder.path().to_str().unwrap()], fake.url());
    let start = || Replica::start(folder.path().join("db"), &url, &flags);
    let mut server = start().await;
    let (session, mut events) = ask(&server.api, "a").await;
    let environment = until(&mut events, "tool.call.completed").await["output"].to_string();
    assert!(environment.contains("OUTBOARD_SESSION") && !environment.contains(TOKEN), "{environment}");
    until(&mut events, "agent.message.delta").await;
    server.process.kill().await.unwrap();

    let mut server = start().await;
    assert_eq!(until(&mut server.api.follow(&session).await, "turn.completed").await["status"], "done");
    let id = rustix::process::Pid::from_raw(server.process.id().unwrap().cast_signed()).unwrap();
    rustix::process::kill_process(id, rustix::process::Signal::TERM).unwrap();
    assert!(server.process.wait().await.unwrap().success());
}
