//! The ids of the messages that are written here. They name their place, so a client's list shows how far it has read.

use crate::browser::Place;

pub(super) fn assistant(turn: u64, at: Place) -> String {
    of("assistant", turn, at)
}

pub(super) fn reasoning(turn: u64, at: Place) -> String {
    of("reasoning", turn, at)
}

pub(super) fn file(turn: u64, at: Place) -> String {
    of("file", turn, at)
}

pub(super) fn result(call: &str) -> String {
    format!("result-{call}")
}

/// The turn and the step of an assistant's or a reasoning message.
pub(super) fn turn_and_step(id: &str) -> Option<(u64, usize)> {
    let mut numbers = id.strip_prefix("assistant-").or(id.strip_prefix("reasoning-"))?.split('-');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

fn of(kind: &str, turn: u64, Place { step, part }: Place) -> String {
    format!("{kind}-{turn}-{step}-{part}")
}
