//! Reads the API's errors. The fragments are from <https://ai.google.dev/gemini-api/docs/troubleshooting>.

use crate::wire::{Cause, Complaint};

pub(super) fn diagnose(complaint: &Complaint) -> Option<Cause> {
    let says = |fragments| complaint.mentions(fragments);
    Some(if is_out_for_the_day(complaint) || says(&["limit: 0,", "credits are depleted", "spending cap"]) {
        Cause::CannotServe
    } else if says(&["exceeds the maximum number of tokens", "model only supports up to"]) {
        Cause::Overflow
    } else if says(&["thought signature", "thought_signature"]) {
        Cause::Opaque
    } else {
        return None;
    })
}

/// A 429 is worded alike for a quota that is back in a minute and for one that is not.
fn is_out_for_the_day(complaint: &Complaint) -> bool {
    let details = complaint.body["error"]["details"].as_array().into_iter().flatten();
    let mut violations = details.filter_map(|detail| detail["violations"].as_array()).flatten();
    violations.any(|violation| violation["quotaId"].as_str().is_some_and(|quota| quota.contains("PerDay")))
}
