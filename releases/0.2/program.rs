//! A program on the public API of release 0.2. Its provider is the testkit's fake, so its data is synthetic.

use std::{
    collections::BTreeSet,
    fs,
    sync::{Arc, Mutex},
};

use futures_util::TryStreamExt;
use outboard::{
    Agent, AgentBuilder, Attachment, Compaction, Config, Conversation, Cost, Decision, Definition, Effort, ErrorKind,
    FinishReason, HostAccess, Input, LedgerKind, LedgerQuery, Message, Model, ModelSettings, Output, Part, Permission,
    Policy, Prices, ProviderTool, Result, Role, ServedTool, SessionLog, SessionQuery, Status, Store, Tool, ToolChoice,
    TurnOptions, Usd, Via,
    batch::{Batch, Ending},
    event::{MessageBuilder, Needs},
    message::Page,
    middleware::{Middleware, Next, Request, ResponseFuture},
    search::{Builtin, Found, Query, Service, ServiceFuture},
    spending::{BudgetFuture, Need, Payer, Reservation, SharedBudget},
    store::{suite, tenant_session_id},
};
use outboard_gateway::Format;
use outboard_testkit::{Fake, Reply, SearchService, WebPage};
use serde_json::{Value, json};

pub(crate) const SESSION: &str = "ticket-2";
const PAGE: (&str, &str) = ("https://example.com/strike", "Strike news");
const STORED_EVENTS: &str = "agent.message history.compacted model.request.accepted model.request.completed \
    model.request.failed model.request.reserved model.request.started session.error session.imported \
    tool.call.completed tool.call.decided tool.call.pending tool.call.started turn.completed turn.undone user.message";

struct HideCodeName;

impl Middleware for HideCodeName {
    fn call<'a>(&'a self, mut request: Request<'a>, next: Next<'a>) -> ResponseFuture<'a> {
        request.map_text(|text| text.replace("Bluebird", "the project"));
        next.run(request)
    }
}

#[derive(Debug)]
struct Handbook;

impl Service for Handbook {
    fn name(&self) -> &str {
        "handbook"
    }

    fn price(&self, _preset: &str) -> Option<Usd> {
        Some(usd("0.001"))
    }

    fn search<'a>(&'a self, query: &'a Query) -> ServiceFuture<'a> {
        let mut page = Page::default();
        page.url = Some(PAGE.0.into());
        page.title = Some(PAGE.1.into());
        page.snippet = Some(format!("The {} ends on Friday.", query.text));
        Box::pin(async move { Ok(Found::new([page])) })
    }
}

/// A budget with no end, which counts what is spent.
struct Tab(Mutex<Usd>);

impl SharedBudget for Tab {
    fn reserve(&self, need: Need) -> BudgetFuture<'_, Result<Option<Reservation>>> {
        Box::pin(async move { Ok(Some(Reservation::new(need.most, ()))) })
    }

    fn spend(&self, usd: Usd) -> BudgetFuture<'_, ()> {
        *self.0.lock().unwrap() += usd;
        Box::pin(async {})
    }
}

fn usd(amount: &str) -> Usd {
    amount.parse().unwrap()
}

fn model(name: &str, fake: &Fake) -> Model {
    let prices = Prices::new().input(usd("5")).output(usd("25")).server_tool("web_search", usd("0.01"));
    let model = Model::new(name).prices(prices).max_retries(0);
    model.base_url("http://127.0.0.1:1").api_key("synthetic-key").transport(fake.transport())
}

fn claude(fake: &Fake) -> Model {
    model("anthropic/claude-opus-5", fake)
}

fn support(model: Model) -> AgentBuilder {
    Agent::builder().slug("support").system("Be brief.").model(model).compaction(Compaction::Summary)
}

pub(crate) fn agent(fake: &Fake) -> Result<Agent> {
    let refund = Tool::new("refund", "Refunds an order.", |_: Value| async { Ok::<_, String>("refunded") });
    support(claude(fake))
        .fallback(model("openai/gpt-5.6", fake).background(true))
        .map_models(|model| model.middleware(HideCodeName))
        .tool(ProviderTool::preset("web_search").via(Via::service(Handbook)))
        .tool(ProviderTool::preset("code_execution").provider("anthropic"))
        .tool(Tool::run_by_caller("locate", "Finds where the user is."))
        .tool(refund.input(json!({"type": "object", "properties": {"id": {"type": "string"}}})))
        .policy(Policy::new(Permission::Allow).ask("refund"))
        .settings(ModelSettings::new().max_tokens(2_000).user("c-17"))
        .build()
}

