//! Appending to a session's log.

use std::collections::BTreeMap;

use super::backend::Lease;
use super::ledger::{Entries, LedgerEntry};
use super::log::{Batch, Row};
use super::session::{StoredSession, Summary};
use crate::error::Result;

/// The right to append to one session. It ends when this is dropped or the process dies.
#[derive(Debug)]
pub(crate) struct Writer {
    agent: String,
    tenant: String,
    metadata: BTreeMap<String, String>,
    /// Whom the entries that it stores are put down to.
    pub(crate) payer: String,
    /// The log had no row when the right was taken.
    pub(crate) began_empty: bool,
    lease: Box<dyn Lease>,
}

impl Writer {
    pub(super) fn new(session: StoredSession, lease: Box<dyn Lease>) -> Self {
        let StoredSession { agent, tenant, metadata, last_seq, .. } = session;
        Self { agent, tenant, metadata, payer: String::new(), began_empty: last_seq == 0, lease }
    }

    pub(crate) fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// Stores all of `rows` durably, with their ledger entries and the summary if there is one, or else nothing.
    ///
    /// The rows must continue the log with no gap or repeat. A lost lease is [`ErrorKind::Busy`](crate::ErrorKind::Busy).
    pub(crate) async fn append(
        &mut self,
        rows: Vec<Row>,
        entries: Vec<LedgerEntry>,
        summary: Option<Summary>,
    ) -> Result<()> {
        let mut latest = Entries::default();
        for entry in entries {
            let (agent, tenant, payer) = (self.agent.clone(), self.tenant.clone(), self.payer.clone());
            let user = self.metadata.get(LedgerEntry::USER).cloned().unwrap_or_default();
            latest.put(LedgerEntry { agent, tenant, payer, user, ..entry });
        }
        self.lease.append(Batch::new(rows, latest.into_vec(), summary)?).await
    }

    /// Gives the session up, and waits until any process can take it.
    pub(crate) async fn release(self) {
        self.lease.release().await;
    }
}
