//! Reads the errors that are particular to this wire.

use crate::wire::{Cause, Complaint, openai};

/// A gateway passes on what the upstream vendor says of replayed reasoning.
const REFUSED_REASONING: &[&str] = &[
    "invalid `signature`",
    "thought signature",
    "encrypted content",
    "invalid_encrypted_content",
    "property 'reasoning",
];

pub(super) fn diagnose(complaint: &Complaint) -> Option<Cause> {
    // Groq checks the model's own calls and JSON, and answers 400 when the model slipped.
    if complaint.has_code(&["tool_use_failed", "json_validate_failed", "output_parse_failed"]) {
        Some(Cause::Transient)
    } else if complaint.mentions(REFUSED_REASONING) {
        Some(Cause::Opaque)
    } else {
        openai::error::diagnose(complaint)
    }
}
