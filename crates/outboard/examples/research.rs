//! Searches the web on whichever of two providers is up, and keeps the conversation.
//!
//! ```sh
//! ANTHROPIC_API_KEY=… OPENAI_API_KEY=… cargo run --example research -- "What changed in Rust this month?"
//! ```
//!
//! Run it again to ask a follow-up.

use futures_util::TryStreamExt;
use outboard::{Agent, EventKind, ProviderTool, Store};
use serde_json::json;

#[tokio::main]
async fn main() -> outboard::Result<()> {
    let question = std::env::args().nth(1).unwrap_or_else(|| "What changed in Rust this month?".into());
    let agent = Agent::builder()
        .system("Answer with current information and cite what you used.")
        .model("anthropic/claude-opus-5")
        .fallback("openai/gpt-5.6")
        .tool(ProviderTool::new(json!({"type": "web_search_20250305", "name": "web_search"})).provider("anthropic"))
        .tool(ProviderTool::new(json!({"type": "web_search"})).provider("openai"))
        .max_server_tool_requests(5)
        .build()?;
    let store = Store::open("research.db").await?;

    let mut turn = agent.session("research", &store).send(question);
    while let Some(event) = turn.try_next().await? {
        match event.kind {
            EventKind::CallStarted(call) => eprintln!("{}: {}", call.tool, call.input),
            EventKind::RequestFailed(failed) => eprintln!("{:?}, after {:?}", failed.next, failed.message),
            _ => {}
        }
    }
    let report = turn.await?;
    println!("{}\n\n{}", report.markdown(), report.cost());
    Ok(())
}
