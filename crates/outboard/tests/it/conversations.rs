//! A conversation as a value: given to a run, kept by the caller, edited and given back.

use std::sync::atomic::Ordering::SeqCst;

use outboard::{Conversation, ErrorKind, Message, Model, Part, Permission, Policy, ProviderTool, Role, Status};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use crate::harness::*;

/// Through a database that sorts keys, as PostgreSQL's `jsonb` does.
fn stored(conversation: &Conversation) -> Conversation {
    let mut json = serde_json::to_value(conversation).unwrap();
    json.sort_all_objects();
    serde_json::from_str(&json.to_string()).unwrap()
}

fn followed_by(conversation: &Conversation, text: &str) -> Conversation {
    stored(conversation).messages.into_iter().chain([Message::user(text)]).collect()
}

fn read(messages: Value) -> Conversation {
    serde_json::from_str(&messages.to_string()).unwrap()
}

fn part_names(message: &Message) -> Vec<&'static str> {
    message.parts.iter().map(Part::name).collect()
}

fn researched() -> Reply {
    let reply = Reply::new().thinking("A plan.").search("news", &[PAGE]).cited("It is out.", PAGE.0, PAGE.1);
    reply.call("lookup", json!({"id": "A-1"}))
}

#[tokio::test]
async fn a_history_from_elsewhere_is_sent_on_every_wire() {
    for wire in WIRES {
        let world = World::new();
        world.fake.push(Reply::say("In 1815."));
        let history =
            vec![Message::user("Who wrote Emma?"), Message::assistant("Jane Austen."), Message::user("When?")];

        let report = world.model(wire).complete(history, []).await.unwrap();

        let sent = world.last_request();
        let places = ["Who wrote Emma?", "Jane Austen.", "When?"].map(|text| sent.raw().find(text).unwrap());
        assert!(places.is_sorted(), "{wire:?}");
        assert_eq!(report.messages().iter().map(Message::text).collect::<Vec<_>>(), ["In 1815."]);
        assert_eq!(report.conversation().messages.len(), 4);
    }
}

#[tokio::test]
async fn a_report_gives_readable_parts_in_order() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(search()).tool(lookup().0).build().unwrap();
    world.fake.script([researched(), Reply::say("Done.")]);

    let messages = agent.run("Go.").await.unwrap().messages();

    assert_eq!(
        messages.iter().map(|it| it.role).collect::<Vec<_>>(),
        [Role::User, Role::Assistant, Role::Tool, Role::Assistant]
    );
    assert_eq!(part_names(&messages[1]), ["reasoning", "hostedCall", "hostedResult", "text", "toolCall"]);
    let json = serde_json::to_value(&messages).unwrap();
    assert_eq!(json[1]["parts"][3]["citations"][0]["url"], PAGE.0);
    assert_eq!((&json[1]["finishReason"], &json[3]["finishReason"]), (&json!("tool_calls"), &json!("stop")));
    assert_eq!(json[1]["origin"], json!({"provider": "anthropic", "model": "claude-opus-5"}));
    assert_eq!(json[2]["parts"][0]["output"], "shipped");
    assert!(!json.to_string().contains(KEY));
}

#[tokio::test]
async fn the_callers_json_sends_what_a_session_would() {
    for wire in WIRES {
        let world = World::new();
        let code = ProviderTool::preset("code_execution").required(false);
        let agent = world.agent(wire).tool(search()).tool(code).tool(lookup().0).build().unwrap();
        world.fake.script([researched(), Reply::new().code("print(1)", "1\n").text("Done.")]);
        world.fake.script([Reply::say("Yes."), Reply::say("Yes.")]);
        let json = serde_json::to_string(&world.say(&agent, "Go.").await.report.conversation()).unwrap();

        world.say(&agent, "Sure?").await;
        let mut conversation: Conversation = serde_json::from_str(&json).unwrap();
        conversation.push(Message::user("Sure?"));
        agent.run(conversation).await.unwrap();

        assert_eq!(world.request(2).raw(), world.request(3).raw(), "{wire:?}");
        assert_eq!(world.request(3).body().get("container").is_some(), wire == Wire::Anthropic);
    }
}

