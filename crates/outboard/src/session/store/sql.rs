//! How sessions map to columns, in SQLite and PostgreSQL alike.
//!
//! Whatever a model or a user wrote is stored as serialized JSON in a `text` column. `jsonb` would reorder its keys,
//! and PostgreSQL refuses a bare NUL in either type.

use jiff::Timestamp;
use serde::Serialize;

use super::backend::Batch;
use super::{Row, SessionInfo, SessionQuery};
use crate::{Error, ErrorKind, Result};

/// The layout of the tables. A store with a higher number is refused.
pub(super) const FORMAT: i64 = 1;

/// `id, agent, metadata, created, updated, last_seq, summary`
pub(super) type SessionColumns = (String, String, String, i64, i64, i64, String);

/// `seq, event, record`
pub(super) type RowColumns = (i64, String, Option<String>);

pub(super) fn session(columns: SessionColumns) -> Result<SessionInfo> {
    let (id, agent, metadata, created, updated, last_seq, summary) = columns;
    let read = || -> Result<SessionInfo, Box<dyn std::error::Error>> {
        let mut info = SessionInfo::new(&id, &agent, serde_json::from_str(&metadata)?)?;
        info.created = Timestamp::from_microsecond(created)?;
        info.updated = Timestamp::from_microsecond(updated)?;
        info.last_seq = last_seq.try_into()?;
        info.summarize(serde_json::from_str(&summary)?);
        Ok(info)
    };
    read().map_err(|error| Error::new(ErrorKind::Store, format!("session {id:?} is damaged: {error}")))
}

pub(super) fn row((seq, event, record): RowColumns) -> Row {
    Row { seq: seq.unsigned_abs(), event, record }
}

/// A batch's `summary` and `finished` columns, or `None` for each if they stay as they are.
pub(super) fn summary(batch: &Batch) -> (Option<String>, Option<bool>) {
    batch.summary.as_ref().map(|summary| (json(summary), summary.status.is_some())).unzip()
}

/// The `(updated, id)` that every listed session is below.
pub(super) fn cursor(query: &SessionQuery) -> (i64, &str) {
    query.after.as_ref().map_or((i64::MAX, ""), |(updated, id)| (updated.as_microsecond(), id))
}

pub(super) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data with string keys serializes")
}

pub(super) fn integer(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

pub(super) fn check_format(found: i64, store: &str) -> Result<()> {
    if found == FORMAT {
        return Ok(());
    }
    let message = format!("{store} has format {found}, and this release reads format {FORMAT}: upgrade Outboard");
    Err(Error::new(ErrorKind::Store, message))
}

pub(super) fn read_failed(error: sqlx::Error) -> Error {
    Error::new(ErrorKind::Store, "cannot read from the store").caused_by(error)
}

pub(super) fn write_failed(error: sqlx::Error) -> Error {
    Error::new(ErrorKind::Store, "cannot write to the store").caused_by(error)
}
