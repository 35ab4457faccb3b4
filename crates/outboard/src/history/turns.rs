//! All the turns of a conversation.

use std::sync::Arc;

use super::{Step, TurnLog};

/// Cloning is cheap: the turns are shared.
#[derive(Clone, Default)]
pub(crate) struct History {
    pub(crate) turns: Vec<Arc<TurnLog>>,
    /// How many attempts there have been.
    pub(crate) requests: u64,
}

impl History {
    /// The responses of all turns that are part of the conversation.
    pub(crate) fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.turns.iter().flat_map(|turn| turn.steps_in_history())
    }

    pub(crate) fn last_turn_mut(&mut self) -> Option<&mut TurnLog> {
        self.turns.last_mut().map(Arc::make_mut)
    }
}
