//! Chooses the output cap of one request.

use crate::{
    agent::{Candidate, limits::Budget},
    history::Selection,
    wire::{BodyCaps, max_output_tokens},
};

/// What our default cap leaves for the answer beside the user's thinking budget.
const ANSWER_TOKENS: u64 = 8_000;
/// With less room than this, a lower cap would only cut the answer short, so the provider is left to judge.
const MIN_ROOM: u64 = 256;

#[derive(Default)]
pub(super) struct OutputCap {
    /// The cap that holds, whether we or the user's `body` set it.
    pub(super) tokens: Option<u64>,
    /// The cap for the wire to write.
    pub(super) to_send: Option<u64>,
    /// It is below what the user or the model's default asks for.
    pub(super) is_lowered: bool,
    pub(super) is_set_by_budget: bool,
    /// The budget pays for no cap that the provider would take.
    pub(super) is_too_low: bool,
    /// We cannot tell that the context holds both the prompt and the cap.
    pub(super) may_lack_room: bool,
}

impl OutputCap {
    /// The user's cap or the model's maximum, lowered to what the context, the budget and earlier refusals allow.
    pub(super) fn new(
        candidate: &Candidate,
        body: BodyCaps,
        selection: &Selection,
        budget: Option<&Budget>,
        prompt_tokens: u64,
    ) -> Self {
        let body = body.or_thinking_of(candidate.settings.caps);
        let (model, lowest) = (&candidate.model, body.lowest_legal());
        let affordable = budget.map(Budget::output_tokens);
        let default = candidate.spec.wire.default_output_cap(model.name());
        let default = default.or_else(|| affordable.map(|_| max_output_tokens(model.name())));
        let default = default.map(|cap| body.thinking.filter(|it| *it >= cap).map_or(cap, |it| it + ANSWER_TOKENS));
        let Some(wanted) = body.output.or(candidate.settings.max_tokens).or(default) else { return Self::default() };

        let room = candidate.largest_window().map(|window| window.saturating_sub(prompt_tokens + prompt_tokens / 20));
        let allowed = room.filter(|room| *room >= MIN_ROOM).into_iter().chain(selection.max_output_tokens);
        let allowed = allowed.map(|cap| cap.max(lowest)).fold(wanted, u64::min);
        let cap = affordable.map_or(allowed, |affordable| affordable.min(allowed));
        let is_lowered = cap < wanted;
        Self {
            tokens: Some(cap),
            to_send: if is_lowered || body.output.is_none() {
                Some(cap)
            } else {
                candidate.spec.wire.default_output_cap(model.name())
            },
            is_lowered,
            is_set_by_budget: cap < allowed,
            is_too_low: is_lowered && cap < lowest,
            may_lack_room: room.is_none_or(|room| cap > room / 2)
                || model.context_window.is_some_and(|it| cap > it / 2),
        }
    }
}