#[tokio::test]
async fn an_early_message_can_be_edited_under_signed_thinking() {
    for id in ["anthropic/claude-fable-5-2", "anthropic/claude-opus-5", "bedrock/us.anthropic.claude-fable-5-2"] {
        for edited in 0..4 {
            let world = World::new();
            let agent = world.agent(Wire::Anthropic).model(world.connect(Model::new(id), ""));
            let agent = agent.tool(search()).tool(lookup().0).build().unwrap();
            let thoughtful = |text| Reply::new().thinking("Let me see.").text(text);
            world.fake.script([researched(), thoughtful("Done."), thoughtful("Yes."), thoughtful("Still.")]);
            world.say(&agent, "Go.").await;
            let mut conversation = world.say(&agent, "Sure?").await.report.conversation();

            for part in &mut conversation.messages[edited].parts {
                match part {
                    Part::Text(text) => text.text = "An edit.".into(),
                    Part::ToolResult(result) => result.output = json!("An edit.").into(),
                    _ => {}
                }
            }
            let run = watch(agent.stream(followed_by(&conversation, "Really?"))).await;

            assert_eq!((run.report.text(), world.fake.requests().len()), ("Still.", 4), "{id}, message {edited}");
            assert!(world.last_request().raw().contains("An edit."));
        }
    }
}

#[tokio::test]
async fn a_call_waits_for_approval_with_no_store() {
    let world = World::new();
    let (tool, runs) = lookup();
    let agent = world.agent(Wire::Anthropic).tool(tool).policy(Policy::new(Permission::Ask)).build().unwrap();
    world.fake.script([Reply::new().thinking("Hm.").call("lookup", json!({"id": "A-1"})), Reply::say("Done.")]);
    let asked = agent.run("Go.").await.unwrap();
    let conversation = stored(&asked.conversation());

    let again = agent.run(&conversation).await.unwrap();
    assert_eq!((again.status(), again.pending(), runs.load(SeqCst)), (Status::Waiting, asked.pending(), 0));

    let done = agent.stream(&conversation).approve(&asked.pending()[0].call_id).await.unwrap();
    assert_eq!((done.text(), runs.load(SeqCst)), ("Done.", 1));
    assert_eq!(done.messages().iter().map(|it| it.role).collect::<Vec<_>>(), [Role::Tool, Role::Assistant]);
}

#[tokio::test]
async fn an_untidy_history_is_made_legal_and_none_of_its_calls_runs() {
    let call = |id: &str| json!({"role": "assistant", "parts": [{"type": "toolCall", "id": id, "name": "lookup"}]});
    let result = |id: &str| json!({"role": "tool", "parts": [{"type": "toolResult", "callId": id, "output": "Kept."}]});
    let (user, model) =
        (|text| json!({"role": "user", "content": text}), |text| json!({"role": "assistant", "content": text}));
    let histories = [
        json!([user("Kept."), user("Two in a row.")]),
        json!([user("Hello."), model("Kept."), model("Two in a row.")]),
        json!([model("Kept.")]),
        json!([user("Kept."), call("a")]),
        json!([user("Kept."), model(""), user(" "), {"role": "assistant", "parts": []}]),
        json!([result("a"), user("Kept."), result("b")]),
        json!([user("Hello."), call("a"), result("a"), result("a"), call("a"), result("a")]),
        json!([user("Hello."), call(""), result("")]),
        json!([user("Hello."), call("functions.lookup:0 雪"), result("functions.lookup:0 雪")]),
    ];
    for (wire, history) in WIRES.into_iter().flat_map(|wire| histories.iter().map(move |history| (wire, history))) {
        for has_tool in [true, false] {
            let (world, (tool, runs)) = (World::new(), lookup());
            let agent = if has_tool { world.agent(wire).tool(tool) } else { world.agent(wire) }.build().unwrap();
            world.fake.push(Reply::say("Fine."));

            let run = watch(agent.stream(followed_by(&read(history.clone()), "Go on."))).await;

            assert_eq!((run.report.text(), run.problems()), ("Fine.", json!([])), "{wire:?}: {history}");
            assert!(world.last_request().raw().contains("Kept."), "{wire:?}: {history}");
            assert_eq!(runs.load(SeqCst), 0);
        }
    }
}

