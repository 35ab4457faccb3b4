//! What a Claude model's name says about the rules that apply to it, on any wire.

use serde_json::Value;

use crate::rejection::{Verdict, require};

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

/// The cache marks of one request, in the order of its prompt.
/// <https://platform.claude.com/docs/en/build-with-claude/prompt-caching>
pub(super) fn cache_marks<'a>(marks: impl Iterator<Item = &'a Value>) -> Verdict {
    let is_short: Vec<_> = marks.filter(|mark| !mark.is_null()).map(|mark| mark["ttl"] != "1h").collect();
    let count = is_short.len();
    require!(count <= 4, "invalid-value", "A maximum of 4 blocks with cache_control may be provided. Found {count}.");
    require!(
        is_short.is_sorted(),
        "invalid-value",
        "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block."
    );
    Ok(())
}
