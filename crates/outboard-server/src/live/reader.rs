//! One client's view of a session: every stored event once and in order, with the deltas between them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use outboard::Store;
use tokio::time::{Instant, timeout};

use super::{Backlog, Delta, Live, Signal};

const PAGE: u64 = 64;
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const REPLAY_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq)]
pub(crate) enum Frame {
    Stored { seq: u64, json: Arc<str> },
    Delta(Delta),
    KeepAlive,
}

pub(crate) struct Reader {
    live: Arc<Live>,
    store: Store,
    session: String,
    backlog: Arc<Backlog>,
    ready: VecDeque<Frame>,
    /// The `seq` of the last stored event that was sent or is ready.
    cursor: u64,
    /// The `seq` to reach from the store before the next signal is taken.
    goal: u64,
    /// A delta that waits for the stored events before it.
    early: Option<Delta>,
    /// An empty delta at the end of each text that has been sent.
    ends: Vec<Delta>,
    /// A delta was passed over because the store was ahead of the signals.
    skipped: bool,
    replayed: Instant,
}

impl Reader {
    /// Starts after the stored event `after`.
    pub(crate) fn new(live: Arc<Live>, store: Store, session: String, after: u64) -> Reader {
        let backlog = live.subscribe(&session);
        Reader {
            live,
            store,
            session,
            backlog,
            ready: VecDeque::new(),
            cursor: after,
            goal: u64::MAX,
            early: None,
            ends: Vec::new(),
            skipped: false,
            replayed: Instant::now(),
        }
    }

    /// `None` once the reader is too far behind, the session is deleted, the store fails or the replica stops.
    pub(crate) async fn next(&mut self) -> Option<Frame> {
        loop {
            if let Some(frame) = self.ready.pop_front() {
                return Some(frame);
            }
            if self.cursor < self.goal {
                // Boxed, so that an idle reader does not hold a database query's state.
                Box::pin(self.read_page()).await?;
            } else if let Some(delta) = self.early.take() {
                self.handle_delta(delta);
            } else if let Ok(signal) = timeout(KEEP_ALIVE, self.backlog.pop()).await {
                self.handle(signal?);
            } else {
                self.goal = u64::MAX;
                return Some(Frame::KeepAlive);
            }
        }
    }

    async fn read_page(&mut self) -> Option<()> {
        let limit = (self.goal - self.cursor).min(PAGE) as usize;
        let events = self.store.events_page(&self.session, self.cursor, limit).await.ok()?;
        let is_last_page = events.len() < limit;
        for event in events {
            self.cursor = event.seq?;
            self.ready.push_back(Frame::Stored { seq: self.cursor, json: serde_json::to_string(&event).ok()?.into() });
        }
        if is_last_page {
            // The store leaves out events of types that this release does not know, and the goal may be one.
            if self.goal != u64::MAX {
                self.cursor = self.cursor.max(self.goal);
            }
            self.goal = 0;
        }
        Some(())
    }

    fn handle(&mut self, signal: Signal) {
        match signal {
            Signal::Stored { seq, json } => {
                if self.skipped && seq >= self.cursor {
                    self.replay();
                }
                match json.filter(|_| seq.checked_sub(1) == Some(self.cursor)) {
                    Some(json) => {
                        self.cursor = seq;
                        self.ready.push_back(Frame::Stored { seq, json });
                    }
                    None => self.goal = seq,
                }
            }
            Signal::Delta(delta) if delta.after > self.cursor => (self.goal, self.early) = (delta.after, Some(delta)),
            Signal::Delta(delta) => self.handle_delta(delta),
            Signal::Resync => {
                self.goal = u64::MAX;
                self.replay();
            }
            Signal::Replay | Signal::Cancel { .. } => {}
        }
    }

    fn handle_delta(&mut self, mut delta: Delta) {
        if delta.after != self.cursor {
            // The response may have ended in an event that has been sent already.
            self.skipped = true;
            return;
        }
        self.ends.retain(|end| end.request == delta.request);
        let known = self.ends.iter().position(|end| end.is_same_text(&delta));
        let sent = known.map_or(0, |at| self.ends[at].offset);
        let Some(overlap) = sent.checked_sub(delta.offset) else {
            if self.replayed.elapsed() > REPLAY_INTERVAL {
                self.replay();
            }
            return;
        };
        if overlap >= delta.text.len() || !delta.text.is_char_boundary(overlap) {
            return;
        }
        delta.text.drain(..overlap);
        delta.offset = sent;
        let end =
            Delta { offset: sent + delta.text.len(), text: String::new(), name: None, of: delta.of.clone(), ..delta };
        self.ready.push_back(Frame::Delta(delta));
        match known {
            Some(at) => self.ends[at] = end,
            None => self.ends.push(end),
        }
    }

    fn replay(&mut self) {
        (self.skipped, self.replayed) = (false, Instant::now());
        self.live.broadcast(&self.session, &Signal::Replay);
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.live.unsubscribe(&self.session, &self.backlog);
    }
}
