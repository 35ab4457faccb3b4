//! What goes out beside the history, and what is refused before anything does.

use outboard::{Agent, AgentBuilder, ErrorKind, Json, Model, Permission, Policy, ProviderTool, Tool, Verdict};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use crate::harness::*;

fn refusal(agent: AgentBuilder) -> String {
    let error = agent.build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Usage);
    error.to_string()
}

#[tokio::test]
async fn definitions_go_out_as_written_in_one_list_with_the_union_of_betas() {
    let world = World::new();
    let written = r#"{"type":"web_search_20990101","name":"web_search","z":1.10,"a":[]}"#;
    let tool = ProviderTool::new(written.parse::<Json>().unwrap()).beta("b").beta("a");
    let model = world.model(Wire::Anthropic).beta("a").headers(json!({"anthropic-beta": "b, c"}));
    let agent =
        Agent::builder().model(model).tool(tool).tool(lookup().0.body(json!({"strict": true}))).build().unwrap();
    world.fake.strict(false).push(Reply::say("Hello."));

    world.say(&agent, "Hello.").await;

    let request = world.last_request();
    assert!(request.raw().contains(written));
    assert_eq!(request.raw().matches(r#""tools""#).count(), 1);
    assert_eq!(request.body()["tools"][1]["strict"], true);
    assert_eq!(request.header("anthropic-beta"), Some("a,b,c"));
    assert!(request.body()["cache_control"].is_object());
}

#[tokio::test]
async fn a_model_takes_provider_tools_with_no_agent() {
    for wire in [Wire::Anthropic, Wire::Responses] {
        let world = World::new();
        world.fake.push(Reply::new().search("rust", &[PAGE]).text("日本語: ").cited("It is out.", PAGE.0, PAGE.1));

        let report = world.model(wire).complete("News?", [search()]).await.unwrap();

        let source = &report.sources()[0];
        assert_eq!(&report.text()[source.start.unwrap()..source.end.unwrap()], "It is out.");
        assert_eq!(report.markdown().lines().next().unwrap(), "日本語: It is out.[^1]");
        assert_eq!(report.usage().server_tool_use["webSearchRequests"], 1);
        assert!(report.trips()[0].provider_metadata.get().len() > 2);
        assert!(world.last_request().body().get("cache_control").is_none());
    }
}

#[test]
fn a_function_named_like_a_provider_tool_is_refused_naming_both() {
    let function = Tool::new("web_search", "Searches.", |_: Value| async { Ok::<_, String>("") });
    let hosted = ProviderTool::new(json!({"type": "web_search_20250305", "name": "web_search"}));
    let agent = || Agent::builder().model("anthropic/claude-opus-5");

    let said = refusal(agent().tool(function.clone()).tool(hosted.clone()));

    assert!(said.contains("function `web_search`") && said.contains("web_search_20250305"), "{said}");
    assert!(refusal(agent().tool(function.clone()).tool(function)).contains("two functions"));
    assert!(agent().tool(hosted.clone()).tool(hosted).build().is_ok());
}

#[test]
fn a_bad_agent_is_refused_with_its_cause() {
    let claude = || Model::new("anthropic/claude-opus-5");
    let with = |model: Model| Agent::builder().model(model);
    let cases = [
        (Agent::builder(), "needs a model"),
        (with(Model::new("claude")), "PROVIDER/MODEL"),
        (with(Model::new("antropic/claude")), "unknown provider `antropic`"),
        (with(Model::new("local/m").api("chat")), "needs a `baseUrl`"),
        (with(claude().body(json!({"tools": []}))), "cannot set `tools`"),
        (with(Model::new("openai/gpt-5.6").body(json!({"store": true}))), "cannot set `store`"),
        (with(claude().headers(json!({"x-a": "one\ntwo"}))), "`x-a`"),
        (with(claude()).tool(search().body(json!({"model": "other"}))), "cannot set `model`"),
        (with(claude()).tool(ProviderTool::preset("websearch")), "unknown preset"),
        (with(claude()).tool(search().option("maxuses", json!(1))), "unknown option"),
        (with(claude()).tool(lookup().0.input(json!({"type": "string"}))), "must describe an object"),
        (with(claude()).tool(lookup().0.input(json!({"required": 3}))), "not a valid JSON Schema"),
        (with(claude()).tool(lookup().0).policy(Policy::new(Permission::Allow).ask("lokup")), "`lokup`"),
        (with(claude()).max_steps(0), "at least 1"),
        (with(Model::new("anthropic/unheard-of")).max_cost("1".parse().unwrap()), "has no price"),
    ];
    for (agent, cause) in cases {
        let said = refusal(agent);
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn check_gives_a_reason_for_each_model_and_tool() {
    let agent = Agent::builder()
        .model("anthropic/claude-opus-5")
        .fallback("google/gemini-3-flash-preview")
        .tool(ProviderTool::new(json!({"type": "advisor_20260301", "name": "advisor"})).provider("anthropic"))
        .tool(ProviderTool::preset("web_search").option("allowedDomains", json!(["example.com"])))
        .tool(ProviderTool::preset("web_fetch"))
        .policy(Policy::new(Permission::Ask))
        .max_server_tool_requests(3);

    let check = agent.build().unwrap().check();

    let verdicts = |model: usize| check.models[model].tools.iter().map(|tool| tool.verdict).collect::<Vec<_>>();
    assert_eq!(verdicts(0), [Verdict::Sent; 3]);
    assert_eq!(verdicts(1), [Verdict::Skipped, Verdict::Refused, Verdict::Sent]);
    assert_eq!((check.models[0].usable, check.models[1].usable), (true, false));
    assert!(check.models[1].tools[1].reason.contains("allowedDomains"));
    assert!(check.models[0].notes.is_empty() && check.models[1].notes[0].contains("no cap on web_fetch"));
    assert!(check.notes[0].contains("advisor, web_search, web_fetch"));
}

#[tokio::test]
async fn a_secret_reaches_the_wire_and_nothing_else() {
    let world = World::new();
    let definition = json!({"type": "mcp", "server_label": "docs", "server_url": "https://example.com", "authorization": {"$env": "DOCS_TOKEN"}});
    let model = world.model(Wire::Responses).variable("DOCS_TOKEN", "synthetic-mcp-token");
    let agent = Agent::builder().model(model).tool(ProviderTool::new(definition)).build().unwrap();
    world.fake.push(Reply::error(400, format!("bad token synthetic-mcp-token for key {KEY}")));

    let run = world.say(&agent, "Go.").await;

    assert_eq!(world.last_request().body()["tools"][0]["authorization"], "synthetic-mcp-token");
    assert_eq!(run.each("session.error", "tools"), json!([["mcp"]]));
    let told = format!("{:?} {:?} {agent:?}", run.events, run.error);
    assert!(told.contains("bad token [redacted] for key [redacted]") && !told.contains("synthetic-"), "{told}");
}
