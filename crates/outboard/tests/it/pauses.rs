//! Hosted calls that outlive one response.

use futures_util::TryStreamExt;
use outboard::{CostStatus, EventKind, Status};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use crate::harness::*;

/// Each message of an Anthropic request as its role and the types of its blocks.
fn outline(request: &outboard_testkit::Request) -> Vec<String> {
    let describe = |message: &Value| {
        let kinds: Vec<_> =
            message["content"].as_array().unwrap().iter().map(|b| b["type"].as_str().unwrap()).collect();
        format!("{}: {}", message["role"].as_str().unwrap(), kinds.join(" "))
    };
    request.body()["messages"].as_array().unwrap().iter().map(describe).collect()
}

#[tokio::test]
async fn a_pause_is_resumed_as_it_stands_and_the_caller_sees_one_turn() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(search()).build().unwrap();
    world.fake.script([Reply::say("# News\n").open_search("rust").pause(), Reply::say("It is out.")]);

    let run = world.say(&agent, "News?").await;

    assert_eq!(outline(&world.request(1)), ["user: text", "assistant: text server_tool_use"]);
    assert_eq!(world.request(1).body()["tools"], world.request(0).body()["tools"]);
    assert_eq!(run.each("turn.completed", "status"), json!(["done"]));
    assert_eq!(run.each("tool.call.completed", "isError"), json!([false]));
    assert_eq!(run.report.text(), "# News\n\nIt is out.");
}

#[tokio::test]
async fn a_chain_of_pauses_sums_what_was_reported_and_marks_the_gap() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(search()).build().unwrap();
    let paused = |text: &str| Reply::say(text).search(text, &[PAGE]).pause();
    world.fake.script([
        paused("a").usage(10, 1),
        paused("b").no_usage(),
        paused("c").usage(20, 2),
        Reply::say("d").usage(30, 3),
    ]);

    let report = world.say(&agent, "Go.").await.report;

    assert_eq!(report.text(), "a\n\nb\n\nc\n\nd");
    assert_eq!((report.usage().input_tokens, report.usage().output_tokens), (Some(60), Some(6)));
    assert_eq!(report.cost().status, CostStatus::Partial);
    assert_eq!(report.trips()[1].usage.input_tokens, None);
}

#[tokio::test]
async fn endless_pauses_end_as_a_limit_and_the_session_goes_on() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(search()).max_steps(3).build().unwrap();
    world.fake.script((0..3).map(|_| Reply::new().open_search("more").pause()));

    let run = world.say(&agent, "Go.").await;

    assert_eq!((run.report.status(), run.problems()), (Status::Limit, json!(["limit_reached"])));
    assert_eq!(run.each("tool.call.completed", "errorKind"), json!([null, null, "interrupted"]));
    world.fake.push(Reply::say("Fine."));
    assert_eq!(world.say(&agent, "Stop.").await.report.status(), Status::Done);
}

#[tokio::test]
async fn a_refused_resume_is_tried_without_the_unanswered_call() {
    let refusal = || {
        let said = "`web_search` tool use with id `srvtoolu_1` was found without a corresponding `web_search_tool_result` block";
        Reply::error(400, said)
    };
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(search()).build().unwrap();
    let paused = Reply::new().search("first", &[PAGE]).open_search("second").pause();
    world.fake.script([paused, refusal(), Reply::say("Done.")]);

    let run = world.say(&agent, "Go.").await;

    assert_eq!((run.report.status(), run.problems()), (Status::Done, json!(["history_repaired"])));
    assert_eq!(outline(&world.request(2))[1], "assistant: server_tool_use web_search_tool_result");
    assert_eq!(run.each("tool.call.completed", "errorKind"), json!([null, "interrupted"]));
}

#[tokio::test]
async fn a_late_result_is_matched_by_id_and_its_pair_stays_split_on_later_turns() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(search()).tool(lookup().0).build().unwrap();
    world.fake.script([
        Reply::new().open_search("rust").call("lookup", json!({})),
        Reply::say("Both."),
        Reply::say("Yes."),
    ]);

    let run = world.say(&agent, "Go.").await;
    world.say(&agent, "Sure?").await;

    assert_eq!(run.each("tool.call.completed", "name"), json!(["lookup", "web_search"]));
    let expected = [
        "user: text",
        "assistant: server_tool_use tool_use",
        "user: tool_result",
        "assistant: web_search_tool_result text",
        "user: text",
    ];
    assert_eq!(outline(&world.request(1)), expected[..3]);
    assert_eq!(outline(&world.request(2)), expected);
}

