//! How sessions are looked for: the query that a user builds, and the filter that a back end reads.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::session::StoredSession;

/// Which sessions [`Store::sessions`](super::Store::sessions) lists. Every filter must hold.
///
/// ```
/// let newest = outboard::SessionQuery::new().agent("support").metadata("customer", "ada").limit(20);
/// ```
#[derive(Clone, Debug, Default)]
pub struct SessionQuery(pub(super) SessionFilter);

impl SessionQuery {
    /// Every session.
    pub fn new() -> SessionQuery {
        SessionQuery::default()
    }

    /// Only sessions that began with this agent.
    pub fn agent(mut self, slug: impl Into<String>) -> SessionQuery {
        self.0.agent = Some(slug.into());
        self
    }

    /// Only sessions whose metadata has this entry.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> SessionQuery {
        self.0.metadata.insert(key.into(), value.into());
        self
    }

    /// Only sessions whose last turn is running or was killed.
    pub fn unfinished(mut self) -> SessionQuery {
        self.0.unfinished = true;
        self
    }

    /// The next page: pass the `updated` and `id` of the last session on the page before.
    pub fn after(mut self, updated: Timestamp, id: impl Into<String>) -> SessionQuery {
        self.0.after = Some((updated, id.into()));
        self
    }

    /// At most this many sessions.
    pub fn limit(mut self, limit: usize) -> SessionQuery {
        self.0.limit = Some(limit);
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
            && self.after.as_ref().is_none_or(|(updated, id)| (session.updated, &session.id) < (*updated, id))
    }

    /// Whether it names only text that a store can hold.
    pub(super) fn is_satisfiable(&self) -> bool {
        let cursor = self.after.iter().map(|(_, id)| id);
        let mut texts = self.agent.iter().chain(self.metadata.keys()).chain(self.metadata.values()).chain(cursor);
        !texts.any(|text| text.contains('\0'))
    }
}
