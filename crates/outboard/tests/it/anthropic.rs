//! What is particular to Anthropic's Messages API. Pauses, replay and files have modules of their own.

mod bills;

use outboard::{Agent, Model, Output, ProviderTool, Status, Tool};
use outboard_testkit::{Reply, Stop, Wire};
use serde_json::{Value, json};

use crate::{
    fixtures::{events, failure, plain},
    harness::*,
};

fn message(content: Value, reason: &str) -> Value {
    json!({"id": "msg_1", "content": content, "stop_reason": reason, "usage": {"input_tokens": 10, "output_tokens": 5}})
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn call(id: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "lookup", "input": {}})
}

/// A hosted call and its result.
fn pair(name: &str, content: Value) -> [Value; 2] {
    [
        json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": name, "input": {}}),
        json!({"type": format!("{name}_tool_result"), "tool_use_id": "srvtoolu_1", "content": content}),
    ]
}

#[tokio::test]
async fn claudes_calls_run_only_when_it_stops_for_them() {
    for (model, reason, status, runs) in [
        ("anthropic/claude-opus-5", "tool_use", Status::Done, 1),
        ("anthropic/claude-opus-5", "end_turn", Status::Incomplete, 0),
        ("anthropic/claude-opus-5", "stop_sequence", Status::Incomplete, 0),
        ("anthropic/imitator", "end_turn", Status::Done, 1),
    ] {
        let world = World::new();
        let agent = Agent::builder().model(world.connect(Model::new(model), "")).tool(lookup().0).build().unwrap();
        world.fake.script([plain(message(json!([call("toolu_1")]), reason)), Reply::say("Done.")]);

        let run = world.say(&agent, "Go.").await;

        assert_eq!((run.report.status(), run.of("tool.call.started").len()), (status, runs), "{model} {reason}");
    }
}

#[tokio::test]
async fn the_partial_output_of_a_refusal_is_neither_the_answer_nor_sent_back() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).build().unwrap();
    world.fake.script([Reply::say("First, take").stop(Stop::Refusal), Reply::say("Hello.")]);

    let refused = world.say(&agent, "How?").await;
    let next = world.say(&agent, "Hello?").await;

    assert_eq!((refused.report.status(), refused.report.text()), (Status::Incomplete, ""));
    assert_eq!(next.report.text(), "Hello.");
    assert!(!world.last_request().raw().contains("First, take"));
}

#[tokio::test]
async fn after_a_fallback_on_the_server_only_the_second_models_calls_and_thinking_count() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(lookup().0).build().unwrap();
    let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": "c2ln"});
    let fallback = json!({"type": "fallback", "from": {"model": "claude-opus-5"}, "to": {"model": "claude-opus-4-8"}});
    let content = json!([thinking, text("Looking."), call("toolu_1"), fallback, call("toolu_2")]);
    world.fake.script([plain(message(content, "tool_use")), Reply::say("Done.")]);

    let run = world.say(&agent, "Go.").await;

    assert_eq!(run.each("tool.call.started", "callId"), json!(["toolu_2"]));
    assert_eq!(content_of(&world, 1), json!([text("Looking."), fallback, call("toolu_2")]));
}

#[tokio::test]
async fn a_fetched_page_is_found_by_its_text_and_a_strange_citation_costs_nothing() {
    let world = World::new();
    let document = json!({"type": "document", "source": {"type": "text", "data": "Rust 2.0 is out today."}});
    let [call, result] = pair("web_fetch", json!({"type": "web_fetch_result", "url": PAGE.0, "content": document}));
    let citations = json!([
        {"type": "char_location", "cited_text": "is out today.", "document_index": 0, "document_title": null},
        {"type": "hologram_location", "source": {"beam": 1}, "title": "Beam"},
    ]);
    let cited = json!({"type": "text", "text": "It is out.", "citations": citations});
    world.fake.push(plain(message(json!([call, result, cited]), "end_turn")));

    let report = world.model(Wire::Anthropic).complete("Go.", [ProviderTool::preset("web_fetch")]).await.unwrap();

    let sources = json!([
        {"url": PAGE.0, "citedText": "is out today.", "start": 0, "end": 10,
            "startChar": 0, "endChar": 10, "startUtf16": 0, "endUtf16": 10},
        {"title": "Beam", "start": 0, "end": 10,
            "startChar": 0, "endChar": 10, "startUtf16": 0, "endUtf16": 10},
    ]);
    assert_eq!(json!(report.sources()), sources);
}

