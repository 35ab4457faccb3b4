//! A session is an append-only log of events. Everything else about it is derived from that log.

mod closing;
pub(crate) mod import;
mod journal;
mod log;
mod state;
mod transcript;

pub use journal::Entries;
pub(crate) use journal::{Journal, Outbox, SharedEntries, Snapshot};
pub use log::SessionLog;
pub(crate) use state::State;
pub use transcript::Transcript;
