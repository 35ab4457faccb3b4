//! What a provider wrote goes back as it came, also through the store.

use outboard::{Json, ProviderTool, Status, Store, Tool};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use crate::harness::*;

fn plain(content: &str) -> Reply {
    let usage = r#""usage":{"input_tokens":1,"output_tokens":1}"#;
    let reason = if content.contains(r#""tool_use""#) { "tool_use" } else { "end_turn" };
    Reply::raw(
        200,
        "application/json",
        format!(r#"{{"id":"msg_1","content":{content},"stop_reason":"{reason}",{usage}}}"#),
    )
}

#[tokio::test]
async fn blocks_go_back_in_order_with_their_opaque_fields() {
    for (wire, streaming) in [Wire::Anthropic, Wire::Responses].into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let world = World::new();
        let agent = world.agent(wire).model(world.model(wire).streaming(streaming)).tool(search()).tool(lookup().0);
        let agent = agent.build().unwrap();
        let reply =
            Reply::new().thinking("First.").search("a long query in several deltas", &[PAGE]).thinking("Second.");
        let reply = reply.cited("It is out.", PAGE.0, PAGE.1).call("lookup", json!({"id": "A-1"}));
        world.fake.script([reply, Reply::say("Done."), Reply::say("Yes.")]);

        let run = world.say(&agent, "Go.").await;
        world.say(&agent, "Sure?").await;

        let (sent, opaque) = match wire {
            Wire::Anthropic => {
                (world.request(2).body()["messages"][1]["content"].clone(), ["signature", "encrypted_index"])
            }
            _ => (world.request(2).body()["input"].clone(), ["encrypted_content", "url_citation"]),
        };
        let kinds: Vec<_> = sent.as_array().unwrap().iter().filter_map(|block| block["type"].as_str()).collect();
        let expected = match wire {
            Wire::Anthropic => "thinking server_tool_use web_search_tool_result thinking text tool_use",
            _ => "reasoning web_search_call reasoning message function_call function_call_output",
        };
        assert!(kinds.join(" ").contains(expected), "{kinds:?}");
        for field in opaque.into_iter().chain(["encrypted_content", "a long query in several deltas"]) {
            assert!(sent.to_string().contains(field), "{wire:?} lost {field}");
        }
        assert!(run.of("tool.call.started")[0]["input"].to_string().contains("a long query in several deltas"));
    }
}

#[tokio::test]
async fn a_failed_search_is_reported_with_its_code_and_replayed() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(search()).build().unwrap();
    let error = json!({"type": "web_search_tool_result_error", "error_code": "max_uses_exceeded"});
    let call = json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "q"}});
    let result = json!({"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": error});
    world.fake.script([Reply::new().block(call).block(result.clone()).text("Sorry."), Reply::say("Yes.")]);

    let run = world.say(&agent, "Go.").await;
    world.say(&agent, "Sure?").await;

    let completed = run.of("tool.call.completed")[0];
    assert_eq!((&completed["isError"], &completed["output"], &completed["cost"]), (&json!(true), &error, &Value::Null));
    assert_eq!(world.request(1).body()["messages"][1]["content"][1], result);
}

