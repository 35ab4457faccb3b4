//! Reads the API's errors, which are a bare string with no code.

use crate::wire::{Cause, Complaint};

pub(super) fn diagnose(complaint: &Complaint) -> Option<Cause> {
    let says = |fragments| complaint.mentions(fragments);
    Some(if says(&["usage limit"]) {
        Cause::CannotServe
    } else if says(&["context length", "context size", "prompt too long"]) {
        Cause::Overflow
    } else {
        return None;
    })
}
