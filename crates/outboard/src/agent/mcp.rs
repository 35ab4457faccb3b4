//! An agent with MCP servers is defined again at its first turn, with their tools as functions and their
//! instructions in its system prompt.

use futures_util::future::try_join_all;
use tokio::sync::OnceCell;

use super::{Agent, AgentBuilder, Parts};
use crate::{
    error::{Error, Result},
    tool::{AnyTool, Kind, McpServer},
};

pub(super) struct Servers {
    pub(super) list: Vec<McpServer>,
    /// The agent's definition, without the servers.
    rest: AgentBuilder,
    /// The servers are asked once, so that every request has the same tools and instructions and prompt caches hold.
    connected: OnceCell<Agent>,
}

impl Servers {
    /// `None` if the agent has no server.
    pub(super) fn of(definition: &AgentBuilder) -> Option<Self> {
        let (mut list, mut rest) = (Vec::new(), definition.clone());
        rest.tools.retain(|AnyTool(tool)| {
            let Kind::Mcp(server) = tool else { return true };
            list.push(server.clone());
            false
        });
        (!list.is_empty()).then(|| Self { list, rest, connected: OnceCell::new() })
    }

    /// The agent that has the servers' tools. After a failure, the next turn tries again.
    pub(super) async fn connect(&self, parts: &Parts) -> Result<&Agent> {
        self.connected.get_or_try_init(|| self.define(parts)).await
    }

    async fn define(&self, parts: &Parts) -> Result<Agent> {
        let lists = try_join_all(self.list.iter().map(|server| server.list(&parts.hidden))).await?;
        let mut toolbox = parts.toolbox.clone();
        let mut definition = parts.hidden.iter().fold(self.rest.clone(), AgentBuilder::hide_variable);
        let mut system = Vec::from_iter(parts.system.clone());
        for (server, listing) in self.list.iter().zip(lists) {
            system.extend(listing.instructions);
            for tool in listing.tools {
                if toolbox.is_taken(&tool.name) {
                    let advice = "give the server a `prefix`, or choose its tools with `only`";
                    return Err(Error::usage(format!(
                        "{server} has a tool `{}`, and that name is taken: {advice}",
                        tool.name
                    )));
                }
                toolbox.add(tool.clone()).map_err(|error| Error::usage(format!("{server}: {error}")))?;
                definition = definition.tool(tool);
            }
        }
        definition.system(system.join("\n\n")).build()
    }
}
