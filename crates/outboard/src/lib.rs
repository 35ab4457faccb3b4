//! Agents whose tools run at the model provider.
#![allow(dead_code, unused_imports)]

mod conversation;
mod cost;
mod error;
mod provider;
mod session;
mod tool;
mod wire;

pub use conversation::{Attachment, File, Input, Json, Source, Usage, footnoted};
pub use cost::{Cost, CostParts, CostStatus, ParseUsdError, Prices, Usd};
pub use error::{Error, ErrorKind, Result};
pub use session::event::{self, Decision, Event, EventKind, Status};
pub use session::{SessionInfo, SessionQuery, Store};
