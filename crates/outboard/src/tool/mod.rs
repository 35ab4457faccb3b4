//! Tools: functions that we run, and provider tools that are declared to a provider.

mod command;
mod function;
mod group;
mod handler;
pub mod kimi;
#[cfg(feature = "mcp")]
mod mcp;
mod name;
mod output;
mod preset;
mod provider;
mod rest;
mod schema;
pub mod search;
mod service;
mod settings;
mod via;
mod webhook;

pub use command::Command;
pub use function::Tool;
pub use handler::{Context, Handler};
#[cfg(feature = "mcp")]
pub use mcp::McpServer;
pub(crate) use name::portable;
pub(crate) use output::MAX_OUTPUT_BYTES;
pub use output::Output;
pub(crate) use preset::Preset;
pub use provider::ProviderTool;
pub(crate) use provider::{Form, kind_of};
pub(crate) use schema::Schema;
pub(crate) use service::Service;
pub(crate) use settings::Settings;
pub use via::Via;
pub(crate) use via::Way;

/// Any of the things that an agent takes as a tool.
#[derive(Clone, Debug)]
pub struct AnyTool(pub(crate) Kind);

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Function(Tool),
    Provider(ProviderTool),
    #[cfg(feature = "mcp")]
    Mcp(McpServer),
}

impl From<Tool> for AnyTool {
    fn from(tool: Tool) -> Self {
        Self(Kind::Function(tool))
    }
}

impl From<ProviderTool> for AnyTool {
    fn from(tool: ProviderTool) -> Self {
        Self(Kind::Provider(tool))
    }
}
