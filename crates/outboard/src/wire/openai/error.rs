//! The errors that mean the same on both wires, at OpenAI and at the hosts that copy it.

use crate::wire::{ApiError, Cause};

/// DashScope gives its limit for the minute OpenAI's code for spent credit, and links to this part of its docs.
const DASHSCOPE_RATE_LIMIT: &[&str] = &["#token-limit", "increase your quota limit"];

pub(in crate::wire) fn diagnose(api_error: &ApiError) -> Option<Cause> {
    if api_error.has_code(&["insufficient_quota"]) && api_error.mentions(DASHSCOPE_RATE_LIMIT) {
        Some(Cause::Transient)
    } else {
        let is_about_the_model = api_error.param.as_deref() == Some("model") && api_error.status == Some(400);
        is_about_the_model.then_some(Cause::CannotServe)
    }
}
