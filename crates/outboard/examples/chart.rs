//! Hands a CSV file to the provider's code sandbox, and saves the chart that comes back.
//!
//! ```sh
//! ANTHROPIC_API_KEY=… cargo run --example chart -- anthropic/claude-opus-5 sales.csv
//! ```

use std::path::Path;

use outboard::{Agent, Attachment, Input, Model, ProviderTool, Report};

pub(crate) async fn chart(model: Model, csv: &Path, folder: &Path) -> outboard::Result<Report> {
    let agent = Agent::builder().model(model).tool(ProviderTool::preset("code_execution")).build()?;
    let input = Input::new("Plot this data as a bar chart, and give it to me as a PNG.").file(Attachment::read(csv)?);
    agent.stream(input).save_files(folder).await
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, model, csv] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: chart PROVIDER/MODEL FILE.csv".into());
    };
    let report = chart(Model::new(model), csv.as_ref(), "charts".as_ref()).await?;
    println!("{}", report.text());
    for path in report.files().iter().filter_map(|file| file.path.as_ref()) {
        println!("saved {}", path.display());
    }
    Ok(())
}
