//! Shares what is left of `maxCostUsd` among one request's input, its hosted tools and its output.
//!
//! The input is paid for first. Hosted tools may then have half of the rest, and the output cap is what remains.

use super::own_cap;
use crate::{
    cost::{Rates, Usd, WorstRates},
    json::Json,
    spending::Need,
    wire::{Cap, DeclaredTool, ToolSet, Wire},
};

/// What a search or a fetch is taken to add to the prompt. Nothing caps it, so one call's worth can pass the budget.
const RESULT_TOKENS: u64 = 10_000;
/// A tool that the provider cannot be told to stop using is sent only while this many uses can be paid for.
const UNCAPPED_USES: u64 = 5;
/// Under a shared budget, one request may use a tool this often, unless the tool has a cap of its own. Some number is
/// needed, or its worst case would be the whole budget.
const SHARED_USES: u64 = 32;
/// Few answers are longer, so a request that can pay for this does not wait for more money to come free.
const AMPLE_TOKENS: u64 = 16_000;

pub(in crate::agent) struct Budget {
    pub(super) rates: Rates,
    pub(super) worst: WorstRates,
    /// All that the turn has left.
    pub(super) total: Usd,
    /// The most that the prompt can cost, which is when none of it is cached.
    pub(in crate::agent) input: Usd,
    /// What the provider charges for reading the prompt again after a hosted call.
    pub(super) reread: Usd,
    /// What is not set aside yet.
    left: Usd,
    /// The results of one call are not set aside, or a small budget would allow no search at all.
    has_free_results: bool,
    /// The cap of a tool that has none of its own.
    default_uses: u64,
}

impl Budget {
    /// `body` holds the user's extra fields, which can ask for a more expensive tier.
    pub(in crate::agent) fn new(total: Usd, rates: Rates, prompt_tokens: u64, body: Option<&Json>) -> Self {
        let worst = rates.worst_rates(prompt_tokens, body).expect("an agent with a budget has prices");
        let input = worst.input.max(worst.cache_write).for_tokens(prompt_tokens);
        let (reread, left) = (worst.cache_read.for_tokens(prompt_tokens), total.saturating_sub(input));
        Self { rates, worst, total, input, reread, left, has_free_results: true, default_uses: u64::MAX }
    }

    /// The same, where the money is reserved from a shared budget, for a request that asks for `choices` answers.
    pub(in crate::agent) fn shared(mut self, choices: u64) -> Self {
        self.worst.output = self.worst.output.times(choices);
        Self { default_uses: SHARED_USES, ..self }
    }

    /// What to reserve so that none of a request's caps has to be lowered. Its output cap is from `lowest` to `cap`.
    pub(in crate::agent) fn need(&self, tool_set: &ToolSet, wire: &dyn Wire, (lowest, cap): (u64, u64)) -> Need {
        let uses = |tool: &DeclaredTool| match wire.cap(tool) {
            Cap::None => self.fee(tool).times(UNCAPPED_USES),
            cap => self.each_use(tool).times(self.own_uses(tool, cap)),
        };
        let metered = || tool_set.provider_tools.iter().filter(|tool| tool.family.is_metered());
        let tools = metered().map(uses).max().unwrap_or_default().times(metered().count() as u64);
        // Hosted tools get half of what the input leaves, so each half must be enough.
        let with = |tokens, tools: Usd| {
            let output = self.worst.output.for_tokens(tokens);
            self.input + if tools == Usd::ZERO { output } else { output.max(tools).times(2) }
        };
        Need::new(
            with(4 * lowest, Usd::ZERO),
            with(cap.min(AMPLE_TOKENS), tools.share(4)),
            with(cap.max(lowest), tools),
        )
    }

    /// Sets aside the fee of a hosted call that is open, and will run as soon as the request is sent.
    pub(in crate::agent) fn expect_call(&mut self, provider_tool: &DeclaredTool) {
        self.left = self.left.saturating_sub(self.fee(provider_tool));
    }

    /// Sets money aside for at most `wanted` uses of `provider_tool`, and returns how many. `provider_tools` are still to be served,
    /// this one among them.
    ///
    /// A changed cap in a definition voids the prompt cache and signed thinking. So the cap of the request `before` is
    /// kept while it can be, and a new one is a power of two, which lasts longer than an exact one would.
    pub(super) fn allot(
        &mut self,
        provider_tool: &DeclaredTool,
        cap: Cap,
        wanted: u64,
        before: Option<u64>,
        provider_tools: u64,
    ) -> u64 {
        let (half, most) = (self.left.share(2 * provider_tools), self.left.share(4 * provider_tools).times(3));
        if cap == Cap::None {
            let fees = self.fee(provider_tool).times(UNCAPPED_USES);
            if wanted == 0 || fees > most {
                return 0;
            }
            self.left = self.left.saturating_sub(fees);
            return wanted;
        }
        let results = self.result_cost(RESULT_TOKENS);
        let (each, free) = (self.each_use(provider_tool), results.times(self.has_free_results.into()));
        let affordable = |money: Usd| (money + free).fits(each).unwrap_or(u64::MAX);
        let own = self.own_uses(provider_tool, cap);
        let uses = match (before, affordable(half)) {
            (Some(before @ 1..), _) if before.min(own) <= affordable(most) => before,
            (_, 0) => affordable(most).min(1),
            (_, uses) if uses >= wanted.min(own) => wanted.min(own),
            (_, uses) => 1 << uses.ilog2(),
        }
        .min(wanted);
        self.left = self.left.saturating_sub(each.times(uses.min(own)).saturating_sub(free));
        self.has_free_results &= uses == 0;
        uses
    }

    /// How many output tokens the rest pays for.
    pub(in crate::agent) fn output_tokens(&self) -> u64 {
        if self.input > self.total { 0 } else { self.left.tokens_at(self.worst.output).unwrap_or(u64::MAX) }
    }

    /// What the input and the hosted tools can cost.
    pub(super) fn set_aside(&self) -> Usd {
        self.total.saturating_sub(self.left)
    }

    fn own_uses(&self, provider_tool: &DeclaredTool, cap: Cap) -> u64 {
        let own = if let Cap::Definition(path) = cap { own_cap(provider_tool, path) } else { u64::MAX };
        if own == u64::MAX { self.default_uses } else { own }
    }

    fn each_use(&self, provider_tool: &DeclaredTool) -> Usd {
        self.fee(provider_tool) + self.reread + self.result_cost(RESULT_TOKENS)
    }

    pub(super) fn fee(&self, provider_tool: &DeclaredTool) -> Usd {
        self.rates.fee(&provider_tool.name, provider_tool.fee()).unwrap_or_default()
    }

    pub(super) fn result_cost(&self, tokens: u64) -> Usd {
        self.worst.input.max(self.worst.cache_write).for_tokens(tokens)
    }
}
