//! Kills, interrupts, closed pipes and a second process.

mod background;

use std::path::PathBuf;

use outboard_testkit::{Reply, Wire};
use rustix::process::Signal;
use serde_json::json;
use tokio::{fs::File, io::AsyncReadExt};

use crate::scene::{PAGE, Run, Scene, function};

/// A reply that sends some of its text and then nothing more.
pub(crate) fn stalled() -> Reply {
    let reply = Reply::say("A start that is never finished. ".repeat(40));
    let length = reply.render(Wire::Anthropic, true).len();
    reply.stall_at(length / 2)
}

/// A script whose own child holds the pipe `alive` open for ten minutes.
const LINGERING: &str = "sleep 600 > alive & wait";

/// Waits for [`LINGERING`] to start. The future that it gives then waits for its child to be gone.
async fn lingers(alive: PathBuf) -> impl Future<Output = ()> {
    let mut alive = File::open(alive).await.unwrap();
    async move { assert_eq!(alive.read_to_end(&mut Vec::new()).await.unwrap(), 0) }
}

#[tokio::test]
async fn a_kill_in_mid_stream_costs_only_that_attempt() {
    let scene = Scene::new(json!({"tools": ["web_search", function("look", "echo ran >> runs")]})).await;
    let paused = Reply::new().search("rust", &[PAGE]).open_search("more");
    scene.fake.script([stalled(), paused, stalled(), Reply::new().call("look", json!({})), stalled()]);
    for line in ["run -a agent.json -s s --json Hi", "resume -s s --json", "resume -s s --json"] {
        let mut running = scene.start(line);
        running.until("agent.message.delta").await;
        assert_eq!(running.signal(Signal::KILL).await.code, None);
    }
    scene.run("sessions").await.prints("killed");
    assert_eq!(scene.run("sessions --json").await.events()[0]["status"], "killed");
    scene.run("show s").await.prints("outboard resume -s s");

    scene.fake.push(Reply::say("Done."));
    assert_eq!(scene.run("resume -s s").await.exits(0).stdout, "Done.\n");
    assert_eq!(scene.fake.requests().len(), 6);
    assert_eq!(scene.read("runs"), "ran\n");
    let log = scene.log().await;
    assert_eq!(log.field("model.request.completed", "stopReason"), ["pause_turn", "tool_use", "end_turn"]);
    assert_eq!(log.field("turn.completed", "cost").last().unwrap()["status"], "partial");
}

#[tokio::test]
async fn a_function_that_had_started_is_not_run_again() {
    let scene = Scene::new(json!({"tools": [function("charge", "echo ran >> runs; cat gate")]})).await;
    let gate = scene.pipe("gate");
    scene.fake.script([Reply::new().call("charge", json!({})), Reply::say("It may have gone through.")]);
    let running = scene.start("run -a agent.json -s s --json Pay");
    let gate = File::options().write(true).open(gate).await.unwrap();
    running.signal(Signal::KILL).await;

    scene.run("resume -s s").await.exits(0).tells("interrupted");
    drop(gate);
    assert_eq!(scene.read("runs"), "ran\n");
    assert_eq!(scene.fake.requests().len(), 2);
    assert_eq!(scene.log().await.field("tool.call.completed", "errorKind"), ["interrupted"]);
}

/// The process runs on while the signal is on its way, so each kill lands at or after its event.
#[tokio::test]
async fn a_kill_after_any_event_repeats_no_stored_response_and_no_function() {
    let events = ["user.message", "model.request.started", "agent.message", "tool.call.started", "tool.call.completed"];
    for event in events {
        let scene = Scene::new(json!({"tools": [function("charge", "echo ran >> runs")]})).await;
        scene.fake.respond_with(|request| match request.ends_in_tool_results() {
            false => Reply::new().call("charge", json!({})),
            true => stalled(),
        });
        let mut running = scene.start("run -a agent.json -s s --json Pay");
        running.until(event).await;
        running.signal(Signal::KILL).await;
        let was_stored = !scene.run("show s --json").await.field("model.request.completed", "model").is_empty();

        scene.fake.respond_with(move |request| match request.ends_in_tool_results() {
            false if was_stored => Reply::error(400, "This response was requested before."),
            false => Reply::new().call("charge", json!({})),
            true => Reply::say("Paid."),
        });
        assert_eq!(scene.run("resume -s s").await.exits(0).stdout, "Paid.\n", "{event}");
        assert!(scene.read("runs").lines().count() <= 1, "{event}");
        assert_eq!(scene.log().await.field("tool.call.started", "name"), ["charge"], "{event}");
    }
}

