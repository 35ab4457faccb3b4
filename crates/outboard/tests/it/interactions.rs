//! What is particular to Gemini's Interactions API, and to the Deep Research agents on it.

use outboard::{Agent, CostStatus, ErrorKind, Model, ModelSettings, Part, ProviderTool, Status, Verdict};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use crate::{fixtures::*, harness::*};

const DEEP_RESEARCH: &str = "deep-research-preview-04-2026";

fn output(text: &str) -> Value {
    json!({"type": "model_output", "content": [{"type": "text", "text": text}]})
}

fn completed(steps: Value) -> Reply {
    plain(json!({"status": "completed", "steps": steps}))
}

#[tokio::test]
async fn only_the_api_key_or_an_agents_name_chooses_it() {
    let world = World::new();
    let vertex = Model::new("vertex/gemini-3.6-flash").variable("GOOGLE_CLOUD_PROJECT", "p");
    for (model, path) in [
        (Model::new("gemini-3.6-flash"), "/v1beta/models/gemini-3.6-flash:streamGenerateContent?alt=sse"),
        (Model::new("gemini-3.6-flash").api("interactions"), "/v1beta/interactions"),
        (Model::new(DEEP_RESEARCH), "/v1beta/interactions"),
        (
            vertex.variable("GOOGLE_CLOUD_LOCATION", "eu").api("interactions"),
            "/v1beta1/projects/p/locations/eu/interactions",
        ),
    ] {
        world.fake.push(Reply::say("Hi."));
        world.connect(model, "").complete("Hello.", []).await.unwrap();
        assert_eq!(world.last_request().path(), path);
    }
}

#[tokio::test]
async fn streamed_steps_go_back_as_a_plain_response_has_them_and_nothing_is_stored() {
    let mut sent = Vec::new();
    for streaming in [true, false] {
        let world = World::new();
        let tools = ["web_search", "web_fetch", "code_execution"].map(ProviderTool::preset);
        let agent = Agent::builder().model(world.model(Wire::Interactions).streaming(streaming)).tool(lookup().0);
        let agent = tools.into_iter().fold(agent, |agent, tool| agent.tool(tool)).build().unwrap();
        let work = Reply::new().thinking("First the news, then the sums.").search("news", &[]).fetch(PAGE.0, "");
        let work = work.code("plot()", "1\n").file("plot.png", "image/png", b"png").cited("Voilà, 雪.", PAGE.0, PAGE.1);
        world.fake.script([work.call("lookup", json!({"id": "A-1, a long one"})), Reply::say("Shipped.")]);

        let report = world.say(&agent, "Go.").await.report;

        let parts = report.messages().swap_remove(1).parts;
        let results =
            Vec::from_iter(parts.iter().filter_map(|it| if let Part::HostedResult(it) = it { Some(it) } else { None }));
        assert_eq!(results[1].pages[0].url.as_deref(), Some(PAGE.0));
        assert_eq!(results[2].run.as_ref().unwrap().stdout, "1\n");
        assert_eq!(report.download(&report.files()[0]).await.unwrap(), "png");
        assert_eq!(world.request(1).body()["store"], false);
        sent.push(world.request(1).body()["input"].clone());
    }
    assert_eq!(sent[0], sent[1]);
    assert_eq!(sent[0].as_array().unwrap().len(), 11);
}

#[tokio::test]
async fn a_span_counts_the_bytes_of_its_own_text() {
    let cites = |text, start, end| {
        let page = json!({"type": "url_citation", "url": PAGE.0, "start_index": start, "end_index": end});
        json!({"type": "model_output", "content": [{"type": "text", "text": text, "annotations": [page, page]}]})
    };
    let call = json!({"type": "google_search_call", "id": "a", "arguments": {"queries": ["b"]}});
    let result = json!({"type": "google_search_result", "call_id": "a", "result": [{"search_suggestions": "<div>"}]});
    let world = World::new();
    world.fake.push(completed(json!([cites("2–1 won.", 0, 5), call, result, cites("雪 fell.", 4, 900)])));

    let report = world.model(Wire::Interactions).complete("Who?", [search()]).await.unwrap();

    let spans = report.sources().iter().map(|source| &report.text()[source.start.unwrap()..source.end.unwrap()]);
    assert_eq!((report.text(), Vec::from_iter(spans)), ("2–1 won.\n\n雪 fell.", vec!["2–1", "fell."]));
    let metadata = report.trips()[0].provider_metadata.to_value();
    assert_eq!(metadata["google"]["groundingMetadata"]["searchEntryPoint"]["renderedContent"], "<div>");
}

