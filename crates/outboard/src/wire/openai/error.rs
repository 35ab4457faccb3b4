//! The errors that mean the same on both wires, at OpenAI and at the hosts that copy it.

use crate::wire::{Cause, Complaint};

/// Most come with the status 429, as if waiting would help: <https://help.openai.com/en/articles/5955604>.
const QUOTA_CODES: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_usage_limit_exceeded",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "exceeded_current_quota_error",
    "payment_required",
];

const OVERFLOWS: &[&str] = &[
    "context length",
    "context window",
    "context size",
    "prompt too long",
    "prompt is too long",
    "maximum prompt length",
    "exceeded model token limit",
    "range of input length",
];

/// An error in a stream has no status, so its code has to say whether another try could help.
const FINAL_CODES: &[&str] = &[
    "invalid_request_error",
    "invalid_request",
    "invalid_prompt",
    "authentication_error",
    "authentication",
    "content_policy_violation",
    "refusal",
    "model_not_found",
    "not_found",
    "forbidden",
    "access_policy_denied",
];

/// These outrank the `type` beside them, which can be `invalid_request_error`.
const BUSY_CODES: &[&str] = &["rate_limit_exceeded", "slow_down", "server_is_overloaded"];

pub(in crate::wire) fn diagnose(complaint: &Complaint) -> Option<Cause> {
    // OpenRouter's own codes say `server_error` for everything; the real type is in one of these places.
    let places = ["/error/metadata/error_type", "/response/error_type", "/error_type"];
    let routed = places.iter().find_map(|at| complaint.body.pointer(at)?.as_str());
    let is = |codes: &[&str]| complaint.has_code(codes) || routed.is_some_and(|code| codes.contains(&code));
    if is(QUOTA_CODES) {
        Some(Cause::Quota)
    } else if is(&["context_length_exceeded"]) || complaint.status != Some(429) && complaint.mentions(OVERFLOWS) {
        Some(Cause::Overflow)
    } else {
        (complaint.status.is_none() && is(FINAL_CODES) && !is(BUSY_CODES)).then_some(Cause::Rejected)
    }
}
