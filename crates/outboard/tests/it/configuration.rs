//! The user's configuration, in agent files and in a turn's options.

use outboard::{Agent, Config, Definition, Model, Store, TurnOptions};
use outboard_testkit::{Fake, Reply};
use serde_json::json;

use crate::child;

const ALIASES: &str = "{model: smart, models: {smart: [anthropic/claude-opus-5, gpt-5.6], 'xai/*': ollama/qwen3}}";

fn models(file: &str) -> outboard::Result<String> {
    let models = Definition::parse(file)?.config(Config::parse(ALIASES)?).models()?;
    Ok(models.iter().map(Model::to_string).collect::<Vec<_>>().join(" "))
}

#[test]
fn an_agent_file_takes_aliases_vendors_names_and_the_default() {
    for (file, expected) in [
        ("system: Hi", "anthropic/claude-opus-5 openai/gpt-5.6"),
        ("{model: smart, fallback: [gpt-5.6, grok-4]}", "anthropic/claude-opus-5 openai/gpt-5.6 xai/grok-4"),
        ("{model: o3, fallback: {model: smart, maxTokens: 9}}", "openai/o3 anthropic/claude-opus-5 openai/gpt-5.6"),
        ("{model: openai/o3, fallback: openai/o3}", "openai/o3 openai/o3"),
        ("model: xai/grok-4", "ollama/qwen3"),
        ("model: {provider: xai, model: grok-4}", "xai/grok-4"),
        ("model: {model: xai/grok-4, apiKeyEnv: TEAM_KEY}", "xai/grok-4"),
    ] {
        assert_eq!(models(file).unwrap(), expected, "{file}");
    }
    for (file, expected) in [
        ("system: Hi\nfallback: [o3, smrt]", "line 2, column 16: `fallback[1]` must be PROVIDER/MODEL"),
        ("model: smrt", "did you mean `smart`?"),
        ("model: {model: smart, apiKeyEnv: TEAM_KEY}", "models at several hosts"),
    ] {
        assert!(models(file).unwrap_err().to_string().contains(expected), "{file}");
    }
    let error = Definition::parse("system: Hi").unwrap().builder().unwrap_err();
    assert!(error.to_string().contains("the agent needs `model`"), "{error}");
}

fn sent(fake: &Fake) -> Vec<(String, Option<String>)> {
    let requests = fake.requests();
    requests.iter().map(|request| (request.model().into(), request.header("x-team").map(Into::into))).collect()
}

#[tokio::test]
async fn an_alias_in_options_falls_back_along_its_list_also_after_a_resume() {
    let (fake, store) = (Fake::start().await, Store::memory());
    let local = json!({"api": "messages", "baseUrl": fake.url(), "maxRetries": 0, "headers": {"x-team": "red"}});
    let config = json!({"models": {"pair": ["local/one", "local/two"]}, "providers": {"local": local}}).to_string();
    let session = || {
        let agent = Agent::builder().model(Model::new("openai/m").base_url("http://127.0.0.1:1").api_key("in-code"));
        agent.config(Config::parse(&config).unwrap()).build().unwrap().session("s", &store)
    };
    fake.script([Reply::error(503, "Down."), Reply::new().call("locate", json!({})), Reply::say("In Oslo.")]);

    let options = TurnOptions::new().model("pair").tool(json!({"name": "locate", "runBy": "caller"}));
    let report = session().send("Where am I?").options(options).await.unwrap();
    let report = session().resume().result(&report.pending()[0].call_id, "Oslo").await.unwrap();

    assert_eq!(report.text(), "In Oslo.");
    assert_eq!(sent(&fake), ["one", "two", "two"].map(|name| (name.to_owned(), Some("red".to_owned()))));
    assert!(fake.requests().iter().all(|request| request.header("x-api-key").is_none()));
}

#[tokio::test]
async fn options_do_not_reach_a_model_through_another_models_alias() {
    let (usual, other) = (Fake::start().await, Fake::start().await);
    let config = json!({
        "models": {"odd": {"model": "local/odd", "baseUrl": other.url()}, "even": "local/even"},
        "providers": {"local": {"api": "messages", "baseUrl": usual.url(), "headers": {"x-team": "red"}}},
    });
    let config = Config::parse(&config.to_string()).unwrap();
    let agent = |file| Definition::parse(file).unwrap().config(config.clone()).builder().unwrap().build().unwrap();
    usual.respond_with(|_| Reply::say("Hi."));
    other.respond_with(|_| Reply::say("Hi."));

    for (file, model) in [("model: odd", "even"), ("model: odd", "local/new"), ("model: even", "odd")] {
        agent(file).stream("Hello.").options(TurnOptions::new().model(model)).await.unwrap();
    }
    assert_eq!(sent(&usual), ["even", "new"].map(|name| (name.to_owned(), Some("red".to_owned()))));
    assert_eq!(sent(&other), [("odd".to_owned(), None)]);
}

#[tokio::test]
async fn a_file_is_fetched_from_where_the_alias_of_its_turn_leads() {
    if !child::is_child() {
        return child::rerun(&[("OPENAI_API_KEY", "synthetic".as_ref())]).await;
    }
    let (fake, store) = (Fake::start().await, Store::memory());
    let coder = json!({"provider": "openai", "model": "gpt-5.6", "baseUrl": format!("{}/v1", fake.url())});
    let config = json!({"models": {"coder": coder}}).to_string();
    let session = || {
        let agent = Agent::builder().model(Model::new("ollama/m").base_url("http://127.0.0.1:1")).build().unwrap();
        agent.with_config(Config::parse(&config).unwrap()).session("s", &store)
    };
    fake.push(Reply::new().code("plot()", "").file("chart.png", "image/png", "pixels").text("Saved."));

    let options = TurnOptions::new().model("coder").tool(json!("code_execution"));
    let report = session().send("Plot.").options(options).await.unwrap();

    assert_eq!(session().download(&report.files()[0].id).await.unwrap().1, "pixels");
}
