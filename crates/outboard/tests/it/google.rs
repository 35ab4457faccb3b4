//! What is particular to Gemini, on its own API and on Vertex.

mod bills;
mod reading;
mod vertex;

use outboard::{Agent, Attachment, Input, Model, Output, ProviderTool, Status, Tool, Verdict};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use crate::harness::*;

const GEMINI_2: &str = "google/gemini-2.5-flash";

fn candidate(parts: Value, fields: Value) -> Value {
    let mut candidate = fields;
    candidate["content"] = json!({"role": "model", "parts": parts});
    json!({"candidates": [candidate]})
}

fn chunk(parts: Value) -> Value {
    candidate(parts, json!({}))
}

fn last_chunk(parts: Value) -> Value {
    candidate(parts, json!({"finishReason": "STOP"}))
}

fn stream(chunks: &[Value]) -> Reply {
    Reply::raw(
        200,
        "text/event-stream",
        chunks.iter().map(|chunk| format!("data: {chunk}\r\n\r\n")).collect::<String>(),
    )
}

fn parts_of(world: &World, content: usize) -> Value {
    world.last_request().body()["contents"][content]["parts"].clone()
}

#[tokio::test]
async fn each_signature_goes_back_on_its_own_part_and_an_empty_one_never() {
    let world = World::new();
    let agent = world.agent(Wire::Google).build().unwrap();
    let first = stream(&[
        chunk(json!([{"text": "Hm.", "thought": true, "thoughtSignature": ""}])),
        chunk(json!([{"text": "One", "thoughtSignature": "c2lnLTE="}])),
        chunk(json!([{"text": " tw"}])),
        chunk(json!([{"text": ""}])),
        chunk(json!([{"text": "o"}])),
        chunk(json!([{"text": "", "thoughtSignature": "c2lnLTI="}])),
        last_chunk(json!([{"text": "", "thoughtSignature": "c2lnLTM="}, {"thoughtSignature": "c2lnLTQ="}])),
    ]);
    world.fake.script([first, Reply::say("Three")]);

    assert_eq!(world.say(&agent, "Count").await.report.text(), "One two");
    world.say(&agent, "Go on").await;

    let expected = json!([
        {"text": "Hm.", "thought": true},
        {"text": "One", "thoughtSignature": "c2lnLTE="},
        {"text": " two", "thoughtSignature": "c2lnLTI="},
        {"text": "", "thoughtSignature": "c2lnLTM="},
    ]);
    assert_eq!(parts_of(&world, 1), expected);
}

#[tokio::test]
async fn only_the_first_foreign_call_of_the_current_turn_gets_the_placeholder_signature() {
    let world = World::new();
    let claude = world.model(Wire::Anthropic).max_retries(0);
    let agent = Agent::builder().model(claude).fallback(world.model(Wire::Google)).tool(lookup().0).build().unwrap();
    let calls = Reply::new().call("lookup", json!({"id": "A"})).call("lookup", json!({"id": "B"}));
    let down = || Reply::error(503, "Down");
    world.fake.script([calls, down(), Reply::say("Shipped."), down(), Reply::say("Yes.")]);
    let signatures = || [0, 1].map(|call| parts_of(&world, 1)[call]["thoughtSignature"].clone());

    world.say(&agent, "Where are they?").await;
    assert_eq!(signatures(), [json!("c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="), Value::Null]);
    world.say(&agent, "Sure?").await;
    assert_eq!(signatures(), [Value::Null, Value::Null]);
}

#[tokio::test]
async fn search_beside_functions_sets_the_flag_in_the_users_tool_config_and_is_replayed() {
    let world = World::new();
    let position = json!({"latLng": {"latitude": 1, "longitude": 2}});
    let model = world.model(Wire::Google).body(json!({"toolConfig": {"retrievalConfig": position}}));
    let agent = Agent::builder().model(model).tool(search()).tool(lookup().0).build().unwrap();
    world.fake.script([Reply::new().search("rust", &[PAGE]).call("lookup", json!({})), Reply::say("Done.")]);

    world.say(&agent, "Hi").await;

    let request = world.last_request();
    let config = json!({"includeServerSideToolInvocations": true, "retrievalConfig": position});
    assert_eq!((&request.body()["toolConfig"], &request.body()["tools"][0]), (&config, &json!({"googleSearch": {}})));
    let (said, answered) = (parts_of(&world, 1), parts_of(&world, 2));
    assert_eq!(said[0]["toolCall"]["id"], said[1]["toolResponse"]["id"]);
    let id = &said[2]["functionCall"]["id"];
    assert_eq!(
        answered,
        json!([{"functionResponse": {"id": id, "name": "lookup", "response": {"output": "shipped"}}}])
    );
}

