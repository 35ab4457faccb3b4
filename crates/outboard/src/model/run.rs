//! What is known of a background run, and so how to go on reading it when a connection ends.

use std::{collections::HashSet, pin::pin, time::Duration};

use http::{Method, Response};
use tokio::time::{Instant, sleep, timeout};

use super::{Failure, Link, timeouts::Timeouts};
use crate::{
    json::RequestBody,
    provider::transport::{self, Body},
    text::clip,
    wire::{
        Cause, Fault, MAX_EVENT_BYTES,
        background::{BackgroundApi, RunEventKind, RunHead},
    },
};

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// How often in a row the provider may refuse to show a run, for a reason that will not pass.
const MAX_REFUSALS: u32 = 3;
/// Someone is waiting for the turn to end.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(10);
const CANCEL_TRIES: u32 = 3;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum RunState {
    /// Its id has not come, so it cannot be found if it has started.
    Unidentified,
    Running,
    /// It came to its own end, well or badly.
    Ended,
    Cancelled,
    /// It may still be running, since the cancel failed for this reason.
    NotCancelled(String),
    /// The provider no longer has it.
    Gone,
}

pub(super) struct Run<'a> {
    link: &'a Link,
    api: &'static BackgroundApi,
    parameters: Vec<String>,
    pub(super) id: Option<String>,
    pub(super) state: RunState,
    /// Its id is in a store, so another process can attach to it. If not, dropping this cancels the run.
    pub(super) is_stored: bool,
    /// A connection is being read.
    pub(super) is_connected: bool,
    cursor: Option<String>,
    /// The cursors of the events that have been read. A new stream may repeat some.
    seen: HashSet<String>,
    can_stream: bool,
    /// Set when a stream is asked for and cleared by its first new event, so a poll follows a stream with nothing new.
    needs_poll: bool,
    /// Before the next connection.
    wait: Duration,
    /// Since when the provider has said nothing about the run, and how often it has refused to.
    silence: Option<(Instant, u32)>,
}

impl<'a> Run<'a> {
    /// For the request with this `body`, which is about to be sent.
    pub(super) fn new(link: &'a Link, api: &'static BackgroundApi, body: &RequestBody) -> Self {
        Self {
            link,
            api,
            parameters: (api.parameters)(&body.to_bytes()),
            id: None,
            state: RunState::Unidentified,
            is_stored: false,
            is_connected: true,
            cursor: None,
            seen: HashSet::new(),
            can_stream: link.model.streaming,
            needs_poll: false,
            wait: FIRST_WAIT,
            silence: None,
        }
    }

    /// Prepares to read the stored run `id` from its start. Only one that began as a stream can be streamed.
    pub(super) fn attach(&mut self, id: &str, was_streamed: bool) {
        (self.id, self.state, self.is_stored) = (Some(id.into()), RunState::Running, true);
        (self.is_connected, self.can_stream, self.wait) = (false, self.can_stream && was_streamed, Duration::ZERO);
    }

    /// Takes note of an event, and says whether the decoder should get it. Fails if the stream has come to an error.
    pub(super) fn note_event(&mut self, data: &str) -> Result<bool, Fault> {
        let Some(event) = (self.api.read_event)(data) else { return Ok(true) };
        self.note_id(event.run.as_ref());
        if event.kind != RunEventKind::Error {
            self.silence = None;
        }
        match event.cursor {
            Some(cursor) if !self.seen.insert(cursor.clone()) && event.kind != RunEventKind::Last => return Ok(false),
            Some(cursor) => (self.cursor, self.needs_poll, self.wait) = (Some(cursor), false, FIRST_WAIT),
            // A new stream would bring it again, and nothing would tell that it is the same.
            None => self.can_stream &= event.kind != RunEventKind::Content,
        }
        match event.kind {
            RunEventKind::Error if self.state == RunState::Running => {
                self.needs_poll = true;
                return Err(Fault::in_stream(data));
            }
            RunEventKind::Last => self.end(event.run.as_ref()),
            _ => {}
        }
        Ok(true)
    }

    /// Takes note of the run as a whole. Fails unless it has ended, since the decoder reads only an end.
    pub(super) fn note_body(&mut self, body: &str) -> Result<(), Fault> {
        let head: RunHead = serde_json::from_str(body)?;
        self.can_stream &= self.state != RunState::Unidentified;
        self.note_id(Some(&head));
        match head.status {
            None if self.state == RunState::Running => Err(Fault::in_stream(body)),
            _ if head.is_running() => {
                self.silence = None;
                Err(Fault::Broken("the run has not ended".into()))
            }
            _ => {
                self.end(Some(&head));
                Ok(())
            }
        }
    }

    fn note_id(&mut self, head: Option<&RunHead>) {
        if let Some(id) = head.and_then(RunHead::id).filter(|_| self.state == RunState::Unidentified) {
            (self.id, self.state) = (Some(id.into()), RunState::Running);
        }
    }

    fn end(&mut self, head: Option<&RunHead>) {
        let is_cancelled = head.is_some_and(|head| head.status.as_deref() == Some("cancelled"));
        self.state = if is_cancelled { RunState::Cancelled } else { RunState::Ended };
    }

    /// An event could not be read, so only the whole response can make up for it.
    pub(super) fn stop_streaming(&mut self) {
        self.can_stream = false;
    }