#[tokio::test]
async fn an_interrupt_exits_130_and_leaves_a_session_that_can_go_on() {
    for (signal, next) in [(Signal::INT, "resume -s s"), (Signal::TERM, "run -s s Instead")] {
        let scene = Scene::new(json!({})).await;
        scene.fake.script([stalled(), Reply::say("Done.")]);
        let mut running = scene.start("run -a agent.json -s s --json Hi");
        running.until("agent.message.delta").await;
        assert_eq!(running.signal(signal).await.exits(130).field("turn.completed", "status"), ["cancelled"]);
        assert_eq!(scene.run(next).await.exits(0).stdout, "Done.\n");
        scene.log().await;
    }
}

#[tokio::test]
async fn no_child_outlives_an_interrupt() {
    let scene = Scene::new(json!({"tools": [function("linger", LINGERING)]})).await;
    let alive = scene.pipe("alive");
    scene.fake.push(Reply::new().call("linger", json!({})));
    let running = scene.start("run -a agent.json -s s --json Go");
    let gone = lingers(alive).await;
    running.signal(Signal::INT).await.exits(130);
    gone.await;
    assert_eq!(scene.log().await.field("tool.call.completed", "errorKind"), ["interrupted"]);
}

#[tokio::test]
async fn no_child_outlives_a_time_out() {
    let mut tool = function("linger", LINGERING);
    tool["timeout"] = json!(2);
    let scene = Scene::new(json!({"tools": [tool]})).await;
    let alive = scene.pipe("alive");
    scene.fake.script([Reply::new().call("linger", json!({})), stalled()]);
    let running = scene.start("run -a agent.json -s s --json Go");
    lingers(alive).await.await;
    assert_eq!(running.signal(Signal::INT).await.field("tool.call.completed", "errorKind"), ["timeout"]);
}

#[tokio::test]
async fn a_second_process_is_refused_and_can_still_read() {
    let scene = Scene::new(json!({})).await;
    scene.fake.script([stalled(), Reply::say("Elsewhere.")]);
    let mut first = scene.start("run -a agent.json -s s --json First");
    first.until("agent.message.delta").await;

    scene.run("run -s s Second").await.exits(1).tells("\"s\"");
    scene.run("resume -s s").await.exits(1);
    scene.run("show s").await.exits(0).prints("First").prints("still running");
    scene.run("run -a agent.json -s other Third").await.exits(0);
    first.signal(Signal::INT).await.exits(130);
    assert_eq!(scene.log().await.field("user.message", "text"), ["First"]);
}

#[tokio::test]
async fn a_closed_pipe_cancels_the_turn_quietly() {
    let scene = Scene::new(json!({})).await;
    let flood = Reply::say("word ".repeat(50_000));
    let length = flood.render(Wire::Anthropic, true).len();
    scene.fake.push(flood.stall_at(length / 2));
    let mut running = scene.start("run -a agent.json -s s --json Hi");
    running.until("user.message").await;
    assert_eq!(running.close_output().await.exits(130).stderr, "");
    assert_eq!(scene.log().await.field("turn.completed", "status"), ["cancelled"]);

    for line in ["show s", "show s --json", "show s --markdown", "sessions", "usage --csv", "check -a agent.json"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Run::of(scene.command(line).stdout(writer)).await.exits(0).stderr, "", "{line}");
    }
}
