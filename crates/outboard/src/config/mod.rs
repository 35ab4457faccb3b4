//! The keys of an agent file, of a turn's options and of the user's configuration, as one set of types.
//!
//! YAML and JSON are read into one tree (`value`), and the tree into the types (`reader`). The same types give
//! `agent.schema.json`, so their doc comments are what an editor shows, and the list of what a document would use of
//! its host (`access`). `names` says which models a name stands for, wherever it is written.

mod access;
mod agent;
mod aliases;
mod compaction;
mod field;
mod file;
mod host;
mod json;
mod mcp;
mod model;
mod names;
mod options;
mod pattern;
mod reader;
mod scalars;
mod secrets;
mod services;
mod source;
mod target;
mod tool;
mod user;
mod user_keys;
mod value;
mod way;
mod with;
mod yaml;

pub(crate) use self::pattern::Pattern;
pub use access::HostAccess;
pub(crate) use agent::AgentKeys;
pub(crate) use agent::{Rule, ToolCalls};
pub use compaction::Compaction;
pub(crate) use file::AgentFile;
pub(crate) use host::Host;
pub(crate) use options::CheckedOptions;
pub use options::TurnOptions;
pub(crate) use target::Target;
pub use user::Config;
#[cfg(all(test, feature = "mcp"))]
pub(crate) use user_keys::ConfigKeys;
pub(crate) use value::MAX_BYTES;
pub(crate) use with::With;
