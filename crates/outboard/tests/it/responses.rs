//! The Responses API: what is sent, what is read, and what goes back.

mod hosts;
mod reading;
mod replay;
mod tools;

use outboard::{Agent, Attachment, CostStatus, Input, Model, ProviderTool, Status};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use crate::{fixtures::*, harness::*};

fn agent(world: &World, definitions: impl IntoIterator<Item = Value>) -> Agent {
    let tools = definitions.into_iter().map(ProviderTool::new);
    tools.fold(world.agent(Wire::Responses), |agent, tool| agent.tool(tool)).build().unwrap()
}

fn web_search() -> Value {
    json!({"type": "web_search"})
}

fn code_interpreter() -> Value {
    json!({"type": "code_interpreter", "container": {"type": "auto"}})
}

fn web_call(id: &str, action: Value) -> Value {
    json!({"type": "web_search_call", "id": id, "status": "completed", "action": action})
}

#[tokio::test]
async fn include_follows_the_tools_the_model_and_the_host() {
    let sources = "web_search_call.action.sources";
    for (model, tool, include) in [
        ("openai/gpt-5.6", web_search(), json!(["reasoning.encrypted_content", sources, "web_search_call.results"])),
        ("openai/gpt-5.6", code_interpreter(), json!(["reasoning.encrypted_content", "code_interpreter_call.outputs"])),
        ("openai/gpt-4.1", web_search(), json!([sources])),
        ("openai/ft:gpt-4.1:team::1", web_search(), json!([sources])),
        ("openai/gpt-5-chat-latest", web_search(), json!([sources])),
        ("xai/grok-4.3", web_search(), json!(["reasoning.encrypted_content"])),
        ("kimi/kimi-k3", web_search(), json!([sources])),
        ("deepseek/deepseek-v4-pro", web_search(), Value::Null),
    ] {
        let world = World::new();
        world.fake.push(Reply::say("Hi"));
        let connected = world.connect(Model::new(model).api("responses"), "/v1");
        connected.complete("Hello", [ProviderTool::new(tool)]).await.unwrap();

        assert_eq!(world.request(0).body()["include"], include, "{model}");
        assert_eq!(world.request(0).body()["store"], false);
    }
}

#[tokio::test]
async fn azure_takes_its_endpoint_with_or_without_the_path() {
    for path in ["", "/", "/openai", "/openai/v1/"] {
        let world = World::new();
        world.fake.push(Reply::say("Hi"));
        world.connect(Model::new("azure/my-deployment"), path).complete("Hello", []).await.unwrap();

        let request = world.request(0);
        assert_eq!(request.path(), "/openai/v1/responses");
        assert_eq!((request.header("api-key"), request.header("authorization")), (Some(KEY), None));
    }
}

#[tokio::test]
async fn page_opens_are_counted_but_not_billed() {
    let output = json!([
        web_call("ws_1", json!({"type": "search", "query": "a"})),
        web_call("ws_2", json!({"type": "open_page", "url": PAGE.0})),
        web_call("ws_3", json!({"type": "find_in_page", "pattern": "b"})),
        web_call("ws_4", json!({"type": "search", "query": "c"})),
        message("Found."),
    ]);
    // Tokens: 7,905 at $1.25, 4,096 cached at $0.125 and 900 out at $10 a million are $0.01939325. A search is $0.01.
    for (stated, billed, usd) in
        [(Value::Null, 2, "0.03939325"), (json!({"web_search": {"num_requests": 1}}), 1, "0.02939325")]
    {
        let world = World::new();
        let mut body = response(output.clone());
        body["tool_usage"] = stated;
        body["usage"] = json!({
            "input_tokens": 12001, "input_tokens_details": {"cached_tokens": 4096},
            "output_tokens": 900, "output_tokens_details": {"reasoning_tokens": 640}, "total_tokens": 12901,
        });
        world.fake.push(plain(body));
        let model = world.connect(Model::new("openai/gpt-5"), "/v1");

        let report = model.complete("Search", [ProviderTool::new(web_search())]).await.unwrap();

        assert_eq!(report.usage().server_tool_use["webSearchRequests"], 4);
        assert_eq!(report.usage().server_tool_requests["web_search"], billed);
        assert_eq!((report.cost().usd, report.cost().status), (usd.parse().ok(), CostStatus::Estimated));
    }
}

