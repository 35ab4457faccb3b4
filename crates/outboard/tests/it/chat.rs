//! Chat Completions, and the ways in which its hosts differ.

mod reading;

use outboard::{Agent, AgentBuilder, CostStatus, ErrorKind, Model, Output, ProviderTool, Status, Tool};
use outboard_testkit::{Reply, Stop, Wire};
use serde_json::{Value, json};

use crate::{fixtures::*, harness::*};

fn on(world: &World, model: &str) -> AgentBuilder {
    Agent::builder().model(world.connect(Model::new(model).api("chat"), "/v1"))
}

fn stream(deltas: impl IntoIterator<Item = Value>) -> Reply {
    let chunks = deltas.into_iter().map(|delta| json!({"choices": [{"index": 0, "delta": delta}]}));
    events(chunks.chain([json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})]))
}

#[tokio::test]
async fn a_tool_that_the_host_lacks_is_refused_before_sending_with_what_to_use() {
    for (model, definition, advice) in [
        ("openai/gpt-5.6", json!({"type": "web_search"}), "api: responses"),
        ("xai/grok-4.3", json!({"type": "x_search"}), "api: responses"),
        ("kimi/kimi-k3", json!({"type": "builtin_function", "function": {"name": "$web_search"}}), "kimi_search"),
    ] {
        let world = World::new();
        let run = world.say(&on(&world, model).tool(ProviderTool::new(definition)).build().unwrap(), "Search").await;

        assert_eq!(run.error.as_ref().unwrap().kind(), ErrorKind::Unsupported);
        assert!(run.of("session.error")[0]["message"].as_str().unwrap().contains(advice), "{model}");
        assert!(world.fake.requests().is_empty());
    }
}

#[tokio::test]
async fn groqs_executed_tools_are_hosted_calls_that_go_back_as_text() {
    for streaming in [true, false] {
        let world = World::new();
        let agent =
            Agent::builder().model(world.model(Wire::Chat).streaming(streaming)).tool(search()).build().unwrap();
        let reply = Reply::new().search("rust", &[PAGE]).fetch(PAGE.0, "Version 2").text("It is out【1†L7-L12】.");
        world.fake.script([reply.delta_size(2), Reply::say("Yes.")]);

        let run = world.say(&agent, "News?").await;
        world.say(&agent, "Sure?").await;

        assert_eq!(run.each("tool.call.completed", "name"), json!(["browser.search", "browser.open"]));
        assert_eq!(run.each("tool.call.started", "tool"), json!(["web_search", "web_search"]));
        assert_eq!((run.report.text(), run.report.sources()[0].url.as_deref()), ("It is out.", Some(PAGE.0)));
        assert_eq!(
            json!(run.report.cost())["parts"]["serverTools"],
            json!({"web_search": "0.005", "web_fetch": "0.001"})
        );
        let next = world.request(1);
        assert!(!next.raw().contains("executed_tools") && next.raw().contains("Version 2"));
    }
}

#[tokio::test]
async fn qwens_search_is_a_flag_with_no_invented_count() {
    let world = World::new();
    world.fake.push(Reply::say("Out."));

    let run = world.say(&on(&world, "qwen/qwen3-max").tool(search()).build().unwrap(), "News?").await;

    let request = world.request(0);
    assert_eq!((&request.body()["enable_search"], &request.body()["tools"]), (&json!(true), &Value::Null));
    assert!(run.report.usage().server_tool_use.is_empty());
    assert_eq!(run.report.cost().status, CostStatus::Partial);
    assert!(json!(run.report.cost())["missing"].to_string().contains("the number of web searches"));
}

#[tokio::test]
async fn annotations_give_the_same_sources_streamed_or_not() {
    let note = |url, start, end| json!({"type": "url_citation", "url_citation": {"url": url, "title": "", "start_index": start, "end_index": end}});
    let notes = json!([note("https://a.example", 2, 4), note("https://b.example", 0, 0)]);
    let whole = plain(completion(json!({"content": "🦀 新版", "annotations": notes}), Value::Null));
    let deltas = [json!({"annotations": notes}), json!({"content": "🦀 新版"}), json!({"annotations": notes})];
    for reply in [whole, stream(deltas)] {
        let world = World::new();
        world.fake.push(reply);

        let run = world.say(&on(&world, "openai/gpt-4o-search-preview").build().unwrap(), "News?").await;

        let sources = json!([{"url": "https://a.example", "start": 5, "end": 11,
            "startChar": 2, "endChar": 4, "startUtf16": 3, "endUtf16": 5}, {"url": "https://b.example"}]);
        assert_eq!(json!(run.report.sources()), sources);
    }
}

