//! Passes events from running turns to readers, on this replica and the others.
//!
//! Any signal may be lost. A reader finds stored events in the store, and asks again for text that it missed.

mod backlog;
mod reader;
mod relay;
mod signal;
mod watch;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use outboard::{Event, EventKind};

use self::backlog::Backlog;
pub(crate) use self::reader::{Frame, Reader};
pub(crate) use self::relay::Relay;
pub(crate) use self::signal::{Delta, Signal};
pub(crate) use self::watch::Watch;

/// The readers of each session on this replica, and the text so far of the turns that run here.
#[derive(Default)]
pub(crate) struct Live {
    sessions: Mutex<HashMap<String, Topic>>,
    relay: Option<Arc<Relay>>,
    closed: AtomicBool,
}

#[derive(Default)]
struct Topic {
    readers: Vec<Arc<Backlog>>,
    /// Each text of the response that is arriving, as one delta.
    drafts: Vec<Delta>,
}

impl Topic {
    fn deliver(&self, signal: &Signal) {
        self.readers.iter().for_each(|reader| reader.push(signal));
    }

    fn is_unused(&self) -> bool {
        self.readers.is_empty() && self.drafts.is_empty()
    }
}

impl Live {
    pub(crate) fn new(relay: Option<Arc<Relay>>) -> Live {
        Live { relay, ..Live::default() }
    }

    pub(crate) fn stored(&self, event: &Event) {
        let (session, Some(seq), Ok(json)) = (&*event.session, event.seq, serde_json::to_string(event)) else { return };
        let supersedes_drafts = matches!(
            event.kind,
            EventKind::AgentMessage(_) | EventKind::RequestFailed(_) | EventKind::TurnCompleted(_)
        );
        self.edit(session, |topic| {
            topic.drafts.retain(|_| !supersedes_drafts);
            topic.drafts.iter_mut().for_each(|draft| draft.after = seq);
            self.publish(session, topic, &Signal::stored(seq, json));
        });
    }

    pub(crate) fn delta(&self, session: &str, delta: Delta) {
        self.edit(session, |topic| {
            if !topic.drafts.iter_mut().any(|draft| draft.absorb(&delta)) {
                topic.drafts.push(delta.clone());
            }
            self.publish(session, topic, &Signal::Delta(delta));
        });
    }

    /// Forgets the text so far of a turn that no longer runs here.
    pub(crate) fn abandon(&self, session: &str) {
        self.edit(session, |topic| topic.drafts.clear());
    }

    /// Sends a signal to every replica, this one included.
    pub(crate) fn broadcast(&self, session: &str, signal: &Signal) {
        if let Some(relay) = &self.relay {
            relay.send(session, signal);
        }
        self.receive(session, signal);
    }

    pub(crate) fn receive(&self, session: &str, signal: &Signal) {
        let sessions = self.sessions();
        let Some(topic) = sessions.get(session) else { return };
        match signal {
            Signal::Replay => {
                topic.drafts.iter().for_each(|draft| self.publish(session, topic, &Signal::Delta(draft.clone())));
            }
            _ => topic.deliver(signal),
        }
    }

    /// Has every reader here look for what it missed.
    pub(crate) fn resync(&self) {
        self.sessions().values().for_each(|topic| topic.deliver(&Signal::Resync));
    }

    /// Ends each stream once it has sent what it holds, and any that starts later.
    pub(crate) fn close(&self) {
        self.closed.store(true, Ordering::SeqCst);
        self.sessions().values().flat_map(|topic| &topic.readers).for_each(|reader| reader.close());
    }

    fn subscribe(&self, session: &str) -> Arc<Backlog> {
        let backlog = Arc::<Backlog>::default();
        self.edit(session, |topic| topic.readers.push(backlog.clone()));
        if self.closed.load(Ordering::SeqCst) {
            backlog.close();
        }
        self.broadcast(session, &Signal::Replay);
        backlog
    }

    fn unsubscribe(&self, session: &str, backlog: &Arc<Backlog>) {
        self.edit(session, |topic| topic.readers.retain(|reader| !Arc::ptr_eq(reader, backlog)));
    }

    fn publish(&self, session: &str, topic: &Topic, signal: &Signal) {
        topic.deliver(signal);
        if let Some(relay) = &self.relay {
            relay.send(session, signal);
        }
    }

    fn edit(&self, session: &str, change: impl FnOnce(&mut Topic)) {
        let mut sessions = self.sessions();
        let topic = match sessions.get_mut(session) {
            Some(topic) => topic,
            None => sessions.entry(session.to_owned()).or_default(),
        };
        change(topic);
        if topic.is_unused() {
            sessions.remove(session);
        }
    }

    fn sessions(&self) -> MutexGuard<'_, HashMap<String, Topic>> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests;
