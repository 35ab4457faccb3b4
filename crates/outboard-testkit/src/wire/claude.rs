//! What a Claude model's name says about the rules that apply to it, on any wire.

pub(super) const BOUND_ELSEWHERE: &str =
    "Invalid `signature` in `thinking` block. The block is bound to a different conversation.";

pub(super) const NO_PREFILL: &str =
    "This model does not support assistant message prefill. The conversation must end with a user message.";

/// The major and minor version. A name without one counts as the newest, and so the strictest, model.
pub(super) fn version(model: &str) -> (u8, u8) {
    let name = model.split_once("claude").map_or("", |(_, name)| name);
    let mut numbers = name.split(['-', '.', '@']).map(|word| word.parse().ok()).skip_while(Option::is_none);
    (numbers.next().flatten().unwrap_or(u8::MAX), numbers.next().flatten().unwrap_or(0))
}

/// Whether a thinking signature covers all that came before it. Opus 5 and older do not check.
/// <https://platform.claude.com/docs/en/build-with-claude/preserved-thinking/prefix-checks>
pub(super) fn binds_thinking(model: &str) -> bool {
    version(model) > (5, 0)
}

/// <https://platform.claude.com/docs/en/api/errors>
pub(super) fn takes_prefill(model: &str) -> bool {
    version(model) < (4, 6)
}
