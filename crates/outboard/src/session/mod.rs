//! A session is an append-only log of events. Everything else about it is derived from that log.

mod journal;
mod state;

pub(crate) use journal::{Journal, Outbox, Snapshot};
pub(crate) use state::State;
