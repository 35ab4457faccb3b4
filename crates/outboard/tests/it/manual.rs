//! The Rust examples of the README and `docs/library.md`. Those that name a real provider are only compiled.

use outboard_testkit::{Reply, Wire};
use serde_json::json;

use crate::harness::{PAGE, World};

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[expect(dead_code, reason = "it would call a real provider")]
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

#[expect(dead_code, reason = "it would call a real provider")]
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
#[expect(dead_code, reason = "it would write to the current folder")]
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

#[test]
fn each_example_in_the_manual_is_in_a_test() {
    let unindented = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    for (page, tests) in [
        (include_str!("../../../../README.md"), include_str!("manual.rs")),
        (include_str!("../../../../docs/library.md"), include_str!("manual.rs")),
        (include_str!("../../../../docs/testing.md"), include_str!("testing_guide.rs")),
    ] {
        let examples: Vec<_> = page.split("```rust").skip(1).filter_map(|rest| rest.split("```").next()).collect();
        assert!(!examples.is_empty());
        examples.iter().for_each(|example| assert!(unindented(tests).contains(&unindented(example)), "{example}"));
    }
}
