//! An agent with MCP servers is defined again at its first turn, with their tools as functions and their
//! instructions in its system prompt.

use std::sync::Arc;

use futures_util::{TryFutureExt, future::try_join_all};
use tokio::sync::OnceCell;

use super::{Agent, AgentBuilder, Parts};
use crate::{
    error::{Error, Result},
    tool::{AnyTool, Kind, McpServer, Tool},
};

pub(super) struct Servers {
    pub(super) list: Vec<McpServer>,
    /// One for each server. It is asked once, so that every request has the same tools and instructions and prompt
    /// caches hold. The agent shares them with its turns that have options, which so use the same connections.
    listings: Vec<Arc<OnceCell<Listing>>>,
    connected: OnceCell<Agent>,
}

/// A server's tools, and its paragraph for the system prompt.
type Listing = (Vec<Tool>, Option<String>);

impl Servers {
    /// `None` if the agent has no server.
    pub(super) fn of(definition: &AgentBuilder) -> Option<Self> {
        Self::joined(None, &definition.tools)
    }

    /// The servers that an agent has, and those among `tools`. `None` if there is none.
    pub(super) fn joined(own: Option<&Self>, tools: &[AnyTool]) -> Option<Self> {
        let (mut list, mut listings) = own.map(|own| (own.list.clone(), own.listings.clone())).unwrap_or_default();
        for AnyTool(tool) in tools {
            if let Kind::Mcp(server) = tool {
                list.push(server.clone());
                listings.push(Arc::default());
            }
        }
        (!list.is_empty()).then(|| Self { list, listings, connected: OnceCell::new() })
    }

    /// The agent that has the servers' tools. After a failure, the next turn asks the servers that failed again.
    pub(super) async fn connect(&self, parts: &Parts) -> Result<&Agent> {
        self.connected.get_or_try_init(|| self.define(parts)).await
    }

    async fn define(&self, parts: &Parts) -> Result<Agent> {
        let listings = self.list.iter().zip(&self.listings);
        let listings = listings.map(|(server, listing)| {
            listing.get_or_try_init(|| server.list(&parts.hidden).map_ok(|listed| (listed.tools, listed.instructions)))
        });
        let listings = try_join_all(listings).await?;
        let mut toolbox = parts.toolbox.clone();
        let mut system = Vec::from_iter(parts.system.clone());
        for (server, (tools, instructions)) in self.list.iter().zip(listings) {
            system.extend(instructions.clone());
            for tool in tools {
                if toolbox.is_taken(&tool.name) {
                    let advice = "give the server a `prefix`, or choose its tools with `only`";
                    return Err(Error::usage(format!(
                        "{server} has a tool `{}`, and that name is taken: {advice}",
                        tool.name
                    )));
                }
                toolbox.add(tool.clone()).map_err(|error| Error::usage(format!("{server}: {error}")))?;
            }
        }
        let settings = parts.settings();
        parts.policy.check(&toolbox)?;
        toolbox.check_choice(&settings)?;
        let system = (!system.is_empty()).then(|| system.join("\n\n"));
        Ok(Agent(Arc::new(Parts { system, ..parts.rebuilt(parts.models(), toolbox, settings)? }), None))
    }
}
