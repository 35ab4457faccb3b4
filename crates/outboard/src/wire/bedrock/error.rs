//! Tells the errors that no request can get past from the throttling and validation errors that they come as.

use crate::wire::{ApiError, Cause};

/// The last is for a model that can be reached only through an inference profile.
const CANNOT_SERVE: &[&str] = &["tokens per day", "service quota", "on-demand throughput"];

pub(super) fn diagnose(api_error: &ApiError) -> Option<Cause> {
    api_error.mentions(CANNOT_SERVE).then_some(Cause::CannotServe)
}