    /// A connection has ended in `failure`. Gives it back if the run has been out of reach for too long.
    pub(super) fn disconnect(&mut self, failure: Failure) -> Result<(), Failure> {
        self.is_connected = false;
        self.wait = self.wait.max(failure.wait.unwrap_or_default());
        let is_first = self.silence.is_none();
        let (since, refusals) = self.silence.get_or_insert((Instant::now(), 0));
        *refusals += u32::from(failure.cause != Cause::Transient);
        // A run that is working can have a quiet stream, so only a poll shows that it is out of reach.
        let is_out_of_reach = !is_first && !self.needs_poll && since.elapsed() >= self.link.model.idle_timeout;
        if is_out_of_reach || *refusals >= MAX_REFUSALS { Err(failure) } else { Ok(()) }
    }

    /// Asks for the rest of the stream if that can work, and else for the run as a whole. Says whether it is a stream.
    pub(super) async fn connect(&mut self, timeouts: &mut Timeouts) -> Result<(Response<Body>, bool), Failure> {
        let id = self.id.clone().unwrap_or_default();
        loop {
            sleep(self.wait.min(timeouts.left())).await;
            self.wait = (self.wait * 3 / 2).clamp(FIRST_WAIT, LONGEST_WAIT);
            let is_stream = self.can_stream && !self.needs_poll;
            self.needs_poll = is_stream;
            let path = match is_stream {
                true => self.api.stream_path(&id, self.cursor.as_deref(), &self.parameters),
                false => self.api.poll_path(&id, &self.parameters),
            };
            let request = self.link.request(Method::GET, &path, RequestBody::default())?;
            match timeouts.wait(pin!(self.link.send(request))).await.and_then(|sent| sent) {
                Ok(response) => {
                    self.is_connected = true;
                    return Ok((response, is_stream));
                }
                Err(failure) if timeouts.left().is_zero() => return Err(failure),
                // "This response can no longer be streamed because it is more than 5 minutes old."
                Err(failure) if is_stream && failure.cause != Cause::Transient => self.can_stream = false,
                Err(failure) if matches!(failure.status, Some(404 | 410)) => {
                    self.state = RunState::Gone;
                    let (id, said) = (clip(&id, 200), failure.message);
                    return Err(Failure::broken(format!("the provider no longer has the run {id}: {said}")));
                }
                Err(failure) => self.disconnect(failure)?,
            }
        }
    }

    /// Cancels it if it is running, and gives its last state if the provider tells that.
    pub(super) async fn cancel(&mut self) -> Option<String> {
        let id = self.id.clone().filter(|_| self.state == RunState::Running)?;
        let cancelled = timeout(CANCEL_TIMEOUT, cancel(self.link, self.api, &id, &self.parameters)).await;
        match cancelled.unwrap_or_else(|_| Err(Failure::broken(format!("no answer came in {CANCEL_TIMEOUT:?}")))) {
            Ok(body) => {
                self.state = RunState::Cancelled;
                let head = serde_json::from_str(&body).ok().filter(has_ended)?;
                self.end(Some(&head));
                return Some(body);
            }
            Err(failure) if failure.status == Some(404) => self.state = RunState::Gone,
            Err(failure) => self.state = RunState::NotCancelled(self.link.redacted(failure).message),
        }
        None
    }
}

/// Nobody could ever read a run whose id is lost.
impl Drop for Run<'_> {
    fn drop(&mut self) {
        if self.state == RunState::Running
            && !self.is_stored
            && let (Some(id), Ok(runtime)) = (self.id.take(), tokio::runtime::Handle::try_current())
        {
            let (link, api) = (self.link.clone(), self.api);
            runtime.spawn(async move { timeout(CANCEL_TIMEOUT, cancel(&link, api, &id, &[])).await.map(drop) });
        }
    }
}

fn has_ended(head: &RunHead) -> bool {
    head.status.is_some() && !head.is_running()
}

/// Gives the run as the provider then has it.
async fn cancel(link: &Link, api: &BackgroundApi, id: &str, parameters: &[String]) -> Result<String, Failure> {
    let mut tries = 1;
    let refusal = loop {
        match fetch(link, Method::POST, &api.cancel_path(id)).await {
            Err(failure) if failure.cause == Cause::Transient && tries < CANCEL_TRIES => {
                sleep(FIRST_WAIT * tries).await
            }
            Err(failure) => break failure,
            cancelled => return cancelled,
        }
        tries += 1;
    };
    // A run that has ended cannot be cancelled.
    let body = fetch(link, Method::GET, &api.poll_path(id, parameters)).await.ok();
    body.filter(|body| serde_json::from_str(body).is_ok_and(|head| has_ended(&head))).ok_or(refusal)
}

async fn fetch(link: &Link, method: Method, path: &str) -> Result<String, Failure> {
    let mut request = link.request(method.clone(), path, RequestBody::default())?;
    // Google refuses a POST that does not state its length.
    request.headers_mut().extend((method == Method::POST).then(|| (http::header::CONTENT_LENGTH, 0.into())));
    let body = transport::collect(link.send(request).await?.into_body(), MAX_EVENT_BYTES).await?;
    Ok(String::from_utf8_lossy(&body.unwrap_or_default()).into())
}
