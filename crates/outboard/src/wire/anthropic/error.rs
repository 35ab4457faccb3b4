//! Reads the error that points into a request of this wire.

use crate::wire::{ApiError, BlockField, Cause};

/// The keys under which a block holds other objects. An error's path also has indexes and the names of their types.
const NESTING_KEYS: &[&str] = &["content", "citations", "source", "caller", "tool_references"];

/// Reads `messages.1.content.0.web_fetch_tool_result.citations: Extra inputs are not permitted`.
pub(super) fn diagnose(api_error: &ApiError) -> Option<Cause> {
    let (place, _) = api_error.message.split_once(": Extra inputs are not permitted")?;
    let ["messages", message, "content", block, _kind, path @ ..] = &place.split('.').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (field, way) = path.split_last()?;
    let keys: Vec<_> = way.iter().filter(|step| NESTING_KEYS.contains(step)).chain([field]).copied().collect();
    let block = format!("/messages/{message}/content/{block}");
    Some(Cause::UnknownField(BlockField { block, path: keys.join(".") }.into()))
}
