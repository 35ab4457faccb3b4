//! The examples of `docs/testing.md`.

use outboard::{Agent, AgentBuilder, Model, ProviderTool, Status, Store, Tool};
use outboard_testkit::{Fake, Reply};
use serde_json::{Value, json};

fn support_agent() -> AgentBuilder {
    let lookup = Tool::new("lookup_order", "Finds an order.", |_: Value| async { Ok::<_, String>("shipped") });
    Agent::builder()
        .model("anthropic/claude-opus-5")
        .fallback("openai/gpt-5.6")
        .tool(ProviderTool::preset("web_search"))
        .tool(lookup.input(json!({"type": "object"})))
}

#[tokio::test]
async fn it_searches_and_looks_the_order_up() -> outboard::Result<()> {
    let fake = Fake::start().await;
    fake.script([
        Reply::new().search("strike", &[("https://example.com", "News")]).call("lookup_order", json!({"id": 7})),
        Reply::new().cited("It has shipped, despite the strike.", "https://example.com", "News"),
    ]);
    let agent = support_agent().map_models(|model| model.base_url(fake.url()).api_key("not-a-real-key")).build()?;

    let report = agent.run("Where is order 7?").await?;

    assert_eq!(report.sources()[0].url.as_deref(), Some("https://example.com"));
    assert!(fake.requests()[1].raw().contains("shipped"));
    assert_eq!(fake.rejections(), []);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn it_falls_back_when_the_first_model_stalls() -> outboard::Result<()> {
    let fake = Fake::new();
    fake.respond_with(|request| match request.model() {
        "claude-opus-5" => Reply::say("This never arrives whole.").stall_at(400),
        _ => Reply::say("It has shipped."),
    });
    let in_process = |model: Model| model.base_url(fake.url()).api_key("not-a-real-key").transport(fake.transport());
    let agent = support_agent().map_models(in_process).build()?;

    let report = agent.session("ticket-7", &Store::memory()).send("Where is order 7?").await?;

    assert_eq!(report.status(), Status::Done);
    assert_eq!(report.trips()[0].provider, "openai");
    Ok(())
}
