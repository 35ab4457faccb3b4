//! What a store says about a session without reading its log.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::session::{StoredSession, Summary};
use crate::{cost::Cost, event::Status, message::Usage};

/// A stored session at a glance.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SessionInfo {
    /// The session's id.
    pub id: String,
    /// The slug of the agent that it began with.
    pub agent: String,
    /// The [tenant](super::tenant_session_id) that it belongs to, or empty.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tenant: String,
    /// The labels that it was created with. Functions receive them.
    pub metadata: BTreeMap<String, String>,
    /// When it was created.
    pub created: Timestamp,
    /// When its log last grew.
    pub updated: Timestamp,
    /// The `seq` of its last event, or 0 if it has none.
    pub last_seq: u64,
    /// How its last turn ended. `None` if it has no turn, while one runs, and after one was killed.
    pub status: Option<Status>,
    /// The title that was [set](super::Store::set_title), or else the start of its first message.
    pub title: String,
    /// How many turns it has had.
    pub turns: u64,
    /// What all of its turns used.
    pub usage: Usage,
    /// What all of its turns cost.
    pub cost: Cost,
}

impl SessionInfo {
    pub(super) fn of(session: StoredSession) -> SessionInfo {
        let StoredSession { id, agent, tenant, metadata, title, created, updated, last_seq, summary } = session;
        let Summary { status, title: automatic, turns, usage, cost } = summary;
        let title = if title.is_empty() { automatic } else { title };
        SessionInfo { id, agent, tenant, metadata, created, updated, last_seq, status, title, turns, usage, cost }
    }
}
