//! What was spent, kept apart from the sessions so that it outlives them.

use std::collections::BTreeMap;
use std::ops::Bound;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{cost::Cost, message::Usage};

/// One request to a model or one tool call, with what it spent and none of its content.
///
/// Entries never overlap, so any of them can be summed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LedgerEntry {
    /// When it began.
    pub at: Timestamp,
    /// The id of its session, which may have been deleted since.
    pub session: String,
    /// The `seq` of the event that began it.
    pub seq: u64,
    /// The slug of the agent that its session began with.
    pub agent: String,
    /// The [tenant](super::tenant_session_id) of its session, or empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub tenant: String,
    /// The id of its turn's [`Payer`](crate::spending::Payer), such as a key of the server, or empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub payer: String,
    /// The end user, which is the value of `user` in its session's metadata, or empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub user: String,
    /// What it was.
    pub kind: LedgerKind,
    /// The label of the provider that was asked, or whose model made the call.
    pub provider: String,
    /// The name of that model.
    pub model: String,
    /// The tool that was called. A request has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// What it used.
    pub usage: Usage,
    /// What it cost. That of a request which has not ended is partial.
    pub cost: Cost,
}

impl LedgerEntry {
    /// The key in a session's metadata that names its end user.
    pub const USER: &'static str = "user";

    /// A SQL store notes in the column `late` when it writes an entry this long after the entry's `at`. So sums over
    /// older entries can be kept, and are known to be stale when that column changes.
    #[doc(hidden)]
    pub const LATE: jiff::SignedDuration = jiff::SignedDuration::from_mins(10);

    /// What identifies it. A back end keeps only the latest entry with each key.
    pub fn key(&self) -> LedgerKey {
        (self.at.as_microsecond(), self.session.clone(), self.seq)
    }
}

/// The kinds of [`LedgerEntry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LedgerKind {
    /// An attempt to get a response, whether it gave one or failed. It includes the fees of its hosted calls.
    /// Also all that a borrowed model did for one served call.
    Request,
    /// A call that the provider ran. It has no usage or cost, as those are in its request's.
    HostedCall,
    /// A call that the application ran, with whatever the tool reported.
    ApplicationCall,
}

/// Which entries [`Store::ledger`](super::Store::ledger) lists.
///
/// ```
/// let (first, next) = ("2026-11-01T00:00:00Z".parse()?, "2026-12-01T00:00:00Z".parse()?);
/// let november = outboard::LedgerQuery::new().since(first).before(next).limit(1000);
/// # Ok::<(), jiff::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LedgerQuery(pub(super) LedgerFilter);

/// A [`LedgerQuery`] as a [`Backend`](super::Backend) reads it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LedgerFilter {
    /// Only entries whose key is above this. With no lower bound, its time is `i64::MIN`.
    pub after: LedgerKey,
    /// Only entries whose key has a time below this. With no upper bound, it is `i64::MAX`.
    pub before: i64,
    /// The first so many of them. `usize::MAX` means all.
    pub limit: usize,
}

impl LedgerFilter {
    /// Those of `entries` that match, up to the limit, in the order of their keys.
    pub fn select<'a>(&self, entries: impl IntoIterator<Item = &'a LedgerEntry>) -> Vec<LedgerEntry> {
        let mut all = Entries::default();
        entries.into_iter().for_each(|entry| all.put(entry.clone()));
        all.select(self)
    }
}

/// Identifies and orders the ledger's entries: `at` in microseconds since 1970, the bytes of `session`, and `seq`.
///
/// The time tells a session from a deleted one that had its id.
pub type LedgerKey = (i64, String, u64);

impl LedgerQuery {
    /// Every entry.
    pub fn new() -> LedgerQuery {
        LedgerQuery(LedgerFilter { after: (i64::MIN, String::new(), 0), before: i64::MAX, limit: usize::MAX })
    }

    /// Only what began at this time or later.
    pub fn since(mut self, time: Timestamp) -> LedgerQuery {
        self.0.after = self.0.after.max((microseconds_rounded_up(time), String::new(), 0));
        self
    }

    /// Only what began before this time.
    pub fn before(mut self, time: Timestamp) -> LedgerQuery {
        self.0.before = microseconds_rounded_up(time);
        self
    }

    /// The next page: pass the last entry of the page before.
    pub fn after(mut self, entry: &LedgerEntry) -> LedgerQuery {
        self.0.after = self.0.after.max(entry.key());
        self
    }

    /// At most this many entries.
    pub fn limit(mut self, limit: usize) -> LedgerQuery {
        self.0.limit = limit;
        self
    }
}

impl Default for LedgerQuery {
    fn default() -> LedgerQuery {
        LedgerQuery::new()
    }
}

fn microseconds_rounded_up(time: Timestamp) -> i64 {
    time.as_microsecond() + i64::from(time.subsec_nanosecond() % 1000 > 0)
}

/// Entries in memory, each as it last stood.
#[derive(Debug, Default)]
pub(super) struct Entries(BTreeMap<LedgerKey, LedgerEntry>);

impl Entries {
    pub(super) fn put(&mut self, entry: LedgerEntry) {
        self.0.insert(entry.key(), entry);
    }

    pub(super) fn into_vec(self) -> Vec<LedgerEntry> {
        self.0.into_values().collect()
    }

    pub(super) fn select(&self, filter: &LedgerFilter) -> Vec<LedgerEntry> {
        let later = self.0.range::<LedgerKey, _>((Bound::Excluded(&filter.after), Bound::Unbounded));
        later
            .take_while(|((at, ..), _)| *at < filter.before)
            .take(filter.limit)
            .map(|(_, entry)| entry.clone())
            .collect()
    }
}
