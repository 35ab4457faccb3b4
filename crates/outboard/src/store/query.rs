//! How sessions are looked for: the query that a user builds, and the filter that a back end reads.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::session::StoredSession;
use crate::event::Status;

/// Which sessions [`Store::sessions`](super::Store::sessions) lists. Every filter must hold.
///
/// ```
/// let newest = outboard::SessionQuery::new().agent("support").metadata("customer", "ada").limit(20);
/// ```
#[derive(Clone, Debug, Default)]
pub struct SessionQuery {
    pub(super) filter: SessionFilter,
    pub(super) text: Option<String>,
}

impl SessionQuery {
    /// Every session.
    pub fn new() -> SessionQuery {
        SessionQuery::default()
    }

    /// Only sessions that began with this agent.
    pub fn agent(mut self, slug: impl Into<String>) -> SessionQuery {
        self.filter.agent = Some(slug.into());
        self
    }

    /// Only sessions whose metadata has this entry.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> SessionQuery {
        self.filter.metadata.insert(key.into(), value.into());
        self
    }

    /// Only sessions whose last turn is running or was killed.
    pub fn unfinished(mut self) -> SessionQuery {
        self.filter.unfinished = true;
        self
    }

    /// Only sessions whose last turn ended like this.
    pub fn status(mut self, status: Status) -> SessionQuery {
        self.filter.status = Some(status);
        self
    }

    /// Only sessions that have no turn.
    pub fn without_turns(mut self) -> SessionQuery {
        self.filter.without_turns = true;
        self
    }

    /// Only this [tenant's](super::tenant_session_id) sessions. An empty name means those of no tenant.
    pub fn tenant(mut self, tenant: impl Into<String>) -> SessionQuery {
        self.filter.tenant = Some(tenant.into());
        self
    }

    /// Only sessions that have each word of `text` in their id, their title, a user's message or an answer.
    ///
    /// Case and order do not matter, and a word of three letters or more also finds the words that start with it. The
    /// first 16 words of `text` count, and the first 20,000 different words of a session.
    pub fn text(mut self, text: impl Into<String>) -> SessionQuery {
        self.text = Some(text.into());
        self
    }

    /// Only sessions that were last updated at this time or later.
    pub fn since(mut self, time: Timestamp) -> SessionQuery {
        self.filter.since = Some(time);
        self
    }

    /// Only sessions that were last updated before this time.
    pub fn before(self, time: Timestamp) -> SessionQuery {
        self.after(time, "")
    }

    /// The next page: pass the `updated` and `id` of the last session on the page before.
    pub fn after(mut self, updated: Timestamp, id: impl Into<String>) -> SessionQuery {
        self.filter.after = self.filter.after.into_iter().chain([(updated, id.into())]).min();
        self
    }

    /// At most this many sessions.
    pub fn limit(mut self, limit: usize) -> SessionQuery {
        self.filter.limit = Some(limit);
        self
    }
}

/// A [`SessionQuery`] as a [`Backend`](super::Backend) reads it. Every condition must hold.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SessionFilter {
    /// The session's `agent` is this.
    pub agent: Option<String>,
    /// Its metadata has all of these entries.
    pub metadata: BTreeMap<String, String>,
    /// If true, its summary [is unfinished](super::Summary::is_unfinished).
    pub unfinished: bool,
    /// Its last turn ended like this.
    pub status: Option<Status>,
    /// If true, it has no turn.
    pub without_turns: bool,
    /// Its `tenant` is this.
    pub tenant: Option<String>,
    /// Its `updated` is this or later.
    pub since: Option<Timestamp>,
    /// Its `(updated, id)` is below this, so that it comes later in the list.
    pub after: Option<(Timestamp, String)>,
    /// At most this many are listed.
    pub limit: Option<usize>,
}

impl SessionFilter {
    /// Those of `sessions` that match, up to the limit, by `updated` and then by the bytes of `id`, both descending.
    pub fn select<'a>(&self, sessions: impl IntoIterator<Item = &'a StoredSession>) -> Vec<StoredSession> {
        let mut found: Vec<_> = sessions.into_iter().filter(|session| self.matches(session)).collect();
        found.sort_unstable_by(|a, b| (b.updated, &b.id).cmp(&(a.updated, &a.id)));
        found.into_iter().take(self.limit.unwrap_or(usize::MAX)).cloned().collect()
    }

    fn matches(&self, session: &StoredSession) -> bool {
        self.agent.as_ref().is_none_or(|agent| *agent == session.agent)
            && self.metadata.iter().all(|(key, value)| session.metadata.get(key) == Some(value))
            && (!self.unfinished || session.summary.is_unfinished())
            && self.status.is_none_or(|status| session.summary.status == Some(status))
            && (!self.without_turns || session.summary.turns == 0)
            && self.tenant.as_ref().is_none_or(|tenant| *tenant == session.tenant)
            && self.since.is_none_or(|since| session.updated >= since)
            && self.after.as_ref().is_none_or(|(updated, id)| (session.updated, &session.id) < (*updated, id))
    }

    /// Whether it names only text that a store can hold.
    pub(super) fn is_satisfiable(&self) -> bool {
        let cursor = self.after.iter().map(|(_, id)| id).chain(&self.tenant);
        let mut texts = self.agent.iter().chain(self.metadata.keys()).chain(self.metadata.values()).chain(cursor);
        !texts.any(|text| text.contains('\0'))
    }
}
