//! Facts about a session that only its events give.

use outboard::event::UserMessage;
use outboard::{Event, EventKind, Json, SessionInfo, Store};

use crate::database::{message_key, place_of_key};

/// A session's events, up to where its [`SessionInfo`] was read.
pub(crate) struct Log(Vec<Event>);

impl Log {
    pub(crate) async fn read(store: &Store, info: &SessionInfo) -> outboard::Result<Log> {
        let mut events = store.events(&info.id, 0).await?;
        events.retain(|event| event.seq <= Some(info.last_seq));
        Ok(Log(events))
    }

    pub(crate) fn events(&self) -> &[Event] {
        &self.0
    }

    /// The numbers of the turns that have not been taken back.
    pub(crate) fn turns(&self) -> Vec<u64> {
        kept_turns(&self.0)
    }

    /// The turn whose message a browser knows by `id`, unless it has been taken back.
    pub(crate) fn chat_message(&self, id: &str) -> Option<(u64, &UserMessage)> {
        let found = self.0.iter().rev().find_map(|event| match &event.kind {
            EventKind::UserMessage(message) if chat_id(event.turn, message) == id => Some((event.turn, message)),
            _ => None,
        });
        found.filter(|(turn, _)| self.turns().contains(turn))
    }

    /// The number of the last turn that has not been taken back. After an undo, it is not the count of turns.
    pub(crate) fn last_turn(&self) -> Option<u64> {
        kept_turns(&self.0).pop()
    }

    /// The options that the last turn began with.
    pub(crate) fn last_options(&self) -> Option<&Json> {
        let turn = self.last_turn()?;
        self.0.iter().find_map(|event| match &event.kind {
            EventKind::UserMessage(message) if event.turn == turn => message.options.as_ref(),
            _ => None,
        })
    }

    /// The number that the next turn will get. Numbers are never used again.
    pub(crate) fn next_turn(&self) -> u64 {
        self.0.iter().map(|event| event.turn).max().unwrap_or(0) + 1
    }

    /// The number of the turn that the message at this place in the inbox began.
    pub(crate) fn turn_of(&self, place: i64) -> Option<u64> {
        self.0.iter().find(|event| place_of(event) == Some(place)).map(|event| event.turn)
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

/// The place in the inbox of the message that `event` is.
pub(crate) fn place_of(event: &Event) -> Option<i64> {
    key_of(event).and_then(place_of_key)
}

/// The `key` of a browser's message, which keeps the browser's `id` for it.
pub(crate) fn chat_key(place: i64, id: &str) -> String {
    format!("{} {id}", message_key(place))
}

/// The id by which a browser knows a message. One that came another way is named after its turn.
pub(crate) fn chat_id(turn: u64, message: &UserMessage) -> String {
    let own = message.key.as_deref().and_then(|key| key.split_once(' '));
    own.map_or_else(|| format!("user-{turn}"), |(_, id)| id.to_owned())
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
