//! What the gateway keeps between requests.
//!
//! Each conversation has a session, which is its transcript and feeds the ledger. Each answer has a record, which is
//! found again by what the client sends back of it.

mod answers;
mod keys;
mod owners;
mod responses;
mod running;
mod transcript;

pub(crate) use answers::{Answers, NewAnswer};
pub(crate) use owners::refuse_others_ids;
pub use owners::{claim, find_others_id, made_ids};
pub(crate) use responses::{NewResponse, Previous, StoredResponses};
pub(crate) use running::RunningRecords;
pub(crate) use transcript::{Recorder, expire};
