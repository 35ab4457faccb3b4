//! What one reader has yet to take. Adding to it never waits.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::Signal;
use crate::limits;

#[derive(Default)]
pub(super) struct Backlog {
    queue: Mutex<Queue>,
    grew: Notify,
}

#[derive(Default)]
struct Queue {
    signals: VecDeque<Signal>,
    bytes: usize,
    closed: bool,
}

impl Backlog {
    pub(super) fn push(&self, signal: &Signal) {
        let mut queue = self.queue();
        if queue.closed {
            return;
        }
        // One large signal is no sign of a slow reader, so the limit is on what was already waiting.
        if queue.bytes > limits::BACKLOG_BYTES {
            *queue = Queue { closed: true, ..Queue::default() };
        } else if let (Some(Signal::Delta(last)), Signal::Delta(next)) = (queue.signals.back_mut(), signal)
            && last.absorb(next)
        {
            queue.bytes += next.text.len();
        } else {
            queue.bytes += signal.size();
            queue.signals.push_back(signal.clone());
        }
        self.grew.notify_one();
    }

    pub(super) fn close(&self) {
        self.queue().closed = true;
        self.grew.notify_one();
    }

    /// Waits for the next signal. `None` once this is closed and empty, or the reader has fallen too far behind.
    pub(super) async fn pop(&self) -> Option<Signal> {
        loop {
            {
                let mut queue = self.queue();
                if let Some(signal) = queue.signals.pop_front() {
                    queue.bytes -= signal.size();
                    return Some(signal);
                }
                if queue.closed {
                    return None;
                }
            }
            self.grew.notified().await;
        }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
