//! `maxCostUsd` holds before the money is spent.

use std::time::Duration;

use futures_util::TryStreamExt;
use outboard::{AgentBuilder, Attachment, EventKind, Input, Model, Prices, Status, Tool, Usd};
use outboard_testkit::{Reply, Request, Stop, Wire};
use serde_json::{Value, json};

use crate::harness::*;

fn usd(text: &str) -> Usd {
    text.parse().unwrap()
}

/// A dollar buys 200,000 tokens of input, 40,000 of output or 100 searches.
fn priced(model: Model) -> Model {
    let prices = Prices::new().input(usd("5")).cache_write(usd("5")).output(usd("25"));
    model.prices(prices.server_tool("web_search", usd("0.01")))
}

fn within(model: Model, budget: &str) -> AgentBuilder {
    outboard::Agent::builder().model(priced(model)).max_cost(usd(budget))
}

fn output_cap(request: &Request) -> u64 {
    let place = match request.wire() {
        Wire::Anthropic => "/max_tokens",
        Wire::Responses => "/max_output_tokens",
        Wire::Chat => "/max_completion_tokens",
        Wire::Google => "/generationConfig/maxOutputTokens",
        Wire::Interactions => "/generation_config/max_output_tokens",
        Wire::Bedrock => "/inferenceConfig/maxTokens",
        _ => "/options/num_predict",
    };
    request.body().pointer(place).and_then(Value::as_u64).expect("the request has a cap")
}

/// About this many tokens.
fn words(tokens: usize) -> String {
    "the ".repeat(tokens)
}

#[tokio::test]
async fn every_request_has_a_cap_that_what_is_left_after_its_input_pays_for() {
    for wire in WIRES {
        let world = World::new();
        world.fake.respond_with(|_| Reply::say("Done."));

        within(world.model(wire), "0.2").build().unwrap().run(words(20_000)).await.unwrap();
        within(world.model(wire), "1000").build().unwrap().run("Hello.").await.unwrap();

        let (tight, loose) = (output_cap(&world.request(0)), output_cap(&world.request(1)));
        assert!((3_400..4_000).contains(&tight) && (32_000..=128_000).contains(&loose), "{wire:?} {tight} {loose}");
    }
}

#[tokio::test]
async fn a_message_that_is_too_expensive_is_not_sent_and_does_not_burden_later_turns() {
    let world = World::new();
    let agent = within(world.model(Wire::Anthropic), "0.05").build().unwrap();
    world.fake.respond_with(|_| Reply::say("Done."));
    world.say(&agent, "Heron.").await;

    let expensive = Input::new("Sum up.").file(Attachment::new("log.txt", words(20_000)));
    let expensive = watch(world.session(&agent).send(expensive)).await;
    let next = world.say(&agent, "Which?").await;

    assert_eq!((expensive.report.status(), expensive.problems()), (Status::Limit, json!(["limit_reached"])));
    assert_eq!((next.report.status(), world.fake.requests().len()), (Status::Done, 2));
    assert!(world.last_request().raw().contains("Heron."));
}

#[tokio::test]
async fn nor_does_a_result_that_is_too_expensive() {
    let world = World::new();
    let flood = Tool::new("read", "Reads.", |_: Value| async { Ok::<_, String>(words(20_000)) });
    let agent = within(world.model(Wire::Responses), "0.05").tool(flood).build().unwrap();
    world.fake.script([Reply::new().call("read", json!({})), Reply::say("Done.")]);

    let (expensive, next) = (world.say(&agent, "Read.").await, world.say(&agent, "Well?").await);

    assert_eq!((expensive.report.status(), next.report.status()), (Status::Limit, Status::Done));
}

#[tokio::test]
async fn the_thinking_budget_is_lowered_with_the_cap_or_nothing_is_sent() {
    let body = json!({"max_tokens": 20_000, "thinking": {"type": "enabled", "budget_tokens": 8_000}});
    for (budget, expected) in [("1", Some((20_000, 8_000))), ("0.1", Some((3_993, 2_995))), ("0.02", None)] {
        let world = World::new();
        let model = world.connect(Model::new("anthropic/claude-sonnet-4-5"), "").body(body.clone());
        world.fake.push(Reply::say("Done."));

        let report = within(model, budget).build().unwrap().run("Go.").await.unwrap();

        let sent = world.fake.requests().pop();
        let sent = sent.map(|it| (output_cap(&it), it.body()["thinking"]["budget_tokens"].as_u64().unwrap()));
        assert_eq!((sent, report.status()), (expected, if sent.is_some() { Status::Done } else { Status::Limit }));
    }
}

