//! Runs the Rust examples of the README and the guides in `docs/`.

use std::{fs, path::Path};

use outboard_testkit::{Fake, Reply, Wire};
use serde_json::json;

use crate::{
    child,
    harness::{KEY, PAGE, World},
};

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// Runs `example` as a user would: in a folder and a process of its own, whose variables name the fake.
///
/// The fake has to be asked for each of the `answers`.
async fn as_program(answers: &[&str], example: impl AsyncFnOnce() -> Outcome) -> Outcome {
    if child::is_child() {
        let folder = tempfile::tempdir()?;
        std::env::set_current_dir(&folder)?;
        return example().await;
    }
    let fake = Fake::start().await;
    fake.script(answers.iter().copied().map(Reply::say));
    let (anthropic, openai) = (fake.url(), fake.url() + "/v1");
    let urls = [("ANTHROPIC_BASE_URL", anthropic.as_ref()), ("OPENAI_BASE_URL", openai.as_ref())];
    child::rerun(&[urls, [("ANTHROPIC_API_KEY", KEY.as_ref()), ("OPENAI_API_KEY", KEY.as_ref())]].concat()).await;
    assert_eq!((fake.remaining(), fake.rejections()), (0, Vec::new()));
    Ok(())
}

fn claude() -> outboard::Result<outboard::Agent> {
    outboard::Agent::builder().model("anthropic/claude-opus-5").build()
}

#[tokio::test]
async fn the_readme_asks_a_question() -> Outcome {
    as_program(&["A release."], async || Ok(readme().await?)).await
}

async fn readme() -> outboard::Result<()> {
    use outboard::{Agent, ProviderTool};

    let agent = Agent::builder()
        .model("anthropic/claude-opus-5")
        .fallback("openai/gpt-5.6")
        .tool(ProviderTool::new(json!({"type": "web_search_20250305", "name": "web_search"})).provider("anthropic"))
        .tool(ProviderTool::new(json!({"type": "web_search"})).provider("openai"))
        .max_cost("0.50".parse()?)
        .build()?;

    let report = agent.run("What changed in Rust this month?").await?;
    println!("{}\n{}", report.markdown(), report.cost());
    Ok(())
}

#[test]
fn a_preset_is_given_its_ways() -> Outcome {
    use outboard::{Agent, ProviderTool, Via, search::Builtin};

    let search = ProviderTool::preset("web_search").via(Via::native()).via(Builtin::new("tavily")?);

    let check = Agent::builder().model("ollama/qwen3").tool(search).build()?.check();
    assert_eq!(check.models[0].tools[0].via.as_deref(), Some("tavily"));
    Ok(())
}

mod first_program {
    use outboard::{Agent, ProviderTool, Tool};

    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Order {
        /// Such as A-1.
        id: String,
    }

    async fn lookup(order: Order) -> Result<String, String> {
        Ok(format!("{} has shipped.", order.id))
    }

    #[tokio::main]
    async fn main() -> outboard::Result<()> {
        let agent = Agent::builder()
            .model("anthropic/claude-opus-5")
            .fallback("openai/gpt-5.6")
            .tool(ProviderTool::preset("web_search"))
            .tool(Tool::new("lookup_order", "Finds an order by id.", lookup))
            .max_cost("0.50".parse()?)
            .build()?;

        let report = agent.run("Will the port strike delay order A-1?").await?;
        println!("{}\n{}", report.markdown(), report.cost());
        Ok(())
    }

    #[tokio::test]
    async fn it_runs() -> super::Outcome {
        super::as_program(&["No."], async || Ok(tokio::task::spawn_blocking(main).await??)).await
    }
}