#[tokio::test]
async fn an_output_only_field_is_left_off_the_wire_whether_known_or_named_by_the_provider() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(ProviderTool::preset("web_fetch")).build().unwrap();
    let content = r#"[{"type":"server_tool_use","id":"srvtoolu_1","name":"web_fetch","input":{}},
        {"type":"web_fetch_tool_result","tool_use_id":"srvtoolu_1","citations":null,
         "content":{"type":"web_fetch_tool_result_error","error_code":"unavailable"}},
        {"type":"text","text":"No.","novelty":1}]"#;
    let refusal = Reply::error(400, "messages.1.content.2.text.novelty: Extra inputs are not permitted");
    world.fake.strict(false).script([plain(content), refusal, Reply::say("Yes."), Reply::say("Still.")]);

    world.say(&agent, "Go.").await;
    let repaired = world.say(&agent, "Sure?").await;
    let later = world.say(&agent, "Really?").await;

    assert!(!world.request(1).raw().contains(r#""citations":null"#) && world.request(1).raw().contains("novelty"));
    assert!(!world.request(2).raw().contains("novelty") && !world.request(3).raw().contains("novelty"));
    assert_eq!((repaired.problems(), later.problems()), (json!(["history_repaired"]), json!([])));
}

#[tokio::test]
async fn refused_opaque_state_is_left_out_once_and_for_all() {
    for (wire, said) in [
        (Wire::Anthropic, "Invalid `signature` in `thinking` block"),
        (Wire::Responses, "The encrypted content for item rs_1 could not be verified."),
    ] {
        let world = World::new();
        let agent = world.agent(wire).tool(search()).build().unwrap();
        let first = Reply::new().thinking("Hm.").search("rust", &[PAGE]).text("It is out.");
        world.fake.script([first, Reply::error(400, said), Reply::say("Yes."), Reply::say("Still.")]);

        world.say(&agent, "Go.").await;
        let repaired = world.say(&agent, "Sure?").await;
        let later = world.say(&agent, "Really?").await;

        assert_eq!((repaired.problems(), later.problems()), (json!(["history_repaired", "not_replayed"]), json!([])));
        let sent = world.last_request();
        assert!(sent.raw().contains(PAGE.0) && !sent.raw().contains(r#""encrypted_content":"#), "{}", sent.raw());
    }
}

#[tokio::test]
async fn thinking_is_left_out_when_the_agent_has_changed() {
    let world = World::new();
    let agent = |system| world.agent(Wire::Anthropic).system(system).build().unwrap();
    world.fake.script(["Old.", "New.", "Newer."].map(|thought| Reply::new().thinking(thought).text("Yes.")));

    world.say(&agent("Be brief."), "One.").await;
    let changed = world.say(&agent("Be kind."), "Two.").await;
    let later = world.say(&agent("Be kind."), "Three.").await;

    assert_eq!((changed.problems(), later.problems()), (json!(["history_repaired"]), json!([])));
    assert!(world.request(2).raw().contains("New.") && !world.request(2).raw().contains("Old."));
}

#[tokio::test]
async fn a_request_after_a_reload_has_the_same_bytes_as_one_built_in_memory() {
    let mut sent = Vec::new();
    for reloads in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let mut world = World::new();
        world.store = Store::open(folder.path().join("store.db")).await.unwrap();
        let echo = Tool::new("echo", "Echoes.", |_: Value| async {
            r#"{"z":"\u0000","a":18446744073709551617,"half":"\ud83d"}"#.parse::<Json>()
        });
        let agent = world.agent(Wire::Anthropic).system("Be brief.").tool(echo).build().unwrap();
        let call = r#"[{"type":"tool_use","id":"toolu_1","name":"echo","input":{"z":1.10,"a":18446744073709551617,"s":"\u0000\ud83d"}}]"#;
        world.fake.script([plain(call), plain(r#"[{"type":"text","text":"Done."}]"#), Reply::say("Yes.")]);

        let session = world.session(&agent);
        session.send("Go.").await.unwrap();
        let session = if reloads { world.session(&agent) } else { session };
        assert_eq!(session.send("Sure?").await.unwrap().status(), Status::Done);
        sent.push(world.last_request().raw().to_owned());
    }

    assert_eq!(sent[0], sent[1]);
    assert!(sent[0].contains(r#"{"z":1.10,"a":18446744073709551617,"s":"\u0000\ufffd"}"#), "{}", sent[0]);
    assert!(sent[0].contains(r#"{\"z\":\"\\u0000\",\"a\":18446744073709551617,\"half\":\"\\ufffd\"}"#));
    let place = |key| sent[0].find(key).unwrap();
    assert!(place(r#""system""#) < place(r#""messages""#) && place(r#""tools""#) < place(r#""messages""#));
}

#[tokio::test]
async fn unknown_blocks_are_kept_replayed_and_reported() {
    let novel = json!({"type": "hologram_call", "id": "holo_1", "beams": [1, 2]});
    for wire in [Wire::Anthropic, Wire::Responses] {
        let world = World::new();
        let agent = world.agent(wire).tool(ProviderTool::new(json!({"type": "hologram_20270101", "name": "hologram"})));
        let agent = agent.build().unwrap();
        world.fake.strict(false).script([Reply::new().block(novel.clone()).text("Look."), Reply::say("Yes.")]);

        let run = world.say(&agent, "Go.").await;
        world.say(&agent, "Sure?").await;

        assert_eq!((run.report.text(), run.problems()), ("Look.", json!(["result_unreadable"])));
        assert!(world.last_request().raw().contains(r#""beams":[1,2]"#));
    }
}

#[tokio::test]
async fn a_provider_that_reuses_its_ids_gets_them_back_while_events_stay_distinct() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(lookup().0).build().unwrap();
    let call = || plain(r#"[{"type":"tool_use","id":"toolu_1","name":"lookup","input":{}}]"#);
    world.fake.strict(false).script([call(), call(), Reply::say("Done.")]);

    let run = world.say(&agent, "Go.").await;

    assert_eq!(run.each("tool.call.completed", "callId"), json!(["toolu_1", "toolu_1_2"]));
    assert_eq!(world.last_request().raw().matches(r#""tool_use_id":"toolu_1""#).count(), 2);
}