#[tokio::test]
async fn calls_are_told_apart_whatever_the_host_does_with_indexes_and_ids() {
    let piece = |index: Value, id: &str, name: &str, arguments: &str| json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]});
    let (a, b) = (r#"{"id":"A"}"#, r#"{"id":"B"}"#);
    let interleaved = vec![
        piece(json!(1), "x", "lookup", ""),
        piece(json!(2), "y", "lookup", &b[..4]),
        piece(json!(1), "", "", a),
        piece(json!(2), "y", "", &b[4..]),
    ];
    let one_index = vec![piece(json!(0), "x", "lookup", a), piece(json!(0), "y", "lookup", b)];
    let one_id = vec![piece(json!(0), "x", "lookup", a), piece(json!(1), "x", "lookup", b)];
    let neither = vec![piece(Value::Null, "", "lookup", a), piece(Value::Null, "", "lookup", b)];
    for deltas in [interleaved, one_index, one_id, neither] {
        let world = World::new();
        world.fake.script([stream(deltas), Reply::say("Shipped.")]);

        let run = world.say(&on(&world, "local/model").tool(lookup().0).build().unwrap(), "Where?").await;

        assert_eq!(run.each("tool.call.started", "input"), json!([{"id": "A"}, {"id": "B"}]));
        let messages = world.request(1).body()["messages"].clone();
        let ids = [0, 1].map(|at| &messages[1]["tool_calls"][at]["id"]);
        assert_eq!(ids, [&messages[2]["tool_call_id"], &messages[3]["tool_call_id"]]);
        assert_ne!(ids[0], ids[1]);
    }
}

#[tokio::test]
async fn broken_arguments_are_an_error_for_the_model_and_do_not_spoil_the_history() {
    let world = World::new();
    let call = json!({"tool_calls": [{"index": 0, "id": "x", "function": {"name": "lookup", "arguments": "{\"id"}}]});
    world.fake.script([stream([call]), Reply::say("Sorry.")]);

    let run = world.say(&on(&world, "local/model").tool(lookup().0).build().unwrap(), "Where?").await;

    assert_eq!(run.each("tool.call.completed", "errorKind"), json!(["invalid"]));
    assert_eq!(world.request(1).body()["messages"][1]["tool_calls"][0]["function"]["arguments"], "{}");
}

#[tokio::test]
async fn deepseek_gets_reasoning_on_every_assistant_message() {
    let world = World::new();
    world.fake.script([
        Reply::say("Hi"),
        Reply::new().thinking("Look.").call("lookup", json!({})),
        Reply::say("Shipped."),
    ]);

    world.say(&world.agent(Wire::Anthropic).build().unwrap(), "Hello").await;
    world.say(&on(&world, "deepseek/deepseek-v4-pro").tool(lookup().0).build().unwrap(), "Where?").await;

    assert_eq!(column(&world.request(2), "messages", "reasoning_content"), json!([null, "", null, "Look.", null]));
}

#[tokio::test]
async fn mistrals_thinking_chunks_go_back_and_foreign_ids_have_nine_characters() {
    let thinking = |text: &str| json!({"type": "thinking", "thinking": [{"type": "text", "text": text}]});
    let deltas = [
        json!({"content": [thinking("Twelve ")]}),
        json!({"content": [thinking("squared."), {"type": "text", "text": "1"}]}),
        json!({"content": "44"}),
    ];
    let world = World::new();
    world.fake.script([Reply::new().call("lookup", json!({})), stream(deltas), Reply::say("Yes.")]);
    let mistral = on(&world, "mistral/mistral-small-latest").tool(lookup().0).build().unwrap();

    world.say(&world.agent(Wire::Anthropic).tool(lookup().0.silent(true)).build().unwrap(), "Where?").await;
    let run = world.say(&mistral, "12 * 12?").await;
    world.say(&mistral, "Sure?").await;

    let next = world.request(2);
    let roles = json!(["user", "assistant", "tool", "assistant", "user", "assistant", "user"]);
    assert_eq!((run.report.text(), column(&next, "messages", "role")), ("144", roles));
    assert_eq!(next.body()["messages"][2]["tool_call_id"].as_str().unwrap().len(), 9);
    assert_eq!(
        next.body()["messages"][5]["content"],
        json!([thinking("Twelve squared."), {"type": "text", "text": "144"}])
    );
    assert!(next.body().get("stream_options").is_none());
}

#[tokio::test]
async fn a_tools_image_follows_its_result_in_a_user_message() {
    let world = World::new();
    let camera = Tool::new("camera", "Takes a photo.", |_: Value| async {
        Ok::<_, String>(Output::text("Taken.").image("image/png", b"png"))
    });
    world.fake.script([Reply::new().call("camera", json!({})), Reply::say("A cat.")]);

    world
        .say(&on(&world, "openai/gpt-4.1").tool(camera.input(json!({"type": "object"}))).build().unwrap(), "Look")
        .await;

    let messages = world.request(1).body()["messages"].clone();
    assert_eq!(messages[2]["content"], "Taken.");
    assert_eq!(messages[3]["content"][1]["image_url"]["url"], "data:image/png;base64,cG5n");
}

