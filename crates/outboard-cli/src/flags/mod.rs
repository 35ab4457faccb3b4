//! The flags that several commands share.

mod agent;
mod config;
mod message;
mod options;
mod session;
mod tool;
mod turn;
mod via;

pub(crate) use agent::{AgentFlags, UNNAMED_AGENT};
pub(crate) use config::ConfigFlag;
pub(crate) use message::{AttachmentFlags, OutputFlags, message};
pub(crate) use session::{SessionFlags, StoreFlag, data_folder, find_session};
pub(crate) use turn::TurnFlags;
pub(crate) use via::ViaFlag;
