//! Estimates how much of a model's context a history takes, and where to cut it.

use super::{
    History, Selection,
    turn::{Step, TurnLog},
};
use crate::{
    message::{BlockRole, IMAGE_TOKENS, Outcome},
    wire::{Intake, ToolSet, Wire},
};

const BYTES_PER_TOKEN: u64 = 4;
/// A block can hold a whole PDF as base64, which says little about its tokens.
const MAX_BLOCK_BYTES: u64 = 400_000;

/// The number and size of each turn that a model is sent, in bytes of text.
pub(crate) struct Weights(Vec<(u64, u64)>);

impl Weights {
    pub(crate) fn new(history: &History, selection: &Selection, wire: &dyn Wire, tool_set: &ToolSet) -> Self {
        Self(selection.turns(history).map(|turn| (turn.number, weigh(turn, selection, wire, tool_set))).collect())
    }

    pub(crate) fn total(&self) -> u64 {
        self.0.iter().map(|(_, weight)| weight).sum()
    }

    pub(crate) fn of_turn(&self, number: u64) -> u64 {
        self.0.iter().rfind(|(turn, _)| *turn == number).map_or(0, |(_, weight)| *weight)
    }

    pub(crate) fn of_result(outcome: &Outcome) -> u64 {
        outcome.text.get().len() as u64 + outcome.images.len() as u64 * IMAGE_TOKENS * BYTES_PER_TOKEN
    }

    /// The tokens of the next request: the model's last count of its context, corrected for what has changed since.
    ///
    /// Billed tokens would not do, since a provider reads the prompt again for each round of hosted tools.
    pub(crate) fn tokens(&self, history: &History, selection: &Selection) -> u64 {
        let mut replies =
            history.steps().rev().map(|step| &step.reply).filter(|it| it.origin.is_model(&selection.origin));
        let counted = replies.find_map(|reply| Some((reply.context_tokens?, reply.asked.weight)));
        let (tokens, weight) = counted.unwrap_or_default();
        tokens.saturating_add(self.total() / BYTES_PER_TOKEN).saturating_sub(weight / BYTES_PER_TOKEN)
    }

    /// The first turn to send so that at most `share` of the weight remains, or else the last turn alone.
    /// `None` if nothing would be cut.
    pub(crate) fn cut(&self, share: f64) -> Option<u64> {
        let (mut left, allowed) = (self.total(), (self.total() as f64 * share) as u64);
        let (_, earlier) = self.0.split_last()?;
        let cut = earlier.iter().take_while(|(_, weight)| {
            let is_over = left > allowed;
            left -= weight;
            is_over
        });
        Some(cut.count()).filter(|&count| count > 0).map(|count| self.0[count].0)
    }
}

fn weigh(turn: &TurnLog, selection: &Selection, wire: &dyn Wire, tool_set: &ToolSet) -> u64 {
    let text = turn.text.iter().map(|text| text.get().len() as u64);
    let files = turn.attachments.iter().enumerate().filter(|(index, _)| selection.sends_file((turn.number, *index)));
    let files = files.map(|(_, attached)| match wire.takes(&attached.file, tool_set) {
        Intake::Inline => attached.media_tokens() * BYTES_PER_TOKEN,
        Intake::Upload { .. } => 0,
        Intake::Refused => attached.as_text().get().len() as u64,
    });
    let outcomes = turn.calls.iter().filter_map(|call| selection.outcome(call)).map(Weights::of_result);
    let step = |step: &Step| {
        // Some providers read earlier reasoning and hosted results again.
        let counts_all = wire.traits().rereads_blocks && selection.replays(step);
        let blocks = step
            .reply
            .blocks
            .iter()
            .filter(|block| counts_all && block.role != BlockRole::Text || block.role == BlockRole::Call);
        step.message.text.len() as u64
            + blocks.map(|block| MAX_BLOCK_BYTES.min(block.raw.get().len() as u64)).sum::<u64>()
    };
    text.chain(files).chain(outcomes).chain(turn.steps_in_history().map(step)).sum()
}
