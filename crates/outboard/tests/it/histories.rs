//! Changes to a stored history: undo, retry, fork and import.

use std::sync::atomic::Ordering::SeqCst;

use outboard::{Agent, Attachment, ErrorKind, Input, Message, Permission, Policy, Session, SessionLog, Status, Usd};
use outboard_testkit::{Reply, Wire};
use serde_json::json;

use crate::harness::*;

async fn texts(session: &Session) -> Vec<String> {
    session.export().await.unwrap().messages.iter().map(Message::text).collect()
}

async fn two_turns(world: &World, wire: Wire) -> Agent {
    let agent = world.agent(wire).build().unwrap();
    world.fake.script(["One.", "Two."].map(|text| Reply::new().thinking("Hm.").text(text).usage(10, 1)));
    world.say(&agent, "First?").await;
    world.say(&agent, "Second?").await;
    agent
}

#[tokio::test]
async fn an_undone_turn_leaves_the_conversation_and_stays_in_the_log_and_the_bill() {
    for wire in WIRES {
        let world = World::new();
        let agent = two_turns(&world, wire).await;
        world.fake.push(Reply::say("Three.").usage(10, 1));

        let events = world.session(&agent).undo().await.unwrap();
        let run = world.say(&agent, "Third?").await;

        assert_eq!(events.iter().map(|it| (it.kind.name(), it.turn)).collect::<Vec<_>>(), [("turn.undone", 2)]);
        assert_eq!(run.each("user.message", "turn"), json!([3]));
        assert_eq!(texts(&world.session(&agent)).await, ["First?", "One.", "Third?", "Three."]);
        assert!(!world.last_request().raw().contains("Second?"), "{wire:?}");
        let info = world.store.info("s").await.unwrap().unwrap();
        assert_eq!((info.turns, info.usage.input_tokens), (2, Some(30)));
    }
}

#[tokio::test]
async fn there_must_be_a_turn_to_undo_or_retry() {
    let world = World::new();
    let session = world.session(&world.agent(Wire::Chat).build().unwrap());
    assert_eq!(session.undo().await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(session.retry().await.unwrap_err().kind(), ErrorKind::NotFound);

    world.fake.push(Reply::say("One."));
    session.send("First?").await.unwrap();
    session.undo().await.unwrap();

    assert_eq!(session.undo().await.unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(session.retry().await.unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(session.resume().await.unwrap_err().kind(), ErrorKind::Usage);
}

#[tokio::test]
async fn the_pending_call_of_an_undone_turn_can_never_run() {
    let (world, (tool, runs)) = (World::new(), lookup());
    let agent = world.agent(Wire::Anthropic).tool(tool).policy(Policy::new(Permission::Ask)).build().unwrap();
    world.fake.push(Reply::new().call("lookup", json!({})));
    let id = world.say(&agent, "Go.").await.report.pending()[0].call_id.clone();

    world.session(&agent).undo().await.unwrap();

    assert_eq!(world.session(&agent).pending().await.unwrap(), []);
    assert!(world.session(&agent).resume().approve(id).await.is_err());
    assert_eq!(runs.load(SeqCst), 0);
}

#[tokio::test]
async fn a_retry_asks_the_same_message_with_its_files_of_any_model() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).build().unwrap();
    world.fake.script(["One.", "Again.", "Elsewhere."].map(Reply::say));
    let message = Input::new("First?").file(Attachment::new("notes.txt", "Attached words."));
    world.session(&agent).send(message).await.unwrap();

    assert_eq!(world.session(&agent).retry().await.unwrap().text(), "Again.");
    assert_eq!(world.request(0).raw(), world.request(1).raw());

    let other = world.session(&world.agent(Wire::Ollama).build().unwrap());
    other.retry().await.unwrap();
    assert!(world.last_request().raw().contains("Attached words."));
    assert_eq!(texts(&other).await, ["First?", "Elsewhere."]);
}

#[tokio::test]
async fn a_fork_has_spent_nothing_and_goes_its_own_way() {
    let world = World::new();
    let session = world.session(&two_turns(&world, Wire::Anthropic).await);
    world.fake.push(Reply::say("Other."));

    let fork = session.fork("fork", Some(1)).await.unwrap();
    let info = world.store.info("fork").await.unwrap().unwrap();
    assert_eq!((info.turns, info.status, info.cost.usd.unwrap_or_default()), (1, Some(Status::Done), Usd::ZERO));

    fork.send("Second?").await.unwrap();
    assert_eq!(world.request(1).raw(), world.request(2).raw());
    assert_eq!(texts(&fork).await, ["First?", "One.", "Second?", "Other."]);
    assert_eq!(texts(&session).await, ["First?", "One.", "Second?", "Two."]);
}

#[tokio::test]
async fn a_fork_or_an_import_never_writes_over_a_session() {
    let world = World::new();
    let session = world.session(&two_turns(&world, Wire::Chat).await);
    let (conversation, log) = (session.export().await.unwrap(), world.store.events("s", 0).await.unwrap());

    assert_eq!(session.import(&conversation).await.unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(session.fork("s", None).await.unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(session.fork("fork", Some(3)).await.unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(SessionLog::new(&world.store, "none").fork("fork", None).await.unwrap_err().kind(), ErrorKind::NotFound);

    assert_eq!(world.store.events("s", 0).await.unwrap(), log);
    assert!(world.store.info("fork").await.unwrap().is_none());
}

#[tokio::test]
async fn a_turn_that_was_refused_on_grounds_of_policy_stays_out_after_an_import() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).build().unwrap();
    world.fake.script([Reply::new().stop(outboard_testkit::Stop::Refusal), Reply::say("Fine.")]);
    world.say(&agent, "Something forbidden.").await;

    let copy = agent.session("copy", &world.store);
    copy.import(&world.session(&agent).export().await.unwrap()).await.unwrap();
    copy.send("Hello.").await.unwrap();

    assert!(!world.last_request().raw().contains("forbidden"));
}

#[tokio::test]
async fn an_edit_that_ends_a_waiting_turn_ends_its_open_hosted_call() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(search()).tool(lookup().0).policy(Policy::new(Permission::Ask));
    let agent = agent.build().unwrap();
    world.fake.push(Reply::new().text("Wait.").open_search("later").call("lookup", json!({})));
    let mut conversation = world.say(&agent, "Go.").await.report.conversation();
    conversation.messages[1].parts.pop();

    let events = agent.session("copy", &world.store).import(&conversation).await.unwrap();

    let count = |name| events.iter().filter(|event| event.kind.name() == name).count();
    assert_eq!((count("tool.call.started"), count("tool.call.completed")), (1, 1));
}

#[tokio::test]
async fn a_refusal_on_grounds_of_policy_takes_no_other_turn_with_it_after_an_edit() {
    for removed in [2, 4] {
        let world = World::new();
        let agent = world.agent(Wire::Anthropic).build().unwrap();
        let refusal = Reply::say("No.").stop(outboard_testkit::Stop::Refusal);
        world.fake.script([Reply::say("One."), refusal, Reply::say("Three."), Reply::say("Fine.")]);
        for text in ["First?", "Something forbidden.", "Third?"] {
            world.say(&agent, text).await;
        }
        let mut messages = world.session(&agent).export().await.unwrap().messages;

        assert_eq!(messages.remove(removed).role, outboard::Role::User);
        messages.push(Message::user("Hello."));
        agent.run(messages).await.unwrap();

        let sent = world.last_request();
        assert!(
            ["First?", "Three."].iter().all(|text| sent.raw().contains(text)) && !sent.raw().contains("forbidden"),
            "{removed}"
        );
    }
}
