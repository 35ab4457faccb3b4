//! How a reply reaches the client: errors, pacing and broken connections.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Response};

use super::Reply;
use crate::body::{Action, Body};
use crate::ledger::Ledger;
use crate::rejection::Failure;
use crate::request::Request;
use crate::usage::Usage;
use crate::wire::{Events, response};

const DEFAULT_DELTA_SIZE: usize = 16;

#[derive(Debug, Clone, Default)]
pub(crate) struct Delivery {
    instead: Option<Instead>,
    error_after: Option<(usize, u16, String)>,
    headers: HeaderMap,
    break_at: Option<(usize, Break)>,
    pings: Option<(Duration, Duration)>,
    pub(crate) delay: Option<Duration>,
    pace: Option<Duration>,
    chunk_size: Option<usize>,
    delta_size: Option<usize>,
}

/// What is sent in place of the steps.
#[derive(Debug, Clone)]
enum Instead {
    Error { status: u16, message: String },
    Raw { status: u16, content_type: String, bytes: Bytes },
}

#[derive(Debug, Clone, Copy)]
enum Break {
    Close,
    Reset,
    Stall,
}

/// Errors, faults and timing.
impl Reply {
    /// An HTTP error in the wire's own envelope, with the error type that goes with the status.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self::new().deliver(|delivery| delivery.instead = Some(Instead::Error { status, message: message.into() }))
    }

    /// Exactly these bytes. Signatures and ids in them are accepted when they come back.
    pub fn raw(status: u16, content_type: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        let (content_type, bytes) = (content_type.into(), Bytes::copy_from_slice(bytes.as_ref()));
        Self::new().deliver(|delivery| delivery.instead = Some(Instead::Raw { status, content_type, bytes }))
    }

    /// Sets a response header.
    ///
    /// # Panics
    ///
    /// If the name or the value is not valid in HTTP.
    #[track_caller]
    pub fn header(self, name: &str, value: impl AsRef<str>) -> Self {
        let name = HeaderName::try_from(name).expect("`Reply::header` needs a valid header name");
        let value = HeaderValue::try_from(value.as_ref()).expect("`Reply::header` needs a valid header value");
        self.deliver(|delivery| drop(delivery.headers.insert(name, value)))
    }

    /// Ends the body cleanly after this many bytes. A body that is no longer is sent whole.
    pub fn cut_at(self, bytes: usize) -> Self {
        self.deliver(|delivery| delivery.break_at = Some((bytes, Break::Close)))
    }

    /// Like [`cut_at`](Self::cut_at), but the connection fails.
    pub fn reset_at(self, bytes: usize) -> Self {
        self.deliver(|delivery| delivery.break_at = Some((bytes, Break::Reset)))
    }

    /// Like [`cut_at`](Self::cut_at), but the connection stays open and silent.
    pub fn stall_at(self, bytes: usize) -> Self {
        self.deliver(|delivery| delivery.break_at = Some((bytes, Break::Stall)))
    }

    /// Ends a stream with the wire's error event for `status` after this many events, and at the latest in place
    /// of the closing ones. A plain request gets the HTTP error.
    pub fn error_after(self, events: usize, status: u16, message: impl Into<String>) -> Self {
        self.deliver(|delivery| delivery.error_after = Some((events, status, message.into())))
    }

    /// Sends only keep-alives for `how_long` before the first event. Plain responses and Bedrock have none, and are
    /// silent for that time.
    pub fn pings(self, every: Duration, how_long: Duration) -> Self {
        self.deliver(|delivery| delivery.pings = Some((every, how_long)))
    }

    /// Waits before sending the status and headers.
    pub fn delay(self, delay: Duration) -> Self {
        self.deliver(|delivery| delivery.delay = Some(delay))
    }

    /// Waits between events.
    pub fn pace(self, gap: Duration) -> Self {
        self.deliver(|delivery| delivery.pace = Some(gap))
    }

    /// Sends at most this many bytes at a time. By default each event is one chunk.
    pub fn chunked(self, bytes: usize) -> Self {
        self.deliver(|delivery| delivery.chunk_size = Some(bytes.max(1)))
    }

    /// Streams text and arguments in deltas of this many characters. The default is 16.
    pub fn delta_size(self, characters: usize) -> Self {
        self.deliver(|delivery| delivery.delta_size = Some(characters.max(1)))
    }

    fn deliver(mut self, change: impl FnOnce(&mut Delivery)) -> Self {
        change(&mut self.delivery);
        self
    }

    /// The response, and the usage that it reports if it is going to arrive whole.
    pub(crate) fn respond(&self, request: &Request, ledger: &mut Ledger) -> (Response<Body>, Option<Usage>) {
        let delivery = &self.delivery;
        let error = |status, message| {
            let response = request.wire().error_response(Failure::new(status, message));
            (response.map(|body| vec![body.into_bytes()]), None)
        };
        let (response, usage) = match (&delivery.instead, &delivery.error_after) {
            (Some(Instead::Raw { status, content_type, bytes }), _) => {
                ledger.remember_verbatim(&String::from_utf8_lossy(bytes));
                (response(*status, content_type, vec![bytes.clone()]), None)
            }
            (Some(Instead::Error { status, message }), _) => error(*status, message),
            (None, Some((_, status, message))) if !request.is_streamed() => error(*status, message),
            (None, _) => self.generate(request, ledger),
        };
        let (mut head, events) = response.into_parts();
        head.headers.extend(delivery.headers.clone());
        let ping = if request.is_streamed() && head.status.is_success() { request.wire().dialect().ping } else { "" };
        let (body, whole) = delivery.schedule(events, ping);
        (Response::from_parts(head, body), usage.filter(|_| whole))
    }

    fn generate(&self, request: &Request, ledger: &mut Ledger) -> (Response<Vec<Bytes>>, Option<Usage>) {
        let dialect = request.wire().dialect();
        let (steps, mut turn) = self.plan(request, ledger);
        let document = (dialect.render)(&steps, &mut turn);
        let mut response = if request.is_streamed() {
            let delta_size = self.delivery.delta_size.unwrap_or(DEFAULT_DELTA_SIZE);
            let Events { mut content, closing } = (dialect.stream)(&document, request, delta_size);
            if let Some((events, status, message)) = &self.delivery.error_after {
                content.truncate(*events);
                content.extend((dialect.stream_error)(Failure::new(*status, message)));
                turn.usage = None;
            } else {
                content.extend(closing);
            }
            response(200, dialect.stream_type, content)
        } else {
            response(200, "application/json", vec![document.to_string().into()])
        };
        if let (Some(name), Ok(id)) = (dialect.request_id_header, turn.ledger.id("req_", "").try_into()) {
            response.headers_mut().insert(name, id);
        }
        (response, turn.usage)
    }
}

impl Delivery {
    /// Lays the events out in time, and says whether all their bytes are sent.
    fn schedule(&self, events: Vec<Bytes>, ping: &'static str) -> (Body, bool) {
        let length: usize = events.iter().map(Bytes::len).sum();
        let broken = self.break_at.filter(|(at, _)| *at < length);
        let mut budget = broken.map_or(length, |(at, _)| at);

        let mut actions = Vec::with_capacity(events.len());
        actions.extend(self.pings.map(|(every, left)| Action::Ping { ping: ping.into(), every, left }));
        for (index, mut event) in events.into_iter().enumerate() {
            event.truncate(budget);
            budget -= event.len();
            if index > 0 && !event.is_empty() {
                actions.extend(self.pace.map(Action::Wait));
            }
            while let Some(size) = self.chunk_size.filter(|size| *size < event.len()) {
                actions.push(Action::Send(event.split_to(size)));
            }
            actions.push(Action::Send(event));
        }
        match broken {
            Some((_, Break::Reset)) => actions.extend([Action::Flush, Action::Reset]),
            Some((_, Break::Stall)) => actions.push(Action::Stall),
            Some((_, Break::Close)) | None => {}
        }
        (Body::new(actions), broken.is_none())
    }
}
