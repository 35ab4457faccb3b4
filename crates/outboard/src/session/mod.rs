//! A session is an append-only log of events. Everything else about it is derived from that log.

pub mod event;
mod journal;
mod plan;
mod record;
mod repair;
mod retell;
mod selection;
mod state;
mod store;
mod turn;
mod weight;

pub(crate) use event::{Event, Status};
pub(crate) use journal::{Journal, Outbox, Snapshot};
pub(crate) use plan::{Plan, Target, plan};
pub(crate) use record::{Asked, Record, Reply, Upload};
pub(crate) use repair::Repair;
pub(crate) use selection::Selection;
pub(crate) use state::State;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub use store::database;
pub use store::{LedgerEntry, LedgerKind, LedgerQuery, SessionInfo, SessionQuery, Store};
pub(crate) use turn::{CallLog, Step, TurnLog};
pub(crate) use weight::Weights;
