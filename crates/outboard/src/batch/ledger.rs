//! Copies what the rows have spent from the journal to a store's ledger.

use super::state::{Record, State};
use crate::{
    error::Result,
    event::Status,
    store::{LedgerEntry, Row, Store, Summary},
};

const ENTRIES_PER_WRITE: usize = 512;

/// A ledger keeps one entry for each key, so it does no harm if a kill makes this run twice.
pub(super) async fn copy(state: &State, store: &Store, agent: &str) -> Result<()> {
    let (mut records, mut entries) = (state.records()?, Vec::new());
    let (id, copied) = {
        let index = state.index();
        (format!("batch-{}", index.id), index.in_ledger)
    };
    records.seek(copied)?;
    loop {
        let record = records.read()?;
        let is_last = record.is_none();
        if let Some(Record::Spent(spent)) = record {
            entries.extend(spent);
        }
        if entries.len() >= ENTRIES_PER_WRITE || is_last && !entries.is_empty() {
            write(store, &id, agent, std::mem::take(&mut entries)).await?;
            state.append(&Record::InLedger { offset: records.offset() })?;
        }
        if is_last {
            return Ok(());
        }
    }
}

/// A ledger takes entries only with an event of a session, and keeps them when that session is deleted.
async fn write(store: &Store, id: &str, agent: &str, entries: Vec<LedgerEntry>) -> Result<()> {
    store.delete(id).await?;
    let mut writer = store.writer(id, agent).await?;
    let event = Row::new(1, r#"{"type":"batch.spent"}"#.into(), None);
    let written =
        writer.append(vec![event], entries, Some(Summary { status: Some(Status::Done), ..Summary::default() })).await;
    writer.release().await;
    written?;
    store.delete(id).await.map(drop)
}
