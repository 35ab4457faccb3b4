//! A turn as a gateway holds it.

use std::{future::poll_fn, sync::Arc, task::Poll};

use futures_util::StreamExt;

use crate::{
    agent::{
        Agent, Canceller, Cooldown, Refusal, Report, Turn,
        driver::{Forward, Proxy, TurnRequest},
    },
    error::Result,
    event::Event,
    json::Json,
    message::{Conversation, Input},
    session::Entries,
    spending::Payer,
    wire::Frame,
};

/// A turn for a client. It stores nothing, never trims the history, and is not tried again once the client has seen
/// part of an attempt.
pub struct ProxyTurn {
    turn: Turn,
    proxy: Arc<Proxy>,
}

/// What a turn has brought since it was last asked.
pub struct Batch {
    /// Its events, with part events if the request was translated.
    pub events: Vec<Event>,
    /// The provider's own events, if the request was forwarded.
    pub frames: Vec<Frame>,
}

/// How a turn stands.
pub enum Progress {
    /// It has brought this.
    More(Batch),
    /// Ask for the [report](ProxyTurn::report).
    Ended,
}

impl ProxyTurn {
    /// Goes on from `conversation`. A model that speaks the API named in `extra` is also sent its top-level fields.
    pub fn translated(
        agent: &Agent,
        conversation: Conversation,
        extra: Option<(&'static str, Json)>,
        cooldown: &Cooldown,
    ) -> Self {
        let Self { turn, proxy } = Self::new(agent, conversation.into(), Proxy::new(None, extra), cooldown);
        Self { turn: turn.with_part_events(), proxy }
    }

    /// Sends one request as it was written. The agent's provider tools only say how to read and price the response.
    pub fn forwarded(agent: &Agent, request: Forward, cooldown: &Cooldown) -> Self {
        Self::new(agent, Input::new("The client's request."), Proxy::new(Some(request), None), cooldown)
    }

    fn new(agent: &Agent, input: Input, proxy: Proxy, cooldown: &Cooldown) -> Self {
        let (proxy, cooldown) = (Arc::new(proxy), Some(cooldown.clone()));
        let request = TurnRequest { proxy: Some(proxy.clone()), cooldown, ..agent.turn_request(input) };
        Self { turn: Turn::new(Ok(request)), proxy }
    }

    /// Holds the turn to the budget of `payer`.
    #[must_use]
    pub fn payer(self, payer: Option<Payer>) -> Self {
        Self { turn: self.turn.change(|request| request.payer = payer), ..self }
    }

    /// It is safe to drop the future and ask again.
    pub async fn next(&mut self) -> Progress {
        poll_fn(|context| {
            let polled = self.turn.poll_next_unpin(context);
            let has_ended = matches!(polled, Poll::Ready(None | Some(Err(_))));
            let mut events = Vec::new();
            if let Poll::Ready(Some(Ok(first))) = polled {
                events.extend(std::iter::once(first).chain(self.turn.take_ready()));
            }
            let frames = self.proxy.take_frames();
            if !events.is_empty() || !frames.is_empty() {
                return Poll::Ready(Progress::More(Batch { events, frames }));
            }
            if has_ended { Poll::Ready(Progress::Ended) } else { Poll::Pending }
        })
        .await
    }

    /// Says that the client has been sent content of the attempt that is running.
    pub fn mark_sent(&self) {
        self.proxy.set_sent(true);
    }

    /// A handle that cancels the turn.
    pub fn canceller(&self) -> Canceller {
        self.turn.canceller()
    }

    /// What a session would have stored since this was last called.
    pub fn take_entries(&self) -> Entries {
        self.proxy.entries.take()
    }

    /// The report, and what the provider said if it failed the turn.
    pub async fn report(self) -> (Result<Report>, Option<Refusal>) {
        (self.turn.await, self.proxy.take_refusal())
    }
}
