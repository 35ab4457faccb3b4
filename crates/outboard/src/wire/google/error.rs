//! Tells a quota that is spent from a rate limit: <https://ai.google.dev/gemini-api/docs/troubleshooting>.

use crate::wire::{ApiError, Cause};

/// A model that is not in the account's tier has a quota of nothing. The other is for prepaid credit.
const SPENT: &[&str] = &["limit: 0,", "credits are depleted"];

pub(in crate::wire) fn diagnose(api_error: &ApiError) -> Option<Cause> {
    (is_out_for_the_day(api_error) || api_error.mentions(SPENT)).then_some(Cause::CannotServe)
}

/// A 429 is worded alike for a quota that is back in a minute and for one that is not.
fn is_out_for_the_day(api_error: &ApiError) -> bool {
    let details = api_error.body["error"]["details"].as_array().into_iter().flatten();
    let mut violations = details.filter_map(|detail| detail["violations"].as_array()).flatten();
    violations.any(|violation| violation["quotaId"].as_str().is_some_and(|quota| quota.contains("PerDay")))
}