#[tokio::test]
async fn thoughts_and_tool_use_are_billed_and_so_is_each_query_that_google_counts() {
    let usage = json!({
        "total_input_tokens": 300_000, "total_cached_tokens": 100_000, "total_tool_use_tokens": 9_000,
        "total_output_tokens": 200, "total_thought_tokens": 50,
        "grounding_tool_count": [{"type": "google_search", "count": 2}],
    });
    let world = World::new();
    // 209,000 × $0.50/M + 100,000 × $0.05/M + 250 × $3/M + 2 × $0.014, and the same at $2, $0.20 and $12.
    for (model, usd) in [("gemini-3-flash-preview", "0.13825"), (DEEP_RESEARCH, "0.469")] {
        world.fake.push(plain(json!({"status": "completed", "steps": [output("Yes.")], "usage": usage})));
        let model = world.connect(Model::new(model).api("interactions"), "");

        let report = model.complete("Is it?", [search()]).await.unwrap();

        assert_eq!((report.usage().input_tokens, report.usage().output_tokens), (Some(309_000), Some(250)));
        assert_eq!((report.cost().usd.unwrap().to_string(), report.cost().status), (usd.into(), CostStatus::Estimated));
    }
}

#[tokio::test]
async fn a_typed_answer_may_take_several_responses() {
    let world = World::new();
    let schema = json!({"type": "object", "properties": {"rows": {"type": "array", "items": {"type": "string"}}}});
    let agent = world.agent(Wire::Interactions).output_schema(schema).build().unwrap();
    world.fake.script([Reply::say(r#"{"rows":["o"#).pause(), Reply::say(r#"ne ","#).pause(), Reply::say(r#""two"]}"#)]);

    let report = agent.run("Count.").await.unwrap();

    assert_eq!(report.output().unwrap().get(), r#"{"rows":["one ","two"]}"#);
}

#[tokio::test]
async fn a_long_answer_is_continued_by_its_token_with_the_same_input() {
    let world = World::new();
    let agent = world.agent(Wire::Interactions).build().unwrap();
    world.fake.script([
        Reply::say("One, ").pause(),
        Reply::say("two, ").pause(),
        Reply::say("three."),
        Reply::say("No."),
    ]);

    let run = world.say(&agent, "Count.").await;
    world.say(&agent, "More?").await;

    assert_eq!((run.report.status(), run.report.trips().len()), (Status::Done, 3));
    assert_eq!(world.request(2).body()["input"], world.request(0).body()["input"]);
    assert!(world.request(2).body()["continuation_token"].is_string());
    let kinds = json!(["user_input", "model_output", "model_output", "model_output", "user_input"]);
    assert_eq!(column(&world.request(3), "input", "type"), kinds);
    assert!(!world.request(3).raw().contains("continuation_token"));
}

#[tokio::test]
async fn what_cannot_go_back_is_left_out_and_an_unsigned_call_gets_a_stand_in() {
    let world = World::new();
    let agent = world.agent(Wire::Interactions).tool(search()).tool(lookup().0).build().unwrap();
    let steps = json!([
        {"type": "thought", "signature": "", "summary": [{"type": "text", "text": "Hm."}]},
        {"type": "google_search_call", "id": "a", "signature": "c2ln"},
        output(""),
        {"type": "function_call", "id": "b", "name": "lookup", "arguments": {}},
    ]);
    world.fake.script([plain(json!({"status": "requires_action", "steps": steps})), Reply::say("Shipped.")]);

    let run = world.say(&agent, "Go.").await;

    assert_eq!(run.each("tool.call.completed", "isError"), json!([true, false]));
    let kinds = json!(["user_input", "thought", "function_call", "function_result"]);
    assert_eq!(column(&world.request(1), "input", "type"), kinds);
    assert_eq!(world.request(1).body()["input"][1]["signature"], "skip_thought_signature_validator");
}

#[tokio::test(start_paused = true)]
async fn an_errors_code_decides_what_follows() {
    for (status, code, asked) in [
        (400, "content_blocked", &[Wire::Interactions][..]),
        (400, "malformed_function_call", &[Wire::Interactions, Wire::Interactions]),
        (429, "rate_limit_exceeded", &[Wire::Interactions, Wire::Interactions]),
        (429, "quota_exceeded", &[Wire::Interactions, Wire::Ollama]),
    ] {
        let error = json!({"code": code, "message": "No."});
        let in_stream = events([json!({"event_type": "error", "error": error})]);
        for reply in
            [failure(status, json!({"error": error})), in_stream, plain(json!({"status": "failed", "errors": [error]}))]
        {
            let world = World::new();
            world.fake.script([reply, Reply::say("Yes.")]);
            world
                .say(&world.agent(Wire::Interactions).fallback(world.model(Wire::Ollama)).build().unwrap(), "Go.")
                .await;
            assert_eq!(Vec::from_iter(world.fake.requests().iter().map(|it| it.wire())), asked, "{code}");
        }
    }
}

#[tokio::test]
async fn settings_go_into_the_generation_config() {
    let world = World::new();
    let settings = json!({"temperature": 0.5, "stop": "END", "effort": "low", "maxTokens": 99, "toolChoice": "lookup"});
    let settings: ModelSettings = serde_json::from_value(settings).unwrap();
    world.fake.push(Reply::say("Hi."));

    world.say(&world.agent(Wire::Interactions).tool(lookup().0).settings(settings).build().unwrap(), "Go.").await;

    let expected = json!({
        "temperature": 0.5, "stop_sequences": ["END"], "thinking_level": "low", "max_output_tokens": 99,
        "tool_choice": {"allowed_tools": {"mode": "any", "tools": ["lookup"]}},
    });
    assert_eq!(world.request(0).body()["generation_config"], expected);
}

#[test]
fn a_keyed_tool_is_refused_with_the_form_to_use() {
    let agent =
        World::new().agent(Wire::Interactions).tool(ProviderTool::new(json!({"googleSearch": {}})).required(false));
    let tool = agent.build().unwrap().check().models.remove(0).tools.remove(0);
    assert!(tool.verdict == Verdict::Refused && tool.reason.contains("google_search"), "{tool:?}");
}

#[tokio::test]
async fn deep_research_gets_the_system_prompt_and_the_schema_in_its_input() {
    let world = World::new();
    let model = world.connect(Model::new(DEEP_RESEARCH).max_tokens(500), "");
    let schema = json!({"type": "object", "properties": {"year": {"type": "integer"}}});
    let agent = Agent::builder().model(model).system("Be thorough.").output_schema(schema).build().unwrap();
    world.fake.push(Reply::new().thinking("A plan.").search("tpu", &[]).text(r#"{"year":2015}"#));

    let report = world.say(&agent, "Since when?").await.report;

    assert_eq!(report.output().unwrap().get(), r#"{"year":2015}"#);
    assert_eq!(report.usage().server_tool_requests["web_search"], 1);
    let text = world.request(0).last_user_text().unwrap().to_owned();
    assert!(text.starts_with("Be thorough.") && text.contains("\"year\"") && text.ends_with("Since when?"), "{text}");
}

#[tokio::test]
async fn deep_research_is_passed_over_by_an_agent_that_has_functions() {
    let world = World::new();
    let agent = Agent::builder().model(world.connect(Model::new(DEEP_RESEARCH), "")).tool(lookup().0);

    let error = world.say(&agent.build().unwrap(), "Go.").await.error.unwrap();

    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("`lookup`"), "{error}");
    assert!(world.fake.requests().is_empty());
}
