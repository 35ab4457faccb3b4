//! Against a real llama.cpp server, started with `--jinja` and a model that can call functions:
//!
//! `OUTBOARD_LIVE_URL=http://127.0.0.1:8080 cargo test -p outboard --test it live -- --ignored`

use outboard::{Agent, Model, ModelSettings, ProviderTool, Status, Store, Tool, ToolChoice, search::Builtin};
use outboard_testkit::{Fake, SearchService, WebPage};
use serde_json::{Value, json};

use crate::harness::{Run, watch};

/// It keeps the default retries: llama.cpp can close a connection just as it is used again.
fn model(api: &str, path: &str) -> Model {
    let url = std::env::var("OUTBOARD_LIVE_URL").expect("OUTBOARD_LIVE_URL gives the server's URL");
    let model = Model::of("llama", "smol").api(api).base_url(format!("{}{path}", url.trim_end_matches('/')));
    model.max_tokens(64).body(json!({"temperature": 0}))
}

async fn streams_text(model: Model) {
    let run = watch(model.stream("Name three colours.", [])).await;
    assert!(run.error.is_none(), "{:?}", run.error);
    let deltas = run.of("agent.message.delta");
    assert!(deltas.len() > 1);
    assert_eq!(deltas.iter().map(|delta| delta["text"].as_str().unwrap()).collect::<String>(), run.report.text());
    assert!(run.report.usage().output_tokens > Some(0));
}

async fn calls_a_function(model: Model) {
    let weather = Tool::new("get_weather", "Gets the weather in a city.", |_: Value| async {
        Ok::<_, String>("It is sunny and 23 degrees in Paris.")
    });
    let input = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    let agent = Agent::builder().model(model).tool(weather.input(input)).max_steps(3).build().unwrap();
    let session = agent.session("live", &Store::memory());

    let run = watch(session.send("What is the weather in Paris? Call get_weather.")).await;
    assert_completed(&run);
    assert_eq!(run.each("tool.call.started", "input"), json!([{"city": "Paris"}]));
    assert_eq!(run.each("tool.call.completed", "isError"), json!([false]));
    assert!(run.report.text().contains("23"), "the answer does not use the result: {}", run.report.text());
}

fn assert_completed(run: &Run) {
    assert_eq!((run.report.status(), run.problems()), (Status::Done, json!([])), "{:#?}", run.events);
}

async fn converses(model: Model) {
    streams_text(model.clone()).await;
    calls_a_function(model).await;
}

#[tokio::test]
#[ignore = "needs a llama.cpp server at OUTBOARD_LIVE_URL"]
async fn a_real_server_streams_and_calls_a_function_on_messages() {
    converses(model("messages", "")).await;
}

#[tokio::test]
#[ignore = "needs a llama.cpp server at OUTBOARD_LIVE_URL"]
async fn a_real_server_streams_and_calls_a_function_on_responses() {
    converses(model("responses", "/v1")).await;
}

#[tokio::test]
#[ignore = "needs a llama.cpp server at OUTBOARD_LIVE_URL"]
async fn a_real_server_streams_and_calls_a_function_on_chat() {
    converses(model("chat", "/v1")).await;
}

/// So small a model seldom chooses to search or uses what it finds. The call is therefore forced, and the server's count
/// of tokens shows that the result reached it.
#[tokio::test]
#[ignore = "needs a llama.cpp server at OUTBOARD_LIVE_URL"]
async fn a_real_server_is_served_a_search() {
    let fake = Fake::start().await;
    // Longer than the tool's definition, which only the first request has.
    let text = "It is sunny and 23 degrees in Paris. ".repeat(25);
    fake.add_pages([WebPage::new("https://example.com/paris", "Paris", &text)]);
    let searxng = Builtin::new("searxng").unwrap().base_url(fake.search_url(SearchService::Searxng));
    let agent = Agent::builder().model(model("chat", "/v1")).tool(ProviderTool::preset("web_search").via(searxng));
    let agent = agent.settings(ModelSettings::default().tool_choice(ToolChoice::Required)).max_server_tool_requests(1);

    let run = watch(agent.build().unwrap().stream("Search the web for the weather in Paris.")).await;

    assert_eq!(run.problems(), json!(["limit_reached"]), "{:#?}", run.events);
    assert_eq!((run.each("tool.call.completed", "via"), fake.search_requests().len()), (json!(["searxng"]), 1));
    let [asked, answered] = run.report.trips() else { panic!("{:#?}", run.events) };
    assert!(answered.usage.input_tokens > asked.usage.input_tokens, "{:#?}", run.events);
}
