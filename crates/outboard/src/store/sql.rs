//! How sessions map to columns, in SQLite and PostgreSQL alike.
//!
//! Whatever a model or a user wrote is stored as serialized JSON in a `text` column. `jsonb` would reorder its keys,
//! and PostgreSQL refuses a bare NUL in either type.

use jiff::Timestamp;
use serde::Serialize;

use super::{
    ledger::LedgerEntry,
    log::{Batch, Row},
    session::StoredSession,
};
use crate::{
    cost::CostStatus,
    error::{Error, ErrorKind, Result},
    event::later,
};

/// The entries after `(at, session, seq)` and before a time, up to a limit.
pub(super) const SELECT_ENTRIES: &str = "
    SELECT at, session, seq, agent, tenant, payer, end_user, kind, provider, model, tool, usage, cost
    FROM outboard_ledger WHERE (at, session, seq) > ($1, $2, $3) AND at < $4 ORDER BY at, session, seq LIMIT $5";

/// What [`SELECT_ENTRIES`] gives.
type EntryColumns =
    (i64, String, i64, String, String, String, String, String, String, String, Option<String>, String, String);

/// `id, agent, metadata, created, updated, last_seq, summary, title, tenant`
pub(super) type SessionColumns = (String, String, String, i64, i64, i64, String, String, String);

/// The sessions' table. A store that could not be migrated lacks two columns, which then read as empty.
pub(super) fn sessions_table(is_migrated: bool) -> &'static str {
    match is_migrated {
        true => "outboard_sessions",
        false => "(SELECT *, '' AS title, '' AS tenant FROM outboard_sessions) AS outboard_sessions",
    }
}

/// `seq, event, record`
pub(super) type RowColumns = (i64, String, Option<String>);

pub(super) fn session(columns: SessionColumns) -> Result<StoredSession> {
    let (id, agent, metadata, created, updated, last_seq, summary, title, tenant) = columns;
    let read = || -> Result<StoredSession, Box<dyn std::error::Error>> {
        let (created, updated) = (Timestamp::from_microsecond(created)?, Timestamp::from_microsecond(updated)?);
        let (metadata, summary) = (serde_json::from_str(&metadata)?, later::read(&summary, later::EVENT_WORDS)?);
        let last_seq = last_seq.try_into()?;
        Ok(StoredSession { id: id.clone(), agent, tenant, metadata, title, created, updated, last_seq, summary })
    };
    read().map_err(|error| Error::new(ErrorKind::Store, format!("session {id:?} is damaged: {error}")))
}

pub(super) fn row((seq, event, record): RowColumns) -> Row {
    Row { seq: seq.unsigned_abs(), event, record }
}

pub(super) fn entry(columns: EntryColumns) -> Result<LedgerEntry> {
    let (at, session, seq, agent, tenant, payer, user, kind, provider, model, tool, usage, cost) = columns;
    let read = || -> Result<LedgerEntry, Box<dyn std::error::Error>> {
        let (at, seq, kind) = (Timestamp::from_microsecond(at)?, seq.try_into()?, serde_json::from_value(kind.into())?);
        let (usage, cost) = (serde_json::from_str(&usage)?, later::read(&cost, later::COST_WORDS)?);
        let session = session.clone();
        Ok(LedgerEntry { at, session, seq, agent, tenant, payer, user, kind, provider, model, tool, usage, cost })
    };
    read().map_err(|error| {
        Error::new(ErrorKind::Store, format!("the ledger's entry {seq} of session {session:?} is damaged: {error}"))
    })
}

/// Rows of the ledger, as a JSON list of objects by column. `usd` and `partial` repeat `cost`, for sums in SQL.
///
/// They are `written` at that time, unless a migration makes them.
pub(super) fn entries(entries: &[LedgerEntry], written: Option<Timestamp>) -> String {
    let row = |entry: &LedgerEntry| {
        let LedgerEntry { at, session, seq, agent, tenant, payer, user, kind, provider, model, tool, usage, cost } =
            entry;
        let late = written.filter(|written| written.duration_since(*at) > LedgerEntry::LATE);
        serde_json::json!({
            "at": at.as_microsecond(), "session": session, "seq": seq, "agent": agent, "kind": kind,
            "provider": provider, "model": model, "tool": tool, "usage": json(usage), "cost": json(cost),
            "tenant": tenant, "payer": payer, "end_user": user, "late": late.map(Timestamp::as_microsecond),
            "usd": cost.usd, "partial": cost.status == CostStatus::Partial,
        })
    };
    json(&entries.iter().map(row).collect::<Vec<_>>())
}

/// A batch's `summary` and `finished` columns, or `None` for each if they stay as they are.
pub(super) fn summary(batch: &Batch) -> (Option<String>, Option<bool>) {
    batch.summary.as_ref().map(|summary| (json(summary), !summary.is_unfinished())).unzip()
}

pub(super) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data with string keys serializes")
}

pub(super) fn integer(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

pub(super) fn read_failed(error: sqlx::Error) -> Error {
    Error::new(ErrorKind::Store, "cannot read from the store").caused_by(error)
}

pub(super) fn write_failed(error: sqlx::Error) -> Error {
    Error::new(ErrorKind::Store, "cannot write to the store").caused_by(error)
}
