//! One budget for all rows and all runs.

use std::time::Duration;

use outboard::{Agent, ErrorKind, Model, Tool, batch::Ending};
use outboard_testkit::{Reply, Stop, Wire};
use serde_json::json;

use super::{Desk, echo, usd};
use crate::harness::{PAGE, lookup, search};

#[tokio::test(start_paused = true)]
async fn the_budget_is_nearly_used_never_passed_and_can_be_raised() {
    let desk = Desk::with_rows(400);
    desk.world.fake.respond_with(|request| echo(request).delay(Duration::from_secs(1)));
    let batch = desk.batch(&desk.agent());
    for _ in 0..2 {
        let summary = batch.clone().max_cost(usd("0.3")).run().await.unwrap();
        assert!(matches!(summary.ending, Ending::BudgetSpent));
        assert!((294..=300).contains(&summary.progress.done), "{summary:?}");
        assert_eq!((summary.progress.failed, desk.prompts_sent().len() as u64), (0, summary.progress.done));
    }
    batch.max_cost(usd("10")).run().await.unwrap();
    desk.assert_all_answered(400);
    assert_eq!(desk.prompts_sent().len(), 400);
}

#[tokio::test(start_paused = true)]
async fn requests_that_all_run_to_their_caps_stay_within_the_budget() {
    for is_at_provider in [false, true] {
        let desk = Desk::with_rows(50);
        desk.world.fake.respond_with(|request| {
            let cap = request.body()["max_tokens"].as_u64().unwrap();
            Reply::say("On and on").usage(10, cap).stop(Stop::MaxTokens).delay(Duration::from_secs(1))
        });
        let summary = desk.batch(&desk.agent()).provider_batch(is_at_provider).max_cost(usd("5")).run().await.unwrap();
        let spent = summary.progress.cost.usd.unwrap();
        assert!(usd("4") < spent && spent <= usd("5"), "{summary:?}");
    }
}

#[tokio::test]
async fn an_answer_that_the_budget_cut_short_is_marked_and_asked_for_again() {
    let desk = Desk::with_rows(1);
    desk.world.fake.push(Reply::say("Re").usage(10, 300).stop(Stop::MaxTokens));
    let batch = desk.batch(&desk.agent());
    batch.clone().max_cost(usd("0.01")).run().await.unwrap();
    assert_eq!(desk.column("status"), ["limit"]);

    batch.max_cost(usd("10")).run().await.unwrap();
    desk.assert_all_answered(1);
}

#[tokio::test]
async fn a_limit_of_the_agents_own_is_not_blamed_on_the_budget_or_paid_for_again() {
    let call = || Reply::new().call("lookup", json!({})).usage(100, 20);
    let searched = || Reply::new().search("news", &[PAGE]).call("lookup", json!({})).usage(100, 20);
    for (steps, reply, status, requests) in [(1, call(), "limit", 1), (20, searched(), "done", 2)] {
        let desk = Desk::with_rows(1);
        desk.world.fake.push(reply);
        desk.world.fake.respond_with(|_| Reply::say("Shipped.").usage(100, 20));
        let agent = desk.world.agent(Wire::Anthropic).tool(lookup().0).tool(search());
        let agent = agent.max_steps(steps).max_server_tool_requests(1).build().unwrap();
        for _ in 0..2 {
            desk.batch(&agent).max_cost(usd("0.3")).run().await.unwrap();
            assert_eq!((desk.column("status"), desk.world.fake.requests().len()), (vec![json!(status)], requests));
            assert!(!desk.read("out.jsonl").contains("batch's budget"));
        }
    }
}

#[tokio::test]
async fn nor_is_the_agents_own_cost_limit() {
    let desk = Desk::with_rows(1);
    desk.world.fake.push(Reply::new().call("dump", json!({})).usage(100, 20));
    let dump = Tool::new("dump", "", async |_: serde_json::Value| Ok::<_, String>("data ".repeat(80_000)));
    let agent = desk.world.agent(Wire::Anthropic).tool(dump).max_cost(usd("0.35")).build().unwrap();
    for _ in 0..2 {
        desk.batch(&agent).max_cost(usd("0.3")).run().await.unwrap();
        assert!(desk.read("out.jsonl").contains("cost limit of $0.35"), "{}", desk.read("out.jsonl"));
        assert_eq!(desk.world.fake.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_row_whose_tool_the_budget_could_not_pay_for_is_asked_for_again() {
    let desk = Desk::with_rows(1);
    let batch = desk.batch(&desk.world.agent(Wire::Anthropic).tool(search()).build().unwrap());
    batch.clone().max_cost(usd("0.012")).run().await.unwrap();
    assert_eq!(desk.column("status"), ["limit"]);

    batch.max_cost(usd("10")).run().await.unwrap();
    desk.assert_all_answered(1);
}

#[tokio::test]
async fn a_model_with_no_price_cannot_have_a_budget() {
    let desk = Desk::with_rows(1);
    let model = desk.world.connect(Model::new("anthropic/unheard-of"), "");
    let error = desk.batch(&Agent::builder().model(model).build().unwrap()).max_cost(usd("1")).run().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Usage);

    let with_fallback = desk.world.agent(Wire::Anthropic).fallback("anthropic/unheard-of").build().unwrap();
    desk.batch(&with_fallback).max_cost(usd("1")).run().await.unwrap();
    desk.assert_all_answered(1);
}
