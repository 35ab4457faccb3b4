//! Writes a session's log, and tells the listener only what has been stored.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::Poll,
};

use jiff::Timestamp;

use super::State;
use crate::{
    error::Result,
    event::{
        Event, EventKind, UserMessage,
        later::{self, Fallback},
    },
    history::{History, Record, TurnLog},
    json::Json,
    message::{BlockRole, Input, Stop},
    spending::Payer,
    store::{LedgerEntry, Row, Store, Tally, Writer},
    text::Fingerprint,
};

/// A response with a word from a later release stays in the history, and none of its calls runs on an unknown stop.
const RECORD_WORDS: &[Fallback] = &[
    Fallback::new::<Stop>(&["reply", "stop"], "incomplete"),
    Fallback::new::<BlockRole>(&["reply", "blocks", "*", "role"], "other"),
];

/// Events on their way to whoever polls the turn.
#[derive(Clone, Default)]
pub(crate) struct Outbox(Arc<Mutex<VecDeque<Event>>>);

impl Outbox {
    pub(crate) fn lock(&self) -> MutexGuard<'_, VecDeque<Event>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The events of a turn that has no store, with their records, for a [`Transcript`](super::Transcript).
#[derive(Default)]
pub struct Entries(pub(super) Vec<(Event, Option<Record>)>);

impl Entries {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Clone, Default)]
pub(crate) struct SharedEntries(Arc<Mutex<Entries>>);

