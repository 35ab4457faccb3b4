//! The id of an assistant's message, which names its turn.

pub(super) fn of_turn(turn: u64) -> String {
    format!("assistant-{turn}")
}

pub(super) fn turn_of(id: &str) -> Option<u64> {
    id.strip_prefix("assistant-")?.parse().ok()
}
