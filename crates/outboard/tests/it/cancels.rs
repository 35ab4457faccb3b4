//! A cancel ends one turn, and takes nothing away.

use std::{sync::atomic::Ordering::SeqCst, time::Duration};

use futures_util::TryStreamExt;
use outboard::{EventKind, Policy, ProviderTool, Status, Turn};
use outboard_testkit::{Reply, Wire};
use serde_json::json;

use crate::harness::*;

const PACE: Duration = Duration::from_secs(1);

/// Reads events until the answer so far holds `text`, and returns that answer.
async fn read_until(turn: &mut Turn, text: &str) -> String {
    let mut answer = String::new();
    while !answer.contains(text) {
        if let EventKind::MessageDelta(delta) = turn.try_next().await.unwrap().unwrap().kind {
            answer += &delta.text;
        }
    }
    answer
}

fn long_ending() -> String {
    format!("So far so good. {} The end.", "And on. ".repeat(20))
}

#[tokio::test(start_paused = true)]
async fn the_text_so_far_stays_and_the_model_sees_it_later() {
    for (wire, resumes) in WIRES.into_iter().flat_map(|wire| [(wire, true), (wire, false)]) {
        let world = World::new();
        let agent = world.agent(wire).build().unwrap();
        world.fake.script([Reply::new().thinking("Hm.").text(long_ending()).pace(PACE), Reply::say("Fine.")]);

        let mut turn = world.session(&agent).send("Go.");
        let seen = read_until(&mut turn, "so good.").await;
        turn.canceller().cancel();
        let run = watch(turn).await;
        let session = world.session(&agent);
        let next = watch(if resumes { session.resume() } else { session.send("Well?") }).await;

        assert_eq!((run.report.status(), run.report.text()), (Status::Cancelled, &*seen), "{wire:?}");
        assert_eq!((run.each("agent.message", "stopped"), run.report.trips().len()), (json!([true]), 0));
        assert!(next.report.text().ends_with("Fine."));
        let sent = world.last_request();
        assert!(
            sent.raw().contains("so good.") && sent.raw().contains("was stopped") && !sent.raw().contains("The end.")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn hosted_calls_that_had_finished_keep_their_fees_sources_and_files() {
    for wire in [Wire::Anthropic, Wire::Responses] {
        let world = World::new();
        let agent = world.agent(wire).tool(search()).tool(ProviderTool::preset("code_execution")).build().unwrap();
        let work = Reply::new().search("a", &[PAGE]).search("b", &[PAGE]).cited("It is out.", PAGE.0, PAGE.1);
        let work = work.code("plot()", "").file("chart.png", "image/png", b"pixels");
        world.fake.script([work.text(long_ending()).pace(PACE), Reply::say("Fine.")]);

        let mut turn = world.session(&agent).send("Go.");
        read_until(&mut turn, "so good.").await;
        turn.canceller().cancel();
        let report = turn.await.unwrap();
        world.say(&agent, "Well?").await;

        assert_eq!(report.cost().parts.server_tools["web_search"].to_string(), "0.02", "{wire:?}");
        assert_eq!(report.sources()[0].url.as_deref(), Some(PAGE.0));
        assert_eq!(report.files().iter().map(|file| &*file.name).collect::<Vec<_>>(), ["chart.png"], "{wire:?}");
        assert_eq!(world.session(&agent).download(&report.files()[0].id).await.unwrap().1, "pixels");
        assert!(world.last_request().raw().contains(PAGE.0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_search_that_finished_is_billed_after_a_crash_or_a_failure_too() {
    for (wire, crashes) in [Wire::Anthropic, Wire::Responses].into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let world = World::new();
        let agent = world.agent(wire).tool(search()).build().unwrap();
        let searching = || Reply::new().search("a", &[PAGE]).text(long_ending());
        let cut = searching().render(wire, true).windows(6).position(|bytes| bytes == b"And on").unwrap();
        world.fake.script([if crashes { searching().pace(PACE) } else { searching().cut_at(cut) }, searching()]);

        let mut turn = world.session(&agent).send("Go.");
        if crashes {
            read_until(&mut turn, "so good.").await;
            drop(turn);
            turn = world.session(&agent).resume();
        }

        assert_eq!(
            turn.await.unwrap().cost().parts.server_tools["web_search"].to_string(),
            "0.02",
            "{wire:?} {crashes}"
        );
    }
}

#[tokio::test]
async fn no_call_of_a_cancelled_turn_runs_even_if_it_was_approved() {
    let (world, (tool, runs)) = (World::new(), lookup());
    let agent = world.agent(Wire::Anthropic).tool(tool).policy(Policy::default().ask("lookup")).build().unwrap();
    world.fake.script([Reply::new().call("lookup", json!({})).call("lookup", json!({})), Reply::say("Fine.")]);
    let (session, waiting) = (world.session(&agent), world.say(&agent, "Go.").await.report);
    let [first, second] = waiting.pending() else { panic!("two calls wait") };

    let turn = session.resume().approve(&first.call_id);
    turn.canceller().cancel();
    let cancelled = watch(turn).await;

    assert_eq!(cancelled.each("tool.call.completed", "errorKind"), json!(["interrupted", "denied"]));
    assert!(session.resume().approve(&second.call_id).await.is_err());
    assert_eq!((session.resume().await.unwrap().text(), runs.load(SeqCst)), ("Fine.", 0));
}
