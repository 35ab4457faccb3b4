//! Reads the API's errors. A model vendor's own come through behind "The model returned the following errors".

use crate::wire::{Cause, Complaint};

const OVERFLOW: &[&str] = &[
    "input tokens exceeded",
    "too many input tokens",
    "too many total text bytes",
    "input is too long",
    "prompt is too long",
    "context length",
    "context limit",
];

/// DeepSeek's models write reasoning, and refuse it when it comes back.
const REFUSED_BLOCKS: &[&str] =
    &["invalid `signature`", "cannot be modified", "`redacted_thinking` block", "cannot contain reasoning content"];

pub(super) fn diagnose(complaint: &Complaint) -> Option<Cause> {
    let says = |fragments| complaint.mentions(fragments);
    Some(if says(&["tokens per day", "service quota"]) {
        Cause::CannotServe
    } else if says(OVERFLOW) {
        Cause::Overflow
    } else if says(REFUSED_BLOCKS) {
        Cause::Opaque
    } else if complaint.has_code(&["validationException"]) {
        Cause::Rejected
    } else {
        return None;
    })
}
