//! Turns that are killed, cancelled, repeated or cannot be stored.

use std::{collections::BTreeSet, sync::atomic::Ordering::SeqCst};

use futures_util::{StreamExt, TryStreamExt};
use outboard::{Context, ErrorKind, Event, EventKind, Handler, Input, SessionQuery, Status, Tool};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use crate::{full_disk::Disk, harness::*};

fn researcher(world: &World) {
    world.fake.respond_with(|request| {
        match request.ends_in_tool_results() || request.last_user_text() == Some("Stop.") {
            true => Reply::say("Done."),
            false => Reply::new().thinking("Hm.").search("rust", &[PAGE]).call("lookup", json!({})),
        }
    });
}

async fn assert_whole(world: &World) {
    let events = world.store.events("s", 0).await.unwrap();
    let ids = |pick: fn(&Event) -> Option<&String>| events.iter().filter_map(pick).cloned().collect::<Vec<_>>();
    let started = ids(|event| if let EventKind::CallStarted(call) = &event.kind { Some(&call.call_id) } else { None });
    let ended = ids(|event| if let EventKind::CallCompleted(call) = &event.kind { Some(&call.call_id) } else { None });
    assert_eq!(started.len(), ended.len());
    assert_eq!(BTreeSet::from_iter(started), BTreeSet::from_iter(ended));
    assert!(events.iter().map(|event| event.seq.unwrap()).eq(1..=events.len() as u64));
}

#[tokio::test]
async fn a_turn_dropped_after_any_event_is_resumed_or_followed() {
    for (kept, resumes) in (1..16).flat_map(|kept| [(kept, true), (kept, false)]) {
        let world = World::new();
        let (tool, runs) = lookup();
        let agent = world.agent(Wire::Anthropic).tool(search()).tool(tool).build().unwrap();
        researcher(&world);

        assert_eq!(world.session(&agent).send("Go.").take(kept).count().await, kept);
        let has_ended = world.store.info("s").await.unwrap().unwrap().status.is_some();
        let turn =
            if resumes && !has_ended { world.session(&agent).resume() } else { world.session(&agent).send("Stop.") };

        assert_eq!(turn.await.unwrap().status(), Status::Done);
        assert!(runs.load(SeqCst) <= 1);
        assert_whole(&world).await;
    }
}

#[tokio::test]
async fn a_full_disk_at_any_write_is_an_error_and_loses_nothing_stored() {
    for writes in 0..6 {
        let (mut world, disk) = (World::new(), Disk::default());
        world.store = disk.store();
        let (tool, runs) = lookup();
        let agent = world.agent(Wire::Anthropic).tool(search()).tool(tool).build().unwrap();
        let session = world.session(&agent);
        researcher(&world);
        disk.fail_appends(writes, 1);

        let error = session.send(Input::new("Go.").key("first")).await.unwrap_err();
        let report = session.send(Input::new("Go.").key("first")).await.unwrap();

        assert_eq!((error.kind(), report.status()), (ErrorKind::Store, Status::Done));
        assert!(runs.load(SeqCst) <= 1);
        assert_whole(&world).await;
    }
}

#[tokio::test]
async fn a_repeated_key_gives_the_first_report_and_sends_nothing() {
    let world = World::new();
    let session = world.session(&world.agent(Wire::Anthropic).build().unwrap());
    world.fake.script([Reply::say("One."), Reply::say("Two.")]);

    session.send(Input::new("First.").key("a")).await.unwrap();
    session.send(Input::new("Second.").key("b")).await.unwrap();
    let repeated = watch(session.send(Input::new("First.").key("a"))).await;

    assert_eq!((repeated.report.text(), repeated.events.len(), world.fake.requests().len()), ("One.", 0, 2));
}

