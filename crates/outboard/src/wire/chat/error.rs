//! Reads the errors that are particular to this wire.

use crate::wire::{Cause, Complaint, openai};

pub(super) fn diagnose(complaint: &Complaint) -> Option<Cause> {
    // Hosts keep reasoning in different fields of a message: "property 'reasoning_content' is unsupported".
    complaint.mentions(&["property 'reasoning"]).then_some(Cause::Opaque).or_else(|| openai::error::diagnose(complaint))
}