#[tokio::test]
async fn usage_is_found_wherever_the_host_puts_it_and_always_includes_reasoning() {
    let last = json!({"index": 0, "delta": {"content": "Hi"}, "finish_reason": "stop"});
    let usage = json!({"prompt_tokens": 12, "completion_tokens": 229, "total_tokens": 241});
    let apart = json!({"prompt_tokens": 12, "completion_tokens": 1, "total_tokens": 241, "completion_tokens_details": {"reasoning_tokens": 228}});
    let mut inside = last.clone();
    inside["usage"] = usage.clone();
    for chunks in [
        vec![
            json!({"choices": [last], "usage": {"prompt_tokens": 12, "completion_tokens": 1}}),
            json!({"choices": [], "usage": usage}),
        ],
        vec![json!({"choices": [last], "x_groq": {"usage": usage}})],
        vec![json!({"choices": [inside]})],
        vec![json!({"choices": [last], "usage": apart})],
    ] {
        let world = World::new();
        world.fake.push(events(chunks));
        let usage = world.say(&on(&world, "local/model").build().unwrap(), "Hello").await.report.usage().clone();
        assert_eq!((usage.input_tokens, usage.output_tokens), (Some(12), Some(229)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cut_stream_an_error_chunk_and_a_models_slip_are_retried() {
    let half = json!({"choices": [{"index": 0, "delta": {"content": "Hal"}}]});
    let slip = json!({"error": {"code": "tool_use_failed", "type": "invalid_request_error", "message": "Bad call.", "status_code": 400}});
    let down = json!({"error": {"code": 502, "message": "Upstream is down."}});
    for reply in
        [events([half.clone()]), events([half, down.clone()]), plain(down), events([slip.clone()]), failure(400, slip)]
    {
        let world = World::new();
        world.fake.script([reply, Reply::say("Whole.")]);

        let run = world.say(&world.agent(Wire::Chat).build().unwrap(), "Hello").await;

        assert_eq!((run.each("model.request.failed", "next"), run.report.text()), (json!(["retry"]), "Whole."));
    }
}

#[tokio::test]
async fn the_output_cap_has_the_hosts_name_and_reaching_it_is_incomplete() {
    for (model, key) in [("openai/gpt-5.6", "max_completion_tokens"), ("mistral/mistral-small-latest", "max_tokens")] {
        let world = World::new();
        world.fake.push(Reply::say("Hal").stop(Stop::MaxTokens));

        let run = watch(world.connect(Model::new(model).api("chat").max_tokens(20), "/v1").stream("Hello", [])).await;

        assert_eq!((run.report.status(), &world.request(0).body()[key]), (Status::Incomplete, &json!(20)));
    }
}

#[tokio::test]
async fn a_typed_answer_uses_the_best_format_that_the_host_has() {
    for (model, formats) in [
        ("openai/gpt-4.1", json!(["json_schema"])),
        ("groq/openai/gpt-oss-120b", json!([null, "json_schema"])),
        ("deepseek/deepseek-v4-pro", json!([null, "json_object"])),
    ] {
        let world = World::new();
        let schema = json!({"type": "object", "properties": {"year": {"type": "integer"}}, "required": ["year"]});
        world.fake.respond_with(|request| {
            Reply::say(if request.raw().contains("response_format") { r#"{"year":2015}"# } else { "In 2015." })
        });

        let run = world.say(&on(&world, model).tool(lookup().0).output_schema(schema).build().unwrap(), "When?").await;

        assert_eq!(run.report.output().unwrap().get(), r#"{"year":2015}"#);
        let sent: Value =
            world.fake.requests().iter().map(|request| request.body()["response_format"]["type"].clone()).collect();
        assert_eq!(sent, formats, "{model}");
    }
}

#[tokio::test]
async fn nothing_is_lost_of_a_chunk_that_is_much_like_the_last() {
    let chunk = |tier: &str, delta: &str, rest: &str| {
        format!(r#"data: {{"service_tier":"{tier}","choices":[{{"delta":{{{delta}}}}}]{rest}}}"#) + "\n\n"
    };
    let body = [
        chunk("default", r#""content":"a""#, ""),
        chunk("default", r#""content":"\u00e9""#, ""),
        chunk("default", r#""content":"b","reasoning":"Hm.""#, ""),
        chunk("default", r#""content":"c","reasoning":"Hm.""#, ""),
        chunk("default", r#""content":"d""#, ""),
        chunk("default", r#""content":7"#, ""),
        chunk("flex", r#""content":"e""#, ""),
        chunk("flex", r#""content":"f""#, r#","usage":{"prompt_tokens":1000,"completion_tokens":100}"#),
        "data: [DONE]\n\n".into(),
    ];
    let world = World::new();
    world.fake.push(Reply::raw(200, "text/event-stream", body.concat()));

    let report = on(&world, "openai/gpt-5").build().unwrap().run("Hi").await.unwrap();

    assert_eq!((report.text(), &*report.cost().to_string()), ("aébcd7ef", "$0.001125"));
    assert_eq!(json!(report.messages()).to_string().matches(r#""text":"Hm.""#).count(), 2);
}
