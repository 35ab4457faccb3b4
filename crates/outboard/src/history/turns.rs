//! All the turns of a conversation.

use std::sync::Arc;

use super::{Repair, Step, Summary, TurnLog};

/// Cloning is cheap: the turns are shared.
#[derive(Clone, Default)]
pub(crate) struct History {
    pub(crate) turns: Arc<Vec<Arc<TurnLog>>>,
    /// How many attempts there have been.
    pub(crate) requests: u64,
    /// The indexes of the [lasting](Self::lasting_turns) turns, apart from the last turn.
    lasting: Arc<Vec<usize>>,
}

impl History {
    /// The responses of all turns that are part of the conversation.
    pub(crate) fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.turns.iter().flat_map(|turn| turn.steps_in_history())
    }

    /// The turn with this number, and those after it.
    pub(crate) fn turns_from(&self, number: u64) -> impl DoubleEndedIterator<Item = &TurnLog> {
        self.turns.get(number.saturating_sub(1) as usize..).unwrap_or_default().iter().map(|turn| &**turn)
    }

    /// The last turn, and those that bear on a request even once they are no longer sent.
    ///
    /// They are few, so a request need not look at every turn of a long session.
    pub(crate) fn lasting_turns(&self) -> impl DoubleEndedIterator<Item = &TurnLog> {
        self.lasting.iter().map(|&index| &self.turns[index]).chain(self.turns.last()).map(|turn| &**turn)
    }

    /// The stored repairs that still hold, each with the first attempt that had it.
    pub(crate) fn repairs(&self) -> impl Iterator<Item = &(u64, Repair)> {
        self.lasting_turns().flat_map(usable_repairs)
    }

    /// All the repairs that were stored in the turn with this number, and after it.
    pub(crate) fn repairs_from(&self, number: u64) -> impl Iterator<Item = &(u64, Repair)> {
        self.turns_from(number).flat_map(usable_repairs)
    }

    pub(crate) fn push(&mut self, turn: TurnLog) {
        self.turns.len().checked_sub(1).into_iter().for_each(|last| self.keep_if_lasting(last));
        Arc::make_mut(&mut self.turns).push(Arc::new(turn));
    }

    /// Keeps the first `count` turns.
    pub(crate) fn truncate(&mut self, count: usize) {
        if count < self.turns.len() {
            Arc::make_mut(&mut self.turns).truncate(count);
            self.lasting = Arc::default();
            (0..count.saturating_sub(1)).for_each(|index| self.keep_if_lasting(index));
        }
    }

    fn keep_if_lasting(&mut self, index: usize) {
        let turn = &self.turns[index];
        if !turn.repairs.is_empty() || lasts_without_repairs(turn) {
            let lasting = Arc::make_mut(&mut self.lasting);
            lasting.pop_if(|earlier| replaces(turn, &self.turns[*earlier]));
            lasting.push(index);
        }
    }

    pub(crate) fn last_turn_mut(&mut self) -> Option<&mut TurnLog> {
        Arc::make_mut(&mut self.turns).last_mut().map(Arc::make_mut)
    }
}

/// A summary that was made in a turn which was then refused on grounds of policy may hold some of that turn.
fn usable_repairs(turn: &TurnLog) -> impl Iterator<Item = &(u64, Repair)> {
    turn.repairs.iter().filter(|(_, repair)| !(turn.broke_policy && matches!(repair, Repair::Summary { .. })))
}

fn lasts_without_repairs(turn: &TurnLog) -> bool {
    turn.broke_policy || !turn.attachments.is_empty() || turn.steps.iter().any(|step| step.reply.container.is_some())
}

/// Whether `earlier` lasts only for summaries, and `later` begins with some that take their place.
fn replaces(later: &TurnLog, earlier: &TurnLog) -> bool {
    let is_replaced = |(model, old): (&String, &Summary)| {
        later.repairs.iter().map_while(as_summary).any(|(same, new)| model == same && covers(new, old))
    };
    !later.broke_policy
        && !lasts_without_repairs(earlier)
        && earlier.repairs.iter().all(|repair| as_summary(repair).is_some_and(is_replaced))
}

fn covers(new: &Summary, old: &Summary) -> bool {
    new.until >= old.until && (new.text.is_some() || old.text.is_none())
}

fn as_summary((_, repair): &(u64, Repair)) -> Option<(&String, &Summary)> {
    if let Repair::Summary { model, summary } = repair { Some((model, summary)) } else { None }
}
