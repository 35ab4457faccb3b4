use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures_core::Stream;
use tokio::time::{Sleep, sleep};

/// A response body: a stream of chunks that plays out the reply's pacing and faults on tokio's clock.
#[derive(Debug)]
pub struct Body {
    actions: VecDeque<Action>,
    timer: Option<Pin<Box<Sleep>>>,
}

#[derive(Debug)]
pub(crate) enum Action {
    Send(Bytes),
    Wait(Duration),
    /// Sends `ping` at each interval until no time is `left`.
    Ping {
        ping: Bytes,
        every: Duration,
        left: Duration,
    },
    /// Lets the server write out what it has buffered.
    Flush,
    Reset,
    Stall,
}

impl Body {
    pub(crate) fn new(actions: impl Into<VecDeque<Action>>) -> Self {
        Self { actions: actions.into(), timer: None }
    }

    pub(crate) fn whole(bytes: impl Into<Bytes>) -> Self {
        Self::new([Action::Send(bytes.into())])
    }

    /// All the bytes that would be sent, pings aside, without waiting for any.
    pub(crate) fn into_bytes(self) -> Bytes {
        let mut all = Vec::new();
        for action in self.actions {
            if let Action::Send(bytes) = action {
                all.extend_from_slice(&bytes);
            }
        }
        all.into()
    }
}

impl Stream for Body {
    type Item = io::Result<Bytes>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        loop {
            if let Some(timer) = &mut self.timer {
                ready!(timer.as_mut().poll(cx));
                self.timer = None;
            }
            match self.actions.pop_front() {
                None => return Poll::Ready(None),
                Some(Action::Send(bytes)) if bytes.is_empty() => {}
                Some(Action::Send(bytes)) => return Poll::Ready(Some(Ok(bytes))),
                Some(Action::Wait(time)) => self.timer = Some(Box::pin(sleep(time))),
                Some(Action::Ping { ping, every, left }) if !every.is_zero() && every <= left => {
                    self.actions.push_front(Action::Ping { ping: ping.clone(), every, left: left - every });
                    self.actions.push_front(Action::Send(ping));
                    self.actions.push_front(Action::Wait(every));
                }
                Some(Action::Ping { left, .. }) => self.actions.push_front(Action::Wait(left)),
                Some(Action::Flush) => {
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
                Some(Action::Reset) => return Poll::Ready(Some(Err(io::ErrorKind::ConnectionReset.into()))),
                Some(Action::Stall) => {
                    self.actions.push_front(Action::Stall);
                    return Poll::Pending;
                }
            }
        }
    }
}
