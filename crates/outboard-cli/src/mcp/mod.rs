//! `outboard mcp`.

mod agent;
mod presets;
mod server;

use std::path::PathBuf;

use clap::{Args, ValueHint};
use rmcp::ServiceExt;

use self::{
    agent::AgentTool,
    server::{Offered, Server},
};
use crate::{
    exit::{Exit, Failure, Outcome},
    flags::{AgentFlags, ConfigFlag, StoreFlag, ViaFlag, data_folder},
    terminal::Interrupts,
};

#[derive(Args)]
pub(crate) struct Mcp {
    /// Offer a preset [default: with no --agent, each one that has a way]
    #[arg(short = 'T', long = "tool", value_name = "PRESET", value_parser = presets::NAMES)]
    tools: Vec<String>,
    #[command(flatten)]
    via: ViaFlag,
    /// Offer an agent, as a tool that is named after its slug
    #[arg(short, long = "agent", value_name = "FILE", value_hint = ValueHint::FilePath)]
    agents: Vec<PathBuf>,
    /// The folder to save produced files in [default: outboard/files in your data folder]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    files: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigFlag,
    #[command(flatten)]
    store: StoreFlag,
}

impl Mcp {
    pub(crate) async fn run(self) -> Outcome {
        let server = Server::new(self.offered().await?)?;
        let failed = |what: &str, error: &dyn std::error::Error| Failure::new(Exit::Failed, format!("{what}: {error}"));
        let mut interrupts = Interrupts::listen().map_err(|error| failed("cannot listen for Ctrl-C", &error))?;
        let serve = async {
            let running = server.clone().serve(rmcp::transport::stdio()).await;
            let running = running.map_err(|error| failed("no MCP client connected", &error))?;
            running.waiting().await.map_err(|error| failed("the MCP server failed", &error))
        };
        let ended = interrupts.unless(serve).await;
        server.stop().await;
        ended.map_or(Ok(Exit::Interrupted), |ended| ended.map(|_| Exit::Done))
    }

    async fn offered(&self) -> Outcome<Vec<Offered>> {
        let config = self.config.load()?;
        let folder = self.files.clone().map_or_else(|| data_folder("--files").map(|it| it.join("files")), Ok)?;
        let presets = match &self.tools[..] {
            [] if self.agents.is_empty() || self.via.value().is_some() => presets::all(&self.via, &config)?,
            named => presets::named(named, &self.via, &config)?,
        };
        let mut offered = Vec::from_iter(presets.into_iter().map(|tool| Offered::Preset(tool.save_files(&folder))));
        if !self.agents.is_empty() {
            let store = self.store.open().await?;
            for path in &self.agents {
                let flags = AgentFlags::of_file(path.clone(), self.config.clone());
                offered.push(Offered::Agent(AgentTool::new(&flags, &store, self.store.word(), &folder)?));
            }
        }
        Ok(offered)
    }
}
