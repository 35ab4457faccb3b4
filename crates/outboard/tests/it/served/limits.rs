//! The turn's limits, and the bill.

use std::time::Duration;

use SearchService::Brave;
use outboard::{CostStatus, LedgerKind, LedgerQuery, Prices, Status};
use outboard_testkit::{SearchReply, Wire};

use super::*;
use crate::harness::{WIRES, watch};

/// A model that makes three searches at once for as long as it may.
fn search_for_ever(world: &World) {
    world.fake.respond_with(|request| match request.function_names().is_empty() || request.tools_disabled() {
        true => Reply::say("Enough.").usage(10, 10),
        false => ["b", "c"]
            .iter()
            .fold(searching("a"), |it, query| it.call("web_search", json!({"query": query})))
            .usage(10, 10),
    });
}

#[tokio::test]
async fn max_uses_and_max_server_tool_requests_hold_among_parallel_calls() {
    for (wire, is_own_limit) in WIRES.into_iter().flat_map(|wire| [(wire, true), (wire, false)]) {
        let world = world();
        let (model, tool) = (world.model(wire), search_via(&world, &[Brave]));
        let agent = match is_own_limit {
            true => agent(model, tool.option("maxUses", json!(4))),
            false => agent(model, tool).max_server_tool_requests(4),
        };
        search_for_ever(&world);

        let run = world.say(&agent.build().unwrap(), "Go.").await;

        assert_eq!((run.report.text(), asked(&world).len()), ("Enough.", 4), "{wire:?}");
        assert_eq!(run.problems(), json!(["limit_reached"]));
    }
}

#[tokio::test]
async fn native_and_served_uses_share_one_limit() {
    let world = world();
    let tool = preset("web_search", [Via::native(), service(&world, Brave).into()]);
    let agent = agent(world.model(Wire::Anthropic).max_retries(0), tool).fallback(world.model(Wire::Ollama));
    let (lookup, _) = crate::harness::lookup();
    let first = Reply::new().search_as_allowed(2).call("lookup", json!({}));
    world.fake.script([first, Reply::error(529, "Overloaded")]);
    world.fake.script([searching("a").call("web_search", json!({"query": "b"})), Reply::say("Enough.")]);

    let run = world.say(&agent.tool(lookup).max_server_tool_requests(3).build().unwrap(), "Go.").await;

    assert_eq!((run.report.usage().server_tool_requests["web_search"], asked(&world).len()), (3, 1));
}

#[tokio::test]
async fn a_search_that_the_budget_cannot_pay_for_is_not_made() {
    let world = world();
    let model = world.model(Wire::Ollama).prices(Prices::new().input(usd(1.0)).output(usd(1.0)));
    let tool = preset("web_search", [service(&world, Brave).price(usd(0.04))]);
    search_for_ever(&world);

    let run = world.say(&agent(model, tool).max_cost(usd(0.10)).build().unwrap(), "Go.").await;

    assert_eq!((run.report.text(), asked(&world).len()), ("Enough.", 2));
    assert!(run.report.cost().usd < Some(usd(0.10)));
}

#[tokio::test]
async fn the_ledger_has_the_fee_of_a_service_and_the_request_of_a_borrowed_model() {
    let world = world();
    let tool = preset("web_search", [service(&world, Brave).into(), Via::model(world.model(Wire::Anthropic))]);
    let agent = agent(world.model(Wire::Responses), tool).build().unwrap();
    let lent = Reply::new().search("b", &[PAGE]).cited(NEWS, PAGE.0, PAGE.1);
    world.fake.script([searching("a"), searching("b"), lent, Reply::say("So.")]);
    world.fake.script_search(Brave, [SearchReply::Pages(Vec::new()), SearchReply::Down]);

    let report = world.say(&agent, "Go.").await.report;

    let ledger = world.store.ledger(LedgerQuery::new()).await.unwrap();
    assert_eq!(Some(ledger.iter().filter_map(|entry| entry.cost.usd).sum()), report.cost().usd);
    assert_eq!(report.cost().parts.server_tools["web_search"], usd(0.015));
    let requests = ledger.iter().filter(|entry| entry.kind == LedgerKind::Request).map(|entry| &*entry.provider);
    assert_eq!(Vec::from_iter(requests), ["openai", "openai", "anthropic", "openai"]);
    assert_eq!(report.usage().output_tokens, Some(world.fake.usage().output()));
}

#[tokio::test(start_paused = true)]
async fn a_search_that_a_crash_cut_off_is_not_made_again_and_leaves_a_partial_bill() {
    let world = world();
    let agent = agent(world.model(Wire::Responses), search_via(&world, &[Brave])).build().unwrap();
    world.fake.script([searching("a"), Reply::say("So.")]).script_search(Brave, [SearchReply::Stall]);
    assert!(tokio::time::timeout(Duration::from_secs(1), world.say(&agent, "Go.")).await.is_err());

    let report = watch(world.session(&agent).resume()).await.report;

    assert_eq!((report.status(), report.cost().status, asked(&world).len()), (Status::Done, CostStatus::Partial, 1));
}
