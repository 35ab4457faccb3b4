//! Streams one turn to a browser, from whichever replica runs it, until it has ended or waits.

use std::convert::Infallible;
use std::mem::replace;
use std::sync::Arc;
use std::time::Duration;

use axum::response::sse::{self, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures_util::{Stream, StreamExt, stream};
use outboard::Event;
use outboard_gateway::browser::{Answer, Writer};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::stored::FileUrls;
use super::thread::Thread;
use crate::app::App;
use crate::database::Job;
use crate::live::{Frame, Reader};
use crate::log::place_of;
use crate::problem::{Problem, Result};

/// No signal says that a job has closed, so the inbox is looked at this often while that is all that can happen.
const INBOX_INTERVAL: Duration = Duration::from_millis(200);

/// Which turn to follow.
#[derive(Clone, Copy)]
pub(super) enum Target {
    Turn(u64),
    /// The one that the message at this place in the inbox begins.
    Message(i64),
}

pub(super) struct Follower {
    app: Arc<App>,
    session: String,
    target: Target,
    reader: Reader,
    writer: Box<dyn Writer>,
    urls: FileUrls,
    /// `None` until the turn has begun.
    answer: Option<Answer>,
    /// The `seq` of the last event that was taken in.
    cursor: u64,
    /// A later turn has begun, so this one cannot go on.
    is_superseded: bool,
    has_written: bool,
    is_done: bool,
    _slot: OwnedSemaphorePermit,
}

impl Follower {
    pub(super) fn new(
        app: Arc<App>,
        thread: &Thread,
        target: Target,
        writer: impl Writer + 'static,
        urls: FileUrls,
        slot: OwnedSemaphorePermit,
    ) -> Follower {
        let session = thread.info.id.to_string();
        let mut follower = Follower {
            reader: Reader::new(app.live.clone(), app.store.clone(), session.clone(), thread.info.last_seq),
            app,
            session,
            target,
            writer: Box::new(writer),
            urls,
            answer: if let Target::Turn(turn) = target { Some(Answer::new(turn)) } else { None },
            cursor: 0,
            is_superseded: false,
            has_written: false,
            is_done: false,
            _slot: slot,
        };
        thread.log.events().iter().for_each(|event| follower.take_in(event));
        follower
    }

    pub(super) fn respond(mut self) -> Response {
        let opening = stream::iter(self.writer.open());
        let rest = stream::unfold(self, async |mut follower| Some((stream::iter(follower.next().await?), follower)));
        events(opening.chain(rest.flatten()))
    }

    async fn next(&mut self) -> Option<Vec<String>> {
        if self.is_done {
            return None;
        }
        Some(self.advance().await.unwrap_or_else(|problem| {
            self.is_done = true;
            self.writer.fail("disconnected", problem.detail())
        }))
    }

    async fn advance(&mut self) -> Result<Vec<String>> {
        let is_connected = !replace(&mut self.has_written, true) || self.read().await;
        self.is_done = self.is_at_rest() && self.stays_at_rest().await?;
        if !is_connected && !self.is_done {
            return Err(Problem::conflict("the stream broke off, but the turn goes on: resume it"));
        }
        let Some(answer) = &mut self.answer else {
            let failed = "the turn could not start: see the server's log";
            return Ok(if self.is_done { self.writer.fail("not_started", failed) } else { Vec::new() });
        };
        // A turn's files are copied between its last event and the close of its job.
        if self.is_done || !answer.has_ended() {
            self.urls.add_to(&self.app, &self.session, answer).await?;
        }
        Ok(if self.is_done { self.writer.finish(answer) } else { self.writer.write(answer) })
    }

    /// Takes in the next frame. False if the replica stops or the client has fallen too far behind.
    async fn read(&mut self) -> bool {
        let frame = match self.is_at_rest() {
            true => timeout(INBOX_INTERVAL, self.reader.next()).await.unwrap_or(Some(Frame::KeepAlive)),
            false => self.reader.next().await,
        };
        match frame {
            Some(Frame::Stored { json, .. }) => {
                serde_json::from_str(&json).iter().for_each(|event| self.take_in(event))
            }
            Some(Frame::Delta(delta)) => self.answer.iter_mut().for_each(|answer| delta.add_to(answer)),
            Some(Frame::KeepAlive) => {}
            None => return false,
        }
        true
    }

    fn take_in(&mut self, event: &Event) {
        let Some(seq) = event.seq.filter(|seq| *seq > self.cursor) else { return };
        self.cursor = seq;
        if matches!(self.target, Target::Message(place) if place_of(event) == Some(place)) {
            self.answer = Some(Answer::new(event.turn));
        }
        if let Some(answer) = &mut self.answer {
            answer.push(event);
            self.is_superseded |= event.turn > answer.turn();
        }
    }

    /// Whether the turn has ended or has not begun, as far as the events so far say.
    fn is_at_rest(&self) -> bool {
        self.answer.as_ref().is_none_or(Answer::has_ended)
    }

    /// Whether no job is left that could begin or continue the turn.
    async fn stays_at_rest(&mut self) -> Result<bool> {
        if self.is_superseded {
            return Ok(true);
        }
        let open = self.app.database.open_jobs(&self.session).await?;
        let has_work = match (self.target, &self.answer) {
            (Target::Message(place), None) => open.iter().any(|job| job.place == place),
            _ => Job::next(&open).is_some(),
        };
        if has_work {
            return Ok(false);
        }
        // The log is read after the inbox, so that a closed job's events are there.
        self.app.store.events(&self.session, self.cursor).await?.iter().for_each(|event| self.take_in(event));
        Ok(self.is_at_rest())
    }
}

/// A response with one event for each string, and a comment in each silence of 15 seconds.
pub(super) fn events(data: impl Stream<Item = String> + Send + 'static) -> Response {
    // The first comment makes proxies pass the response on while the turn is still quiet.
    let events =
        stream::iter([sse::Event::DEFAULT_KEEP_ALIVE]).chain(data.map(|data| sse::Event::default().data(data)));
    ([("x-accel-buffering", "no")], Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::new()))
        .into_response()
}
