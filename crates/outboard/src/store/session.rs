//! What a back end keeps about a session beside its log.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{cost::Cost, event::Status, message::Usage};

/// A session as a [`Backend`](super::Backend) keeps it: as one JSON document, or with a column for each field.
///
/// Its times are whole microseconds. A field that a later release adds will have a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StoredSession {
    /// The session's id.
    pub id: String,
    /// The slug of the agent that it began with.
    pub agent: String,
    /// The tenant that it belongs to, or empty. See [`tenant_session_id`].
    #[serde(default)]
    pub tenant: String,
    /// Its labels.
    pub metadata: BTreeMap<String, String>,
    /// The title that a user gave it. If this is empty, users see the automatic title in its summary.
    pub title: String,
    /// When it was created.
    pub created: Timestamp,
    /// When its log last grew.
    pub updated: Timestamp,
    /// The `seq` of its last row, or 0 if it has none.
    pub last_seq: u64,
    /// What its log comes to.
    pub summary: Summary,
}

impl StoredSession {
    /// An empty session. To read one back from columns, make this and then set its other fields.
    pub fn new(id: impl Into<String>, agent: impl Into<String>, created: Timestamp) -> StoredSession {
        let (tenant, metadata, title, summary) = Default::default();
        let (id, agent) = (id.into(), agent.into());
        StoredSession { id, agent, tenant, metadata, title, created, updated: created, last_seq: 0, summary }
    }
}

/// A session's status, totals and automatic title, so that a list of sessions needs none of their logs.
///
/// A back end keeps it as the text that `serde_json` makes of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub(crate) status: Option<Status>,
    pub(crate) title: String,
    pub(crate) turns: u64,
    pub(crate) usage: Usage,
    pub(crate) cost: Cost,
}

impl Summary {
    /// Whether the last turn is running or was killed. It is false if there is no turn, as when all were undone.
    pub fn is_unfinished(&self) -> bool {
        self.status.is_none() && self.turns > 0
    }
}

/// A change that a user makes to a session. A field that is `None` stays as it is.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SessionUpdate {
    /// Replaces all of [`StoredSession::metadata`].
    pub metadata: Option<BTreeMap<String, String>>,
    /// Replaces [`StoredSession::title`].
    pub title: Option<String>,
}

impl SessionUpdate {
    /// Makes the change. It leaves `updated` alone, so the session keeps its place in lists.
    pub fn apply_to(self, session: &mut StoredSession) {
        if let Some(metadata) = self.metadata {
            session.metadata = metadata;
        }
        if let Some(title) = self.title {
            session.title = title;
        }
    }
}

/// The id under which a store keeps the session that `tenant` calls `id`: `@TENANT:ID`, or `id` if `tenant` is empty.
///
/// A session that is created with such an id belongs to that tenant, and so do its entries in the ledger. A tenant's
/// name has no colon.
pub fn tenant_session_id(tenant: &str, id: &str) -> String {
    if tenant.is_empty() { id.to_owned() } else { format!("@{tenant}:{id}") }
}

/// The reverse of [`tenant_session_id`]: the tenant, and its own id for the session.
pub fn split_session_id(stored: &str) -> (&str, &str) {
    let split = stored.strip_prefix('@').and_then(|rest| rest.split_once(':'));
    split.filter(|(tenant, _)| !tenant.is_empty()).unwrap_or(("", stored))
}

pub(super) fn now() -> Timestamp {
    as_stored(Timestamp::now())
}

/// The time, as precise as a store keeps it.
pub(super) fn as_stored(time: Timestamp) -> Timestamp {
    Timestamp::from_microsecond(time.as_microsecond()).unwrap_or(time)
}