#[tokio::test]
async fn gemini_2_refuses_search_beside_functions_before_sending() {
    let world = World::new();
    let agent = Agent::builder().model(world.connect(Model::new(GEMINI_2), "")).tool(lookup().0);

    let run = world.say(&agent.tool(search().required(true)).build().unwrap(), "Hi").await;

    let message = run.each("session.error", "message").to_string();
    assert!(message.contains("`web_search` with functions such as `lookup`"), "{message}");
    assert_eq!((run.problems()[0].as_str(), world.fake.requests().len()), (Some("tool_unsupported"), 0));
}

#[test]
fn a_domain_filter_that_gemini_lacks_refuses_the_preset() {
    let verdict = |model: &str, option| {
        let tool = ProviderTool::preset("web_search").option(option, json!(["example.com"]));
        Agent::builder().model(model).tool(tool).build().unwrap().check().models[0].tools[0].verdict
    };
    assert_eq!(verdict("google/gemini-3-flash-preview", "blockedDomains"), Verdict::Refused);
    assert_eq!(verdict("vertex/gemini-3-flash-preview", "allowedDomains"), Verdict::Refused);
    assert_eq!(verdict("vertex/gemini-3-flash-preview", "blockedDomains"), Verdict::Sent);
}

#[tokio::test]
async fn spans_are_bytes_of_the_answer_whether_it_is_streamed_or_not() {
    for streaming in [true, false] {
        let world = World::new();
        let model = world.connect(Model::new(GEMINI_2), "").streaming(streaming);
        let agent = Agent::builder().model(model).tool(search()).build().unwrap();
        let reply = Reply::new().thinking("考える").search("天気", &[PAGE]).text("東京 🌧 ");
        world.fake.push(reply.cited("雨です。", PAGE.0, PAGE.1).text("傘を。").chunked(1));

        let run = world.say(&agent, "天気は?").await;

        let [source] = run.report.sources() else { panic!("{:?}", run.report.sources()) };
        assert_eq!(&run.report.text()[source.start.unwrap()..source.end.unwrap()], "雨です。");
        assert_eq!(run.each("tool.call.started", "input"), json!([{"queries": ["天気"]}]));
        assert_eq!(run.each("tool.call.completed", "output"), json!([[{"url": PAGE.0, "title": PAGE.1}]]));
        let metadata = &run.of("model.request.completed")[0]["providerMetadata"]["google"]["groundingMetadata"];
        assert!(metadata["searchEntryPoint"]["renderedContent"].is_string());
    }
}

#[tokio::test]
async fn grounding_is_gathered_from_any_chunk_and_a_wrong_offset_is_mended_or_dropped() {
    let world = World::new();
    let agent = world.agent(Wire::Google).tool(ProviderTool::preset("web_fetch")).build().unwrap();
    let page = |name: &str| json!({"web": {"uri": format!("https://{name}.example")}});
    let support = |start, text: &str, chunk| json!({"segment": {"startIndex": start, "endIndex": start + text.len(), "text": text}, "groundingChunkIndices": [chunk, 9]});
    let pages = json!({"urlMetadata": [{"retrievedUrl": "https://a.example", "urlRetrievalStatus": "URL_RETRIEVAL_STATUS_PAYWALL"}]});
    let early = json!({"groundingChunks": [page("a")], "groundingSupports": [support(10, "Été", 0)]});
    let late = json!({"groundingChunks": [page("b"), page("c")], "groundingSupports": [support(0, "Absent", 1)]});
    world.fake.push(stream(&[
        candidate(json!([{"text": "Été et Été"}]), json!({"urlContextMetadata": pages, "groundingMetadata": early})),
        json!({"candidates": [{"groundingMetadata": late}]}),
        json!({"candidates": [{"finishReason": "STOP", "groundingMetadata": {}, "urlContextMetadata": {}}]}),
    ]));

    let run = world.say(&agent, "Read it").await;

    let sources = json!([[{"url": "https://a.example", "start": 9, "end": 14,
            "startChar": 7, "endChar": 10, "startUtf16": 7, "endUtf16": 10}, {"url": "https://b.example"}, {"url": "https://c.example"}]]);
    assert_eq!(run.each("agent.message", "sources"), sources);
    assert_eq!(run.each("tool.call.completed", "tool"), json!(["web_fetch"]));
    assert_eq!(run.each("tool.call.completed", "isError"), json!([true]));
}

