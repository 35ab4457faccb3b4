//! What a provider's word for the end of a response means.
//!
//! Gateways and compatible servers pass one vendor's words on over another's wire, so all wires share these lists.

use super::{Draft, Fault};
use crate::{message::Stop, text::clip};

/// Any word that is in no list counts as a cut, since an answer that is wrongly taken as whole goes unnoticed.
const FINISHED: &[&str] = &[
    "stop",
    "stop_sequence",
    "end_turn",
    "end",
    "eos",
    "eos_token",
    "complete",
    "completed",
    "done",
    "tool_use",
    "tool_call",
    "tool_calls",
    "function_call",
];

const POLICY: &[&str] = &[
    "refusal",
    "content_filter",
    // Z.ai
    "sensitive",
    // Bedrock
    "content_filtered",
    "guardrail_intervened",
    // Gemini
    "safety",
    "recitation",
    "language",
    "blocklist",
    "content_blocked",
    "prohibited_content",
    "spii",
    "model_armor",
    "escalation",
    "pup_limited_disabled",
    "image_safety",
    "image_prohibited_content",
    "image_recitation",
];

/// The generation went wrong, and another may not. So does any word that starts with `malformed`.
const FAILED: &[&str] = &[
    "error",
    "network_error",
    "insufficient_system_resource",
    "schema_enforcement_failed",
    "unexpected_tool_call",
    "too_many_tool_calls",
    "no_image",
];

/// Gemini gives no cause: a cut if it had written something, and else a failed generation.
const UNEXPLAINED: &[&str] = &["other", "image_other", "finish_reason_unspecified"];

pub(super) fn is_finished(reason: &str) -> bool {
    is_among(FINISHED, reason)
}

pub(super) fn is_policy(reason: &str) -> bool {
    is_among(POLICY, reason)
}

pub(super) fn is_failed_generation(reason: &str) -> bool {
    let is_malformed = reason.get(.."malformed".len()).is_some_and(|start| start.eq_ignore_ascii_case("malformed"));
    is_malformed || is_among(FAILED, reason)
}

/// How the response in `draft` ended. Fails if it is worth asking again, so call it once the usage has been read.
pub(super) fn judge(reason: &str, draft: &Draft) -> Result<Stop, Fault> {
    if is_failed_generation(reason) || is_among(UNEXPLAINED, reason) && draft.is_empty() {
        Err(Fault::Broken(format!("the provider ended the response with `{}`", clip(reason, 100))))
    } else if is_policy(reason) {
        Ok(Stop::Policy)
    } else if !is_finished(reason) {
        Ok(Stop::Incomplete)
    } else if draft.is_empty() && draft.setting.previous.is_none() {
        // After a tool's result or a pause, a model may have nothing to add.
        Err(Fault::Broken("the model's response was empty".into()))
    } else {
        Ok(Stop::End)
    }
}

fn is_among(words: &[&str], reason: &str) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(reason))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_or_a_filter_is_a_policy_stop_in_each_vendors_words() {
        for reason in ["refusal", "content_filter", "sensitive", "guardrail_intervened", "SAFETY", "IMAGE_RECITATION"] {
            assert_eq!(judge(reason, &Draft::default()).unwrap(), Stop::Policy, "{reason}");
        }
        assert_eq!(judge("max_tokens", &Draft::default()).unwrap(), Stop::Incomplete);
    }
}
