//! A session is an append-only log of events. Everything else about it is derived from that log.

pub mod event;
mod store;

pub(crate) use event::{Event, Status};
pub use store::{SessionInfo, SessionQuery, Store};