#[tokio::test]
async fn searches_and_output_share_one_budget() {
    for wire in [Wire::Anthropic, Wire::Responses] {
        let world = World::new();
        let agent = within(world.model(wire), "0.5").tool(search()).tool(lookup().0).build().unwrap();
        world.fake.respond_with(|request| {
            let searches = request.search_cap().unwrap_or(0);
            let reply = Reply::new().search_as_allowed(searches).text("So").stop(Stop::MaxTokens);
            reply.usage(1_000 + 10_000 * searches.saturating_sub(1), output_cap(request))
        });

        let report = world.say(&agent, "Go.").await.report;

        assert_eq!((report.status(), world.request(0).search_cap()), (Status::Limit, Some(4)), "{wire:?}");
        assert!((usd("0.49")..=usd("0.5")).contains(&report.cost().usd.unwrap()), "{}", report.cost());
    }
}

#[tokio::test]
async fn a_search_that_cannot_be_capped_is_sent_only_while_several_can_be_paid_for() {
    let world = World::new();
    world.fake.respond_with(|_| Reply::say("Done."));

    for budget in ["0.5", "0.03"] {
        within(world.model(Wire::Google), budget).tool(search()).build().unwrap().run("Go.").await.unwrap();
    }

    assert_eq!((world.request(0).declares_search(), world.request(1).declares_search()), (true, false));
}

#[tokio::test]
async fn a_response_whose_hosted_results_use_up_the_budget_is_stopped() {
    let world = World::new();
    let agent = within(world.model(Wire::Anthropic), "0.5").tool(outboard::ProviderTool::preset("code_execution"));
    let runs = (0..8).fold(Reply::say("Reading."), |reply, _| reply.code("cat log", words(40_000)));
    world.fake.push(runs.text("Never."));

    let run = world.say(&agent.build().unwrap(), "Go.").await;

    assert_eq!((run.report.status(), run.report.text().trim()), (Status::Limit, "Reading."));
    assert_eq!(run.of("tool.call.started").len(), 3);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_broke_off_counts_for_what_it_may_have_cost() {
    let world = World::new();
    let agent = within(world.model(Wire::Responses), "0.25").build().unwrap();
    world.fake.respond_with(|_| Reply::say("Half of an answer.").cut_at(300));

    let run = world.say(&agent, &words(20_000)).await;

    assert_eq!((run.report.status(), world.fake.requests().len()), (Status::Limit, 2));
    assert!(run.report.errors()[0].message.contains("never reported"));
}

#[tokio::test(start_paused = true)]
async fn so_does_one_whose_process_was_killed() {
    let world = World::new();
    let agent = within(world.model(Wire::Responses), "0.1").build().unwrap();
    world.fake.script([Reply::say(words(3_000)).delta_size(400).pace(Duration::from_secs(1)), Reply::say("Done.")]);

    let mut turn = world.session(&agent).send("Go.");
    while !matches!(turn.try_next().await.unwrap().unwrap().kind, EventKind::MessageDelta(it) if it.offset >= 8_000) {}
    drop(turn);
    let report = world.session(&agent).resume().await.unwrap();

    assert!(report.status() == Status::Done && (1_400..2_000).contains(&output_cap(&world.last_request())));
}

#[tokio::test(start_paused = true)]
async fn half_of_one_large_event_counts_against_the_budget() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).max_cost("0.10".parse().unwrap()).build().unwrap();
    world.fake.push(Reply::say("word ".repeat(4_000)).delta_size(usize::MAX).cut_at(10_000));
    world.fake.push(Reply::say("Done."));

    world.say(&agent, "Write.").await;

    let cap = |index| world.request(index).body()["max_tokens"].as_u64().unwrap();
    assert!(cap(1) + 2_000 < cap(0), "{} after {}", cap(1), cap(0));
}
