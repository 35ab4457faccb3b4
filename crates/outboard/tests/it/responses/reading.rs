//! Streams and items as OpenAI really sends them.

use super::*;

pub(super) fn item(step: &str, index: impl Into<Value>, item: &Value) -> Value {
    json!({"type": format!("response.output_item.{step}"), "output_index": index.into(), "item": item})
}

pub(super) fn completed(output: Value) -> Value {
    json!({"type": "response.completed", "response": response(output)})
}

fn shown(run: &Run) -> String {
    run.of("agent.message.delta").iter().map(|delta| delta["text"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn spans_are_bytes_of_the_whole_answer() {
    for streaming in [true, false] {
        let world = World::new();
        let agent = world.agent(Wire::Responses).model(world.model(Wire::Responses).streaming(streaming));
        let reply = Reply::say("調べます。").search("rust", &[PAGE]).text("🦀 ").cited("新しい版", PAGE.0, PAGE.1);
        world.fake.push(reply.delta_size(1).chunked(1));

        let run = world.say(&agent.tool(search()).build().unwrap(), "News?").await;

        let (text, source) = (run.report.text(), &run.report.sources()[0]);
        assert_eq!((text, &*shown(&run)), ("調べます。\n\n🦀 新しい版", text));
        assert_eq!(&text[source.start.unwrap()..source.end.unwrap()], "新しい版");
    }
}

#[tokio::test]
async fn citation_markers_are_hidden_but_go_back_unchanged() {
    let marker = "\u{e200}cite\u{e202}turn0search0\u{e202}turn0search1\u{e201}";
    let written = format!("It is out.{marker} \u{e000}");
    let end = 10 + marker.chars().count();
    let cite = |url| json!({"type": "url_citation", "url": url, "start_index": 10, "end_index": end});
    let mut answer = message(&written);
    answer["content"][0]["annotations"] = json!([cite("https://a.example"), cite("https://b.example")]);
    let deltas =
        written.chars().map(|letter| json!({"type": "response.output_text.delta", "output_index": 0, "delta": letter}));
    let world = World::new();
    let agent = agent(&world, []);
    world.fake.script([events(deltas.chain([completed(json!([answer]))])), Reply::say("Yes.")]);

    let run = world.say(&agent, "Is it out?").await;
    world.say(&agent, "Sure?").await;

    assert_eq!((run.report.text(), &*shown(&run)), ("It is out. \u{e000}", "It is out. \u{e000}"));
    assert_eq!(run.report.sources().iter().map(|source| source.end).collect::<Vec<_>>(), [Some(10); 2]);
    assert_eq!(world.request(1).body()["input"][1], answer);
}

#[tokio::test]
async fn items_are_merged_from_events_and_the_last_response() {
    let reasoning = |seal: &str| json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": seal});
    let (first, second) = (web_call("ws_1", json!({"type": "search"})), web_call("ws_2", json!({"type": "search"})));
    let output = json!([reasoning("from-the-end"), first, second, message("Found.")]);
    let world = World::new();
    let agent = agent(&world, [web_search()]);
    let stream = [
        item("done", 0, &reasoning("from-the-event")),
        item("added", 1, &first),
        json!({"type": "keepalive", "item": 3, "output_index": "none"}),
        item("done", 2, &second),
        completed(output),
    ];
    world.fake.script([events(stream), Reply::say("Yes.")]);

    let run = world.say(&agent, "Search").await;
    world.say(&agent, "Sure?").await;

    assert_eq!(run.each("tool.call.completed", "callId"), json!(["ws_2", "ws_1"]));
    assert_eq!(column(&world.request(1), "input", "id"), json!([null, "rs_1", "ws_1", "ws_2", "msg_1", null]));
    assert_eq!(world.request(1).body()["input"][1]["encrypted_content"], "from-the-event");
}

#[tokio::test]
async fn a_stream_with_no_indexes_and_an_empty_last_output_is_read() {
    let call = |id: &str, arguments: &str| json!({"type": "function_call", "call_id": id, "name": "lookup", "arguments": arguments});
    let stream = [
        item("added", Value::Null, &message("")),
        json!({"type": "response.output_text.delta", "delta": "Looking."}),
        item("added", Value::Null, &call("call_a", "")),
        item("added", Value::Null, &call("call_b", "")),
        item("done", Value::Null, &message("Looking.")),
        item("done", Value::Null, &call("call_a", r#"{"id":"A"}"#)),
        item("done", Value::Null, &call("call_b", r#"{"id":"B"}"#)),
        completed(json!([])),
    ];
    let world = World::new();
    world.fake.script([events(stream), Reply::say("Shipped.")]);

    let run = world.say(&world.agent(Wire::Responses).tool(lookup().0).build().unwrap(), "Where?").await;

    assert_eq!(run.each("agent.message", "text"), json!(["Looking.", "Shipped."]));
    assert_eq!(run.each("tool.call.started", "input"), json!([{"id": "A"}, {"id": "B"}]));
}

#[tokio::test]
async fn new_shapes_cost_nothing_and_an_unknown_family_is_reported() {
    let unknown = json!({"type": "weather_call", "id": "wx_1", "status": "completed", "name": 7, "forecast": "snow"});
    let output = json!([
        {"type": "web_search_call", "id": "ws_1", "status": "completed"},
        web_call("ws_2", json!({"type": "search", "sources": [{"type": "api", "name": "oai-weather"}]})),
        {"type": "web_search_call", "id": "ws_3", "status": "failed", "action": {"type": "find_in_page"}},
        unknown,
        message("Snow."),
    ]);
    let world = World::new();
    let agent = agent(&world, [web_search()]);
    world.fake.script([plain(response(output)), Reply::say("Yes.")]);

    let run = world.say(&agent, "Weather?").await;
    world.say(&agent, "Sure?").await;

    assert_eq!((run.report.text(), run.problems()), ("Snow.", json!(["result_unreadable"])));
    assert_eq!(run.each("tool.call.completed", "isError"), json!([false, false, true, false]));
    assert_eq!(world.request(1).body()["input"][4], unknown);
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_breaks_in_an_mcp_call_is_not_sent_again() {
    let stub = json!({"type": "mcp_call", "id": "mcp_1", "server_label": "shop", "name": "order", "arguments": ""});
    let begun = format!("data: {}\n\n", item("added", 0, &stub));
    let stream = || Reply::raw(200, "text/event-stream", format!("{begun}: more\n\n"));
    for reply in [stream(), stream().reset_at(begun.len()), stream().stall_at(begun.len())] {
        let world = World::new();
        world.fake.push(reply);

        let run = world.say(&agent(&world, [json!({"type": "mcp", "server_label": "shop"})]), "Order it").await;

        assert_eq!(run.each("tool.call.completed", "errorKind"), json!(["interrupted"]));
        assert_eq!((run.report.status(), world.fake.requests().len()), (Status::Failed, 1));
    }
}

#[tokio::test]
async fn a_large_image_is_a_file_and_stays_out_of_the_events() {
    let data = "AAAA".repeat(2 << 20);
    let image = json!({"type": "image_generation_call", "id": "ig_1", "status": "completed", "result": data, "output_format": "webp"});
    let world = World::new();
    let agent = agent(&world, [json!({"type": "image_generation"})]);
    world.fake.script([events([item("done", 0, &image), completed(json!([]))]), Reply::say("Yes.")]);

    let run = world.say(&agent, "Draw").await;
    world.say(&agent, "Done?").await;

    assert!(json!(run.events).to_string().len() < 10_000);
    let file = &run.report.files()[0];
    assert_eq!(file.media_type.as_deref(), Some("image/webp"));
    assert_eq!(run.report.download(file).await.unwrap().len(), 6 << 20);
    let replayed = json!({"type": "image_generation_call", "id": "ig_1", "status": "completed", "result": data});
    assert!(world.request(1).body()["input"][1] == replayed);
}

#[tokio::test]
async fn a_refusal_is_an_incomplete_turn() {
    let mut refusal = message("");
    refusal["content"] = json!([{"type": "refusal", "refusal": "I cannot help."}]);
    let world = World::new();
    world.fake.push(plain(response(json!([refusal]))));
    let run = world.say(&agent(&world, []), "Do it").await;
    assert_eq!((run.report.status(), run.report.text()), (Status::Incomplete, "I cannot help."));
}

#[tokio::test]
async fn a_misshapen_event_fails_the_attempt_unless_its_type_is_not_read() {
    let end = json!({"type": "response.completed", "response": response(json!([message("Hi")]))});
    for (event, is_refused) in [
        (json!({"type": "response.output_text.delta", "delta": 7}).to_string(), true),
        (json!({"type": "response.failed", "response": {"output": 7}}).to_string(), true),
        ("{not JSON\nevent: response.output_text.done".into(), true),
        (json!({"type": "response.shell_call_output_content.delta", "delta": {"stdout": ""}}).to_string(), false),
    ] {
        let world = World::new();
        world.fake.push(Reply::raw(200, "text/event-stream", format!("data: {event}\n\ndata: {end}\n\n")));

        let error = world.model(Wire::Responses).max_retries(0).complete("Hello", []).await.err();

        assert_eq!(error.map(|it| it.to_string().contains("could not be read")), is_refused.then_some(true), "{event}");
    }
}
