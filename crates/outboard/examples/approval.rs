//! A function that runs only once a person has approved the call.
//!
//! ```sh
//! ANTHROPIC_API_KEY=… cargo run --example approval
//! ```

use outboard::{Agent, Decision, Permission, Policy, Status, Store, Tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    /// The order's id, such as A-1.
    order: String,
}

async fn refund(Refund { order }: Refund) -> Result<String, String> {
    if order.starts_with("A-") {
        Ok(format!("{order} is refunded."))
    } else {
        Err(format!("there is no order {order}"))
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let agent = Agent::builder()
        .model("anthropic/claude-opus-5")
        .tool(Tool::new("refund", "Refunds an order.", refund))
        .policy(Policy::new(Permission::Allow).ask("refund"))
        .build()?;
    let session = agent.session("support", &Store::memory());

    let mut report = session.send("Please refund order A-1.").await?;
    while report.status() == Status::Waiting {
        for call in report.pending() {
            println!("Run {} with {}? [y/N]", call.name, call.input);
            let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
            let decision = if answer.trim() == "y" { Decision::Approve } else { Decision::Deny };
            session.decide(&call.call_id, decision, None).await?;
        }
        report = session.resume().await?;
    }
    println!("{}", report.text());
    Ok(())
}
