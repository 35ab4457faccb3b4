//! Which of a stored session's turns still count.

use std::collections::BTreeSet;

use outboard::{Event, EventKind};

use super::figures::counted;
use crate::terminal::Line;

/// The numbers of the turns that `undo` or `retry` took back.
pub(super) fn undone_turns(events: &[Event]) -> BTreeSet<u64> {
    events.iter().filter(|event| matches!(event.kind, EventKind::TurnUndone(_))).map(|event| event.turn).collect()
}

/// The events of the last turn that was not taken back, from its message on.
pub(crate) fn last_turn(events: &[Event]) -> impl Iterator<Item = &Event> {
    let undone = undone_turns(events);
    let is_kept_message =
        |event: &Event| matches!(event.kind, EventKind::UserMessage(_)) && !undone.contains(&event.turn);
    let rest = &events[events.iter().rposition(is_kept_message).unwrap_or(events.len())..];
    rest.iter().filter(move |event| event.turn == rest[0].turn)
}

/// What to tell the user about the events that an undo stored.
pub(crate) fn undone(events: &[Event]) -> Vec<Line> {
    let line = |turn| Line::from(format!("Took back turn {turn}. The model will not see it again."));
    undone_turns(events).into_iter().map(line).collect()
}

/// Where the first turns of a session came from, if this event tells.
pub(super) fn origin(event: &Event) -> Option<String> {
    let EventKind::SessionImported(imported) = &event.kind else { return None };
    let messages = counted(imported.messages as u64, "message", "messages");
    Some(match &imported.forked_from {
        Some(session) => format!("Began with {messages} copied from the session {session}."),
        None => format!("Began with {messages} from an import."),
    })
}