#[tokio::test]
async fn a_stop_between_runs_of_code_is_not_the_end() {
    let code = json!({"executableCode": {"language": "PYTHON", "code": "1 / 0"}});
    let result = json!({"codeExecutionResult": {"outcome": "OUTCOME_FAILED", "output": "ZeroDivisionError"}});
    let chunks = [last_chunk(json!([code])), chunk(json!([result])), last_chunk(json!([{"text": "It fails."}]))];
    let world = World::new();
    let model = world.connect(Model::new(GEMINI_2), "").max_retries(0);
    let agent = Agent::builder().model(model).tool(ProviderTool::preset("code_execution")).build().unwrap();
    world.fake.script([stream(&chunks), stream(&chunks[..2])]);

    let whole = world.say(&agent, "Divide").await;
    let cut = world.say(&agent, "Again").await;

    assert_eq!(whole.each("tool.call.completed", "isError"), json!([true]));
    assert_eq!(parts_of(&world, 1), json!([code, result, {"text": "It fails."}]));
    assert_eq!((whole.report.status(), cut.report.status()), (Status::Done, Status::Failed));
}

#[tokio::test]
async fn a_file_search_shown_as_code_is_closed_by_its_grounding_and_not_sent_back_alone() {
    let world = World::new();
    let tool = ProviderTool::new(json!({"fileSearch": {"fileSearchStoreNames": ["fileSearchStores/a"]}}));
    let agent = Agent::builder().model(world.connect(Model::new(GEMINI_2), "")).tool(tool).build().unwrap();
    let parts = json!([{"executableCode": {"code": "print(file_search.query(query='leave'))"}}, {"text": "20 days."}]);
    let grounding =
        json!({"groundingChunks": [{"retrievedContext": {"title": "Policy", "text": "Leave is 20 days."}}]});
    world.fake.push(stream(&[candidate(parts, json!({"finishReason": "STOP", "groundingMetadata": grounding}))]));
    world.fake.push(Reply::say("Yes."));

    let run = world.say(&agent, "How much leave?").await;
    world.say(&agent, "Sure?").await;

    assert_eq!(run.each("tool.call.completed", "tool"), json!(["fileSearch"]));
    assert_eq!(run.each("tool.call.completed", "output"), json!([[{"title": "Policy", "text": "Leave is 20 days."}]]));
    assert_eq!(parts_of(&world, 1), json!([{"text": "20 days."}]));
}

