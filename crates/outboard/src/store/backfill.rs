//! Makes the ledger of a store of format 1 from its logs.

use std::mem;

use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;

use super::{
    ledger::{Entries, LedgerEntry},
    tally::Tally,
};
use crate::event::Event;

/// The format that has no ledger and no titles. Its events are read as those of the next are.
pub(super) const FORMAT: i64 = 1;

/// The page of events after `(session, seq)`, in SQLite and PostgreSQL alike.
pub(super) const NEXT_PAGE: &str = "
    SELECT session, (SELECT agent FROM outboard_sessions WHERE id = session),
           (SELECT coalesce(metadata ->> 'user', '') FROM outboard_sessions WHERE id = session), seq, event
    FROM outboard_events
    WHERE (session, seq) > ($1, $2) ORDER BY session, seq LIMIT 1000";

/// `session, agent, user, seq, event`
type EventColumns = (String, String, String, i64, String);

/// Takes the events of one session after another. It holds one event and one page's entries, however large the store.
#[derive(Default)]
pub(super) struct Backfill {
    /// The session and `seq` of the last event that it took.
    pub(super) last: (String, i64),
    tally: Tally,
    pub(super) entries: Entries,
}

impl Backfill {
    /// Gives the entries that a page of [`NEXT_PAGE`] makes or changes, or `None` if the page is empty.
    pub(super) async fn read_page(
        &mut self,
        mut page: BoxStream<'_, sqlx::Result<EventColumns>>,
    ) -> sqlx::Result<Option<Vec<LedgerEntry>>> {
        let mut is_empty = true;
        while let Some(columns) = page.try_next().await? {
            self.apply(columns);
            is_empty = false;
        }
        Ok((!is_empty).then(|| mem::take(&mut self.entries).into_vec()))
    }

    pub(super) fn apply(&mut self, (session, agent, user, seq, event): EventColumns) {
        if session != self.last.0 {
            self.tally = Tally::default();
        }
        match Event::read(&event) {
            Ok(event) => {
                if let Some(entry) = event.and_then(|event| self.tally.apply(&event)) {
                    self.entries.put(LedgerEntry { session: session.clone(), agent, user, ..entry });
                }
            }
            // One damaged session must not lock all the others away. A request whose end is lost stays partial.
            Err(_) => tracing::warn!("event {seq} of session {session:?} is damaged, and is left out of the ledger"),
        }
        self.last = (session, seq);
    }
}
