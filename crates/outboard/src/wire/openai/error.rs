//! The errors that mean the same on both wires, at OpenAI and at the hosts that copy it.

use crate::wire::{Cause, Complaint};

/// DashScope gives its limit for the minute OpenAI's code for spent credit, and links to this part of its docs.
const DASHSCOPE_RATE_LIMIT: &[&str] = &["#token-limit", "increase your quota limit"];

pub(in crate::wire) fn diagnose(complaint: &Complaint) -> Option<Cause> {
    if complaint.has_code(&["insufficient_quota"]) && complaint.mentions(DASHSCOPE_RATE_LIMIT) {
        Some(Cause::Transient)
    } else {
        let is_about_the_model = complaint.param.as_deref() == Some("model") && complaint.status == Some(400);
        is_about_the_model.then_some(Cause::CannotServe)
    }
}
