//! Turns that are run for a gateway's client.

mod options;
mod provider;
mod turn;

pub use options::{ClientOptions, Support};
pub use provider::{ModelFacts, ModelUse};
pub use turn::{Batch, Progress, ProxyTurn};
