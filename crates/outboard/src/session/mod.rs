//! A session is an append-only log of events. Everything else about it is derived from that log.

mod closing;
pub(crate) mod import;
mod journal;
mod log;
mod state;

pub(crate) use journal::{Journal, Outbox, Snapshot};
pub use log::SessionLog;
pub(crate) use state::State;
