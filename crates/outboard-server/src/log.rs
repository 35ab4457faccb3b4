//! Facts about a session that only its events give.

use outboard::{Event, EventKind, SessionInfo, Store};

/// A session's events, up to where its [`SessionInfo`] was read.
pub(crate) struct Log(Vec<Event>);

impl Log {
    pub(crate) async fn read(store: &Store, info: &SessionInfo) -> outboard::Result<Log> {
        let mut events = store.events(&info.id, 0).await?;
        events.retain(|event| event.seq <= Some(info.last_seq));
        Ok(Log(events))
    }

    /// The number of the last turn that has not been taken back. After an undo, it is not the count of turns.
    pub(crate) fn last_turn(&self) -> Option<u64> {
        kept_turns(&self.0).pop()
    }

    /// The number that the next turn will get. Numbers are never used again.
    pub(crate) fn next_turn(&self) -> u64 {
        self.0.iter().map(|event| event.turn).max().unwrap_or(0) + 1
    }

    /// The number of the turn whose message has this key.
    pub(crate) fn turn_of(&self, key: &str) -> Option<u64> {
        self.0.iter().find(|event| key_of(event) == Some(key)).map(|event| event.turn)
    }

    /// How many turns the session had before the first message whose key `is_later`, or has now.
    pub(crate) fn turns_before(&self, is_later: impl Fn(&str) -> bool) -> usize {
        kept_turns(self.0.iter().take_while(|event| !key_of(event).is_some_and(&is_later))).len()
    }
}

/// Whether the last turn has begun and not ended: it is running, or was cut off.
pub(crate) fn is_mid_turn(info: &SessionInfo) -> bool {
    info.status.is_none() && info.turns > 0
}

fn key_of(event: &Event) -> Option<&str> {
    if let EventKind::UserMessage(message) = &event.kind { message.key.as_deref() } else { None }
}

fn kept_turns<'a>(events: impl IntoIterator<Item = &'a Event>) -> Vec<u64> {
    let mut turns = Vec::new();
    for event in events {
        match event.kind {
            EventKind::UserMessage(_) => turns.push(event.turn),
            EventKind::TurnUndone(_) => _ = turns.pop(),
            _ => {}
        }
    }
    turns
}
