//! Agents whose tools run at the model provider.
#![allow(dead_code, unused_imports)]

mod conversation;
mod cost;
mod error;
mod provider;
mod tool;
mod wire;

pub use conversation::{Attachment, File, Input, Json, Source, Usage, footnoted};
pub use cost::{Cost, CostParts, CostStatus, ParseUsdError, Prices, Usd};
pub use error::{Error, ErrorKind, Result};
