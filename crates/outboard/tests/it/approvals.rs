//! Policies, and calls that wait for a decision.

use std::sync::atomic::Ordering::SeqCst;

use outboard::{Decision, ErrorKind, Permission, Policy, ProviderTool, Status};
use outboard_testkit::{Reply, Wire};
use serde_json::json;

use crate::harness::*;

fn calls(ids: &[&str]) -> Reply {
    ids.iter().fold(Reply::new(), |reply, id| reply.call("lookup", json!({"id": id})))
}

#[tokio::test]
async fn a_pending_call_is_stored_data_and_a_decision_counts_once() {
    for wire in WIRES {
        let world = World::new();
        let (tool, runs) = lookup();
        let agent = world.agent(wire).tool(tool).policy(Policy::new(Permission::Allow).ask("lookup")).build().unwrap();
        world.fake.script([calls(&["A", "B"]).usage(10, 1), Reply::say("Done.").usage(20, 2)]);

        let asked = world.say(&agent, "Go.").await;
        let pending = world.session(&agent).pending().await.unwrap();
        assert_eq!(
            (asked.report.status(), asked.report.pending(), runs.load(SeqCst)),
            (Status::Waiting, &pending[..], 0)
        );

        let half = watch(world.session(&agent).resume().approve(&pending[0].call_id)).await;
        assert_eq!(
            (half.report.status(), half.report.pending(), runs.load(SeqCst)),
            (Status::Waiting, &pending[1..], 1)
        );

        let stale = world.session(&agent).resume().deny(&pending[1].call_id).approve(&pending[0].call_id).await;
        assert_eq!(stale.unwrap_err().kind(), ErrorKind::Usage);

        world.session(&agent).decide(&pending[1].call_id, Decision::Deny, Some("too costly".into())).await.unwrap();
        let done = watch(world.session(&agent).resume()).await;
        assert_eq!(done.each("tool.call.completed", "errorKind"), json!(["denied"]));
        assert_eq!((done.report.usage().input_tokens, runs.load(SeqCst)), (Some(30), 1));
        assert!(world.last_request().raw().contains("denied: too costly"), "{wire:?}");
        assert_eq!(world.session(&agent).resume().await.unwrap_err().kind(), ErrorKind::Usage);
    }
}

#[tokio::test]
async fn a_hook_decides_each_of_our_calls_and_no_hosted_one() {
    let world = World::new();
    let (tool, runs) = lookup();
    let policy = Policy::new(Permission::Deny).hook(|call| async move {
        match call.input.to_value()["id"].as_str().unwrap() {
            "allow" => Permission::Allow,
            "ask" => Permission::Ask,
            "deny" => Permission::Deny,
            other => panic!("no rule for {other}"),
        }
    });
    let agent = world.agent(Wire::Anthropic).tool(search()).tool(tool).policy(policy).build().unwrap();
    let reply = ["allow", "ask", "deny", "other"]
        .iter()
        .fold(Reply::new().search("rust", &[PAGE]), |reply, id| reply.call("lookup", json!({"id": id})));
    world.fake.push(reply);

    let run = world.say(&agent, "Go.").await;

    assert_eq!(run.each("tool.call.pending", "input"), json!([{"id": "ask"}]));
    assert_eq!(run.each("tool.call.completed", "errorKind"), json!([null, "denied", "denied", null]));
    assert_eq!(runs.load(SeqCst), 1);
}

#[tokio::test]
async fn a_hosted_mcp_call_that_asks_first_goes_through_the_same_flow() {
    for decision in [Some(Decision::Approve), Some(Decision::Deny), None] {
        let world = World::new();
        let server = json!({"type": "mcp", "server_label": "bank", "server_url": "https://example.com/mcp"});
        let agent = world.agent(Wire::Responses).tool(ProviderTool::new(server)).build().unwrap();
        world.fake.script([Reply::new().mcp_approval("bank", "pay", json!({"sum": 5})), Reply::say("Done.")]);

        let asked = world.say(&agent, "Pay.").await;
        let [call] = asked.report.pending() else { panic!("{:?}", asked.report) };
        let turn = match decision {
            Some(decision) => world.session(&agent).resume().decide(&call.call_id, decision, None),
            None => world.session(&agent).send("Never mind."),
        };
        let done = watch(turn).await;

        assert_eq!((call.server.as_deref(), &*call.name, call.input.get()), (Some("bank"), "pay", r#"{"sum":5}"#));
        let is_approved = decision == Some(Decision::Approve);
        let request = world.last_request();
        let answer =
            request.body()["input"].as_array().unwrap().iter().find(|it| it["type"] == "mcp_approval_response");
        assert_eq!(answer.unwrap()["approve"], is_approved);
        assert_eq!(request.raw().matches(r#""type":"mcp_approval_request""#).count(), 1);
        assert_eq!(done.of("tool.call.started").len(), usize::from(is_approved));
        assert!(world.session(&agent).decide(&call.call_id, Decision::Approve, None).await.is_err());
    }
}

#[tokio::test]
async fn a_session_that_was_never_used_has_nothing_pending_and_is_not_created() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).build().unwrap();
    assert_eq!(world.session(&agent).pending().await.unwrap(), []);
    assert!(world.store.info("s").await.unwrap().is_none());
}

#[tokio::test]
async fn a_hook_sees_the_session_and_its_metadata() {
    let world = World::new();
    let (tool, runs) = lookup();
    let policy = Policy::default().hook_with_context(|call, context| async move {
        assert_eq!(context.call_id(), call.call_id);
        let is_owner = context.metadata().get("owns").is_some_and(|owned| owned == context.session());
        if is_owner { Permission::Allow } else { Permission::Ask }
    });
    let agent = world.agent(Wire::Anthropic).tool(tool).policy(policy).build().unwrap();
    world.fake.script([calls(&["A"]), Reply::say("Done."), calls(&["A"])]);

    for (id, status) in [("mine", Status::Done), ("theirs", Status::Waiting)] {
        world.store.create(id, "agent", [("owns".into(), "mine".into())].into()).await.unwrap();
        assert_eq!(agent.session(id, &world.store).send("Go.").await.unwrap().status(), status);
    }
    assert_eq!(runs.load(SeqCst), 1);
}

#[tokio::test]
async fn approving_an_imported_call_does_not_get_past_a_policy_that_denies_it() {
    for (permission, expected_runs) in [(Permission::Deny, 0), (Permission::Ask, 1), (Permission::Allow, 1)] {
        let world = World::new();
        let (tool, runs) = lookup();
        let with = |permission| {
            world.agent(Wire::Anthropic).tool(tool.clone()).policy(Policy::new(permission)).build().unwrap()
        };
        world.fake.script([calls(&["A"]), Reply::say("Done.")]);
        world.say(&with(Permission::Ask), "Go.").await;
        let conversation = world.session(&with(Permission::Ask)).export().await.unwrap();

        let copy = with(permission).session("copy", &world.store);
        copy.import(&conversation).await.unwrap();
        let call_id = copy.pending().await.unwrap().remove(0).call_id;
        let done = watch(copy.resume().approve(call_id)).await;

        assert_eq!((done.report.status(), runs.load(SeqCst)), (Status::Done, expected_runs), "{permission:?}");
    }
}
