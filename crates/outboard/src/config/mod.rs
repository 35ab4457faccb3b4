//! The keys of an agent file and of a turn's options, as one set of types.
//!
//! YAML and JSON are read into one tree (`value`), and the tree into the types (`reader`). The same types give
//! `agent.schema.json`, so their doc comments are what an editor shows, and the list of what a document would use of
//! its host (`access`).

mod access;
mod agent;
mod field;
mod file;
mod host;
mod json;
mod mcp;
mod model;
mod options;
mod reader;
mod scalars;
mod secrets;
mod tool;
mod value;
mod with;
mod yaml;

pub use access::HostAccess;
pub(crate) use agent::AgentKeys;
pub(crate) use agent::{Rule, ToolCalls};
pub(crate) use file::AgentFile;
pub(crate) use host::Host;
pub(crate) use options::CheckedOptions;
pub use options::TurnOptions;
pub(crate) use tool::read_tool;
pub(crate) use value::MAX_BYTES;
pub(crate) use with::With;
