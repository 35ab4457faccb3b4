//! How a reply reaches the client: errors, pacing and broken connections.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Response};

use super::Reply;
use crate::background::{Run, Timing};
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
    break_after: Option<(usize, Break)>,
    runs_for: Duration,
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

    /// Like [`cut_at`](Self::cut_at), after this many events. A plain response is one event.
    pub fn cut_after(self, events: usize) -> Self {
        self.deliver(|delivery| delivery.break_after = Some((events, Break::Close)))
    }

    /// Like [`stall_at`](Self::stall_at), after this many events.
    pub fn stall_after(self, events: usize) -> Self {
        self.deliver(|delivery| delivery.break_after = Some((events, Break::Stall)))
    }

    /// Has a background run go on for this long after its last content. Other replies are not delayed.
    pub fn runs_for(self, time: Duration) -> Self {
        self.deliver(|delivery| delivery.runs_for = time)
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
        let (body, whole) = delivery.schedule(delivery.paced(events), ping);
        (Response::from_parts(head, body), usage.filter(|_| whole))
    }

    /// Starts a background run, unless the reply is an error or raw. A broken connection does not end the run.
    pub(crate) fn start_run(&self, request: &Request, ledger: &mut Ledger, runs: &mut Vec<Run>) -> Response<Body> {
        let (delivery, dialect) = (&self.delivery, request.wire().dialect());
        if delivery.instead.is_some() {
            return self.respond(request, ledger).0;
        }
        let (steps, mut turn) = self.plan(request, ledger);
        let document = (dialect.render)(&steps, &mut turn);
        let mut events = (dialect.stream)(&document, request, delivery.delta_size.unwrap_or(DEFAULT_DELTA_SIZE));
        let failure = delivery.error_after.as_ref().map(|(after, status, message)| {
            // The first event has the run's id.
            events.content.truncate(1.max(*after));
            (events.closing, turn.usage) = ((dialect.stream_error)(Failure::new(*status, message)), None);
            (dialect.error)(Failure::new(*status, message))["error"].take()
        });
        let timing = Timing { pace: delivery.pace.unwrap_or_default(), last_wait: delivery.runs_for };
        let run = Run::start(request, (document, turn.usage), events, failure, timing);
        let (content_type, actions) = match request.is_streamed() {
            true => (dialect.stream_type, run.stream(0)),
            false => ("application/json", vec![Action::Send(run.unfinished("queued").to_string().into())]),
        };
        runs.push(run);
        let ping = if request.is_streamed() { dialect.ping } else { "" };
        let mut response = response(200, content_type, delivery.schedule(actions, ping).0);
        response.headers_mut().extend(delivery.headers.clone());
        response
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
    fn paced(&self, events: Vec<Bytes>) -> Vec<Action> {
        let with_wait =
            |(index, event)| self.pace.filter(|_| index > 0).map(Action::Wait).into_iter().chain([Action::Send(event)]);
        events.into_iter().enumerate().flat_map(with_wait).collect()
    }

    /// Applies the faults and the chunk size to events and the waits between them. Says whether all bytes are sent.
    fn schedule(&self, events: Vec<Action>, ping: &'static str) -> (Body, bool) {
        let sizes =
            || events.iter().filter_map(|it| if let Action::Send(event) = it { Some(event.len()) } else { None });
        let length: usize = sizes().sum();
        let after_events = self.break_after.map(|(events, how)| (sizes().take(events).sum(), how));
        let broken = self.break_at.or(after_events).filter(|(at, _)| *at < length);
        let mut budget = broken.map_or(length, |(at, _)| at);

        let mut actions = Vec::with_capacity(events.len());
        actions.extend(self.pings.map(|(every, left)| Action::Ping { ping: ping.into(), every, left }));
        for action in events {
            let Action::Send(mut event) = action else {
                actions.extend((budget > 0).then_some(action));
                continue;
            };
            event.truncate(budget);
            budget -= event.len();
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
