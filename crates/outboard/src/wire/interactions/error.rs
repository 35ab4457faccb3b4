//! The codes that are this API's own: <https://ai.google.dev/gemini-api/docs/api-errors>.

use crate::wire::{ApiError, Cause, ending, google};

pub(super) fn diagnose(api_error: &ApiError) -> Option<Cause> {
    // What `generateContent` gives as a finish reason is an error's code here.
    if api_error.codes.iter().any(|code| ending::is_policy(code)) {
        Some(Cause::Policy)
    } else if api_error.codes.iter().any(|code| ending::is_failed_generation(code)) {
        Some(Cause::Transient)
    } else if api_error.has_code(&["missing_thought_signature"]) {
        Some(Cause::Opaque)
    } else if api_error.has_code(&["quota_exceeded"]) {
        // The quota of the day. That of a minute is `rate_limit_exceeded`.
        Some(Cause::CannotServe)
    } else {
        google::error::diagnose(api_error)
    }
}
