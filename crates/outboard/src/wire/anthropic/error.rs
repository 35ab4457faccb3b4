//! Reads the API's errors. The fragments are from <https://platform.claude.com/docs/en/api/errors> and the tool pages.

use crate::wire::{Cause, Complaint};

const REFUSED_BLOCKS: &[&str] = &[
    "invalid `signature`",
    "cannot be modified",
    "`redacted_thinking` block",
    "encrypted_content",
    "encrypted_index",
    "could not find search result for citation",
    "invalid document index",
    "tool reference",
    "container_id is required",
];

const REFUSED_CONTAINER: &[&str] =
    &["container not found", "container has expired", "container_expired", "container identifier can only be provided"];

/// The keys under which a block holds other objects. An error's path also has indexes and the names of their types.
const NESTING_KEYS: &[&str] = &["content", "citations", "source", "caller", "tool_references"];

pub(super) fn diagnose(complaint: &Complaint) -> Option<Cause> {
    let says = |fragments| complaint.mentions(fragments);
    Some(
        if complaint.has_code(&["billing_error", "enforced_spend_limit_reached"])
            || says(&["credit balance is too low", "specified api usage limits"])
        {
            Cause::CannotServe
        } else if says(REFUSED_CONTAINER) {
            Cause::DeadContainer
        } else if says(&["prompt is too long", "exceed context limit"]) {
            Cause::Overflow
        } else if says(&["was found without a corresponding", "tool was provided"]) {
            Cause::Unanswered
        } else if let Some(unknown) = unknown_field(&complaint.message) {
            unknown
        } else if says(REFUSED_BLOCKS) {
            Cause::Opaque
        } else {
            return None;
        },
    )
}

/// Reads `messages.1.content.0.web_fetch_tool_result.citations: Extra inputs are not permitted`.
fn unknown_field(message: &str) -> Option<Cause> {
    let (place, _) = message.split_once(": Extra inputs are not permitted")?;
    let ["messages", message, "content", block, _kind, path @ ..] = &place.split('.').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (field, way) = path.split_last()?;
    let keys: Vec<_> = way.iter().filter(|step| NESTING_KEYS.contains(step)).chain([field]).copied().collect();
    Some(Cause::UnknownField { block: format!("/messages/{message}/content/{block}"), path: keys.join(".") })
}
