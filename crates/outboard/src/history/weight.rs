//! Estimates how much of a model's context a history takes, and where to cut it.

use super::{
    History, Selection,
    summary::{Position, SentSummary},
    turn::{Step, TurnLog},
};
use crate::{
    message::{BlockRole, IMAGE_TOKENS, Outcome},
    wire::{Intake, ToolSet, Wire},
};

pub(crate) const BYTES_PER_TOKEN: u64 = 4;
/// A count of tokens is still used if it came this many turns before the first that is sent.
const EARLIER_TURNS: u64 = 8;
/// A block can hold a whole PDF as base64, which says little about its tokens.
const MAX_BLOCK_BYTES: u64 = 400_000;

/// The sizes of what a model is sent, in bytes of text.
pub(crate) struct Weights {
    summary: u64,
    /// The number and size of each turn.
    turns: Vec<(u64, u64)>,
    /// The place and size of each response in the current turn, with the results of its calls.
    steps: Vec<(Position, u64)>,
}

impl Weights {
    pub(crate) fn new(history: &History, selection: &Selection, wire: &dyn Wire, tool_set: &ToolSet) -> Self {
        let (mut turns, mut steps) = (Vec::new(), Vec::new());
        for turn in selection.turns(history) {
            let places = (selection.first.steps_before(turn.number)..).map(|step| Position { turn: turn.number, step });
            steps.clear();
            steps.extend(places.zip(selection.steps(turn).map(|step| weigh_step(step, turn, selection, wire))));
            turns.push((turn.number, weigh_message(turn, selection, wire, tool_set) + sum(&steps)));
        }
        Self { summary: selection.summary().map_or(0, SentSummary::weight), turns, steps }
    }

    pub(crate) fn total(&self) -> u64 {
        self.summary + sum(&self.turns)
    }

    pub(crate) fn of_turn(&self, number: u64) -> u64 {
        self.turns.iter().rfind(|(turn, _)| *turn == number).map_or(0, |(_, weight)| *weight)
    }

    /// All but the current message and the last response to it, which no summary may replace.
    pub(crate) fn replaceable(&self) -> u64 {
        self.summary + sum(all_but_last(&self.turns)) + sum(all_but_last(&self.steps))
    }

    /// What is sent of the turns if the history starts at `start`.
    pub(crate) fn after(&self, start: Position) -> u64 {
        let turns = self.turns.iter().filter(|(turn, _)| *turn >= start.turn);
        let earlier_steps = self.steps.iter().filter(|(place, _)| *place < start);
        turns.map(|(_, weight)| weight).sum::<u64>() - earlier_steps.map(|(_, weight)| weight).sum::<u64>()
    }

    pub(crate) fn of_result(outcome: &Outcome) -> u64 {
        outcome.text.get().len() as u64 + outcome.images.len() as u64 * IMAGE_TOKENS * BYTES_PER_TOKEN
    }

    /// The tokens of the next request: the model's last count of its context, corrected for what has changed since.
    ///
    /// Billed tokens would not do, since a provider reads the prompt again for each round of hosted tools.
    pub(crate) fn tokens(&self, history: &History, selection: &Selection) -> u64 {
        // Some providers never count, so the search ends soon after the turns that are sent.
        let recent = history.turns_from(selection.first.turn.saturating_sub(EARLIER_TURNS));
        let steps = recent.flat_map(TurnLog::steps_in_history).rev();
        let mut replies = steps.map(|step| &step.reply).filter(|it| it.origin.is_model(&selection.origin));
        let counted = replies.find_map(|reply| Some((reply.context_tokens?, reply.asked.weight)));
        let (tokens, weight) = counted.unwrap_or_default();
        tokens.saturating_add(self.total() / BYTES_PER_TOKEN).saturating_sub(weight / BYTES_PER_TOKEN)
    }

    /// The first turn to send so that at most `share` of the weight remains, or else the last turn alone.
    /// `None` if nothing would be cut.
    pub(crate) fn cut(&self, share: f64) -> Option<u64> {
        cut(&self.turns, self.total().saturating_sub(self.allowed(share)))
    }

    /// The same, where the current turn's earlier responses go too if that is not enough. The summary does not count.
    pub(crate) fn cut_at_step(&self, share: f64) -> Option<Position> {
        let excess = sum(&self.turns).saturating_sub(self.allowed(share));
        let in_turn = cut(&self.steps, excess.saturating_sub(sum(all_but_last(&self.turns))));
        in_turn.or_else(|| cut(&self.turns, excess).map(Position::before))
    }

    fn allowed(&self, share: f64) -> u64 {
        (self.total() as f64 * share) as u64
    }
}

/// The first item to keep so that those before it weigh `excess`, or else the last. `None` if that is all of them.
fn cut<T: Copy>(items: &[(T, u64)], mut excess: u64) -> Option<T> {
    let cut = all_but_last(items).iter().take_while(|(_, weight)| {
        let is_over = excess > 0;
        excess = excess.saturating_sub(*weight);
        is_over
    });
    Some(cut.count()).filter(|&count| count > 0).map(|count| items[count].0)
}

fn all_but_last<T>(items: &[T]) -> &[T] {
    &items[..items.len().saturating_sub(1)]
}

fn sum<T>(items: &[(T, u64)]) -> u64 {
    items.iter().map(|(_, weight)| weight).sum()
}

fn weigh_message(turn: &TurnLog, selection: &Selection, wire: &dyn Wire, tool_set: &ToolSet) -> u64 {
    let text = turn.text.iter().map(|text| text.get().len() as u64);
    let files = turn.attachments.iter().enumerate().filter(|(index, _)| selection.sends_file((turn.number, *index)));
    let files = files.map(|(_, attached)| match wire.takes(&attached.file, tool_set) {
        Intake::Inline => attached.media_tokens() * BYTES_PER_TOKEN,
        Intake::Upload { .. } => 0,
        Intake::Refused => attached.as_text().get().len() as u64,
    });
    text.chain(files).sum()
}

fn weigh_step(step: &Step, turn: &TurnLog, selection: &Selection, wire: &dyn Wire) -> u64 {
    // Some providers read earlier reasoning and hosted results again.
    let counts_all = wire.traits().rereads_blocks && selection.replays(step);
    let blocks = step.reply.blocks.iter();
    let blocks = blocks.filter(|block| counts_all && block.role != BlockRole::Text || block.role == BlockRole::Call);
    let blocks = blocks.map(|block| MAX_BLOCK_BYTES.min(block.raw.get().len() as u64));
    let outcomes = step.calls().iter().filter_map(|call| selection.outcome(turn.call(&call.id)?));
    step.message.text.len() as u64 + blocks.chain(outcomes.map(Weights::of_result)).sum::<u64>()
}
