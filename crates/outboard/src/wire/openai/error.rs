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

pub(in crate::wire) fn diagnose(complaint: &Complaint) -> Option<Cause> {
    if complaint.has_code(QUOTA_CODES) {
        Some(Cause::CannotServe)
    } else {
        (complaint.status != Some(429) && complaint.mentions(OVERFLOWS)).then_some(Cause::Overflow)
    }
}
