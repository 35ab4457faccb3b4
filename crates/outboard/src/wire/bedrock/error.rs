//! Reads the API's errors. A model vendor's own come through behind "The model returned the following errors".

use crate::wire::{Cause, Complaint};

const OVERFLOW: &[&str] =
    &["input tokens exceeded", "input is too long", "prompt is too long", "context length", "context limit"];

pub(super) fn diagnose(complaint: &Complaint) -> Option<Cause> {
    let says = |fragments| complaint.mentions(fragments);
    Some(if says(&["tokens per day"]) {
        Cause::Quota
    } else if says(OVERFLOW) {
        Cause::Overflow
    } else if says(&["invalid `signature`", "cannot be modified"]) {
        Cause::Opaque
    } else if complaint.has_code(&["validationException"]) {
        Cause::Rejected
    } else {
        return None;
    })
}
