//! A conversation as the library works with it, and the history that each model is sent of it.

mod as_text;
mod export;
mod given_urls;
mod native;
mod parts;
mod plan;
mod provider_data;
mod record;
mod repair;
mod selection;
mod served;
mod summary;
mod transcript;
mod turn;
mod turns;
mod weight;

pub(crate) use export::Given;
pub use native::Native;
pub(crate) use plan::{Plan, Target, plan};
pub(crate) use provider_data::{HistoryDigest, ProviderData, digest_of_message, digest_of_parts, is_same_value};
pub(crate) use record::{Adjustments, Asked, BackgroundRun, Record, Reply, Segment, Upload};
pub(crate) use repair::Repair;
pub(crate) use selection::Selection;
pub(crate) use served::{SandboxFile, SandboxRun, Served};
pub(crate) use summary::{Position, References, SentSummary, Summary};
pub(crate) use transcript::Passage;
pub(crate) use turn::{Attached, CallLog, OpenAttempt, Step, TurnLog};
pub(crate) use turns::History;
pub(crate) use weight::{BYTES_PER_TOKEN, Weights};
