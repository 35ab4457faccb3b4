//! Tells the errors that no request can get past from the throttling and validation errors that they come as.

use crate::wire::{Cause, Complaint};

/// The last is for a model that can be reached only through an inference profile.
const CANNOT_SERVE: &[&str] = &["tokens per day", "service quota", "on-demand throughput"];

pub(super) fn diagnose(complaint: &Complaint) -> Option<Cause> {
    complaint.mentions(CANNOT_SERVE).then_some(Cause::CannotServe)
}
