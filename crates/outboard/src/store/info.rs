//! What a store says about a session without reading its log, and how sessions are looked for.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    cost::Cost,
    error::{Error, ErrorKind, Result},
    event::Status,
    message::Usage,
};

const MAX_ID_BYTES: usize = 256;
const MAX_METADATA_ENTRIES: usize = 64;
const MAX_KEY_BYTES: usize = 128;
const MAX_VALUE_BYTES: usize = 2048;

/// A stored session at a glance.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SessionInfo {
    /// The session's id.
    pub id: String,
    /// The slug of the agent that it began with.
    pub agent: String,
    /// The labels that it was created with. Functions receive them.
    pub metadata: BTreeMap<String, String>,
    /// When it was created.
    pub created: Timestamp,
    /// When its log last grew.
    pub updated: Timestamp,
    /// The `seq` of its last event, or 0 if it has none.
    pub last_seq: u64,
    /// How its last turn ended. `None` before the first turn, while one runs, and after one was killed.
    pub status: Option<Status>,
    /// The start of its first message.
    pub title: String,
    /// How many turns it has had.
    pub turns: u64,
    /// What all of its turns used.
    pub usage: Usage,
    /// What all of its turns cost.
    pub cost: Cost,
}

impl SessionInfo {
    /// A session that begins now.
    pub(super) fn new(id: &str, agent: &str, metadata: BTreeMap<String, String>) -> Result<SessionInfo> {
        if let Some(problem) = problem(id, agent, &metadata) {
            return Err(Error::new(ErrorKind::Usage, problem));
        }
        let created = now();
        Ok(SessionInfo {
            id: id.to_owned(),
            agent: agent.to_owned(),
            metadata,
            created,
            updated: created,
            last_seq: 0,
            status: None,
            title: String::new(),
            turns: 0,
            usage: Usage::default(),
            cost: Cost::default(),
        })
    }

    pub(super) fn summarize(&mut self, summary: Summary) {
        let Summary { status, title, turns, usage, cost } = summary;
        (self.status, self.title, self.turns, self.usage, self.cost) = (status, title, turns, usage, cost);
    }
}

/// The part of a [`SessionInfo`] that its writer keeps current.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Summary {
    pub(crate) status: Option<Status>,
    pub(crate) title: String,
    pub(crate) turns: u64,
    pub(crate) usage: Usage,
    pub(crate) cost: Cost,
}

/// Which sessions [`Store::sessions`](super::Store::sessions) lists. Every filter must hold.
///
/// ```
/// let newest = outboard::SessionQuery::new().agent("support").metadata("customer", "ada").limit(20);
/// ```
#[derive(Clone, Debug, Default)]
pub struct SessionQuery {
    pub(super) agent: Option<String>,
    pub(super) metadata: BTreeMap<String, String>,
    pub(super) unfinished: bool,
    pub(super) after: Option<(Timestamp, String)>,
    pub(super) limit: Option<usize>,
}

impl SessionQuery {
    /// Every session.
    pub fn new() -> SessionQuery {
        SessionQuery::default()
    }

    /// Only sessions that began with this agent.
    pub fn agent(mut self, slug: impl Into<String>) -> SessionQuery {
        self.agent = Some(slug.into());
        self
    }

    /// Only sessions whose metadata has this entry.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> SessionQuery {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// Only sessions whose last turn is running or was killed.
    pub fn unfinished(mut self) -> SessionQuery {
        self.unfinished = true;
        self
    }

    /// The next page: pass the `updated` and `id` of the last session on the page before.
    pub fn after(mut self, updated: Timestamp, id: impl Into<String>) -> SessionQuery {
        self.after = Some((updated, id.into()));
        self
    }

    /// At most this many sessions.
    pub fn limit(mut self, limit: usize) -> SessionQuery {
        self.limit = Some(limit);
        self
    }

    /// Whether it names only text that a store can hold.
    pub(super) fn is_satisfiable(&self) -> bool {
        let cursor = self.after.iter().map(|(_, id)| id);
        let mut texts = self.agent.iter().chain(self.metadata.keys()).chain(self.metadata.values()).chain(cursor);
        !texts.any(|text| text.contains('\0'))
    }
}

pub(super) fn now() -> Timestamp {
    as_stored(Timestamp::now())
}

/// The time, as precise as a store keeps it.
pub(super) fn as_stored(time: Timestamp) -> Timestamp {
    Timestamp::from_microsecond(time.as_microsecond()).unwrap_or(time)
}

pub(super) fn is_valid_id(id: &str) -> bool {
    (1..=MAX_ID_BYTES).contains(&id.len()) && !id.contains(char::is_control)
}

fn problem(id: &str, agent: &str, metadata: &BTreeMap<String, String>) -> Option<String> {
    if !is_valid_id(id) {
        return Some(format!("a session id must be 1 to {MAX_ID_BYTES} bytes long, with no control characters"));
    }
    if agent.len() > MAX_ID_BYTES || agent.contains('\0') {
        return Some(format!("an agent's slug must be at most {MAX_ID_BYTES} bytes long, with no NUL"));
    }
    if metadata.len() > MAX_METADATA_ENTRIES {
        return Some(format!("metadata has {} entries, and the limit is {MAX_METADATA_ENTRIES}", metadata.len()));
    }
    metadata.iter().find_map(|(key, value)| {
        if key.len() > MAX_KEY_BYTES || key.contains('\0') {
            Some(format!("a metadata key must be at most {MAX_KEY_BYTES} bytes long, with no NUL"))
        } else if value.len() > MAX_VALUE_BYTES || value.contains('\0') {
            Some(format!("the metadata value for {key:?} must be at most {MAX_VALUE_BYTES} bytes long, with no NUL"))
        } else {
            None
        }
    })
}