#[tokio::test]
async fn a_search_may_run_code_that_nobody_declared_and_only_then_is_its_container_sent() {
    for (callers, container) in [("code_execution_20260120", json!("container_1")), ("direct", Value::Null)] {
        let world = World::new();
        let searching = |tool| world.agent(Wire::Anthropic).tool(ProviderTool::new(tool));
        let agent = searching(json!({"type": "web_search_20260209", "name": "web_search"})).build().unwrap();
        let changed = json!({"type": "web_search_20260209", "name": "web_search", "allowed_callers": [callers]});
        let [call, result] = pair("code_execution", json!({"type": "code_execution_result", "stdout": "42"}));
        let mut first = message(json!([call, result, text("It is 42.")]), "end_turn");
        first["container"] = json!({"id": "container_1", "expires_at": "2020-01-01T00:00:00Z"});
        world.fake.strict(false).script([plain(first.clone()), Reply::say("Yes.")]);

        let run = world.say(&agent, "Go.").await;
        world.say(&searching(changed).tool(lookup().0).build().unwrap(), "Sure?").await;

        assert_eq!((run.report.text(), run.problems()), ("It is 42.", json!([])));
        assert_eq!(content_of(&world, 1), first["content"]);
        assert_eq!(world.last_request().body()["container"], container);
    }
}

#[tokio::test]
async fn a_container_with_skills_is_reused() {
    let world = World::new();
    let skills = json!([{"type": "anthropic", "skill_id": "pptx"}]);
    let code = ProviderTool::preset("code_execution").body(json!({"container": {"skills": skills}}));
    let agent = world.agent(Wire::Anthropic).tool(code).build().unwrap();
    world.fake.script([Reply::new().code("slides()", "").text("Made."), Reply::say("Yes.")]);

    let run = world.say(&agent, "Go.").await;
    world.say(&agent, "Sure?").await;

    let id = &run.of("model.request.completed")[0]["providerMetadata"]["anthropic"]["container"];
    assert_eq!(world.request(0).body()["container"], json!({"skills": skills}));
    assert_eq!(world.request(1).body()["container"], json!({"id": id.as_str().unwrap(), "skills": skills}));
}

#[tokio::test]
async fn a_refused_field_is_found_behind_the_type_names_in_the_errors_path() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).build().unwrap();
    let cited = |citation| json!([{"type": "text", "text": "Yes.", "citations": [citation]}]);
    let first = message(cited(json!({"type": "char_location", "file_id": null})), "end_turn");
    let said = "messages.1.content.0.text.citations.0.char_location.file_id: Extra inputs are not permitted";
    world.fake.script([plain(first), Reply::error(400, said), Reply::say("Still.")]);

    world.say(&agent, "Is it?").await;
    world.say(&agent, "Sure?").await;

    assert_eq!(content_of(&world, 1), cited(json!({"type": "char_location"})));
}

#[tokio::test]
async fn refused_redacted_thinking_is_left_out() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).build().unwrap();
    let first = message(json!([{"type": "redacted_thinking", "data": "c2VjcmV0"}, text("Yes.")]), "end_turn");
    let refusal = Reply::error(400, "messages.1.content.0: Invalid `data` in `redacted_thinking` block");
    world.fake.strict(false).script([plain(first), refusal, Reply::say("Still.")]);

    world.say(&agent, "Is it?").await;
    let run = world.say(&agent, "Sure?").await;

    assert_eq!((run.report.text(), content_of(&world, 1)), ("Still.", json!([text("Yes.")])));
}

