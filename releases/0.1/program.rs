//! A program on the public API of release 0.1. Its provider is the testkit's fake, so its data is synthetic.

use std::time::Duration;

use futures_util::TryStreamExt;
use outboard::{
    Agent, Attachment, Context, CostStatus, Decision, ErrorKind, EventKind, Handler, Input, Json, Model, Output,
    Permission, Policy, Prices, ProviderTool, Result, SessionQuery, Status, Store, Tool, Usage, event::Executor,
};
use outboard_testkit::{Fake, Reply};
use serde_json::{Value, json};

pub(crate) const SESSION: &str = "ticket-1";
const PAGE: (&str, &str) = ("https://example.com/strike", "Strike news");

pub(crate) fn agent(fake: &Fake) -> Result<Agent> {
    let usd = |amount: &str| amount.parse().unwrap();
    let prices = Prices::new().input(usd("5")).output(usd("25")).server_tool("web_search", usd("0.01"));
    let lookup = Handler::with_context(|input: Value, context: Context| async move {
        Ok::<_, String>(Output::json(json!({"order": input["id"], "for": context.session()})).image("image/png", b"png"))
    });
    let refund = Tool::new("refund", "Refunds an order.", |_: Value| async { Ok::<_, String>("refunded") });
    let input = json!({"type": "object", "properties": {"id": {"type": "string"}}});
    Agent::builder()
        .slug("support")
        .system("Be brief.")
        .model(Model::new("anthropic/claude-opus-5").prices(prices).max_retries(0))
        .fallback(Model::of("openai", "gpt-5.6").api("responses").max_tokens(4_000))
        .map_models(|model| model.base_url("http://127.0.0.1:1").api_key("synthetic-key").transport(fake.transport()))
        .tool(ProviderTool::new(json!({"type": "web_search_20250305", "name": "web_search"})).provider("anthropic"))
        .tool(ProviderTool::preset("code_execution").required(false))
        .tool(Tool::with_handler("lookup", "Finds an order.", lookup).input(input.clone()).action("Looking it up"))
        .tool(refund.input(input).timeout(Duration::from_secs(30)).meta(json!({"team": "billing"})).version("2"))
        .policy(Policy::new(Permission::Allow).ask("refund"))
        .max_steps(8)
        .max_server_tool_requests(10)
        .build()
}

/// Stores every kind of event, and ends with a call that waits for a decision.
pub(crate) async fn converse(store: &Store) -> Result<()> {
    let fake = Fake::new();
    let agent = agent(&fake)?;
    assert!(agent.check().models.iter().all(|rung| rung.usable));
    store.create(SESSION, agent.slug(), [("customer".into(), "c-17".into())].into()).await?;
    let session = agent.session(SESSION, store);

    let work = Reply::new().thinking("A plan.").search("strike", &[PAGE]).code("plot()", "ok");
    fake.script([
        work.file("chart.png", "image/png", b"chart").call("lookup", json!({"id": "A-1"})),
        Reply::new().text("Voilà: ").cited("it is late, 雪.", PAGE.0, PAGE.1),
    ]);
    let mut turn = session.send(Input::new("Where is A-1?").file(Attachment::new("orders.csv", "id\nA-1\n")).key("first"));
    let (mut shown, mut hosted) = (String::new(), 0);
    while let Some(event) = turn.try_next().await? {
        match event.kind {
            EventKind::MessageDelta(delta) => shown += &delta.text,
            EventKind::CallStarted(call) if call.executed_by == Executor::Provider => hosted += 1,
            _ => {}
        }
    }
    let report = turn.await?;
    assert_eq!((report.status(), report.text(), hosted), (Status::Done, &*shown, 2));
    assert_eq!(report.sources()[0].url.as_deref(), Some(PAGE.0));
    assert_eq!(report.usage().server_tool_use[Usage::WEB_SEARCH_REQUESTS], 1);
    assert_eq!(report.cost().status, CostStatus::Partial);
    assert_eq!(report.download(&report.files()[0]).await?, &b"chart"[..]);
    assert!(report.markdown().contains(PAGE.0));

    fake.script([Reply::say("Half an answer").error_after(3, 529, "Overloaded."), Reply::say("From the fallback.")]);
    assert_eq!(session.send("And now?").await?.trips()[0].provider, "openai");

    fake.expire_containers().script([Reply::new().call("refund", json!({"id": "A-1"})), Reply::say("Not refunded.")]);
    let waiting = session.send("Refund it.").await?;
    session.decide(&waiting.pending()[0].call_id, Decision::Deny, Some("Too soon.".into())).await?;
    assert_eq!(session.resume().await?.text(), "Not refunded.");
    assert_eq!(session.resume().await.unwrap_err().kind(), ErrorKind::Usage);

    fake.push(Reply::new().thinking("Ask again.").call("refund", json!({"id": "A-1"})));
    assert_eq!(session.send("Refund it now.").await?.status(), Status::Waiting);
    assert_eq!(store.sessions(SessionQuery::new().metadata("customer", "c-17")).await?[0].turns, 4);
    Ok(())
}

#[tokio::test]
async fn a_conversation_runs() -> Result<()> {
    converse(&Store::memory()).await
}

#[tokio::test]
async fn a_model_is_called_with_no_agent_and_gives_a_typed_answer_with_one() -> Result<()> {
    let fake = Fake::start().await;
    fake.script([Reply::say("Hello."), Reply::say(r#"{"days": 3}"#)]);
    let model = Model::new("openai/gpt-5.6").base_url(fake.url()).api_key("synthetic-key").streaming(false);

    assert_eq!(model.complete("Hi.", [ProviderTool::preset("web_search")]).await?.text(), "Hello.");

    let schema: Json = r#"{"type": "object", "properties": {"days": {"type": "integer"}}}"#.parse()?;
    let report = Agent::builder().model(model).output_schema(schema).build()?.run("How late?").await?;
    assert_eq!(report.parse::<Value>()?["days"], 3);
    assert_eq!(fake.rejections(), []);
    Ok(())
}
