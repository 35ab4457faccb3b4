//! Agents whose tools run at the model provider: web search, code execution, file search, hosted MCP.
//!
//! Paste any provider's tool JSON beside your own functions, and get one event stream, citations, files, a true bill,
//! and conversations that survive pauses, crashes and a change of provider.
//!
//! ```no_run
//! use outboard::{Agent, ProviderTool};
//!
//! # async fn ask() -> outboard::Result<()> {
//! let agent = Agent::builder()
//!     .model("anthropic/claude-opus-5")
//!     .fallback("openai/gpt-5.6")
//!     .tool(ProviderTool::preset("web_search"))
//!     .build()?;
//!
//! let report = agent.run("What changed in Rust this month?").await?;
//! println!("{}\n{}", report.markdown(), report.cost());
//! # Ok(())
//! # }
//! ```
//!
//! - An [`Agent`] has a fallback list of [`Model`]s, [`ProviderTool`]s, your own [`Tool`]s, a [`Policy`] and limits.
//! - A [`Turn`] streams [`Event`]s and ends in a [`Report`].
//! - A [`Conversation`] is a list of [`Message`]s that you can keep yourself, edit, and give to the next run.
//! - A [`Session`] keeps a conversation in a [`Store`], across processes. Its [ledger](Store::ledger) has the bill.
//! - A [`Batch`](batch::Batch) runs an agent on each row of a CSV or JSON Lines file.
//!
//! Everything runs on tokio. The features `aws`, `fetch`, `gcp`, `mcp` and `sqlite` are on by default, and `postgres` is not.
//!
//! Items that are hidden from this reference serve Outboard's other crates. They are no part of the API.

mod agent;
pub mod batch;
mod config;
mod cost;
mod definition;
mod error;
pub mod event;
mod history;
mod json;
#[doc(hidden)]
pub mod listing;
pub mod message;
mod model;
mod provider;
#[doc(hidden)]
pub mod proxy;
mod session;
pub mod spending;
pub mod store;
mod text;
mod tool;
mod variables;
mod wire;

pub use agent::{
    Agent, AgentBuilder, Canceller, Check, Cooldown, FunctionCheck, ModelCheck, Permission, Policy, Report, ServedTool,
    Session, ToolCheck, Turn, Verdict,
};
pub use config::{Compaction, Config, HostAccess, TurnOptions};
pub use cost::{Cost, CostParts, CostStatus, ParseUsdError, Prices, Usd};
pub use definition::Definition;
#[doc(hidden)]
pub use definition::json_schemas;
pub use error::{Error, ErrorKind, Result};
pub use event::{Decision, Event, EventKind, Status};
pub use json::Json;
#[doc(hidden)]
pub use message::footnoted;
pub use message::{Attachment, Conversation, File, FinishReason, Input, Message, Part, Role, Source, Usage};
pub use model::Model;
pub use model::middleware;
pub use session::SessionLog;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
#[doc(hidden)]
pub use store::database;
pub use store::{LedgerEntry, LedgerKind, LedgerQuery, SessionInfo, SessionQuery, Store};
#[cfg(feature = "mcp")]
pub use tool::McpServer;
pub use tool::{AnyTool, Command, Context, Handler, Output, ProviderTool, Tool, Via, kimi, search};
pub use wire::{Effort, ModelSettings, ToolChoice};