#[tokio::test]
async fn a_search_that_was_only_declared_counts_zero() {
    let world = World::new();
    world.fake.push(plain(response(json!([message("No need.")]))));
    let usage = world.say(&agent(&world, [web_search()]), "Hi").await.report.usage().clone();
    assert_eq!((usage.server_tool_use["webSearchRequests"], usage.server_tool_requests["web_search"]), (0, 0));
}

#[tokio::test]
async fn xais_stated_cost_and_counters_beat_its_items() {
    let world = World::new();
    let x_search = json!({"type": "custom_tool_call", "id": "ctc_1", "call_id": "xs_call_1", "name": "x_keyword_search", "input": "{\"query\":\"a\"}"});
    let mut body = response(json!([x_search, web_call("ws_1", json!({"type": "search"})), message("Found.")]));
    body["usage"]["cost_in_usd_ticks"] = 160_708_500.into();
    body["usage"]["server_side_tool_usage_details"] = json!({"web_search_calls": 2, "x_search_calls": 1});
    world.fake.push(plain(body));
    let tools = [web_search(), json!({"type": "x_search"})].map(ProviderTool::new);

    let run = watch(world.connect(Model::new("xai/grok-4.3"), "/v1").stream("Search", tools)).await;

    assert_eq!(run.each("tool.call.started", "executedBy"), json!(["provider", "provider"]));
    assert_eq!(run.each("tool.call.started", "tool"), json!(["x_search", "web_search"]));
    assert_eq!(json!(run.report.usage().server_tool_requests), json!({"web_search": 2, "x_search": 1}));
    assert_eq!((run.report.cost().usd, run.report.cost().status), ("0.01607085".parse().ok(), CostStatus::Reported));
    assert_eq!(world.fake.requests().len(), 1);
}

#[tokio::test]
async fn a_data_file_goes_into_the_container_and_a_chart_comes_out() {
    let world = World::new();
    let agent = agent(&world, [code_interpreter()]);
    world.fake.push(Reply::new().code("plot()", "ok").file("chart.png", "image/png", b"pixels").text("Here."));

    let input = Input::new("Plot it").file(Attachment::new("sales.csv", "a,b\n1,2\n"));
    let report = world.session(&agent).send(input).await.unwrap();

    let container = &world.request(0).body()["tools"][0]["container"].clone();
    assert_eq!(container, &json!({"type": "auto", "file_ids": [world.fake.uploads()[0].id()]}));
    let [chart] = report.files() else { panic!("{:?}", report.files()) };
    assert_eq!((&*chart.name, chart.container.is_some()), ("chart.png", true));
    assert_eq!(report.download(chart).await.unwrap(), &b"pixels"[..]);
    assert_eq!(json!(report.cost())["missing"], json!(["container time"]));
}

#[tokio::test]
async fn a_schema_is_strict_only_if_strict_mode_would_take_it() {
    for (required, strict) in [(json!(["year"]), true), (json!([]), false)] {
        let world = World::new();
        let schema = json!({"type": "object", "properties": {"year": {"type": "integer"}}, "required": required});
        let agent = world.agent(Wire::Responses).tool(search()).output_schema(schema).build().unwrap();
        let mut commentary = message("Let me look.");
        commentary["phase"] = "commentary".into();
        world.fake.push(plain(response(json!([commentary, message(r#"{"year":2015}"#)]))));

        let run = world.say(&agent, "When?").await;

        assert_eq!(run.report.output().unwrap().get(), r#"{"year":2015}"#);
        assert_eq!(world.request(0).body()["text"]["format"]["strict"], strict);
    }
}

#[tokio::test(start_paused = true)]
async fn spent_quota_is_not_retried_wherever_it_is_said() {
    let error = json!({"type": "insufficient_quota", "code": "insufficient_quota", "message": "No credit."});
    let failed = json!({"type": "response.failed", "response": {"status": "failed", "output": [], "error": error}});
    let flat = json!({"type": "error", "code": "insufficient_quota", "message": "No credit."});
    for reply in [failure(429, json!({"error": error})), events([failed]), events([flat])] {
        let world = World::new();
        let agent = world.agent(Wire::Responses).fallback(world.model(Wire::Chat)).build().unwrap();
        world.fake.script([reply, Reply::say("Hi")]);

        let run = world.say(&agent, "Hello").await;

        assert_eq!(run.each("model.request.failed", "next"), json!(["fallback"]));
        assert_eq!(run.report.status(), Status::Done);
    }
}
