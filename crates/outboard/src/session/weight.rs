//! Estimates how much of a model's context a history takes, and where to cut it.

use super::{
    State,
    turn::{Step, TurnLog},
};
use crate::conversation::{Origin, Role};

const BYTES_PER_TOKEN: u64 = 4;
/// What an image counts for, whatever its size.
const IMAGE_BYTES: u64 = 6_000;
/// A block can hold a whole PDF as base64, which says little about its tokens.
const MAX_BLOCK_BYTES: u64 = 400_000;

/// The size of each turn that a model is sent, in bytes of text.
pub(crate) struct Weights {
    from: u64,
    turns: Vec<u64>,
}

impl Weights {
    /// With `rereads_blocks`, reasoning and hosted results count too.
    pub(crate) fn new(state: &State, from: u64, origin: &Origin, rereads_blocks: bool) -> Self {
        let turns = state.turns.iter().skip_while(|turn| turn.number < from);
        Self { from: from.max(1), turns: turns.map(|turn| weigh(turn, origin, rereads_blocks)).collect() }
    }

    pub(crate) fn total(&self) -> u64 {
        self.turns.iter().sum()
    }

    /// The tokens of the next request: the model's last count of its context, corrected for what has changed since.
    ///
    /// Billed tokens would not do, since a provider reads the prompt again for each round of hosted tools.
    pub(crate) fn tokens(&self, state: &State, origin: &Origin) -> u64 {
        let steps = state.turns.iter().rev().flat_map(|turn| turn.spoken().rev());
        let mut replies = steps.map(|step| &step.reply).filter(|reply| reply.origin == *origin);
        let counted = replies.find_map(|reply| Some((reply.context_tokens?, reply.asked.weight)));
        let (tokens, weight) = counted.unwrap_or_default();
        tokens.saturating_add(self.total() / BYTES_PER_TOKEN).saturating_sub(weight / BYTES_PER_TOKEN)
    }

    /// The first turn to send so that at most `share` of the weight remains, or else the last turn alone.
    /// `None` if nothing would be cut.
    pub(crate) fn cut(&self, share: f64) -> Option<u64> {
        let (mut left, allowed) = (self.total(), (self.total() as f64 * share) as u64);
        let (_, earlier) = self.turns.split_last()?;
        let cut = earlier.iter().take_while(|&&weight| {
            let is_over = left > allowed;
            left -= weight;
            is_over
        });
        Some(cut.count() as u64).filter(|&count| count > 0).map(|count| self.from + count)
    }
}

fn weigh(turn: &TurnLog, origin: &Origin, rereads_blocks: bool) -> u64 {
    let text = turn.text.iter().map(|text| text.get().len() as u64);
    let files = turn.attachments.iter().map(|attached| match attached.file.data().len() as u64 {
        _ if attached.file.is_image() => IMAGE_BYTES,
        _ if turn.uploads.iter().any(|upload| upload.realm == origin.realm) => 0,
        size if attached.file.is_pdf() => (size / 10).min(MAX_BLOCK_BYTES),
        size => size,
    });
    let outcomes = turn.calls.iter().filter_map(|call| call.outcome.as_ref());
    let outcomes = outcomes.map(|outcome| outcome.text.get().len() as u64 + outcome.images.len() as u64 * IMAGE_BYTES);
    let step = |step: &Step| {
        let counts_all = rereads_blocks && step.reply.origin.realm == origin.realm;
        let blocks =
            step.reply.blocks.iter().filter(|block| counts_all && block.role != Role::Text || block.role == Role::Call);
        step.message.text.len() as u64
            + blocks.map(|block| MAX_BLOCK_BYTES.min(block.raw.get().len() as u64)).sum::<u64>()
    };
    text.chain(files).chain(outcomes).chain(turn.spoken().map(step)).sum()
}
