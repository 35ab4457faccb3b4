//! Feeds a response's bytes to its wire's decoder.

mod background;

use std::{pin::pin, time::Duration};

use futures_util::TryStreamExt;
use http::Request;
use serde::de::IgnoredAny;

use super::{
    Failure, Link, failure,
    middleware::{self, Delivery, Recorder},
    run::Run,
    timeouts::Timeouts,
};
use crate::{
    json::{RequestBody, mend_surrogates},
    message::Stop,
    provider::transport::{self, Body},
    wire::{Decoder, Draft, Fault, Frame, Frames, Framing, MAX_EVENT_BYTES},
};

/// The most that a stream may hold in all. A plain response may be as large as one event.
const MAX_STREAM_BYTES: usize = 256 << 20;

/// A response that has begun.
pub(super) struct Reading<'a> {
    link: &'a Link,
    body: Body,
    timeouts: Timeouts,
    request_id: Option<Box<str>>,
    size: usize,
    /// The bytes since the last line ended. They belong to an event that is not whole yet.
    unread: usize,
    shape: Shape,
    decoder: Box<dyn Decoder>,
    recorder: Option<Recorder>,
}

enum Shape {
    Stream(Frames),
    Plain(Vec<u8>),
}

impl<'a> Reading<'a> {
    /// Sends `request`, and waits for the head of its response.
    pub(super) async fn open(link: &'a Link, request: Request<RequestBody>) -> Result<(Self, Delivery), Failure> {
        let mut timeouts = Timeouts::new(&link.model);
        // A response that is not streamed is silent until it is whole.
        if !link.model.streaming {
            timeouts.set_idle_timeout(Duration::MAX);
        }
        let (response, delivery) = timeouts.wait(pin!(middleware::send(link, request))).await??;
        timeouts.set_idle_timeout(link.model.idle_timeout);
        let framing = link.wire().traits().framing;
        // Compatible servers and gateways do not always answer in the form that was asked for.
        let is_stream = match (framing, transport::media_type(response.headers())) {
            (Framing::ServerSentEvents, "text/event-stream") => true,
            (Framing::ServerSentEvents, "application/json") => false,
            _ => link.model.streaming,
        };
        let shape = if is_stream { Shape::Stream(Frames::new(framing)) } else { Shape::Plain(Vec::new()) };
        let (request_id, decoder) = (failure::request_id(response.headers()), link.wire().decoder());
        let (body, recorder) = response.into_body();
        Ok((Self { link, body, timeouts, request_id, size: 0, unread: 0, shape, decoder, recorder }, delivery))
    }

    /// Reads the next chunk into `draft`, and says whether there may be more. After `false` the draft is complete.
    pub(super) async fn advance(&mut self, run: Option<&mut Run<'_>>, draft: &mut Draft) -> Result<bool, Failure> {
        let read = match run {
            Some(run) => Box::pin(self.read_run(run, draft)).await,
            None => self.read(None, draft).await,
        };
        read.map_err(|failure| {
            self.decoder.break_off(draft);
            draft.unread_bytes = self.unread;
            Failure { request_id: self.request_id.take(), ..failure }
        })
    }

    /// Reads no further, and says whether the response was complete all the same.
    pub(super) fn stop(mut self, draft: &mut Draft) -> bool {
        let is_complete = draft.stopped.is_some() && self.finish(None, draft).is_ok();
        if !is_complete {
            self.decoder.break_off(draft);
        }
        is_complete
    }

    async fn read(&mut self, run: Option<&mut Run<'_>>, draft: &mut Draft) -> Result<bool, Failure> {
        let chunk = match self.timeouts.wait(self.body.try_next()).await {
            Ok(Ok(chunk)) => chunk,
            // What follows the closing event does not matter, and the response is paid for.
            _ if draft.stopped.is_some() => None,
            Ok(Err(error)) => return Err(Failure::broken(format!("the response broke off: {error}"))),
            Err(timed_out) => return Err(timed_out),
        };
        let has_more = chunk.is_some();
        let read = match chunk {
            Some(chunk) => self.push(&chunk, run, draft),
            None => self.finish(run, draft),
        };
        read.map(|()| has_more).map_err(|fault| Failure::of(fault, self.link.wire()))
    }

