//! What is particular to Ollama's own chat API.

use outboard::{Agent, Attachment, Input, Model, ProviderTool, Status};
use outboard_testkit::{Fake, Reply, Stop, Wire};
use serde_json::{Value, json};

use crate::harness::*;

fn lines(lines: &[Value]) -> Reply {
    Reply::raw(200, "application/x-ndjson", lines.iter().map(|line| format!("{line}\n")).collect::<String>())
}

#[tokio::test]
async fn calls_with_no_ids_are_told_apart_and_go_back_as_they_came() {
    let world = World::new();
    let agent = world.agent(Wire::Ollama).tool(lookup().0).build().unwrap();
    let call = |id| json!({"function": {"name": "lookup", "arguments": {"id": id}}});
    let first = lines(&[
        json!({"message": {"thinking": "Two "}}),
        json!({"message": {"thinking": "orders.", "tool_calls": [call("A")]}}),
        json!({"message": {"tool_calls": [call("B")]}, "done": true, "prompt_eval_count": 30, "eval_count": 7}),
    ]);
    world.fake.script([first.chunked(1), Reply::say("Both shipped.").usage(50, 3)]);

    let run = world.say(&agent, "Where are they?").await;

    let ids = run.each("tool.call.started", "callId");
    assert_ne!(ids[0], ids[1]);
    let said =
        json!({"role": "assistant", "content": "", "thinking": "Two orders.", "tool_calls": [call("A"), call("B")]});
    let answer = json!({"role": "tool", "tool_name": "lookup", "content": "shipped"});
    assert_eq!(world.last_request().body()["messages"].as_array().unwrap()[1..], [said, answer.clone(), answer]);
    assert_eq!(json!(run.report.usage()), json!({"inputTokens": 80, "outputTokens": 10}));
    assert_eq!(run.report.cost().usd.unwrap().to_string(), "0");
}

#[tokio::test]
async fn a_provider_tool_is_refused_before_sending_unless_it_is_optional_or_pinned_elsewhere() {
    let tool = || ProviderTool::new(json!({"type": "web_search"}));
    let refused = json!(["tool_unsupported"]);
    for (tool, requests, problems) in [
        (tool(), 0, &refused),
        (tool().required(false), 1, &refused),
        (tool().provider("openai"), 1, &json!(["tool_skipped"])),
    ] {
        let world = World::new();
        world.fake.push(Reply::say("Hello"));

        let run = world.say(&world.agent(Wire::Ollama).tool(tool).build().unwrap(), "Hi").await;

        assert_eq!((world.fake.requests().len(), &run.problems()), (requests, problems));
    }
}

#[tokio::test]
async fn a_stream_is_whole_only_once_it_says_that_it_is_done() {
    let half = json!({"message": {"content": "Half"}, "done": false});
    let cases = [
        (lines(std::slice::from_ref(&half)), Status::Failed, "ended before it was complete"),
        (lines(&[half, json!({"error": "the runner crashed"})]), Status::Failed, "the runner crashed"),
        (lines(&[json!({"message": {"content": "Hi"}, "done": true})]), Status::Done, ""),
        (lines(&[json!({"message": {"content": "Hi"}, "done": true, "done_reason": "tool_calls"})]), Status::Done, ""),
        (Reply::say("Half").stop(Stop::MaxTokens), Status::Incomplete, ""),
    ];
    for (reply, status, message) in cases {
        let world = World::new();
        world.fake.push(reply);

        let run =
            world.say(&Agent::builder().model(world.model(Wire::Ollama).max_retries(0)).build().unwrap(), "Hi").await;

        assert_eq!(run.report.status(), status);
        assert!(run.each("session.error", "message").to_string().contains(message));
    }
}

#[tokio::test]
async fn images_text_files_caps_and_a_schema_go_in_ollamas_own_fields_with_no_key() {
    let fake = Fake::start().await;
    fake.push(Reply::say("{}"));
    let model = Model::new("ollama/qwen3:4b").variable("OLLAMA_HOST", fake.url()).variable("OLLAMA_API_KEY", "");
    let model = model.max_tokens(99).body(json!({"options": {"num_ctx": 8192}}));
    let agent = Agent::builder().model(model).output_schema(json!({"type": "object"})).build().unwrap();
    let input =
        Input::new("Compare").file(Attachment::new("a.png", &b"\x89PNG\r\n"[..])).file(Attachment::new("b.csv", "x,y"));

    agent.run(input).await.unwrap();

    let request = &fake.requests()[0];
    let message =
        json!({"role": "user", "content": "<file name=\"b.csv\">\nx,y\n</file>\n\nCompare", "images": ["iVBORw0K"]});
    let system = json!({"role": "system", "content": "Answer with JSON that fits this schema:\n{\"type\":\"object\"}"});
    let expected = json!({
        "model": "qwen3:4b", "stream": true, "truncate": false, "shift": false,
        "options": {"num_predict": 99, "num_ctx": 8192},
        "format": {"type": "object", "additionalProperties": true}, "messages": [system, message],
    });
    assert_eq!((request.path(), request.header("authorization"), request.body()), ("/api/chat", None, &expected));
}

#[tokio::test]
async fn the_context_size_that_is_assumed_is_sent_unless_the_user_sets_their_own() {
    let cases = [
        (json!({"temperature": 0}), json!({"temperature": 0, "num_ctx": 32_768})),
        (json!({"num_ctx": 65_536}), json!({"num_ctx": 65_536})),
    ];
    for (own, sent) in cases {
        let world = World::new();
        world.fake.push(Reply::say("Hello"));
        let model = world.model(Wire::Ollama).context_window(32_768).body(json!({"options": own}));

        model.complete("Hi", []).await.unwrap();

        assert_eq!(world.last_request().body()["options"], sent);
    }
}