impl SharedEntries {
    pub(crate) fn take(&self) -> Entries {
        std::mem::take(&mut self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A session's state as of some stored event. Keeping it between turns spares reading the whole log again.
#[derive(Default)]
pub(crate) struct Snapshot {
    pub(crate) state: State,
    tally: Tally,
    /// Identifies that event, in case the session was deleted and begun again.
    last: Option<Fingerprint>,
}

impl Snapshot {
    /// Takes in what has been stored since.
    pub(crate) async fn refresh(mut self, store: &Store, id: &str) -> Result<Self> {
        let mut rows = store.rows(id, self.state.seq.saturating_sub(1)).await?;
        if self.last.is_some() && self.last != rows.first().map(|row| Fingerprint::of(&row.event)) {
            (self, rows) = (Self::default(), store.rows(id, 0).await?);
        }
        self.last = rows.last().map(|row| Fingerprint::of(&row.event));
        let known = self.state.seq;
        for row in rows.into_iter().filter(|row| row.seq > known) {
            if let Some(event) = row.read_event(id)? {
                self.tally.apply(&event);
                self.state.apply(&event, read_record(&row, id)?);
            }
            // An event that was left out keeps its number, which the next append must follow.
            self.state.seq = row.seq;
        }
        Ok(self)
    }
}

/// `None` also for a record of a kind that a later release added.
fn read_record(row: &Row, session: &str) -> Result<Option<Record>> {
    match row.record.as_deref().map(|json| later::read(json, RECORD_WORDS)).transpose() {
        Err(error) if later::is_unknown_word(&error) => Ok(None),
        read => read.map_err(|error| row.unreadable(session, error)),
    }
}

/// Events are [added](Self::add), which changes the state at once, and then [committed](Self::commit) together.
/// After a failed commit the state is ahead of the log, so the journal must be dropped.
pub(crate) struct Journal {
    pub(crate) id: Arc<str>,
    pub(crate) metadata: Arc<BTreeMap<String, String>>,
    /// The events that are being added happened elsewhere, so they are no part of this session's bill.
    pub(super) is_importing: bool,
    /// Gets a copy of what is added.
    pub(crate) copies: Option<SharedEntries>,
    snapshot: Snapshot,
    /// `None` for a session that is kept nowhere.
    writer: Option<Writer>,
    rows: Vec<Row>,
    entries: Vec<LedgerEntry>,
    events: VecDeque<Event>,
    /// The time of the events since the last commit.
    now: Option<Timestamp>,
    outbox: Outbox,
}

impl Journal {
    /// A session that lasts for one turn.
    pub(crate) fn unstored(id: Arc<str>, outbox: Outbox) -> Self {
        let (metadata, copies, snapshot, rows, entries, events) = Default::default();
        Self {
            id,
            metadata,
            is_importing: false,
            copies,
            snapshot,
            writer: None,
            rows,
            entries,
            events,
            now: None,
            outbox,
        }
    }

    /// Catches up with the log of the session that `writer` holds.
    pub(crate) async fn open(
        store: &Store,
        id: Arc<str>,
        writer: Writer,
        known: Snapshot,
        outbox: Outbox,
    ) -> Result<Self> {
        let snapshot = if writer.began_empty { Snapshot::default() } else { known.refresh(store, &id).await? };
        let metadata = Arc::new(writer.metadata().clone());
        Ok(Self { metadata, snapshot, writer: Some(writer), ..Self::unstored(id, outbox) })
    }

    /// Puts the ledger's entries down to this payer.
    pub(crate) fn set_payer(&mut self, payer: Option<&Payer>) {
        if let Some((writer, payer)) = self.writer.as_mut().zip(payer) {
            writer.payer = payer.id.to_string();
        }
    }

    pub(crate) fn is_stored(&self) -> bool {
        self.writer.is_some()
    }

    pub(crate) fn state(&self) -> &State {
        &self.snapshot.state
    }

    pub(crate) fn history(&self) -> &History {
        &self.snapshot.state.history
    }

    /// The last turn. There must be one.
    pub(crate) fn turn(&self) -> &TurnLog {
        self.history().turns.last().expect("a turn has begun")
    }

    /// Adds an event that is stored.
    pub(crate) fn add(&mut self, kind: EventKind, request: Option<u64>, record: Option<Record>) {
        let seq = self.state().seq + 1;
        let event = Event { seq: Some(seq), ..self.event(kind, request) };
        if self.writer.is_some() {
            const ALWAYS: &str = "events and records hold only what JSON can";
            let record = record.as_ref().map(|record| serde_json::to_string(record).expect(ALWAYS));
            self.rows.push(Row { seq, event: serde_json::to_string(&event).expect(ALWAYS), record });
            let entries = self.snapshot.tally.apply(&event).into_iter().chain(self.snapshot.tally.borrowed(&event));
            self.entries.extend(entries.filter(|_| !self.is_importing));
        }
        self.copies.iter().for_each(|copies| copies.lock().0.push((event.clone(), record.clone())));
        self.snapshot.state.apply(&event, record);
        self.events.push_back(event);
    }

    /// Dates the events that are added next.
    pub(super) fn set_time(&mut self, at: Timestamp) {
        self.now = Some(at);
    }

    /// Adds the `user.message` that a turn begins with.
    pub(crate) fn begin_turn(&mut self, Input { text, files, key, .. }: Input, options: Option<Json>) {
        let turn = self.state().next_turn_id();
        let listed = files.iter().enumerate().map(|(index, file)| file.describe(turn, index)).collect();
        let record = (!files.is_empty()).then_some(Record::Attachments(files));
        self.add(EventKind::UserMessage(UserMessage { text, files: listed, key, options }), None, record);
    }

    /// Keeps the events so far from the listener, who gave us what they say. Only for a session that is not stored.
    pub(crate) fn forget_events(&mut self) {
        self.events.clear();
        self.snapshot.state.seq = 0;
    }

    /// Keeps from the listener the events that are not stored and that it has not had yet.
    pub(crate) fn forget_deltas(&mut self) {
        self.events.retain(|event| event.seq.is_some());
    }

    /// Adds an event that is not stored.
    pub(crate) fn show(&mut self, kind: EventKind, request: Option<u64>) {
        let event = self.event(kind, request);
        self.events.push_back(event);
    }

    fn event(&mut self, kind: EventKind, request: Option<u64>) -> Event {
        let turn = match kind {
            EventKind::UserMessage(_) => self.state().next_turn_id(),
            _ => self.history().turns.last().map_or(0, |turn| turn.id),
        };
        let at = *self.now.get_or_insert_with(Timestamp::now);
        Event { kind, session: self.id.clone(), turn, seq: None, request, at }
    }

    /// Stores what was added, and lets the listener take it before the turn goes on.
    pub(crate) async fn commit(&mut self) -> Result<()> {
        self.store().await?;
        if self.deliver() {
            // No wake-up is needed: the listener polls again once it has taken the events.
            let mut has_yielded = false;
            std::future::poll_fn(|_| {
                if std::mem::replace(&mut has_yielded, true) { Poll::Ready(()) } else { Poll::Pending }
            })
            .await;
        }
        Ok(())
    }

    /// Stores what was added, where there is no listener.
    pub(super) async fn store_unheard(&mut self) -> Result<()> {
        self.events.clear();
        self.store().await
    }

    /// Stores what was added and gives the session up, so that the listener can take it on seeing the last event.
    pub(crate) async fn close(mut self) -> Result<Snapshot> {
        let stored = self.store().await;
        if let Some(writer) = self.writer.take() {
            writer.release().await;
        }
        stored?;
        self.deliver();
        Ok(self.snapshot)
    }

    /// Gives the session up, and forgets what was not stored.
    pub(crate) async fn abandon(self) {
        if let Some(writer) = self.writer {
            writer.release().await;
        }
    }

    async fn store(&mut self) -> Result<()> {
        self.now = None;
        if self.writer.is_some() && !self.rows.is_empty() {
            self.deliver_leading_deltas().await;
        }
        let (Some(writer), Some(last)) = (&mut self.writer, self.rows.last()) else { return Ok(()) };
        self.snapshot.last = Some(Fingerprint::of(&last.event));
        let (rows, entries) = (std::mem::take(&mut self.rows), std::mem::take(&mut self.entries));
        writer.append(rows, entries, Some(self.snapshot.state.summary())).await
    }

    /// Text that came before anything that must be stored does not wait for a busy store.
    async fn deliver_leading_deltas(&mut self) {
        let leading = self.events.iter().take_while(|event| event.seq.is_none()).count();
        if leading > 0 {
            self.outbox.lock().extend(self.events.drain(..leading));
            tokio::task::yield_now().await;
        }
    }

    fn deliver(&mut self) -> bool {
        if self.events.is_empty() {
            return false;
        }
        match &mut *self.outbox.lock() {
            outbox if outbox.is_empty() => std::mem::swap(outbox, &mut self.events),
            outbox => outbox.append(&mut self.events),
        }
        true
    }
}
