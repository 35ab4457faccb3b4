//! Tools that the caller runs: their calls wait in the log for a result.

use std::sync::atomic::Ordering::SeqCst;

use outboard::{
    Agent, AgentBuilder, Decision, ErrorKind, Handler, Output, Policy, ProviderTool, Status, Tool,
    event::{CallPending, Needs},
};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use crate::harness::*;

fn locating(world: &World, wire: Wire) -> AgentBuilder {
    let input = json!({"type": "object", "properties": {"who": {"type": "string"}}, "required": ["who"]});
    world.agent(wire).tool(Tool::run_by_caller("locate", "Finds a person.").input(input).action("Locating"))
}

fn locate(people: &[&str]) -> Reply {
    people.iter().fold(Reply::new(), |reply, who| reply.call("locate", json!({"who": who})))
}

/// Sends a message, and returns the ids of the calls that wait.
async fn ask(world: &World, agent: &Agent) -> Vec<String> {
    let run = world.say(agent, "Go.").await;
    assert_eq!(run.report.status(), Status::Waiting);
    run.report.pending().iter().map(|call| call.call_id.clone()).collect()
}

#[tokio::test]
async fn results_come_one_at_a_time_from_any_process_beside_local_calls() {
    for wire in WIRES {
        let world = World::new();
        let (local, runs) = lookup();
        let agent = locating(&world, wire).tool(local).build().unwrap();
        world.fake.script([locate(&["Ada", "Bo", "Cy"]).call("lookup", json!({})), Reply::say("Done.")]);

        let asked = world.say(&agent, "Go.").await;
        assert_eq!(asked.each("tool.call.pending", "needs"), json!(["result", "result", "result"]));
        assert_eq!(asked.each("tool.call.started", "name"), json!(["lookup"]));
        let ids: Vec<_> = asked.report.pending().iter().map(|call| &call.call_id).collect();

        let first = watch(world.session(&agent).resume().result(ids[2], "in Lisbon")).await;
        assert_eq!((first.report.status(), first.report.pending().len()), (Status::Waiting, 2));
        assert_eq!(first.each("tool.call.started", "action"), json!(["Locating"]));
        assert_eq!(first.each("tool.call.completed", "output"), json!(["in Lisbon"]));
        assert!(first.of("tool.call.pending").is_empty());

        world.session(&agent).answer(ids[0], Output::json(json!({"city": "Porto"}))).await.unwrap();
        assert_eq!(world.fake.requests().len(), 1);
        let done = watch(world.session(&agent).resume().result(ids[1], Output::error("no signal"))).await;

        assert_eq!(done.each("tool.call.completed", "errorKind"), json!(["failed"]));
        assert_eq!((done.report.text(), runs.load(SeqCst)), ("Done.", 1));
        let sent = world.last_request();
        let places = ["Porto", "no signal", "in Lisbon", "shipped"].map(|text| sent.raw().find(text).unwrap());
        assert!(places.is_sorted(), "{wire:?}: results go back in the order of their calls");
    }
}

