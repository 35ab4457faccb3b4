//! What a Claude model's name says about the rules that apply to it, on any wire.

use serde_json::Value;

use crate::json::Json;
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

/// The sampling, reasoning and stop settings of one request, wherever its wire has them.
pub(super) struct Settings<'a> {
    pub(super) temperature: &'a Value,
    pub(super) top_p: &'a Value,
    pub(super) stop: &'a [Value],
    /// The object that holds `thinking` and `output_config`.
    pub(super) reasoning: &'a Value,
    pub(super) max_tokens: Option<u64>,
    pub(super) is_forced: bool,
}

/// <https://platform.claude.com/docs/en/api/errors>, and the model profiles of `pydantic-ai` 2.85.0.
pub(super) fn settings(model: &str, sent: &Settings<'_>) -> Verdict {
    let (version, thinking) = (version(model), &sent.reasoning["thinking"]);
    let (has_temperature, has_top_p) = (!sent.temperature.is_null(), !sent.top_p.is_null());
    let (manual, adaptive) = (thinking.kind() == "enabled", thinking.kind() == "adaptive");
    let samples = has_temperature || has_top_p;
    require!(!samples || version < (4, 7), "unsupported", "`temperature` and `top_p` are deprecated for this model.");
    require!(sent.temperature.as_f64() <= Some(1.0), "invalid-value", "temperature: range: 0..1");
    require!(
        !(has_temperature && has_top_p) || version < (4, 1),
        "unsupported",
        "`temperature` and `top_p` cannot both be specified for this model. Please use only one."
    );
    require!(
        !has_temperature || *sent.temperature == 1 || !(manual || adaptive),
        "unsupported",
        "`temperature` may only be set to 1 when thinking is enabled."
    );
    let is_blank = |text: &Value| text.as_str().is_none_or(|text| text.trim().is_empty());
    require!(
        !sent.stop.iter().any(is_blank),
        "invalid-value",
        "stop_sequences: each stop sequence must contain non-whitespace"
    );

    require!(!manual || version < (4, 7), "unsupported", "\"thinking.type.enabled\" is not supported for this model.");
    require!(!adaptive || version >= (4, 6), "unsupported", "adaptive thinking is not supported on this model");
    require!(
        thinking.kind() != "disabled" || !(model.contains("fable") || model.contains("mythos")),
        "unsupported",
        "\"thinking.type.disabled\" is not supported for this model."
    );
    require!(
        !manual || sent.max_tokens.is_none() || thinking["budget_tokens"].as_u64() < sent.max_tokens,
        "invalid-value",
        "`max_tokens` must be greater than `thinking.budget_tokens`."
    );
    let since = match sent.reasoning["output_config"].str("effort") {
        "" => (0, 0),
        "low" | "medium" | "high" => (4, 5),
        "max" => (4, 6),
        "xhigh" => (4, 7),
        _ => (u8::MAX, u8::MAX),
    };
    require!(version >= since, "unsupported", "This model does not support this value of the effort parameter.");
    let always_thinks = binds_thinking(model) && !model.contains("haiku");
    require!(
        !sent.is_forced || !(manual || always_thinks),
        "unsupported",
        "Thinking may not be enabled when tool_choice forces tool use."
    );
    Ok(())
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
