//! Background runs: whatever breaks, one run is started, its answer is whole, and it is billed once.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::TryStreamExt;
use outboard::{Agent, CostStatus, LedgerKind, LedgerQuery, Model, Status, Turn};
use outboard_testkit::{Reply, Wire};
use serde_json::json;
use tokio::time::sleep;

use crate::harness::{PAGE, Run, World, lookup, search, watch};

const WIRES: [Wire; 2] = [Wire::Responses, Wire::Interactions];
const ANSWER: &str = "Version 2 is out. It is faster.";
const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

fn research() -> Reply {
    let reply = Reply::new().thinking("A plan.").search("news", &[PAGE]).cited("Version 2 is out.", PAGE.0, PAGE.1);
    reply.text(" It is faster.").delta_size(6).usage(900, 400)
}

/// How many events the stream of [`research`] has, at least.
fn events(wire: Wire) -> usize {
    if wire == Wire::Responses { 24 } else { 16 }
}

fn agent(model: Model) -> Agent {
    Agent::builder().model(model.background(true)).tool(search()).build().unwrap()
}

async fn until(turn: &mut Turn, kind: &str) {
    while serde_json::to_value(turn.try_next().await.unwrap().expect(kind)).unwrap()["type"] != kind {}
}

/// Starts a run that lasts an hour, and dies once its search has been stored.
async fn killed(world: &World, agent: &Agent) {
    world.fake.push(research().runs_for(MINUTE * 60));
    until(&mut world.session(agent).send("News?"), "agent.message.delta").await;
}

/// The ledger has just what the fake bills.
async fn assert_billed(world: &World) {
    let entries = world.store.ledger(LedgerQuery::new()).await.unwrap();
    let usage: outboard::Usage = entries.iter().filter(|it| it.kind == LedgerKind::Request).map(|it| &it.usage).sum();
    let (billed, searches) = (world.fake.usage(), usage.server_tool_requests.get("web_search").copied().unwrap_or(0));
    assert_eq!((usage.input_tokens, usage.output_tokens), (Some(billed.total_input()), Some(billed.output())));
    assert_eq!(searches, billed.searches());
}

async fn assert_whole(world: &World, run: &Run) {
    assert_eq!((run.report.status(), run.report.text()), (Status::Done, ANSWER), "{:?}", run.error);
    assert_eq!((world.fake.runs().len(), run.report.cost().status), (1, CostStatus::Estimated));
    assert_eq!(run.report.sources()[0].url.as_deref(), Some(PAGE.0));
    assert_billed(world).await;
}

