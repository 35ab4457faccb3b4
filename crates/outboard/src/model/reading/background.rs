//! Reads a background run over as many connections as it takes. One decoder gets each of its events once.

use futures_util::{StreamExt, stream};

use super::{Reading, Shape, decode};
use crate::{
    json::mend_surrogates,
    model::{
        Failure, Link,
        run::{Run, RunState},
        timeouts::Timeouts,
    },
    provider::transport,
    wire::{Cause, Draft, Frames},
};

impl<'a> Reading<'a> {
    /// For a run that an earlier attempt started.
    pub(in crate::model) fn unconnected(link: &'a Link) -> Self {
        let (body, timeouts, decoder) = (stream::empty().boxed(), Timeouts::new(&link.model), link.wire().decoder());
        let shape = Shape::Plain(Vec::new());
        Self { link, body, timeouts, request_id: None, size: 0, unread: 0, shape, decoder, recorder: None }
    }

    /// Like [`read`](Self::read). It fails only if the run did, or has been given up.
    pub(super) async fn read_run(&mut self, run: &mut Run<'_>, draft: &mut Draft) -> Result<bool, Failure> {
        let read = if run.is_connected { self.read(Some(run), draft).await } else { self.reconnect(run).await };
        let failure = match read {
            Err(failure) if run.state == RunState::Running => failure,
            read => return read,
        };
        // A response that is over a size limit is the one failure of reading that is no use to try again.
        let is_too_large = run.is_connected && failure.cause == Cause::CannotServe && failure.body.is_none();
        let is_over_a_limit = is_too_large || self.timeouts.left().is_zero();
        let outcome = if run.is_connected && !is_over_a_limit { run.disconnect(failure) } else { Err(failure) };
        self.body = stream::empty().boxed();
        let Err(failure) = outcome else { return Ok(true) };
        // One that is only out of reach is left running, if a resume can find it.
        if is_over_a_limit || !run.is_stored {
            self.cancel(run, draft).await;
        }
        if draft.stopped.is_some() { Ok(false) } else { Err(failure) }
    }

    async fn reconnect(&mut self, run: &mut Run<'_>) -> Result<bool, Failure> {
        let (response, is_stream) = run.connect(&mut self.timeouts).await?;
        let is_stream = is_stream && transport::media_type(response.headers()) != "application/json";
        self.shape = if is_stream { self.new_stream() } else { Shape::Plain(Vec::new()) };
        // A recording would lack the rest.
        (self.body, self.size, self.unread, self.recorder) = (response.into_body(), 0, 0, None);
        Ok(true)
    }

    /// Cancels the run at the provider, and reads what it had done and used. It may turn out to be complete.
    pub(in crate::model) async fn cancel(&mut self, run: &mut Run<'_>, draft: &mut Draft) {
        let Some(body) = run.cancel().await else { return };
        (self.shape, self.recorder) = (self.new_stream(), None);
        // The decoder fails on a run that was cancelled, once it has read it.
        let _ = decode(&mut *self.decoder, self.link, None, None, &mend_surrogates(&body), draft);
    }

    fn new_stream(&self) -> Shape {
        Shape::Stream(Frames::new(self.link.wire().traits().framing))
    }
}
