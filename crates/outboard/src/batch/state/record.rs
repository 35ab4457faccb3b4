//! The lines of a batch's journal.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    batch::{answer::Answer, key::Key},
    cost::Usd,
    store::LedgerEntry,
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::batch) enum Record {
    /// The batch begins, or begins again and forgets its answers. `agent` is the agent's fingerprint.
    Began {
        id: String,
        agent: u64,
    },
    /// The rows that are not done are to be asked of this agent.
    AgentChanged {
        agent: u64,
    },
    Ended(Box<RowEnd>),
    /// A row's requests and calls, for the ledger.
    Spent(Vec<LedgerEntry>),
    /// The ledger has all that was spent up to this offset in the journal.
    InLedger {
        offset: u64,
    },
    /// An output with this digest may be replaced.
    Output {
        digest: String,
    },
    /// These requests are about to go to the provider.
    Submitting(Job),
    /// The provider has them, under its own `id`.
    Submitted {
        job: String,
        id: String,
    },
    /// Nothing more will come of them.
    Closed {
        job: String,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::batch) struct RowEnd {
    pub(in crate::batch) key: Key,
    /// Where the row's log ended.
    pub(in crate::batch) seq: u64,
    /// The next run tries the row again.
    pub(in crate::batch) is_due: bool,
    pub(in crate::batch) broken_attempts: u64,
    pub(in crate::batch) answer: Answer,
}

/// One of the provider's batches. It is called a job here, to keep it apart from ours.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::batch) struct Job {
    /// Our own name for it, which is in the id of each of its requests.
    pub(in crate::batch) name: String,
    /// The provider's id, once that is known.
    pub(in crate::batch) id: Option<String>,
    /// The provider's latest batch before this one was sent.
    pub(in crate::batch) after: Option<String>,
    pub(in crate::batch) requests: Arc<[JobRequest]>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(in crate::batch) struct JobRequest {
    pub(in crate::batch) key: Key,
    /// How many attempts the row's log had before this one. If it has more, the response has been used.
    pub(in crate::batch) attempts: u64,
    /// What the budget has set aside for it.
    pub(in crate::batch) held: Usd,
}