fn shown(run: &Run) -> String {
    run.of("agent.message.delta").iter().map(|event| event["text"].as_str().unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_cut_after_any_event_is_not_seen() {
    for (wire, after) in WIRES.into_iter().flat_map(|wire| (1..events(wire)).map(move |after| (wire, after))) {
        let world = World::new();
        world.fake.push(research().pace(SECOND).cut_after(after));
        let run = world.say(&agent(world.model(wire).max_retries(0)), "News?").await;

        assert_whole(&world, &run).await;
        assert_eq!((shown(&run), run.of("tool.call.started").len()), (ANSWER.into(), 1), "{wire:?} {after}");
        assert_eq!(run.each("model.request.accepted", "runId"), json!([world.fake.runs()[0].id()]));
        assert_eq!((run.of("model.request.failed").len(), world.fake.runs()[0].streams()), (0, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_too_old_to_stream_is_polled() {
    for after in 1..events(Wire::Responses) {
        let world = World::new();
        world.fake.push(research().runs_for(MINUTE * 20).stall_after(after));
        let run = world.say(&agent(world.model(Wire::Responses).idle_timeout(MINUTE * 6)), "News?").await;

        assert_whole(&world, &run).await;
        assert_eq!((shown(&run), run.of("tool.call.started").len()), (ANSWER.into(), 1), "{after}");
        let polled = world.fake.runs().remove(0);
        assert!(polled.streams() == 0 && (10..120).contains(&polled.polls()), "{}", polled.polls());
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_whose_streams_stay_quiet_is_polled_and_not_given_up() {
    for wire in WIRES {
        let world = World::new();
        world.fake.push(research().runs_for(MINUTE * 4));
        // The fake's keep-alives are 30 seconds apart.
        let run = world.say(&agent(world.model(wire).idle_timeout(SECOND * 20)), "News?").await;

        assert_whole(&world, &run).await;
        assert!(world.fake.runs()[0].polls() > 0, "{wire:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_model_that_does_not_stream_is_polled_and_its_steps_go_back() {
    for wire in WIRES {
        let world = World::new();
        let model = world.model(wire).streaming(false).background(true);
        let agent = Agent::builder().model(model).tool(lookup().0).build().unwrap();
        world
            .fake
            .script([Reply::new().thinking("Hmm.").call("lookup", json!({})).runs_for(MINUTE), Reply::say("Yes.")]);

        assert_eq!(world.say(&agent, "Shipped?").await.report.text(), "Yes.");
        assert!(world.fake.runs().iter().all(|run| run.streams() == 0 && run.polls() > 0));
        assert_billed(&world).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_resume_attaches_to_the_run_of_a_process_that_died() {
    for (wire, minutes) in WIRES.into_iter().flat_map(|wire| [(wire, 0), (wire, 10), (wire, 600)]) {
        let world = World::new();
        let agent = agent(world.model(wire));
        killed(&world, &agent).await;
        sleep(MINUTE * minutes).await;
        let run = watch(world.session(&agent).resume()).await;

        assert_whole(&world, &run).await;
        assert_eq!(run.each("model.request.failed", "detached"), json!([true]));
        assert_eq!((shown(&run), run.of("tool.call.started").len()), (ANSWER.into(), 0), "{wire:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_goes_on_if_its_turn_is_dropped_as_soon_as_the_id_is_stored() {
    let world = World::new();
    let agent = agent(world.model(Wire::Responses));
    world.fake.push(research().pace(SECOND));
    until(&mut world.session(&agent).send("News?"), "model.request.accepted").await;
    sleep(SECOND).await;
    assert_whole(&world, &watch(world.session(&agent).resume()).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_cancel_reaches_the_provider_and_what_was_used_is_billed() {
    for (wire, kind) in
        WIRES.into_iter().flat_map(|wire| [(wire, "model.request.accepted"), (wire, "agent.message.delta")])
    {
        let world = World::new();
        world.fake.push(research().pace(SECOND));
        let mut turn = world.session(&agent(world.model(wire))).send("News?");
        until(&mut turn, kind).await;
        turn.canceller().cancel();
        let report = watch(turn).await.report;

        assert_eq!((report.status(), report.cost().status), (Status::Cancelled, CostStatus::Estimated));
        assert!(world.fake.runs()[0].is_cancelled() && world.fake.usage().output() < 400);
        assert_billed(&world).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_waits_for_the_id_of_a_run_that_has_just_been_asked_for() {
    let world = World::new();
    world.fake.push(research().delay(SECOND * 3).runs_for(MINUTE));
    let turn = world.session(&agent(world.model(Wire::Responses))).send("News?");
    let canceller = turn.canceller();
    let (run, ()) = tokio::join!(watch(turn), async {
        sleep(SECOND).await;
        canceller.cancel();
    });
    assert!(run.report.status() == Status::Cancelled && world.fake.runs()[0].is_cancelled());
}

#[tokio::test(start_paused = true)]
async fn a_run_that_its_session_leaves_behind_is_cancelled_and_billed() {
    for (wire, way) in WIRES.into_iter().flat_map(|wire| ["message", "retry", "undo", "cancel"].map(|way| (wire, way)))
    {
        let world = World::new();
        let agent = agent(world.model(wire));
        killed(&world, &agent).await;
        world.fake.respond_with(|_| Reply::say("Fine."));
        let session = world.session(&agent);
        match way {
            "message" => assert_eq!(session.send("Never mind.").await.unwrap().text(), "Fine."),
            "retry" => assert_eq!(session.retry().await.unwrap().text(), "Fine."),
            "undo" => drop(session.undo().await.unwrap()),
            _ => {
                let turn = session.resume();
                turn.canceller().cancel();
                assert_eq!(turn.await.unwrap().status(), Status::Cancelled);
            }
        }
        assert!(world.fake.runs()[0].is_cancelled(), "{wire:?} {way}");
        assert_billed(&world).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_no_store_knows_is_cancelled_when_its_turn_is_dropped() {
    let world = World::new();
    world.fake.push(research().runs_for(MINUTE));
    until(&mut agent(world.model(Wire::Responses)).stream("News?"), "agent.message.delta").await;
    sleep(SECOND).await;
    assert!(world.fake.runs()[0].is_cancelled());
}

#[tokio::test(start_paused = true)]
async fn a_run_that_may_have_started_is_not_started_again() {
    for wire in WIRES {
        let world = World::new();
        world.fake.script([Reply::error(503, "Not now."), research().cut_after(0)]);
        let agent = Agent::builder().model(world.model(wire).background(true)).fallback(world.model(Wire::Anthropic));
        let error = world.say(&agent.tool(search()).build().unwrap(), "News?").await.error.unwrap();

        assert!(error.to_string().contains("a background run may have started"), "{error}");
        assert_eq!((world.fake.requests().len(), world.fake.runs().len()), (2, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_out_of_reach_is_kept_for_a_resume() {
    for wire in WIRES {
        let (world, is_down) = (World::new(), Arc::new(AtomicBool::new(true)));
        let (fake, flag) = (world.fake.clone(), is_down.clone());
        let agent = agent(world.model(wire).transport(move |request| {
            let (fake, is_refused) = (fake.clone(), request.method() == "GET" && flag.load(Ordering::SeqCst));
            async move {
                if is_refused { Err(io::ErrorKind::ConnectionRefused.into()) } else { Ok(fake.handle(request).await) }
            }
        }));
        world.fake.push(research().cut_after(6));
        let error = world.say(&agent, "News?").await.error.unwrap();
        assert!(error.to_string().contains("a resume attaches to it"), "{error}");

        is_down.store(false, Ordering::SeqCst);
        assert_whole(&world, &watch(world.session(&agent).resume()).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_has_failed_or_expired_is_asked_for_again() {
    for wire in WIRES {
        let world = World::new();
        let agent = agent(world.model(wire));
        world.fake.script([research().error_after(4, 500, "It broke."), research()]);
        assert_eq!(world.say(&agent, "News?").await.report.text(), ANSWER);

        killed(&world, &agent).await;
        world.fake.expire_runs().push(research());
        let report = watch(world.session(&agent).resume()).await.report;
        assert_eq!((report.text(), report.cost().status, world.fake.runs().len()), (ANSWER, CostStatus::Partial, 4));
    }
}

#[tokio::test(start_paused = true)]
async fn the_searches_of_an_expired_run_are_billed_though_the_agent_has_lost_the_tool() {
    for wire in WIRES {
        let world = World::new();
        killed(&world, &agent(world.model(wire))).await;
        world.fake.expire_runs().push(Reply::say("Nothing."));

        let changed = Agent::builder().model(world.model(wire).background(true)).build().unwrap();
        let report = watch(world.session(&changed).resume()).await.report;

        assert!(report.cost().parts.server_tools["web_search"] > outboard::Usd::ZERO, "{wire:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_takes_longer_than_the_timeout_is_cancelled() {
    for wire in WIRES {
        let world = World::new();
        world.fake.push(research().runs_for(MINUTE * 60));
        assert!(world.say(&agent(world.model(wire).timeout(MINUTE * 10)), "News?").await.error.is_some());
        assert_eq!(Vec::from_iter(world.fake.runs().iter().map(|run| run.is_cancelled())), [true]);
        assert_billed(&world).await;
    }
}

#[tokio::test(start_paused = true)]
async fn only_deep_research_models_have_it_by_default() {
    let world = World::new();
    world.fake.respond_with(|_| Reply::say("Hi."));
    for (model, is_background) in [
        (world.model(Wire::Responses), false),
        (world.model(Wire::Interactions), false),
        (world.connect(Model::new("openai/o3-deep-research"), "/v1"), true),
        (world.connect(Model::new("openai/o3-deep-research"), "/v1").background(false), false),
        (world.connect(Model::new("google/deep-research-preview-04-2026"), ""), true),
    ] {
        assert_eq!(model.complete("Hello.", []).await.unwrap().text(), "Hi.");
        let request = world.last_request();
        assert_eq!((request.is_background(), &request.body()["store"]), (is_background, &json!(is_background)));
    }
}

#[tokio::test]
async fn a_model_that_cannot_do_as_it_is_asked_says_so() {
    let world = World::new();
    for (model, cause) in [
        (world.model(Wire::Anthropic).background(true), "needs OpenAI's Responses API"),
        (world.model(Wire::Google).background(true), "`api: interactions`"),
        (world.connect(Model::new("google/deep-research-preview-04-2026"), "").background(false), "cannot be false"),
    ] {
        let error = Agent::builder().model(model).build().unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
