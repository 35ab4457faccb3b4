//! Follows what a response costs while it arrives.
//!
//! Caps alone do not hold a budget: hosted results add tokens that nothing caps, and an attempt that breaks off
//! never reports what it used.

use super::{
    Budget,
    estimate::{block_tokens, centitokens},
};
use crate::{
    cost::Usd,
    message::BlockRole,
    wire::{Draft, Piece},
};

/// The reservation is kept this share of the budget ahead of what has been seen.
const RESERVATION_STEPS: u64 = 20;
const CENTITOKENS_PER_BYTE: u64 = 25;

pub(in crate::agent) struct Meter<'a> {
    budget: &'a Budget,
    /// The budget's total, and whatever has been added to it since.
    limit: Usd,
    /// In hundredths of a token.
    written: u64,
    /// The cost of hosted results, and of reading the prompt again after each.
    results: Usd,
    fees: Usd,
    has_hosted_calls: bool,
    awaits_result: bool,
    /// How many of the response's blocks are counted.
    blocks: usize,
    reserved: Option<Usd>,
}

impl<'a> Meter<'a> {
    pub(in crate::agent) fn new(budget: &'a Budget) -> Self {
        let (written, results, fees, has_hosted_calls, awaits_result, blocks, reserved) = Default::default();
        Self { budget, limit: budget.total, written, results, fees, has_hosted_calls, awaits_result, blocks, reserved }
    }

    /// A response that is not streamed shows nothing until its end, so all that its caps allow is reserved at once.
    pub(in crate::agent) fn reserve_all(&mut self, output_cap: u64) -> Usd {
        let most = self.budget.set_aside() + self.budget.worst.output.for_tokens(output_cap);
        self.reserved = Some(self.budget.total);
        most
    }

    /// Counts what has just been read into `draft`.
    pub(in crate::agent) fn count(&mut self, draft: &Draft) {
        for piece in &draft.pieces {
            match piece {
                Piece::Text { text, .. } | Piece::Reasoning { text, .. } | Piece::Arguments { text, .. } => {
                    self.written = self.written.saturating_add(centitokens(text));
                }
                Piece::Started(call) => {
                    self.written = self.written.saturating_add(centitokens(call.input.get()));
                    self.fees += draft
                        .tool_set()
                        .find(call.family)
                        .map_or(Usd::ZERO, |provider_tool| self.budget.fee(provider_tool));
                    (self.has_hosted_calls, self.awaits_result) = (true, true);
                }
                Piece::Cited(_) | Piece::Call { .. } => {}
                Piece::Finished { .. } => {
                    self.results += self.budget.reread;
                    (self.has_hosted_calls, self.awaits_result) = (true, false);
                }
            }
        }
        // One event can hold a whole answer. If it is cut, what came of it was written all the same.
        if !self.awaits_result {
            self.written = self.written.saturating_add(draft.unread_bytes as u64 * CENTITOKENS_PER_BYTE);
        }
        // A produced file's bytes are in a block too, and are not read by the model.
        let blocks = draft.blocks.iter().skip(self.blocks).filter(|_| draft.files.is_empty());
        let results = blocks.filter(|block| matches!(block.role, BlockRole::Result(_) | BlockRole::Work));
        self.results += self.budget.result_cost(results.map(|block| block_tokens(&block.raw)).sum());
        self.blocks = draft.blocks.len();
    }

    /// Whether the response has to be stopped. Without hosted calls the output cap does that, and more exactly.
    pub(in crate::agent) fn is_over_budget(&self) -> bool {
        self.has_hosted_calls && self.cost() > self.limit
    }

    /// How far the response is over the limit.
    pub(in crate::agent) fn excess(&self) -> Usd {
        self.cost().saturating_sub(self.limit)
    }

    pub(in crate::agent) fn raise_limit(&mut self, limit: Usd) {
        self.limit = self.limit.max(limit);
    }

    /// A new reservation, if the last one no longer covers what has been seen.
    pub(in crate::agent) fn reserve(&mut self) -> Option<Usd> {
        let seen = self.cost();
        if self.reserved.is_some_and(|reserved| seen <= reserved) {
            return None;
        }
        self.reserved = Some(seen + self.budget.total.share(RESERVATION_STEPS));
        self.reserved
    }

    fn cost(&self) -> Usd {
        self.budget.input + self.fees + self.results + self.budget.worst.output.for_tokens(self.written / 100)
    }
}
