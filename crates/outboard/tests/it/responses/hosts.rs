//! The ways in which other hosts of the API differ from OpenAI.

use super::{
    reading::{completed, item},
    *,
};

async fn read(replies: impl IntoIterator<Item = Reply>) -> Run {
    let world = World::new();
    world.fake.script(replies);
    world.say(&world.agent(Wire::Responses).tool(search()).tool(lookup().0).build().unwrap(), "Hello").await
}

#[tokio::test]
async fn a_citation_counts_whether_it_comes_only_as_an_event_or_only_at_the_end() {
    let citation = json!({"type": "url_citation", "url": PAGE.0, "title": 7, "start_index": 0, "end_index": 4});
    let event = json!({"type": "response.output_text.annotation.added", "output_index": 0, "annotation": citation});
    let (bare, mut cited) = (message("Out."), message("Out."));
    cited["content"][0]["annotations"] = json!([citation]);
    for stream in [
        vec![item("added", 0, &message("")), event, item("done", 0, &bare), completed(json!([bare]))],
        vec![item("done", 0, &bare), completed(json!([cited]))],
    ] {
        let run = read([events(stream)]).await;
        assert_eq!(
            json!(run.report.sources()),
            json!([{"url": PAGE.0, "start": 0, "end": 4,
            "startChar": 0, "endChar": 4, "startUtf16": 0, "endUtf16": 4}])
        );
    }
}

#[tokio::test]
async fn a_call_gets_the_arguments_that_only_the_last_response_has() {
    let call = |arguments: &str| json!({"type": "function_call", "call_id": "call_a", "name": "lookup", "arguments": arguments});
    let stream = [item("done", 0, &call("")), completed(json!([call(r#"{"id":"A"}"#)]))];
    let run = read([events(stream), Reply::say("Shipped.")]).await;
    assert_eq!(run.each("tool.call.started", "input"), json!([{"id": "A"}]));
}

#[tokio::test]
async fn content_may_be_a_string_and_the_last_status_may_be_stale() {
    let mut last = completed(json!([{"type": "message", "role": "assistant", "content": "Out."}]));
    last["response"]["status"] = "in_progress".into();
    let run = read([events([last, json!({"type": "error", "message": "Too late."})])]).await;
    assert_eq!((run.report.status(), run.report.text()), (Status::Done, "Out."));
}

#[tokio::test]
async fn perplexitys_results_are_the_sources_when_nothing_is_cited() {
    let results =
        json!({"type": "search_results", "queries": ["a"], "results": [{"id": 1, "url": PAGE.0, "title": PAGE.1}]});
    let run = read([plain(response(json!([results, message("Out [1].")])))]).await;
    assert_eq!(json!(run.report.sources()), json!([{"url": PAGE.0, "title": PAGE.1}]));
}

#[tokio::test]
async fn an_x_search_is_billed_by_what_it_fetched() {
    let world = World::new();
    let mut body = response(json!([message("Found.")]));
    body["usage"]["server_side_tool_usage_details"] =
        json!({"x_search_calls": 1, "x_posts_fetched": 20, "x_users_fetched": 3});
    world.fake.push(plain(body));
    let model = world.connect(Model::new("xai/grok-4.3"), "/v1");

    let report = model.complete("Search", [ProviderTool::new(json!({"type": "x_search"}))]).await.unwrap();

    // A thousand posts are $5, and a thousand profiles $10.
    let fees = &json!(report.cost())["parts"]["serverTools"];
    assert_eq!((&fees["x_posts"], &fees["x_users"]), (&json!("0.1"), &json!("0.03")));
    assert_eq!(report.cost().status, CostStatus::Estimated);
}

#[tokio::test]
async fn an_image_with_no_stated_format_is_known_by_its_first_bytes() {
    let image = json!({"type": "image_generation_call", "id": "ig_1", "status": "completed", "result": "/9j/4AAQ"});
    let run = read([plain(response(json!([image])))]).await;
    assert_eq!(run.report.files()[0].media_type.as_deref(), Some("image/jpeg"));
}

#[tokio::test]
async fn only_openai_is_told_its_organisation_and_project() {
    for (model, expected) in [("openai/gpt-5.6", [Some("org-1"), Some("mine")]), ("xai/grok-4.3", [None, Some("mine")])]
    {
        let world = World::new();
        let model = Model::new(model).variable("OPENAI_ORG_ID", "org-1").variable("OPENAI_PROJECT_ID", "proj-1");
        world.fake.push(Reply::say("Hi"));

        world.connect(model.headers(json!({"OpenAI-Project": "mine"})), "/v1").complete("Hello", []).await.unwrap();

        let request = world.request(0);
        assert_eq!(["openai-organization", "openai-project"].map(|name| request.header(name)), expected);
    }
}

#[tokio::test]
async fn an_azure_deployment_is_asked_for_encrypted_reasoning_only_if_it_is_known_to_reason() {
    let (plain, effort) = (json!({}), json!({"reasoning": {"effort": "low"}}));
    let cases = [
        ("support-bot", &plain, false),
        ("prod-gpt4o", &plain, false),
        ("gpt-5.2-chat", &plain, false),
        ("DeepSeek-V4-Pro", &plain, false),
        ("Prod-GPT-5", &plain, true),
        ("o4-mini", &plain, true),
        ("support-bot", &effort, true),
    ];
    for (deployment, body, reasons) in cases {
        let world = World::new();
        world.fake.push(Reply::say("Hi"));

        let model = world.connect(Model::of("azure", deployment), "");
        model.complete("Hello", [search().body(body.clone())]).await.unwrap();

        let sources = "web_search_call.action.sources";
        let all = json!(["reasoning.encrypted_content", sources, "web_search_call.results"]);
        assert_eq!(world.request(0).body()["include"], if reasons { all } else { json!([sources]) }, "{deployment}");
    }
}
