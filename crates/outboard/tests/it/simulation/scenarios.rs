//! The shortest form of each schedule that has broken a conversation.

use outboard::{Agent, AgentBuilder, Compaction, Model, Output, Policy, ProviderTool, Status, Tool};
use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::{
    fixtures::plain,
    harness::{PAGE, World, lookup, search, watch},
};

/// A model that binds its thinking to all that came before.
fn claude(world: &World) -> AgentBuilder {
    Agent::builder().model(world.connect(Model::new("anthropic/claude-fable-5-2"), ""))
}

fn code() -> ProviderTool {
    ProviderTool::preset("code_execution")
}

fn returning(output: fn() -> Output) -> Tool {
    let tool = Tool::new("lookup", "Finds an order.", move |_: Value| async move { Ok::<_, String>(output()) });
    tool.input(json!({"type": "object"}))
}

fn last_result(world: &World) -> Value {
    world.last_request().body()["messages"].as_array().unwrap().last().unwrap()["content"][0].clone()
}

#[tokio::test]
async fn an_error_with_no_message_is_given_one() {
    let world = World::new();
    let agent = claude(&world).tool(returning(|| Output::error(""))).build().unwrap();
    world.fake.script([Reply::new().call("lookup", json!({})), Reply::say("It failed.")]);

    assert_eq!(world.say(&agent, "Look.").await.report.status(), Status::Done);
    assert_eq!(last_result(&world)["content"], "The tool failed.");
}

#[tokio::test]
async fn hosted_code_gets_only_the_text_of_a_result() {
    let world = World::new();
    let chart = returning(|| Output::text("A chart.").image("image/png", b"png"));
    let agent = claude(&world).tool(code()).tool(chart).build().unwrap();
    world.fake.script([Reply::new().programmatic_call("lookup", json!({})), Reply::say("Done.")]);

    assert_eq!(world.say(&agent, "Plot.").await.report.status(), Status::Done);
    assert!(last_result(&world)["content"].as_str().unwrap().starts_with("A chart."));
}

#[tokio::test]
async fn an_open_search_does_not_bring_back_the_container_of_a_removed_tool() {
    let world = World::new();
    world.fake.script([Reply::new().code("1", "1").text("One."), Reply::new().open_search("a"), Reply::say("Two.")]);
    world.say(&claude(&world).tool(code()).build().unwrap(), "Count.").await;

    let run = world.say(&claude(&world).tool(search()).build().unwrap(), "Search.").await;

    assert_eq!(run.report.text(), "Two.");
    assert!(world.last_request().body().get("container").is_none());
}

#[tokio::test]
async fn an_open_call_whose_tool_was_removed_is_given_up_before_sending() {
    let world = World::new();
    let agent = claude(&world).tool(lookup().0).policy(Policy::default().ask("lookup"));
    world.fake.script([Reply::new().open_search("a").call("lookup", json!({})), Reply::say("Done.")]);
    let waiting = world.say(&agent.clone().tool(search()).build().unwrap(), "Look.").await;

    let session = world.session(&agent.build().unwrap());
    let run = watch(session.resume().approve(&waiting.report.pending()[0].call_id)).await;

    assert_eq!(run.report.status(), Status::Done);
    assert_eq!(run.each("tool.call.completed", "errorKind"), json!([null, "interrupted"]));
}

#[tokio::test]
async fn a_citation_goes_back_only_while_its_search_does() {
    let world = World::new();
    let model = world.connect(Model::new("anthropic/claude-fable-5-2").context_window(1_000), "");
    let agent = Agent::builder().model(model).compaction(Compaction::Drop).tool(search()).build().unwrap();
    world.fake.script([
        Reply::new().search("a", &[PAGE]).text("Found.").usage(600, 1),
        Reply::new().cited("It says so.", PAGE.0, PAGE.1).usage(700, 1),
        Reply::say("Yes.").usage(950, 1),
        Reply::say("Yes."),
    ]);

    for text in [&"Search. ".repeat(300), "What does it say?", "Sure?", "Quite sure?"] {
        assert_eq!(world.say(&agent, text).await.report.status(), Status::Done);
    }

    assert!(world.request(2).raw().contains("encrypted_index"));
    let trimmed = world.request(3);
    assert!(trimmed.raw().contains("It says so.") && !trimmed.raw().contains("encrypted_"));
}

#[tokio::test]
async fn a_history_that_still_overflows_after_a_cut_is_cut_again() {
    let world = World::new();
    let agent = claude(&world).build().unwrap();
    let overflow = || Reply::error(400, "prompt is too long: 1001 tokens > 1000 maximum");
    world.fake.script((0..6).map(|_| Reply::say("Yes."))).script([overflow(), overflow(), Reply::say("It fits.")]);
    for _ in 0..6 {
        world.say(&agent, "Well?").await;
    }

    let run = world.say(&agent, "And?").await;

    assert_eq!(run.report.text(), "It fits.");
    assert_eq!(run.problems(), json!(["history_repaired", "history_repaired"]));
}

#[tokio::test]
async fn code_that_runs_with_no_tool_declared_for_it_is_resumed_in_its_container() {
    let code = json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "code_execution", "input": {"code": "1"}});
    let caller = json!({"type": "code_execution_20260120", "tool_id": "srvtoolu_1"});
    let call = json!({"type": "tool_use", "id": "toolu_1", "name": "lookup", "input": {}, "caller": caller});
    let first = json!({"content": [code, call], "container": {"id": "container_1"}, "stop_reason": "tool_use"});
    let world = World::new();
    world.fake.strict(false).script([plain(first), Reply::say("Shipped.")]);
    let agent = claude(&world).tool(lookup().0).build().unwrap();

    world.say(&agent, "Look.").await;

    let resumed = world.request(1).body().clone();
    assert_eq!((&resumed["container"], &resumed["messages"][1]["content"][0]), (&json!("container_1"), &code));
}

#[tokio::test]
async fn a_container_that_the_tools_turn_out_not_to_need_is_dropped() {
    let first = json!({"content": [{"type": "text", "text": "Hi."}], "container": {"id": "container_1"}, "stop_reason": "end_turn"});
    let mut world = World::new();
    world.expected_rejections = 1;
    world.fake.script([plain(first), Reply::say("Yes."), Reply::say("Still.")]);
    let agent = claude(&world).tool(lookup().0).build().unwrap();

    world.say(&agent, "Hello.").await;
    let (second, third) = (world.say(&agent, "Sure?").await, world.say(&agent, "Still?").await);

    assert_eq!((second.report.text(), second.problems()), ("Yes.", json!(["history_repaired"])));
    assert_eq!((third.report.text(), third.problems()), ("Still.", json!([])));
}
