//! The two time-outs of a request: on silence, and on the whole of it.

use std::{pin::Pin, time::Duration};

use tokio::time::{Instant, Sleep, sleep};

use super::{Failure, Model};

/// One timer serves a whole response. It is set again only when it fires, which costs far less than once a chunk.
pub(super) struct Timeouts {
    idle: Duration,
    whole: Duration,
    began: Instant,
    timer: Pin<Box<Sleep>>,
}

impl Timeouts {
    pub(super) fn new(model: &Model) -> Self {
        let (idle, whole) = (model.idle_timeout, model.timeout);
        Self { idle, whole, began: Instant::now(), timer: Box::pin(sleep(idle.min(whole))) }
    }

    /// Changes how long a silence may last from now on.
    pub(super) fn set_idle_timeout(&mut self, idle: Duration) {
        self.idle = idle;
        self.timer.set(sleep(idle.min(self.whole.saturating_sub(self.began.elapsed()))));
    }

    /// How long the whole request may still take.
    pub(super) fn left(&self) -> Duration {
        self.whole.saturating_sub(self.began.elapsed())
    }

    /// Waits for the `next` thing from the provider, unless a time-out comes first.
    pub(super) async fn wait<T>(&mut self, mut next: impl Future<Output = T> + Unpin) -> Result<T, Failure> {
        let Self { idle, whole, began, .. } = *self;
        let asked = Instant::now();
        let mut now = asked;
        loop {
            let (left, quiet_left) = (whole.saturating_sub(now - began), idle.saturating_sub(now - asked));
            if left.is_zero() {
                return Err(Failure::broken(format!("time-out: the request took more than {whole:?}")));
            } else if quiet_left.is_zero() {
                return Err(Failure::broken(format!("idle time-out: the provider sent nothing for {idle:?}")));
            } else if self.timer.deadline() <= now {
                self.timer.set(sleep(left.min(quiet_left)));
            }
            tokio::select! {
                biased;
                arrived = &mut next => return Ok(arrived),
                () = &mut self.timer => now = Instant::now(),
            }
        }
    }
}
