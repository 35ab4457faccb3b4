//! The bill, and the budgets that hold before the money is spent.

use outboard::{CostStatus, Status, Usd};
use outboard_testkit::{Reply, Wire};
use serde_json::json;

use crate::harness::*;

fn usd(text: &str) -> Usd {
    text.parse().unwrap()
}

/// Searches twice in each response and calls a function, for as long as it may search.
fn greedy(world: &World, thinks: bool) {
    world.fake.respond_with(move |request| {
        let reply = if thinks { Reply::new().thinking("More.") } else { Reply::new() }.usage(1000, 100);
        match request.declares_search() && !request.tools_disabled() {
            true => reply.search_as_allowed(2).call("lookup", json!({})),
            false => reply.text("Enough."),
        }
    });
}

#[tokio::test]
async fn an_anthropic_bill_with_cache_and_search_is_exact() {
    for streaming in [true, false] {
        let world = World::new();
        let reply = Reply::new().search("a", &[PAGE]).search("b", &[PAGE]).text("Done.");
        world.fake.script([reply.usage(1_234, 567).cache_usage(20_000, 3_000), Reply::say("No search.")]);
        let model = world.connect(outboard::Model::new("anthropic/claude-sonnet-4-5"), "").streaming(streaming);

        let run = watch(model.stream("Go.", [search()])).await;

        // Per million tokens: $3 in, $15 out, $0.30 read from the cache, $3.75 written to it. A search is $0.01.
        let parts = json!({
            "input": "0.003702", "output": "0.008505", "cacheRead": "0.006", "cacheWrite": "0.01125",
            "serverTools": {"web_search": "0.02"},
        });
        let cost = json!({"usd": "0.049457", "parts": parts, "status": "estimated", "missing": []});
        assert_eq!(run.each("turn.completed", "cost"), json!([cost]));
        assert_eq!(run.of("tool.call.completed")[0]["cost"]["usd"], "0.01");
        let unused = model.complete("Go.", [search()]).await.unwrap();
        assert!(unused.cost().parts.server_tools.is_empty() && unused.cost().status == CostStatus::Estimated);
    }
}

#[tokio::test]
async fn a_search_has_its_own_cost_and_a_page_open_has_none() {
    let world = World::new();
    world.fake.push(Reply::new().search("rust", &[PAGE]).fetch(PAGE.0, "Notes").text("Done."));

    let run = watch(world.model(Wire::Responses).stream("Go.", [search()])).await;

    let fees: Vec<_> = run.of("tool.call.completed").iter().map(|call| call["cost"]["usd"].as_str()).collect();
    assert_eq!((fees, run.report.cost().parts.server_tools["web_search"]), (vec![Some("0.01"), None], usd("0.01")));
}

#[tokio::test]
async fn the_session_sums_its_turns_and_container_time_is_named() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(outboard::ProviderTool::preset("code_execution")).build().unwrap();
    world.fake.script([Reply::say("One.").usage(10, 1), Reply::new().code("1+1", "2").text("Two.").usage(20, 2)]);

    let (first, second) = (world.say(&agent, "One?").await.report, world.say(&agent, "Two?").await.report);

    let info = world.store.info("s").await.unwrap().unwrap();
    assert_eq!(
        (first.cost().status, &second.cost().missing[..]),
        (CostStatus::Estimated, &["container time".into()][..])
    );
    assert_eq!(info.cost, [first.cost(), second.cost()].into_iter().sum());
    assert_eq!((info.turns, info.usage.input_tokens, &*info.title), (2, Some(30), "One?"));
}

#[tokio::test]
async fn a_limit_of_three_gives_three_searches_and_an_answer() {
    for wire in [Wire::Anthropic, Wire::Responses] {
        let world = World::new();
        let agent = world.agent(wire).tool(search()).tool(lookup().0).max_server_tool_requests(3).build().unwrap();
        greedy(&world, false);

        let run = world.say(&agent, "Go.").await;

        assert_eq!(
            (world.fake.usage().searches(), run.report.status(), run.report.text()),
            (3, Status::Done, "Enough.")
        );
        let caps: Vec<_> = world.fake.requests().iter().map(|request| request.search_cap()).collect();
        assert_eq!(caps, [Some(3), Some(1), None], "{wire:?}");
        assert_eq!((run.problems(), run.each("session.error", "fatal")), (json!(["limit_reached"]), json!([false])));
        world.say(&agent, "Again.").await;
        assert_eq!(world.fake.usage().searches(), 6);
    }
}

#[tokio::test]
async fn signed_thinking_freezes_the_tools_so_the_overshoot_is_at_most_one_cap() {
    let world = World::new();
    let agent =
        world.agent(Wire::Anthropic).tool(search()).tool(lookup().0).max_server_tool_requests(3).build().unwrap();
    greedy(&world, true);

    let runs = [world.say(&agent, "Go.").await, world.say(&agent, "Again.").await];

    assert!(world.fake.requests().iter().all(|request| request.body()["tools"] == world.request(0).body()["tools"]));
    assert!(world.last_request().tools_disabled());
    for run in runs {
        assert_eq!(run.report.usage().server_tool_requests["web_search"], 4);
        assert_eq!((run.report.text(), run.problems()), ("Enough.", json!(["limit_reached"])));
    }
}

#[tokio::test]
async fn a_provider_with_no_cap_is_stopped_at_the_next_request() {
    let world = World::new();
    let agent = world.agent(Wire::Google).tool(search()).tool(lookup().0).max_server_tool_requests(1).build().unwrap();
    greedy(&world, false);

    let run = world.say(&agent, "Go.").await;

    assert_eq!((world.fake.usage().searches(), run.report.text()), (2, "Enough."));
}

#[tokio::test]
async fn a_limit_never_raises_the_users_own_cap() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(search().option("maxUses", json!(2))).max_server_tool_requests(9);
    world.fake.push(Reply::say("Done."));

    world.say(&agent.build().unwrap(), "Go.").await;

    assert_eq!(world.last_request().search_cap(), Some(2));
}