#[tokio::test]
async fn a_wrong_answer_changes_nothing_and_takes_the_others_with_it() {
    let world = World::new();
    let agent = locating(&world, Wire::Anthropic).tool(lookup().0).policy(Policy::default().ask("lookup"));
    let agent = agent.build().unwrap();
    world.fake.push(locate(&["Ada", "Bo"]).call("lookup", json!({})));
    let [ada, bo, order] = &ask(&world, &agent).await[..] else { panic!("three calls wait") };
    let session = world.session(&agent);
    session.answer(bo, Output::text("here")).await.unwrap();
    let before = session.pending().await.unwrap();

    for (turn, words) in [
        (session.resume().result(ada, "a").result(bo, "again"), "is not waiting for a result"),
        (session.resume().result(ada, "a").result(ada, "b"), "is not waiting for a result"),
        (session.resume().result(ada, "a").result("nobody", "b"), "is not waiting for a result"),
        (session.resume().result(ada, "a").result(order, "b"), "needs a decision, not a result"),
        (session.resume().approve(order).approve(ada), "needs a result, not an approval"),
        (session.resume().result(ada, "x".repeat(16 << 20)), "larger than the limit of 16 MiB"),
    ] {
        let error = turn.await.unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(words), "{error}");
        assert_eq!(world.session(&agent).pending().await.unwrap(), before);
    }
    assert_eq!(session.answer(bo, Output::text("again")).await.unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(session.decide(ada, Decision::Approve, None).await.unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(world.session(&agent).pending().await.unwrap(), before);
}

#[tokio::test]
async fn the_input_is_checked_and_the_policy_asked_before_the_caller_is() {
    let world = World::new();
    let agent = locating(&world, Wire::Responses).policy(Policy::default().ask("locate")).build().unwrap();
    world.fake.script([locate(&["Ada", "Bo"]).call("locate", json!({"who": 7})), Reply::say("Done.")]);

    let asked = world.say(&agent, "Go.").await;
    assert_eq!(asked.each("tool.call.completed", "errorKind"), json!(["invalid"]));
    assert_eq!(asked.each("tool.call.pending", "needs"), json!(["decision", "decision"]));
    let [ada, bo] = asked.report.pending() else { panic!("two calls wait") };

    let approved = watch(world.session(&agent).resume().approve(&ada.call_id).approve(&bo.call_id)).await;
    assert_eq!(approved.each("tool.call.pending", "needs"), json!(["result", "result"]));
    assert_eq!((approved.report.status(), approved.of("tool.call.started").len()), (Status::Waiting, 0));

    let done = watch(world.session(&agent).resume().result(&ada.call_id, "Porto").deny(&bo.call_id)).await;
    assert_eq!(done.each("tool.call.completed", "errorKind"), json!([null, "denied"]));
    assert_eq!(done.report.status(), Status::Done);
}

#[tokio::test]
async fn a_denying_policy_keeps_a_call_from_the_caller() {
    let world = World::new();
    let agent = locating(&world, Wire::Chat).policy(Policy::default().deny("locate")).build().unwrap();
    world.fake.script([locate(&["Ada"]), Reply::say("Done.")]);

    let run = world.say(&agent, "Go.").await;

    assert_eq!(run.each("tool.call.completed", "errorKind"), json!(["denied"]));
    assert!(run.of("tool.call.pending").is_empty());
}

#[tokio::test]
async fn a_new_message_or_a_cancel_says_that_the_caller_never_answered() {
    for (wire, cancels) in WIRES.into_iter().flat_map(|wire| [(wire, false), (wire, true)]) {
        let world = World::new();
        let agent = locating(&world, wire).build().unwrap();
        world.fake.script([locate(&["Ada"]), Reply::say("Fine.")]);
        let ids = ask(&world, &agent).await;

        let turn = if cancels { world.session(&agent).resume() } else { world.session(&agent).send("Never mind.") };
        if cancels {
            turn.canceller().cancel();
        }
        let closed = watch(turn).await;
        assert_eq!(closed.each("tool.call.completed", "errorKind"), json!(["interrupted"]));
        assert!(closed.of("tool.call.decided").is_empty());
        let late = world.session(&agent).answer(&ids[0], Output::text("Porto")).await;
        assert_eq!(late.unwrap_err().kind(), ErrorKind::Usage);

        if cancels {
            assert_eq!(world.session(&agent).resume().await.unwrap().status(), Status::Done);
        }
        assert!(world.last_request().raw().contains("The caller never answered"), "{wire:?}");
    }
}

#[tokio::test]
async fn a_provider_tools_result_keeps_its_image_and_its_cost() {
    let world = World::new();
    let bash = ProviderTool::new(json!({"type": "bash_20250124", "name": "bash"})).run_by_caller();
    let agent = world.agent(Wire::Anthropic).tool(bash).build().unwrap();
    world.fake.script([Reply::new().call("bash", json!({"command": "ls"})), Reply::say("Done.")]);
    let ids = ask(&world, &agent).await;

    let output = Output::text("a.png").image("image/png", b"pixels").cost("3".parse().unwrap());
    world.session(&agent).answer(&ids[0], output).await.unwrap();
    let report = world.session(&agent).resume().await.unwrap();

    assert_eq!(world.last_request().body()["messages"][2]["content"][0]["content"][1]["source"]["data"], "cGl4ZWxz");
    assert!(report.cost().usd >= Some("3".parse().unwrap()), "{:?}", report.cost());
}

#[tokio::test]
async fn a_fork_of_a_waiting_session_takes_a_result_of_its_own() {
    let world = World::new();
    let agent = locating(&world, Wire::Google).build().unwrap();
    world.fake.script([locate(&["Ada"]), Reply::say("Done.")]);
    ask(&world, &agent).await;

    let copy = world.session(&agent).fork("copy", None).await.unwrap();
    let call = copy.pending().await.unwrap().remove(0);
    assert_eq!(call.needs, Needs::Result);

    assert_eq!(copy.resume().result(call.call_id, "Porto").await.unwrap().status(), Status::Done);
    assert_eq!(world.session(&agent).pending().await.unwrap().len(), 1);
}

#[test]
fn a_tool_that_the_caller_cannot_run_is_refused_when_the_agent_is_built() {
    let bash = ProviderTool::new(json!({"type": "bash_20250124", "name": "bash"}));
    let handler = Handler::new(|_: Value| async { Ok::<_, String>("") });
    for tool in [bash.handler(handler), ProviderTool::preset("web_search"), ProviderTool::preset("kimi_search")] {
        let built = Agent::builder().model("anthropic/claude-opus-5").tool(tool.run_by_caller()).build();
        assert_eq!(built.unwrap_err().kind(), ErrorKind::Usage);
    }
}

#[test]
fn a_stored_call_with_no_needs_waits_for_a_decision() {
    let stored = r#"{"callId":"c","name":"f","tool":"f","executedBy":"application","input":{}}"#;
    assert_eq!(serde_json::from_str::<CallPending>(stored).unwrap().needs, Needs::Decision);
}

#[tokio::test]
async fn a_result_in_a_last_message_of_the_users_reaches_the_model() {
    use outboard::{
        Conversation, Message, Part, Role,
        message::{ToolCall, ToolResult},
    };

    let world = World::new();
    world.fake.push(Reply::say("You are in Lisbon."));
    let call = Message::new(Role::Assistant, [Part::ToolCall(ToolCall::new("call_1", "locate", json!({})))]);
    let result = Message::new(Role::User, [Part::ToolResult(ToolResult::text("call_1", "Lisbon"))]);
    let agent = world.agent(Wire::Anthropic).tool(Tool::run_by_caller("locate", "Finds the user.")).build().unwrap();

    agent.run(Conversation::from(vec![Message::user("Where am I?"), call, result])).await.unwrap();

    assert_eq!(world.last_request().body()["messages"][2]["content"][0]["content"], "Lisbon");
}

#[tokio::test]
async fn appended_messages_take_a_call_through_its_approval_to_its_result() {
    let world = World::new();
    let agent = locating(&world, Wire::Anthropic).policy(Policy::default().ask("locate")).build().unwrap();
    world.fake.script([locate(&["Ada"]), Reply::say("In Porto."), Reply::say("Yes.")]);
    let asked = agent.run("Where?").await.unwrap();
    let (id, mut conversation) = (&asked.pending()[0].call_id, asked.conversation());

    let approved = agent.stream(&conversation).approve(id).await.unwrap();
    assert_eq!(approved.pending()[0].needs, Needs::Result);
    conversation.messages.extend(approved.messages());
    let answered = agent.stream(&conversation).result(id, "at the port").await.unwrap();
    conversation.messages.extend(answered.messages().into_iter().chain([outboard::Message::user("Sure?")]));

    assert_eq!((answered.text(), agent.run(&conversation).await.unwrap().text()), ("In Porto.", "Yes."));
    assert!(world.last_request().raw().contains("at the port"));
}

#[tokio::test]
async fn a_fork_of_a_turn_that_waits_goes_on_with_that_turns_options() {
    let world = World::new();
    let agent = locating(&world, Wire::Anthropic).build().unwrap();
    world.fake.script([Reply::say("Hello."), locate(&["Ada"])]).respond_with(|_| Reply::say("À Porto."));
    world.say(&agent, "Hello.").await;
    let options = outboard::TurnOptions::new().system("Answer in French.");
    let asked = world.session(&agent).send("Where?").options(options).await.unwrap();

    let fork = world.session(&agent).fork("fork", None).await.unwrap();

    fork.resume().result(&asked.pending()[0].call_id, "Porto").await.unwrap();
    assert!(world.last_request().raw().contains("Answer in French."));
    fork.undo().await.unwrap();
    fork.retry().await.unwrap();
    assert!(!world.last_request().raw().contains("Answer in French."));
}
