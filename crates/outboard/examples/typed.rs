//! Searches the web, and gets the answer as a Rust value beside its sources.
//!
//! ```sh
//! OPENAI_API_KEY=… cargo run --example typed -- openai/gpt-5.6
//! ```

use outboard::{Agent, Model, ProviderTool, Source};

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Release {
    /// Such as 1.80.0.
    pub(crate) version: String,
    pub(crate) highlights: Vec<String>,
}

pub(crate) async fn latest_release(model: Model) -> outboard::Result<(Release, Vec<Source>)> {
    let agent = Agent::builder().model(model).tool(ProviderTool::preset("web_search")).output::<Release>().build()?;
    let report = agent.run("What is the latest stable release of Rust?").await?;
    Ok((report.parse()?, report.sources().to_vec()))
}

#[tokio::main]
async fn main() -> outboard::Result<()> {
    let model = std::env::args().nth(1).unwrap_or_else(|| "anthropic/claude-opus-5".into());
    let (release, sources) = latest_release(Model::new(model)).await?;
    println!("Rust {}: {}", release.version, release.highlights.join("; "));
    for url in sources.iter().filter_map(|source| source.url.as_ref()) {
        println!("  {url}");
    }
    Ok(())
}