#[tokio::test]
async fn the_tutorial_loads_an_agent() -> Outcome {
    use outboard::{Agent, Store};

    as_program(&["About half."], async || {
        fs::write("researcher.yaml", "model: anthropic/claude-opus-5")?;
        let session = Agent::load("researcher.yaml")?.session("wind", &Store::memory());
        println!("{}", session.send("How much of Denmark's power comes from wind?").await?.markdown());
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_session_gets_a_title() -> Outcome {
    let world = World::new();
    world.fake.push(Reply::say("Soon."));
    let (agent, store) = (world.agent(Wire::Anthropic).build()?, &world.store);
    agent.session("ticket-42", store).send("Where is it?").await?;

    store.set_title("ticket-42", "A late parcel").await?;

    assert_eq!(store.info("ticket-42").await?.unwrap().title, "A late parcel");
    Ok(())
}

#[tokio::test]
async fn a_turn_is_streamed_and_then_awaited() -> Outcome {
    let world = World::new();
    world.fake.push(Reply::new().search("rust", &[PAGE]).text("A release."));
    let agent = world.agent(Wire::Anthropic).tool(crate::harness::search()).build()?;

    use futures_util::TryStreamExt;
    use outboard::EventKind;

    let mut turn = agent.stream("What is new in Rust?");
    while let Some(event) = turn.try_next().await? {
        match event.kind {
            EventKind::MessageDelta(delta) => print!("{}", delta.text),
            EventKind::CallStarted(call) => eprintln!("{}: {}", call.tool, call.input),
            _ => {}
        }
    }
    let report = turn.await?;

    assert_eq!(report.text(), "A release.");
    Ok(())
}

#[tokio::test]
async fn a_refund_waits_for_approval() -> Outcome {
    use outboard::{Permission, Policy, Status, Store, Tool};

    let world = World::new();
    world.fake.script([Reply::new().call("refund", json!({})), Reply::say("Refunded.")]);
    let refund = Tool::new("refund", "Refunds.", |_: serde_json::Value| async { Ok::<_, String>("sent back") });
    let (builder, store) = (world.agent(Wire::Anthropic).tool(refund), Store::memory());

    let agent = builder.policy(Policy::new(Permission::Allow).ask("refund")).build()?;
    let report = agent.session("ticket-42", &store).send("Refund order A-1.").await?;
    assert_eq!(report.status(), Status::Waiting);

    // Later, in any process:
    let session = agent.session("ticket-42", &store);
    let call = &session.pending().await?[0];
    let report = session.resume().approve(&call.call_id).await?;

    assert_eq!(report.status(), Status::Done);
    assert!(world.last_request().raw().contains("sent back"));
    Ok(())
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn a_session_is_kept_in_a_file() -> Outcome {
    as_program(&["In Oslo.", "Today."], async || sessions(claude()?).await).await
}

#[cfg(feature = "sqlite")]
async fn sessions(agent: outboard::Agent) -> Outcome {
    use outboard::Store;

    let store = Store::open("sessions.db").await?;
    let session = agent.session("ticket-42", &store);
    session.send("Where is order A-1?").await?;
    session.send("When will it arrive?").await?;
    Ok(())
}

#[tokio::test]
async fn an_answer_is_typed() -> Outcome {
    let world = World::new();
    world.fake.push(Reply::say(r#"{"version": "1.95.0"}"#));
    let builder = world.agent(Wire::Responses);

    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Release {
        version: String,
    }

    let agent = builder.output::<Release>().build()?;
    let release: Release = agent.run("What is the latest release?").await?.parse()?;

    assert_eq!(release.version, "1.95.0");
    Ok(())
}

#[tokio::test]
async fn a_history_is_continued_and_its_answer_regenerated() -> Outcome {
    let world = World::new();
    world.fake.script(["In 1815.", "In December 1815."].map(Reply::say));
    let agent = world.agent(Wire::Anthropic).build()?;

    use outboard::{Conversation, Message};

    let earlier = vec![Message::user("Who wrote Emma?"), Message::assistant("Jane Austen.")];
    let mut conversation = Conversation::from(earlier);
    conversation.push(Message::user("When?"));

    let report = agent.run(&conversation).await?;
    conversation.extend(report.messages());

    assert_eq!(conversation.messages[3].text(), "In 1815.");

    use outboard::Role;

    if let Some(last) = conversation.messages.iter().rposition(|message| message.role == Role::User) {
        conversation.messages.truncate(last + 1);
    }
    let report = agent.run(&conversation).await?;

    assert_eq!(report.text(), "In December 1815.");
    assert_eq!(world.request(0).raw(), world.request(1).raw());
    Ok(())
}

#[tokio::test]
async fn messages_are_read_and_kept_as_rows() -> Outcome {
    use outboard::Message;

    let world = World::new();
    world.fake.script([Reply::new().search("rust", &[PAGE]).text("A release."), Reply::say("It is faster.")]);
    let agent = world.agent(Wire::Anthropic).tool(crate::harness::search()).build()?;
    let report = agent.run("What is new in Rust?").await?;
    let mut rows: Vec<String> = Vec::new();

    use outboard::Part;

    for part in report.messages().iter().flat_map(|message| &message.parts) {
        match part {
            Part::Text(text) => println!("{} ({} citations)", text.text, text.citations.len()),
            Part::HostedCall(call) => println!("{}: {}", call.tool, call.input),
            Part::HostedResult(result) => println!("found {} pages", result.pages.len()),
            _ => {}
        }
    }

    // After a turn:
    for message in report.messages() {
        rows.push(serde_json::to_string(&message)?);
    }

    // Before the next turn:
    let mut messages = rows.iter().map(|row| serde_json::from_str(row)).collect::<Result<Vec<Message>, _>>()?;
    messages.push(Message::user("Tell me more."));
    let report = agent.run(messages).await?;

    assert_eq!(report.conversation().messages.len(), 4);
    assert!(world.last_request().raw().contains("web_search_tool_result"));
    Ok(())
}

#[tokio::test]
async fn a_session_is_copied_forked_retried_and_undone() -> Outcome {
    let world = World::new();
    world.fake.script(["Lisbon.", "By train.", "Madeira.", "By air."].map(Reply::say));
    let (agent, store) = (world.agent(Wire::Anthropic).build()?, outboard::Store::memory());
    let session = agent.session("trip", &store);
    session.send("Where should I go?").await?;
    session.send("How?").await?;

    let conversation = session.export().await?;
    agent.session("copy", &store).import(&conversation).await?;

    let branch = session.fork("branch", Some(1)).await?;
    branch.send("And in winter?").await?;

    session.retry().await?;
    session.undo().await?;

    for (id, answer) in [("trip", "Lisbon."), ("copy", "By train."), ("branch", "Madeira.")] {
        let messages = agent.session(id, &store).export().await?.messages;
        assert_eq!(messages.last().unwrap().text(), answer);
    }
    Ok(())
}

#[tokio::test]
async fn a_refund_is_approved_with_no_store() -> Outcome {
    use outboard::{Permission, Policy, Tool};

    let world = World::new();
    world.fake.script([Reply::new().call("refund", json!({})), Reply::say("Refunded.")]);
    let refund = Tool::new("refund", "Refunds.", |_: serde_json::Value| async { Ok::<_, String>("sent back") });

    let policy = Policy::default().hook_with_context(|_call, context| async move {
        let is_staff = context.metadata().get("role").is_some_and(|role| role == "staff");
        if is_staff { Permission::Allow } else { Permission::Ask }
    });

    let agent = world.agent(Wire::Anthropic).tool(refund).policy(policy).build()?;

    let report = agent.run("Refund order A-1.").await?;
    let (conversation, call_id) = (report.conversation(), report.pending()[0].call_id.clone());

    // Later, in any process:
    let report = agent.stream(&conversation).approve(call_id).await?;

    assert_eq!(report.text(), "Refunded.");
    assert!(world.last_request().raw().contains("sent back"));
    Ok(())
}

#[test]
fn the_json_of_a_conversation_is_read() -> Outcome {
    let page = include_str!("../../../../docs/conversations.md");
    let conversation: outboard::Conversation = serde_json::from_str(code_blocks(page, "```json")[0])?;

    let parts: Vec<_> = conversation.messages.iter().map(|message| message.parts[0].name()).collect();
    assert_eq!(parts, ["text", "toolCall", "toolResult"]);
    Ok(())
}

#[tokio::test]
async fn a_function_runs_beside_a_hosted_tool() -> Outcome {
    let world = World::new();
    world.fake.script([Reply::new().call("lookup_order", json!({"id": "A-1"})), Reply::say("Soon.")]);
    let builder = world.agent(Wire::Anthropic);

    use outboard::{ProviderTool, Tool};

    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Order {
        id: String,
    }

    let lookup = Tool::new("lookup_order", "Finds an order by id.", |order: Order| async move {
        if order.id == "A-1" { Ok("It has shipped.") } else { Err("There is no such order.") }
    });
    let agent = builder.tool(ProviderTool::preset("web_search")).tool(lookup).build()?;

    agent.run("Where is order A-1?").await?;
    assert!(world.last_request().raw().contains("It has shipped."));
    Ok(())
}

#[tokio::test]
async fn the_caller_runs_a_tool() -> Outcome {
    use outboard::{Store, Tool};

    let world = World::new();
    world.fake.script([Reply::new().call("locate", json!({})), Reply::say("A castle.")]);
    let (builder, store) = (world.agent(Wire::Anthropic), Store::memory());

    let locate = Tool::run_by_caller("locate", "Finds where the user is.");
    let session = builder.tool(locate).build()?.session("trip", &store);

    let mut report = session.send("What is near me?").await?;
    while let Some(call) = report.pending().first() {
        report = session.resume().result(&call.call_id, "Lisbon").await?;
    }

    assert_eq!(report.text(), "A castle.");
    assert!(world.last_request().raw().contains("Lisbon"));
    Ok(())
}

#[tokio::test]
async fn settings_are_sent() -> Outcome {
    let world = World::new();
    world.fake.push(Reply::say("Hi."));
    let builder = world.agent(Wire::Responses);

    use outboard::{Effort, ModelSettings};

    let settings = ModelSettings::new().effort(Effort::Low).max_tokens(2_000).user("customer-17");
    let agent = builder.settings(settings).build()?;

    agent.run("Hello.").await?;
    assert_eq!(world.last_request().body()["max_output_tokens"], 2_000);
    Ok(())
}

#[tokio::test]
async fn a_turn_has_options() -> Outcome {
    as_program(&["Rien."], async || {
        let report = options(claude()?.session("s", &outboard::Store::memory())).await?;
        assert_eq!(report.trips()[0].provider, "openai");
        Ok(())
    })
    .await
}

async fn options(session: outboard::Session) -> outboard::Result<outboard::Report> {
    use outboard::TurnOptions;

    let options = TurnOptions::new().model("openai/gpt-5.6").system("Answer in French.").max_steps(5);
    let report = session.send("What is new?").options(options).await?;
    Ok(report)
}

#[test]
fn a_configuration_gives_an_agent_its_models() -> Outcome {
    use outboard::{Config, Definition};

    let config = Config::parse("{model: smart, models: {smart: [claude-opus-5, gpt-5.6]}}")?;
    let agent = Definition::parse("system: Be brief.")?.config(config).builder()?.build()?;

    assert_eq!(agent.check().models[1].provider, "openai");
    Ok(())
}

#[test]
fn each_example_of_a_configuration_is_valid() {
    let examples = code_blocks(include_str!("../../../../docs/configuration.md"), "```yaml");
    assert_eq!(examples.len(), 3);
    examples.into_iter().for_each(|example| drop(outboard::Config::parse(example).unwrap()));
}

#[tokio::test]
async fn a_file_is_attached() -> Outcome {
    as_program(&["It rises."], async || {
        fs::write("sales.csv", "month,total\nMay,2\n")?;
        assert_eq!(files(claude()?).await?.conversation().messages[0].parts[0].name(), "file");
        Ok(())
    })
    .await
}

async fn files(agent: outboard::Agent) -> outboard::Result<outboard::Report> {
    use outboard::{Attachment, Input};

    let input = Input::new("Chart this.").file(Attachment::read("sales.csv")?);
    let report = agent.stream(input).save_files("charts").await?;
    Ok(report)
}

#[tokio::test]
async fn middleware_hides_a_name() -> Outcome {
    let world = World::new();
    world.fake.push(Reply::say("In May."));
    let builder = world.agent(Wire::Anthropic);

    use outboard::middleware::{Middleware, Next, Request, ResponseFuture};

    struct HideCodeName;

    impl Middleware for HideCodeName {
        fn call<'a>(&'a self, mut request: Request<'a>, next: Next<'a>) -> ResponseFuture<'a> {
            request.map_text(|text| text.replace("Bluebird", "the project"));
            next.run(request)
        }
    }

    let agent = builder.map_models(|model| model.middleware(HideCodeName)).build()?;

    agent.run("When does Bluebird ship?").await?;
    assert!(world.last_request().raw().contains("When does the project ship?"));
    Ok(())
}

#[tokio::test]
async fn part_events_build_a_message() -> Outcome {
    let world = World::new();
    world.fake.push(Reply::say("A release."));
    let agent = world.agent(Wire::Anthropic).build()?;

    use futures_util::TryStreamExt;
    use outboard::event::MessageBuilder;

    let mut turn = agent.stream("What is new in Rust?").with_part_events();
    let mut builder = MessageBuilder::default();
    while let Some(event) = turn.try_next().await? {
        builder.push(&event);
        println!("{} parts so far", builder.parts().len());
    }

    assert_eq!(builder.messages()[0].text(), "A release.");
    Ok(())
}

#[tokio::test]
async fn an_error_is_told_by_its_kind() -> Outcome {
    let world = World::new();
    world.fake.push(Reply::error(529, "Overloaded."));

    errors(outboard::Agent::builder().model(world.model(Wire::Anthropic).max_retries(0)).build()?).await;

    assert_eq!(world.fake.remaining(), 0);
    Ok(())
}

async fn errors(agent: outboard::Agent) {
    use outboard::ErrorKind;

    match agent.run("What is new in Rust?").await {
        Ok(report) => println!("{}", report.text()),
        Err(error) if error.kind() == ErrorKind::Unavailable => eprintln!("Try again later: {error}"),
        Err(error) => eprintln!("{error:#}"),
    }
}

#[tokio::test]
async fn a_model_has_its_own_prices() -> Outcome {
    let world = World::new();
    world.fake.push(Reply::say("Hi.").usage(100_000, 1_000));

    let report = prices(world.model(Wire::Ollama))?.run("Hello.").await?;

    assert_eq!(report.cost().usd, Some("0.135".parse()?));
    Ok(())
}

fn prices(model: outboard::Model) -> outboard::Result<outboard::Agent> {
    use outboard::Prices;

    let prices = Prices::new().input("1.25".parse()?).output("10".parse()?);
    let model = model.prices(prices.server_tool("web_search", "0.01".parse()?));
    outboard::Agent::builder().model(model).build()
}

#[tokio::test]
async fn a_batch_runs_each_row() -> Outcome {
    as_program(&["Ada."], async || {
        fs::write("companies.csv", "company\nAcme\n")?;
        batch(outboard::Agent::builder().model("anthropic/claude-opus-5").build()?).await?;
        assert!(fs::read_to_string("leaders.csv")?.contains("Acme,done,Ada."));
        Ok(())
    })
    .await
}

#[rustfmt::skip]
async fn batch(agent: outboard::Agent) -> Outcome {
    use outboard::batch::Batch;

    let batch = Batch::new(&agent, "companies.csv", "leaders.csv").prompt("Who leads {company}?").max_cost("5".parse()?);
    println!("about {}", batch.estimate().await?.cost);

    let summary = batch.on_progress(|progress| eprintln!("{} of {}", progress.done, progress.rows)).run().await?;
    println!("{:?}: {} rows failed", summary.ending, summary.progress.failed);
    Ok(())
}

/// The blocks of `page` that open with `fence`.
fn code_blocks<'a>(page: &'a str, fence: &str) -> Vec<&'a str> {
    page.split(fence).skip(1).filter_map(|rest| rest.split("```").next()).collect()
}

#[test]
fn each_example_in_the_manual_is_in_a_test() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let read = |path: &Path| fs::read_to_string(root.join(path)).unwrap();
    let unindented = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let tests = [
        "crates/outboard/tests/it/manual.rs",
        "crates/outboard/tests/it/testing_guide.rs",
        "crates/outboard-server/tests/server/mounted.rs",
        "examples/custom-store/src/tests.rs",
    ];
    let tests = unindented(&tests.map(|path| read(path.as_ref())).concat());
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension() == Some("md".as_ref())).chain(["README.md".into()]);
    let manual: String = pages.map(|path| read(&path)).collect();

    let examples = code_blocks(&manual, "```rust");

    assert!(examples.len() > 30);
    examples.iter().for_each(|example| assert!(tests.contains(&unindented(example)), "{example}"));
}