#[tokio::test]
async fn an_error_sent_as_bare_json_in_a_stream_fails_the_turn() {
    let world = World::new();
    let agent = world.agent(Wire::Google).build().unwrap();
    let error = json!({"error": {"code": 400, "message": "It went wrong.", "status": "INVALID_ARGUMENT"}});
    let body = format!("data: {}\r\n\r\n{error:#}\n", last_chunk(json!([{"text": "Half"}])));
    world.fake.push(Reply::raw(200, "text/event-stream", body));

    let error = world.say(&agent, "Hi").await.error.unwrap();

    assert!(error.to_string().contains("It went wrong."), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_quota_for_the_minute_is_waited_for_and_one_for_the_day_is_not() {
    for (quota, requests, seconds) in [("RequestsPerMinute", 2, 48), ("RequestsPerDay", 1, 0)] {
        let world = World::new();
        let details = json!([{"violations": [{"quotaId": quota}]}, {"retryDelay": "48s"}]);
        let error = json!({"error": {"code": 429, "message": "You exceeded your current quota.", "details": details}});
        world.fake.script([Reply::raw(429, "application/json", error.to_string()), Reply::say("Hello")]);
        let began = tokio::time::Instant::now();

        world.say(&world.agent(Wire::Google).build().unwrap(), "Hi").await;

        assert_eq!((world.fake.requests().len(), began.elapsed().as_secs()), (requests, seconds), "{quota}");
    }
}

#[tokio::test]
async fn a_blocked_prompt_is_incomplete_and_the_session_goes_on() {
    let world = World::new();
    let agent = world.agent(Wire::Google).build().unwrap();
    world.fake.script([stream(&[json!({"promptFeedback": {"blockReason": "SAFETY"}})]), Reply::say("Hello")]);

    let blocked = world.say(&agent, "Hi").await;

    assert_eq!(blocked.report.status(), Status::Incomplete);
    assert_eq!(blocked.each("model.request.completed", "stopReason"), json!(["SAFETY"]));
    assert_eq!(world.say(&agent, "Hi again").await.report.text(), "Hello");
}

#[tokio::test]
async fn a_long_answer_is_continued_by_token_and_replayed_as_one() {
    let world = World::new();
    let agent = world.agent(Wire::Google).build().unwrap();
    let hop = |text, token| {
        stream(&[candidate(
            json!([{"text": text}]),
            json!({"finishReason": "CONTINUATION", "continuationToken": token}),
        )])
    };
    world.fake.script([hop("One ", "dG9rLTE="), hop("two ", "dG9rLTI="), Reply::say("three"), Reply::say("Four")]);

    assert_eq!(world.say(&agent, "Count").await.report.text(), "One two three");
    world.say(&agent, "Go on").await;

    let mut expected = world.request(0).body().clone();
    expected["continuationToken"] = "dG9rLTI=".into();
    assert_eq!(world.request(2).body(), &expected);
    assert_eq!(parts_of(&world, 1), json!([{"text": "One "}, {"text": "two "}, {"text": "three"}]));
    assert!(!world.last_request().raw().contains("continuationToken"));
}

#[tokio::test]
async fn an_unknown_part_is_reported_and_replayed() {
    let world = World::new();
    let agent = world.agent(Wire::Google).build().unwrap();
    let part = json!({"hologram": {"frames": 3}});
    world.fake.script([Reply::new().block(part.clone()).text("Look."), Reply::say("Yes.")]);

    assert_eq!(world.say(&agent, "Show me").await.problems(), json!(["result_unreadable"]));
    world.say(&agent, "Again").await;

    assert_eq!(parts_of(&world, 1)[0], part);
}

#[tokio::test]
async fn data_goes_in_as_a_part_and_a_chart_comes_out_as_a_file() {
    let world = World::new();
    let agent = world.agent(Wire::Google).tool(ProviderTool::preset("code_execution")).build().unwrap();
    world.fake.push(Reply::new().code("plot()", "").file("chart.png", "image/png", b"\x89PNG").text("Here."));

    let report = agent.run(Input::new("Plot it").file(Attachment::new("sales.csv", "a,b"))).await.unwrap();

    assert_eq!(parts_of(&world, 0)[0], json!({"inlineData": {"mimeType": "text/csv", "data": "YSxi"}}));
    let [file] = report.files() else { panic!("{:?}", report.files()) };
    assert!(file.name.ends_with(".png"));
    assert_eq!(report.download(file).await.unwrap(), b"\x89PNG"[..]);
}

#[tokio::test]
async fn a_typed_answer_takes_a_request_of_its_own_only_on_gemini_2() {
    let schema = json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": {"kind": {"const": "city"}}});
    for (model, requests) in [("google/gemini-3-flash-preview", 1), (GEMINI_2, 2)] {
        let world = World::new();
        let agent = Agent::builder().model(world.connect(Model::new(model), "")).tool(search());
        world.fake.script((requests == 2).then(|| Reply::say("It is a city."))).push(Reply::say(r#"{"kind":"city"}"#));

        let report = agent.output_schema(schema.clone()).build().unwrap().run("What is Oslo?").await.unwrap();

        assert_eq!((report.output().unwrap().get(), world.fake.requests().len()), (r#"{"kind":"city"}"#, requests));
        let sent = json!({"type": "object", "properties": {"kind": {"enum": ["city"]}}});
        assert_eq!(world.last_request().body()["generationConfig"]["responseJsonSchema"], sent);
    }
}

#[tokio::test]
async fn a_result_with_a_reference_goes_as_text_and_its_image_where_the_model_takes_one() {
    for model in ["google/gemini-3-flash-preview", GEMINI_2] {
        let world = World::new();
        let tool = Tool::new("describe", "Describes.", |_: Value| async {
            Ok::<_, String>(Output::json(json!({"$ref": "#/a"})).image("image/png", b"png"))
        });
        world.fake.script([Reply::new().call("describe", json!({})), Reply::say("Seen.")]);

        Agent::builder()
            .model(world.connect(Model::new(model), ""))
            .tool(tool)
            .build()
            .unwrap()
            .run("Hi")
            .await
            .unwrap();

        let response = &parts_of(&world, 2)[0]["functionResponse"];
        assert_eq!(response["response"], json!({"output": r##"{"$ref":"#/a"}"##}));
        let images = if model == GEMINI_2 { parts_of(&world, 3) } else { response["parts"].clone() };
        assert_eq!(images, json!([{"inlineData": {"mimeType": "image/png", "data": "cG5n"}}]));
    }
}

#[tokio::test]
async fn computer_use_calls_reach_its_handler_under_any_name() {
    let world = World::new();
    let handler = outboard::Handler::with_context(|_: Value, context: outboard::Context| async move {
        Ok::<_, String>(Output::json(json!({"url": context.name()})).image("image/png", b"png"))
    });
    let tool = ProviderTool::new(json!({"computerUse": {"environment": "ENVIRONMENT_BROWSER"}})).handler(handler);
    let model = world.connect(Model::new("google/gemini-2.5-computer-use-preview"), "");
    world.fake.script([Reply::new().block(json!({"functionCall": {"name": "click_at"}})), Reply::say("Clicked.")]);

    Agent::builder().model(model).tool(tool).tool(lookup().0).build().unwrap().run("Click").await.unwrap();

    let response = &parts_of(&world, 2)[0]["functionResponse"];
    assert_eq!(response["response"], json!({"url": "click_at"}));
    assert_eq!(response["parts"][0]["inlineData"]["data"], "cG5n");
}