    fn push(&mut self, chunk: &[u8], mut run: Option<&mut Run<'_>>, draft: &mut Draft) -> Result<(), Fault> {
        self.size += chunk.len();
        self.unread = memchr::memrchr(b'\n', chunk).map_or(self.unread + chunk.len(), |at| chunk.len() - at - 1);
        let limit = if matches!(self.shape, Shape::Stream(_)) { MAX_STREAM_BYTES } else { MAX_EVENT_BYTES };
        if self.size > limit {
            return Err(Fault::Oversized(format!("the response is larger than the limit of {} MiB", limit >> 20)));
        }
        self.recorder.iter_mut().for_each(|recorder| recorder.push(chunk));
        match &mut self.shape {
            Shape::Stream(frames) => frames.push(chunk, |name, data| {
                decode(&mut *self.decoder, self.link, run.as_deref_mut(), Some(name), data, draft)
            })?,
            Shape::Plain(bytes) => bytes.extend_from_slice(chunk),
        }
        Ok(())
    }

    fn finish(&mut self, mut run: Option<&mut Run<'_>>, draft: &mut Draft) -> Result<(), Fault> {
        let cut = || Fault::Broken("the response ended before it was complete".into());
        match &mut self.shape {
            Shape::Stream(frames) => {
                match frames.finish(|name, data| {
                    // The last event lacks its end, so it may be only the start of one, which must not be passed on.
                    if (draft.setting.is_forwarded || run.is_some()) && data != "[DONE]" {
                        serde_json::from_str::<IgnoredAny>(data)?;
                    }
                    decode(&mut *self.decoder, self.link, run.as_deref_mut(), Some(name), data, draft)
                }) {
                    Err(Fault::Broken(_)) if draft.stopped.is_none() => return Err(cut()),
                    Err(Fault::Broken(_)) => {}
                    finished => finished?,
                }
            }
            Shape::Plain(bytes) => {
                let body = String::from_utf8_lossy(bytes);
                decode(&mut *self.decoder, self.link, run, None, &mend_surrogates(&body), draft)?
            }
        }
        tolerate(self.decoder.end(draft), draft)?;
        if draft.setting.is_forwarded && draft.stopped.is_none() && matches!(self.shape, Shape::Plain(_)) {
            draft.stop(Stop::End, "unknown");
        }
        let (stop, _) = draft.stopped.as_ref().ok_or_else(cut)?;
        if let Some(recorder) = self.recorder.take().filter(|_| !stop.is_cut_short()) {
            recorder.finish(self.link);
        }
        Ok(())
    }
}

/// Reads one event of a stream, or with no `name` a whole body.
fn decode(
    decoder: &mut dyn Decoder,
    link: &Link,
    mut run: Option<&mut Run<'_>>,
    name: Option<&str>,
    data: &str,
    draft: &mut Draft,
) -> Result<(), Fault> {
    let is_new = match run.as_deref_mut() {
        Some(run) if name.is_none() => run.note_body(data).map(|()| true)?,
        Some(run) if data != "[DONE]" => run.note_event(data)?,
        _ => true,
    };
    if !is_new {
        return Ok(());
    }
    let decoded = match name {
        Some(name) => decoder.event(name, data, draft),
        None => decoder.plain(data, draft),
    };
    run.filter(|_| decoded.is_err()).into_iter().for_each(Run::stop_streaming);
    if draft.setting.is_forwarded {
        if decoded.is_err() {
            serde_json::from_str::<IgnoredAny>(data)?;
        }
        let may_quote_secret = decoded.is_err() || !link.body_secrets.is_empty();
        let data = if may_quote_secret { link.hide(data) } else { data.into() };
        draft.frames.push(Frame { name: name.map(Into::into), data });
    }
    tolerate(decoded, draft)
}

/// A response that is passed on may hold what this release cannot read. Only its bill is then in doubt.
fn tolerate(decoded: Result<(), Fault>, draft: &mut Draft) -> Result<(), Fault> {
    const UNREAD: &str = "a part of the response that could not be read";
    match decoded {
        Err(Fault::Broken(_)) if draft.setting.is_forwarded => {
            if !draft.uncounted.iter().any(|what| what == UNREAD) {
                draft.uncounted.push(UNREAD.into());
            }
            Ok(())
        }
        decoded => decoded,
    }
}