/// Stores every kind of event, and ends with a call that waits for a decision.
pub(crate) async fn converse(store: &Store) -> Result<()> {
    let fake = Fake::new();
    let session = agent(&fake)?.session(SESSION, store);

    let mut earlier = Conversation::default();
    for number in 1..=6 {
        earlier.extend([Message::user(format!("Question {number}?")), Message::assistant("An answer. ".repeat(90))]);
    }
    session.import(&earlier).await?;
    store.set_title(SESSION, "A late parcel").await?;
    // The summary may take any number of requests.
    let summariser = Fake::new();
    summariser.respond_with(|_| Reply::say("There were six questions."));
    let forgetful = support(claude(&summariser).context_window(1_500)).build()?;
    assert_eq!(forgetful.session(SESSION, store).send("What did I ask?").await?.status(), Status::Done);

    let work = Reply::new().thinking("A plan.").code("plot()", "ok").file("chart.png", "image/png", b"chart");
    fake.script([
        work.call("web_search", json!({"query": "strike"})),
        Reply::new().text("Voilà: ").cited("it is late, 雪.", PAGE.0, PAGE.1),
    ]);
    let options = TurnOptions::new().max_cost(usd("5")).settings(ModelSettings::new().effort(Effort::Low));
    let mut turn = session.send("Is Bluebird late?").options(options).with_part_events();
    let mut shown = MessageBuilder::default();
    while let Some(event) = turn.try_next().await? {
        shown.push(&event);
    }
    let report = turn.await?;
    assert_eq!(report.sources()[0].url.as_deref(), Some(PAGE.0));
    assert_eq!(shown.messages().last().map(Message::text), report.messages().last().map(Message::text));
    assert!(fake.requests().iter().all(|request| !request.raw().contains("Bluebird")));

    fake.script([Reply::say("Half an answer").error_after(3, 529, "Overloaded."), Reply::say("From a background run.")]);
    assert_eq!(session.send("And now?").await?.trips()[0].provider, "openai");
    assert_eq!(fake.runs().len(), 1);

    fake.script([Reply::new().call("locate", json!({})), Reply::say("You are in Lisbon.")]);
    let waiting = session.send("Where am I?").await?;
    assert_eq!(waiting.pending()[0].needs, Needs::Result);
    session.answer(&waiting.pending()[0].call_id, Output::text("Lisbon")).await?;
    assert_eq!(session.resume().await?.text(), "You are in Lisbon.");

    // An upload expires, so it is in the turns that are taken back. The next request is then the same on any day.
    fake.script(["A dull joke.", "A better joke."].map(Reply::say));
    session.send(Input::new("Tell me a joke.").file(Attachment::new("orders.csv", "id\nA-1\n"))).await?;
    assert_eq!(session.retry().options(TurnOptions::new().max_steps(3)).await?.text(), "A better joke.");
    session.undo().await?;

    fake.script([Reply::new().call("refund", json!({"id": "A-1"})), Reply::say("Not refunded.")]);
    let call_id = session.send("Refund it.").await?.pending()[0].call_id.clone();
    session.resume().decide(call_id, Decision::Deny, Some("Too soon.".into())).await?;

    fake.push(Reply::new().thinking("Ask again.").call("refund", json!({"id": "A-1"})));
    assert_eq!(session.send("Refund it now.").await?.status(), Status::Waiting);

    let kinds: BTreeSet<_> = store.events(SESSION, 0).await?.iter().map(|event| event.kind.name()).collect();
    assert!(kinds.is_superset(&STORED_EVENTS.split(' ').collect()), "{kinds:?}");
    assert_eq!(store.sessions(SessionQuery::new().text("Lisbon").status(Status::Waiting)).await?.len(), 1);
    assert_eq!(session.fork("branch", Some(1)).await?.export().await?.messages.len(), 2);
    assert_eq!(fake.rejections(), []);
    borrow_a_search(store).await
}

/// A tenant's turn, in which one model searches for another, under a shared budget.
async fn borrow_a_search(store: &Store) -> Result<()> {
    let (fake, id) = (Fake::new(), tenant_session_id("acme", "borrowed"));
    let search = ProviderTool::preset("web_search").via(Via::model(claude(&fake)));
    let agent = Agent::builder().slug("borrower").model(model("openai/gpt-5.6", &fake)).tool(search).build()?;
    fake.script([
        Reply::new().call("web_search", json!({"query": "strike"})),
        Reply::new().search("strike", &[PAGE]).cited("It ends on Friday.", PAGE.0, PAGE.1),
        Reply::say("On Friday. [1]"),
    ]);
    let tab = Arc::new(Tab(Mutex::new(Usd::ZERO)));
    store.create(&id, agent.slug(), [("user".into(), "ada".into())].into()).await?;
    let report = agent.session(&id, store).payer(Payer::new("team").budget(tab.clone())).send("When does it end?").await?;
    assert_eq!(report.sources()[0].url.as_deref(), Some(PAGE.0));

    let entries = store.ledger(LedgerQuery::new()).await?;
    let paid = || entries.iter().filter(|entry| entry.payer == "team");
    assert!(paid().all(|entry| entry.tenant == "acme" && entry.user == "ada"));
    assert!(paid().any(|entry| entry.kind == LedgerKind::Request && entry.provider == "anthropic"));
    let (billed, spent) = (paid().map(|entry| &entry.cost).sum::<Cost>(), *tab.0.lock().unwrap());
    assert_eq!([billed.usd, Some(spent)], [report.cost().usd; 2]);
    Ok(())
}