#[tokio::test]
async fn no_message_gets_in_while_a_hosted_call_is_open() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(search()).tool(lookup().0).build().unwrap();
    world.fake.script([Reply::new().open_search("rust").call("lookup", json!({})), Reply::say("Both.")]);

    let mut turn = world.session(&agent).send("Go.");
    while !matches!(turn.try_next().await.unwrap().unwrap().kind, EventKind::RequestCompleted(_)) {}
    let intruder = world.session(&agent).send("Also this.").await.unwrap_err();
    turn.await.unwrap();

    assert_eq!(intruder.kind(), outboard::ErrorKind::Busy);
    assert_eq!(outline(&world.last_request())[2..], ["user: tool_result"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_between_call_and_result_leaves_the_call_off_the_wire() {
    for wire in [Wire::Anthropic, Wire::Responses] {
        let world = World::new();
        let agent = world.agent(wire).tool(search()).build().unwrap();
        let slow =
            Reply::new().search("forgotten query", &[PAGE]).text("Never.").pace(std::time::Duration::from_secs(1));
        world.fake.script([slow, Reply::say("Hello.")]);

        let mut turn = world.session(&agent).send("Go.");
        while !matches!(turn.try_next().await.unwrap().unwrap().kind, EventKind::CallStarted(_)) {}
        turn.canceller().cancel();
        let cancelled = watch(turn).await;
        let next = world.say(&agent, "Hello?").await;

        assert_eq!(cancelled.report.status(), Status::Cancelled);
        assert_eq!(cancelled.of("tool.call.completed").len(), 1);
        assert_eq!(cancelled.report.cost().missing.first().unwrap(), "an attempt that broke off");
        assert_eq!(next.report.status(), Status::Done);
        assert!(
            ["server_tool_use", "web_search_call"]
                .iter()
                .all(|kind| !world.last_request().raw().contains(&format!("{kind:?}")))
        );
    }
}

#[tokio::test]
async fn a_new_message_closes_suspended_code_and_its_calls() {
    for (wire, tool) in [
        (Wire::Anthropic, json!({"type": "code_execution_20260120", "name": "code_execution"})),
        (Wire::Responses, json!({"type": "programmatic_tool_calling"})),
    ] {
        let world = World::new();
        let policy = outboard::Policy::new(outboard::Permission::Ask);
        let agent = world.agent(wire).tool(outboard::ProviderTool::new(tool)).tool(lookup().0).policy(policy);
        let agent = agent.build().unwrap();
        world.fake.script([Reply::new().thinking("Hm.").programmatic_call("lookup", json!({})), Reply::say("Hello.")]);

        assert_eq!(world.say(&agent, "Go.").await.report.status(), Status::Waiting);
        let next = world.say(&agent, "Never mind.").await;

        assert_eq!(next.each("tool.call.completed", "errorKind"), json!(["denied", "interrupted"]), "{wire:?}");
        assert_eq!(next.each("turn.completed", "status"), json!(["cancelled", "done"]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_paused_turn_never_falls_back_and_can_be_resumed_later() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).fallback(world.model(Wire::Responses)).tool(search()).build().unwrap();
    world.fake.push(Reply::new().open_search("rust").pause()).script((0..3).map(|_| Reply::error(529, "Overloaded")));

    let failed = world.say(&agent, "Go.").await;
    world.fake.push(Reply::say("Found."));
    let resumed = watch(world.session(&agent).resume()).await;

    assert_eq!(failed.each("model.request.failed", "next"), json!(["retry", "retry", "stop"]));
    assert!(world.fake.requests().iter().all(|request| request.wire() == Wire::Anthropic));
    assert_eq!(resumed.each("tool.call.completed", "isError"), json!([false]));
    assert_eq!((resumed.report.status(), resumed.report.trips().len()), (Status::Done, 2));
}