#[tokio::test]
async fn a_cancel_reaches_the_handler_and_its_call_is_not_run_again() {
    let world = World::new();
    let (sender, mut contexts) = tokio::sync::mpsc::unbounded_channel();
    let handler = Handler::with_context(move |_: Value, context: Context| {
        sender.send(context).unwrap();
        std::future::pending::<Result<(), String>>()
    });
    let agent = world.agent(Wire::Anthropic).tool(Tool::with_handler("lookup", "", handler)).build().unwrap();
    world.fake.script([Reply::new().call("lookup", json!({})), Reply::say("Sorry.")]);

    let turn = world.session(&agent).send("Go.");
    let (canceller, running) = (turn.canceller(), tokio::spawn(watch(turn)));
    let context = contexts.recv().await.unwrap();
    canceller.cancel();

    assert_eq!(running.await.unwrap().report.status(), Status::Cancelled);
    assert!(context.is_cancelled());
    assert_eq!(world.session(&agent).resume().await.unwrap().text(), "Sorry.");
    assert!(contexts.is_empty() && world.last_request().raw().contains("interrupted"));
}

#[tokio::test]
async fn a_session_that_was_deleted_starts_afresh() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).build().unwrap();
    let session = world.session(&agent);
    world.fake.respond_with(|_| Reply::say("Yes."));

    session.send("Forget this.").await.unwrap();
    world.store.delete("s").await.unwrap();
    world.say(&agent, "Keep this.").await;
    session.send("Well?").await.unwrap();

    assert!(world.last_request().raw().contains("Keep this.") && !world.last_request().raw().contains("Forget this."));
}

#[tokio::test]
async fn a_title_that_is_set_during_a_turn_lasts() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).build().unwrap();
    let title = async || world.store.info("s").await.unwrap().unwrap().title;
    world.fake.respond_with(|_| Reply::say("Yes."));

    let mut turn = world.session(&agent).send("First.");
    turn.try_next().await.unwrap();
    world.store.set_title("s", "Mine").await.unwrap();
    turn.await.unwrap();
    world.say(&agent, "Second.").await;
    assert_eq!(title().await, "Mine");

    world.store.set_title("s", "").await.unwrap();
    assert_eq!(title().await, "First.");
}

#[tokio::test]
async fn a_killed_turn_is_unfinished_until_it_is_undone() {
    let world = World::new();
    let session = world.session(&world.agent(Wire::Anthropic).build().unwrap());
    let unfinished = async || world.store.sessions(SessionQuery::new().unfinished()).await.unwrap().len();

    assert_eq!(session.send("Go.").take(1).count().await, 1);
    assert_eq!(unfinished().await, 1);
    session.undo().await.unwrap();
    assert_eq!(unfinished().await, 0);
}

#[tokio::test]
async fn stored_events_equal_the_streamed_ones() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(search()).tool(lookup().0).build().unwrap();
    researcher(&world);

    let mut streamed: Vec<Event> = world.session(&agent).send("Go.").try_collect().await.unwrap();

    streamed.retain(|event| !event.kind.name().ends_with(".delta"));
    assert_eq!(streamed, world.store.events("s", 0).await.unwrap());
    assert_eq!(world.session(&agent).send(" ").await.unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(agent.session("other", &world.store).resume().await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn a_turn_that_was_cut_off_just_after_a_policy_refusal_ends_when_resumed() {
    let mut resumed = 0;
    for appends in 0..6 {
        let (mut world, disk) = (World::new(), crate::full_disk::Disk::default());
        world.store = disk.store();
        let agent =
            world.agent(Wire::Anthropic).tool(outboard::ProviderTool::preset("code_execution")).build().unwrap();
        let reply = Reply::new().code("plot()", "").file("chart.png", "image/png", b"pixels");
        world.fake.push(reply.stop(outboard_testkit::Stop::Refusal));
        disk.fail_appends(appends, usize::MAX);
        let is_cut_off = world.session(&agent).send("Go.").await.is_err();
        disk.fail_appends(0, 0);
        let log = world.store.events("s", 0).await.unwrap();

        if is_cut_off && log.iter().any(|event| event.kind.name() == "model.request.completed") {
            assert_eq!(world.session(&agent).resume().await.unwrap().status(), outboard::Status::Incomplete);
            resumed += 1;
        }
    }
    assert!(resumed > 0);
}
