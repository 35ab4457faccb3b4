//! Reads the API's errors. Those about the history often have no code, so they are known by their words.

use crate::wire::{Cause, Complaint, openai};

const DEAD_CONTAINER: &[&str] = &["container is expired", "container has expired", "expected container_id"];

const REFUSED_ITEMS: &[&str] = &[
    "was provided without its required",
    "items are not persisted",
    "encrypted content",
    "encrypted_content",
    "reasoning input items",
    "expected an id that begins with",
    "missing required parameter: 'input[",
    "no tool call found",
    "no tool output found",
];

pub(super) fn diagnose(complaint: &Complaint) -> Option<Cause> {
    let says = |fragments| complaint.mentions(fragments);
    // A refused `include` speaks of encrypted content too, but the history is not at fault.
    let is_about_items = says(REFUSED_ITEMS) && complaint.param.as_deref() != Some("include");
    if says(DEAD_CONTAINER) || says(&["container"]) && says(&["not found"]) {
        Some(Cause::DeadContainer)
    } else if let Some(unknown) = unknown_field(complaint) {
        Some(unknown)
    } else if complaint.has_code(&["invalid_encrypted_content"]) || is_about_items {
        Some(Cause::Opaque)
    } else {
        openai::error::diagnose(complaint)
    }
}

/// Reads `Unknown parameter: 'input[3].content[0].parsed'.`
fn unknown_field(complaint: &Complaint) -> Option<Cause> {
    let quoted = || complaint.message.split_once("Unknown parameter: '")?.1.split('\'').next();
    let place = complaint.param.as_deref().filter(|_| complaint.has_code(&["unknown_parameter"])).or_else(quoted)?;
    let (item, path) = place.strip_prefix("input[")?.split_once("].")?;
    let keys: Vec<_> = path.split('.').filter_map(|key| key.split('[').next()).collect();
    Some(Cause::UnknownField { block: format!("/input/{item}"), path: keys.join(".") })
}