#[tokio::test]
async fn blank_text_beside_a_tools_image_is_left_out() {
    let world = World::new();
    let chart = Tool::new("chart", "Draws.", |_: Value| async {
        Ok::<_, String>(Output::text("\n").image("image/png", b"png"))
    });
    world.fake.script([Reply::new().call("chart", json!({})), Reply::say("Seen.")]);

    world.say(&world.agent(Wire::Anthropic).tool(chart).build().unwrap(), "Draw.").await;

    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "cG5n"}});
    assert_eq!(content_of(&world, 2)[0]["content"], json!([image]));
}

#[tokio::test]
async fn a_call_that_the_stream_never_closes_runs_only_if_the_model_stopped_for_it() {
    for (reason, inputs) in [("tool_use", json!([{"id": "A-1"}])), ("max_tokens", json!([]))] {
        let world = World::new();
        let delta = json!({"type": "input_json_delta", "partial_json": r#"{"id":"A-1"}"#});
        let first = events([
            json!({"type": "content_block_start", "index": 0, "content_block": call("toolu_1")}),
            json!({"type": "content_block_delta", "index": 0, "delta": delta}),
            json!({"type": "message_delta", "delta": {"stop_reason": reason}}),
        ]);
        world.fake.script([first, Reply::say("Done.")]);

        let run = world.say(&world.agent(Wire::Anthropic).tool(lookup().0).build().unwrap(), "Go.").await;

        assert_eq!(run.each("tool.call.started", "input"), inputs, "{reason}");
    }
}

#[tokio::test]
async fn a_stream_that_breaks_while_a_search_is_open_fails_and_interrupts_it() {
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    for last in [overloaded, json!({"type": "ping"})] {
        let world = World::new();
        let [call, _] = pair("web_search", Value::Null);
        world.fake.push(events([
            json!({"type": "content_block_start", "index": 0, "content_block": call}),
            json!({"type": "content_block_stop", "index": 0}),
            last,
        ]));

        let run = watch(world.model(Wire::Anthropic).max_retries(0).stream("Go.", [search()])).await;

        assert_eq!(run.report.status(), Status::Failed);
        assert_eq!(run.each("tool.call.completed", "errorKind"), json!(["interrupted"]));
    }
}

#[tokio::test(start_paused = true)]
async fn the_retry_header_beats_the_status_and_a_spent_budget_is_not_retried() {
    let error = json!({"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}});
    for (reply, next) in [
        (Reply::error(400, "Try again.").header("x-should-retry", "true"), "retry"),
        (Reply::error(500, "Give up.").header("x-should-retry", "false"), "fallback"),
        (failure(429, json!({"type": "error", "error": error})), "fallback"),
        (Reply::error(400, "You have reached your specified API usage limits."), "fallback"),
    ] {
        let world = World::new();
        let agent = world.agent(Wire::Anthropic).fallback(world.model(Wire::Google)).build().unwrap();
        world.fake.script([reply, Reply::say("Hello.")]);

        assert_eq!(world.say(&agent, "Hi.").await.each("model.request.failed", "next"), json!([next]));
    }
}

#[tokio::test]
async fn foreign_call_ids_that_differ_only_in_illegal_characters_stay_distinct_and_stable() {
    let world = World::new();
    let agent = |wire| world.agent(wire).tool(lookup().0).build().unwrap();
    let call = |id| json!({"toolUse": {"toolUseId": id, "name": "lookup", "input": {}}});
    let calls = Reply::new().block(call("functions.x:0")).block(call("functions:x.0"));
    world.fake.script([calls, Reply::say("Both."), Reply::say("Yes."), Reply::say("Still.")]);

    world.say(&agent(Wire::Bedrock), "Go.").await;
    world.say(&agent(Wire::Anthropic), "Sure?").await;
    world.say(&agent(Wire::Anthropic), "Really?").await;

    let ids = [0, 1].map(|call| content_of(&world, 1)[call]["id"].clone());
    assert_ne!(ids[0], ids[1]);
    assert_eq!(ids, [0, 1].map(|result| content_of(&world, 2)[result]["tool_use_id"].clone()));
    assert_eq!(world.request(2).body()["messages"][1]["content"], content_of(&world, 1));
}
