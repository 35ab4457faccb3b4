//! What the two browser dialects, [`ai_sdk`](crate::ai_sdk) and [`ag_ui`](crate::ag_ui), share. Nothing here does I/O.
//!
//! A browser sends its whole conversation, but the stored session is the truth. So a [`Request`] holds only what a user
//! may decide: one message, and answers to calls. The events of the turn build an [`Answer`], and a dialect's [`Writer`]
//! sends whatever the client does not have of it yet. A new turn, a continued one and a replay all take that path.

mod answer;
mod client_tools;
mod field;
mod part;
mod progress;
mod request;
mod step;
mod writer;

pub use self::answer::Answer;
pub(crate) use self::answer::Ending;
pub(crate) use self::client_tools::ClientTool;
pub use self::field::Invalid;
pub(crate) use self::field::{Field, Object};
pub(crate) use self::part::{Call, Citation, Outcome, Part, Produced, Text, web_url};
pub(crate) use self::progress::{Place, Progress, Seen, Stage, Update};
pub use self::request::{CallAnswer, Intent, Request, UserMessage, data_url};
pub(crate) use self::request::{attachment, attachment_of_url};
pub(crate) use self::step::Step;
pub(crate) use self::writer::without_nulls;
pub use self::writer::{StoredTurn, Writer};