#[tokio::test]
async fn a_conversation_runs_and_is_copied() -> Result<()> {
    let (store, fake) = (Store::memory(), Fake::new());
    converse(&store).await?;

    let copy = agent(&fake)?.session("copy", &store);
    copy.import(&SessionLog::new(&store, SESSION).export().await?).await?;
    assert_eq!(copy.pending().await?[0].needs, Needs::Decision);
    Ok(())
}

#[tokio::test]
async fn a_program_keeps_its_own_messages() -> Result<()> {
    let fake = Fake::new();
    fake.script([Reply::new().call("locate", json!({})), Reply::say("In Lisbon.")]);
    let agent = agent(&fake)?;
    let forced = TurnOptions::new().settings(ModelSettings::new().tool_choice(ToolChoice::Required));
    let report = agent.stream(vec![Message::user("Where am I?")]).options(forced).await?;

    let row = serde_json::to_string(&report.conversation()).unwrap();
    let mut conversation: Conversation = serde_json::from_str(&row).unwrap();
    let Part::ToolCall(call) = conversation.messages[1].parts[0].clone() else { panic!("{row}") };
    conversation.extend(agent.stream(&conversation).result(call.id, "Lisbon").await?.messages());

    let last = conversation.messages.last().unwrap();
    assert_eq!((last.role, last.finish_reason), (Role::Assistant, Some(FinishReason::Stop)));
    let imported = Format::Chat.read(Format::Chat.write(&conversation).get())?;
    assert_eq!(imported.conversation.messages.last().unwrap().text(), "In Lisbon.");
    Ok(())
}

#[tokio::test]
async fn a_batch_answers_each_row_directly_or_at_the_provider() -> Result<()> {
    let (fake, store, folder) = (Fake::new(), Store::memory(), tempfile::tempdir().unwrap());
    fake.respond_with(|_| Reply::say("Ada."));
    let (agent, input) = (support(claude(&fake)).build()?, folder.path().join("companies.csv"));
    fs::write(&input, "company\nAcme\nGlobex\n").unwrap();

    for is_at_provider in [false, true] {
        let output = folder.path().join(format!("{is_at_provider}.csv"));
        let batch = Batch::new(&agent, &input, &output).prompt("Who leads {company}?").max_cost(usd("50"));
        assert!(batch.estimate().await?.cost.usd.is_some());
        let summary = batch.provider_batch(is_at_provider).concurrency(2).ledger(&store).on_progress(|_| {}).run().await?;
        assert!(matches!(summary.ending, Ending::Finished) && summary.progress.done == 2, "{summary:?}");
        assert!(fs::read_to_string(output).unwrap().contains("Acme,done,Ada."));
    }
    assert_eq!((fake.batches().len(), store.ledger(LedgerQuery::new()).await?.len()), (1, 4));
    Ok(())
}

#[tokio::test]
async fn a_preset_is_served_with_no_model() -> Result<()> {
    let fake = Fake::start().await;
    fake.add_pages([WebPage::new(PAGE.0, PAGE.1, "The strike ends on Friday.")]);
    let tavily = Builtin::new("tavily")?.base_url(fake.search_url(SearchService::Tavily)).api_key("tvly-synthetic");
    let tool = ServedTool::new(ProviderTool::preset("web_search").via(Via::native()).via(tavily), &Config::default())?;

    let found = tool.call(json!({"query": "strike"})).await?;

    assert_eq!(found.output.to_value()["results"][0]["url"], PAGE.0);
    assert_eq!(fake.search_requests().len(), 1);
    Ok(())
}

#[test]
fn a_configuration_names_models_and_a_definition_says_what_it_uses() -> Result<()> {
    let config = Config::parse("{model: smart, models: {smart: [claude-opus-5, gpt-5.6]}}")?;
    assert_eq!((config.default_model(), config.resolve("smart")?.len()), (Some("smart"), 2));
    assert_eq!(config.resolve("unknown").unwrap_err().kind(), ErrorKind::NotFound);

    let definition = Definition::parse("tools: [{name: now, command: [date]}]")?.config(config);
    assert_eq!(definition.host_access(), [HostAccess::Program { key: "tools[0].command".into() }]);
    assert_eq!(definition.builder()?.build()?.check().models.len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_store_passes_the_suite() -> Result<()> {
    suite::check(async |_rule| {
        let store = Store::memory();
        Ok((store.clone(), store))
    })
    .await
}
