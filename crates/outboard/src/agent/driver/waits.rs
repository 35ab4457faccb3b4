//! Decides whether a failed attempt is retried, and after how long.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use crate::{
    model::{Failure, Model},
    wire::Cause,
};

/// A provider that asks for a longer wait is treated as down.
const MAX_WAIT: Duration = Duration::from_secs(120);
/// A gateway's client is told of a longer wait, and can show it or give up.
const MAX_CLIENT_WAIT: Duration = Duration::from_secs(10);

/// The retries that one request has left.
pub(super) struct Waits(ExponentialBackoff);

impl Waits {
    pub(super) fn new(model: &Model) -> Self {
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_jitter();
        Self(backoff.with_max_delay(Duration::from_secs(8)).with_max_times(model.max_retries as usize).build())
    }

    /// How long to wait before the next attempt. `None` if the failure will not pass, or the retries are used up.
    pub(super) fn after(&mut self, failure: &Failure, has_client: bool) -> Option<Duration> {
        let is_in_stream = failure.status.is_none();
        let may_pass = failure.cause == Cause::Transient || failure.cause == Cause::Unrecognized && is_in_stream;
        let wait = failure.wait.unwrap_or(may_pass.then(|| self.0.next())??);
        (wait <= if has_client { MAX_CLIENT_WAIT } else { MAX_WAIT }).then_some(wait)
    }
}
