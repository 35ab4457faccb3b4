//! The flags that several commands share.

mod agent;
mod config;
mod ids;
mod message;
mod options;
mod session;
mod tool;
mod turn;
mod via;

pub(crate) use agent::{AgentFlags, UNNAMED_AGENT};
pub(crate) use config::ConfigFlag;
pub(crate) use ids::{check_new_id, find_meant_session, find_session, new_id, no_session, similar_session};
pub(crate) use message::{AttachmentFlags, OutputFlags, message};
pub(crate) use options::OptionFlags;
pub(crate) use session::{IfNew, NoStoreFlag, SessionFlags, StoreFlag, data_folder};
pub(crate) use turn::TurnFlags;
pub(crate) use via::ViaFlag;