#[test]
fn json_that_is_no_conversation_names_the_message_and_the_part() {
    let text = json!({"type": "text", "text": "Hello."});
    let cases = [
        (json!({"role": "system", "content": "Hi."}), "message 2: instructions are no message"),
        (json!({"role": "bot", "content": "Hi."}), "message 2: unknown variant `bot`"),
        (json!({"role": "user"}), "message 2: it needs either `parts` or `content`"),
        (json!({"role": "user", "parts": [text, {"type": "video"}]}), "message 2: part 2: unknown variant `video`"),
        (json!({"role": "user", "parts": [{"type": "text"}]}), "message 2: part 1: missing field `text`"),
        (json!({"role": "assistant", "content": "", "tool_calls": []}), "message 2: write calls and results as"),
    ];
    for (message, expected) in cases {
        let json = json!({"messages": [{"role": "user", "parts": [text]}, message]}).to_string();
        let error = serde_json::from_str::<Conversation>(&json).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[tokio::test]
async fn a_malformed_or_too_large_history_is_refused_before_anything_is_sent_or_stored() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).build().unwrap();
    let second = |message: Value| read(json!([{"role": "user", "content": "Hello."}, message]));
    let call = |name| json!({"type": "toolCall", "id": "a", "name": name});
    let cases = [
        (second(json!({"role": "user", "parts": [call("lookup")]})), "message 2: part 1: a `toolCall` part cannot be"),
        (second(json!({"role": "assistant", "parts": [call("")]})), "message 2: part 1: the call has no `name`"),
        (second(json!({"role": "assistant", "parts": [], "providerData": "{"})), "message 2: its `providerData` is"),
        (vec![Message::user("a"); Conversation::MAX_MESSAGES + 1].into(), "message 100001: a conversation may have"),
        (
            vec![Message::assistant("a".repeat(Conversation::MAX_BYTES + 1))].into(),
            "message 1: the conversation passes",
        ),
    ];
    for (conversation, expected) in cases {
        let imported = world.session(&agent).import(&conversation).await.unwrap_err();
        for error in [imported, agent.run(conversation).await.unwrap_err()] {
            assert!(error.kind() == ErrorKind::Usage && error.to_string().starts_with(expected), "{error}");
        }
    }
    assert!(world.fake.requests().is_empty() && world.store.info("s").await.unwrap().is_none());
}

#[tokio::test]
async fn provider_data_cannot_make_us_fetch_another_path_with_the_key() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(ProviderTool::preset("code_execution")).build().unwrap();
    world.fake.push(Reply::new().code("plot()", "").file("chart.png", "image/png", b"pixels").text("Here."));
    let mut conversation = agent.run("Plot.").await.unwrap().conversation();

    let data = conversation.messages[1].provider_data.as_mut().unwrap();
    *data = data.replace("/files/", "/organizations/");
    let error = agent.run(followed_by(&conversation, "Again.")).await.unwrap_err();

    assert!(error.to_string().contains("a path that is not a file's"), "{error}");
}

#[tokio::test]
async fn a_conversation_that_is_already_answered_is_not_sent() {
    let world = World::new();
    for messages in [vec![], vec![Message::user("Hello."), Message::assistant("Hi.")]] {
        let error = world.model(Wire::Chat).complete(messages, []).await.unwrap_err();
        assert!(error.to_string().starts_with("there is nothing to answer"), "{error}");
    }
}

#[tokio::test]
async fn calls_of_one_message_that_share_an_id_get_their_results_in_order() {
    for id in ["", "call"] {
        let world = World::new();
        world.fake.push(Reply::say("Rome."));
        let call = |city| json!({"type": "toolCall", "id": id, "name": "weather", "input": {"city": city}});
        let result = |output| json!({"type": "toolResult", "callId": id, "output": output});
        let conversation = read(json!({"messages": [
            {"role": "user", "content": "Where is it warm?"},
            {"role": "assistant", "parts": [call("Paris"), call("Rome")]},
            {"role": "tool", "parts": [result("20 degrees"), result("30 degrees")]},
        ]}));

        world.agent(Wire::Anthropic).build().unwrap().run(&conversation).await.unwrap();

        let sent = world.last_request().body()["messages"].clone();
        for (index, output) in ["20 degrees", "30 degrees"].into_iter().enumerate() {
            let (call, result) = (&sent[1]["content"][index], &sent[2]["content"][index]);
            assert_eq!([&result["tool_use_id"], &result["content"]], [&call["id"], &json!(output)]);
        }
    }
}

#[tokio::test]
async fn a_tools_json_keeps_its_bytes_through_a_database_that_sorts_keys_unless_it_is_edited() {
    let world = World::new();
    let output = || r#"{"status":"shipped","id":1.50}"#.parse::<outboard::Json>();
    let order = outboard::Tool::new("order", "", move |_: Value| async move { output() });
    let agent = world.agent(Wire::Anthropic).tool(order).build().unwrap();
    world.fake.push(Reply::new().call("order", json!({}))).respond_with(|_| Reply::new().thinking("So.").text("Yes."));
    let conversation = world.say(&agent, "Shipped?").await.report.conversation();
    world.say(&agent, "Sure?").await;
    let from_session = world.last_request();

    let mut next = followed_by(&conversation, "Sure?");
    agent.run(&next).await.unwrap();
    assert_eq!(world.last_request().raw(), from_session.raw());

    for edit in [json!({"status": "lost", "id": 1.5}), json!({"status": "shipped", "id": 1.500_000_000_000_001})] {
        let Part::ToolResult(result) = &mut next.messages[2].parts[0] else { panic!("a result follows the call") };
        result.output = edit.clone().into();
        agent.run(&next).await.unwrap();
        assert_eq!(world.last_request().body()["messages"][2]["content"][0]["content"], edit.to_string());
    }
}
