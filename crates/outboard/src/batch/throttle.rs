//! Lowers the number of rows that run at once while a provider limits the rate, and raises it again afterwards.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::{Instant, sleep_until};

use crate::{
    model::{
        Failure,
        middleware::{Middleware, Next, Request, ResponseFuture},
    },
    wire::Cause,
};

/// The pause after a refusal that names none. It doubles with each refusal in a row.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const MAX_DOUBLINGS: u32 = 5;
const MAX_PAUSE: Duration = Duration::from_secs(120);

/// As middleware, it sees how each request fares.
pub(super) struct Throttle {
    most: usize,
    pace: Mutex<Pace>,
}

struct Pace {
    limit: usize,
    /// Requests that were accepted since the limit last changed.
    accepted: usize,
    /// How often it was lowered in all, and since the last request that was accepted.
    lowerings: u64,
    lowerings_in_a_row: u32,
    refusals: u64,
    paused_until: Instant,
}

/// Groq's rate limit is a 413, and Anthropic's overload a 529.
pub(super) fn is_rate_limit(status: Option<u16>) -> bool {
    matches!(status, Some(413 | 429 | 529))
}

impl Throttle {
    pub(super) fn new(most: usize) -> Self {
        let (accepted, lowerings, lowerings_in_a_row, refusals) = Default::default();
        let pace =
            Pace { limit: most, accepted, lowerings, lowerings_in_a_row, refusals, paused_until: Instant::now() };
        Self { most, pace: pace.into() }
    }

    /// How many rows may run at once.
    pub(super) fn limit(&self) -> usize {
        self.pace().limit
    }

    pub(super) fn is_lowered(&self) -> bool {
        self.limit() < self.most
    }

    /// How many requests have met a rate limit.
    pub(super) fn refusals(&self) -> u64 {
        self.pace().refusals
    }

    /// Waits until the pause that the provider asked for is over.
    pub(super) async fn ready(&self) {
        loop {
            let until = self.pace().paused_until;
            if until <= Instant::now() {
                return;
            }
            sleep_until(until).await;
        }
    }

    fn speed_up(&self) {
        let mut pace = self.pace();
        pace.lowerings_in_a_row = 0;
        pace.accepted += 1;
        if pace.accepted >= pace.limit {
            (pace.limit, pace.accepted) = ((pace.limit + 1).min(self.most), 0);
        }
    }

    /// `lowerings` is the count from when the request was sent, so that a burst of refusals halves the limit once.
    fn slow_down(&self, lowerings: u64, wait: Option<Duration>) {
        let mut pace = self.pace();
        let pause = wait.unwrap_or(FIRST_PAUSE * 2_u32.pow(pace.lowerings_in_a_row.min(MAX_DOUBLINGS)));
        pace.paused_until = pace.paused_until.max(Instant::now() + pause.min(MAX_PAUSE));
        pace.refusals += 1;
        if pace.lowerings == lowerings {
            (pace.limit, pace.accepted) = (pace.limit.div_ceil(2), 0);
            pace.lowerings += 1;
            pace.lowerings_in_a_row = pace.lowerings_in_a_row.saturating_add(1);
        }
    }

    fn pace(&self) -> MutexGuard<'_, Pace> {
        self.pace.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Middleware for Throttle {
    fn call<'a>(&'a self, request: Request<'a>, next: Next<'a>) -> ResponseFuture<'a> {
        Box::pin(async move {
            let lowerings = self.pace().lowerings;
            let response = next.run(request).await;
            match response.as_ref().map_err(|error| error.detail::<Failure>()) {
                Ok(_) => self.speed_up(),
                // An account with no credit gets a 429 too, and waiting does not help it.
                Err(Some(failure)) if failure.cause == Cause::Transient && is_rate_limit(failure.status) => {
                    self.slow_down(lowerings, failure.wait);
                }
                Err(_) => {}
            }
            response
        })
    }
}
