//! Runs one attempt: sends its request, logs the response as it comes, and stops it on a cancel or at the budget.

use std::{collections::HashMap, pin::pin};

use tracing::{Instrument, Span};

use super::{
    CANCELLED, Driver, Halt, attempt::Attempt, attempt_end::Broken, background::WAIT_FOR_ID, request::Request,
};
use crate::{
    agent::{Candidate, limits::Meter, spans},
    cost::Usd,
    error::Error,
    event::{EventKind, Next, RequestReserved, RequestStarted},
    history::Record,
    json::RequestBody,
    message::{Page, Source},
    model::{Exchange, Failure, RunState},
    wire::{Markers, Setting},
};

/// Why a response was not read to its end.
enum Interruption {
    Failed(Failure),
    /// By a cancel, the budget or the store.
    Stopped(Halt),
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Self::Stopped(Halt::Store(error))
    }
}

impl Driver<'_> {
    /// The outer error ends the turn.
    pub(super) async fn attempt(&mut self, request: &mut Request<'_>) -> Result<Result<(), Broken>, Halt> {
        self.drop_other_run(request).await;
        let number = self.journal.history().requests + 1;
        let span = spans::request(&request.candidate.model, number);
        self.run_attempt(number, span.clone(), request).instrument(span).await
    }

    async fn run_attempt(
        &mut self,
        number: u64,
        span: Span,
        request: &mut Request<'_>,
    ) -> Result<Result<(), Broken>, Halt> {
        if let Some(proxy) = self.proxy {
            proxy.set_sent(false);
            proxy.set_refusal(None);
        }
        let mut uploads = Vec::new();
        let uploaded = self.cancellation.run_until_cancelled(self.upload(request, &mut uploads)).await;
        let uploaded = uploaded.ok_or(Halt::Cancelled)?;

        let origin = &request.connection.link.origin;
        let (provider, model) = (origin.provider.clone(), origin.model.clone());
        let for_output = request.output_request.is_some();
        let started = RequestStarted { provider, model: model.clone(), for_output, for_summary: false };
        let uploads = (!uploads.is_empty()).then_some(Record::Uploads(uploads));
        self.journal.add(EventKind::RequestStarted(started), Some(number), uploads);
        let encoded = uploaded.and_then(|()| Ok(self.encode(request)?));
        self.journal.turn().run.iter().for_each(|run| request.asked = run.asked.clone());

        let previous = self.journal.turn().steps_in_history().next_back().and_then(|step| step.trip.as_ref());
        let previous = previous.map(|trip| trip.provider_metadata.clone());
        let (tool_set, streams_citations) = (request.terms.tool_set.clone(), self.part_events.is_some());
        let setting = Setting {
            request: number,
            model,
            tool_set,
            previous,
            streams_citations,
            is_forwarded: self.is_forwarded(),
        };
        let exchange = Exchange::new(&request.connection.link, request.candidate.rates(), setting);
        let mut meter = request.budget.as_ref().map(Meter::new);
        // A background run goes on while nobody watches it.
        let is_unwatched = !request.candidate.model.streaming || request.connection.link.background.is_some();
        let reserved = meter.as_mut().and_then(|meter| match request.output_cap.tokens {
            Some(cap) if is_unwatched => Some(meter.reserve_all(cap)),
            _ => meter.reserve(),
        });
        let (hosted, finished_hosted, layout, is_attached) = Default::default();
        let markers = self.markers(request);
        let mut attempt =
            Attempt { number, span, request, exchange, hosted, finished_hosted, layout, meter, markers, is_attached };
        self.prepare_run(&mut attempt);
        self.reserve(reserved, number);
        self.journal.commit().await?;

        let unsent = |failure| Failure { may_have_run: false, ..failure };
        if self.cancellation.is_cancelled() && !attempt.is_attached {
            self.fail(Broken::new(&mut attempt, unsent(Failure::broken(CANCELLED))), Next::Stop, None);
            return Err(Halt::Cancelled);
        }
        let read = match encoded {
            Ok(encoded) => self.read(encoded, &mut attempt).await,
            Err(failure) => Err(Interruption::Failed(unsent(failure))),
        };
        self.report_uncancelled_run(&attempt);
        if !matches!(read, Err(Interruption::Failed(_))) {
            self.finish_markers(&mut attempt);
        }
        match read {
            Ok(()) => self.complete_attempt(attempt),
            Err(Interruption::Failed(failure)) => return Ok(Err(Broken::new(&mut attempt, failure))),
            Err(Interruption::Stopped(halt @ Halt::Store(_))) => return Err(halt),
            Err(Interruption::Stopped(halt)) => {
                self.stop_attempt(attempt, if let Halt::Limit(reason) = &halt { reason } else { CANCELLED });
                return Err(halt);
            }
        }
        Ok(Ok(()))
    }

    async fn read(
        &mut self,
        encoded: http::Request<RequestBody>,
        attempt: &mut Attempt<'_>,
    ) -> Result<(), Interruption> {
        let mut cancel = pin!(self.cancellation.clone().cancelled_owned());
        let cancellation = self.cancellation.clone();
        let mut late_cancel = pin!(async {
            cancellation.cancelled().await;
            tokio::time::sleep(WAIT_FOR_ID).await;
        });
        let awaits_id = |attempt: &Attempt<'_>| attempt.exchange.run_state() == Some(&RunState::Unidentified);
        if !attempt.is_attached {
            let awaits_id = awaits_id(attempt);
            tokio::select! {
                biased;
                () = &mut cancel, if !awaits_id => return Err(Interruption::Stopped(Halt::Cancelled)),
                () = &mut late_cancel, if awaits_id => return Err(Interruption::Stopped(Halt::Cancelled)),
                sent = attempt.exchange.send(encoded) => sent.map_err(Interruption::Failed)?,
            }
        }
        if attempt.exchange.is_replayed() {
            attempt.meter = None;
        }
        let halt = loop {
            let awaits_id = awaits_id(attempt);
            let has_more = tokio::select! {
                biased;
                () = &mut cancel, if !awaits_id => break Halt::Cancelled,
                () = &mut late_cancel, if awaits_id => break Halt::Cancelled,
                has_more = attempt.exchange.advance() => has_more,
            };
            self.log_run(attempt);
            self.emit_pieces(attempt);
            if matches!(has_more, Ok(false)) {
                return Ok(());
            }
            self.reserve(attempt.meter.as_mut().and_then(Meter::reserve), attempt.number);
            has_more.map_err(Interruption::Failed)?;
            if let Some(meter) = attempt.meter.as_mut().filter(|meter| meter.is_over_budget())
                && !self.top_up(meter).await
            {
                break Halt::Limit(self.agent.0.limits.cost_reached(self.journal.turn()));
            }
            self.commit_run(attempt).await?;
        };
        attempt.exchange.cancel_run().await;
        let is_complete = attempt.exchange.stop();
        self.emit_pieces(attempt);
        if is_complete { Ok(()) } else { Err(Interruption::Stopped(halt)) }
    }

    fn emit_pieces(&mut self, attempt: &mut Attempt<'_>) {
        attempt.meter.iter_mut().for_each(|meter| meter.count(&attempt.exchange.draft));
        attempt.markers.iter_mut().for_each(|markers| markers.edit_pieces(&mut attempt.exchange.draft));
        let mut pieces = std::mem::take(&mut attempt.exchange.draft.pieces);
        pieces.drain(..).for_each(|piece| self.emit(piece, attempt));
        attempt.exchange.draft.pieces = pieces;
        self.proxy.iter().for_each(|proxy| proxy.add_frames(&mut attempt.exchange.draft.frames));
    }

    /// `None` unless the model was sent results to cite by number. A typed answer is JSON, and stays as it is.
    fn markers(&self, request: &Request<'_>) -> Option<Markers> {
        let results = request.selection.turns(self.journal.history()).flat_map(|turn| turn.numbered_results());
        let source = |page: &Page| Source { url: page.url.clone(), title: page.title.clone(), ..Source::default() };
        let results: HashMap<_, _> = results.map(|(number, page)| (number, source(page))).collect();
        let Candidate { spec, model, .. } = request.candidate;
        let has_numbers = !results.is_empty() && !request.asked.typed && !spec.wire.cites_results(model.name());
        has_numbers.then(|| Markers::new(results))
    }

    /// Shows the text that was held back in case it was a marker, and takes the markers out of the answer.
    fn finish_markers(&mut self, attempt: &mut Attempt<'_>) {
        if let Some(markers) = attempt.markers.take() {
            markers.finish(&mut attempt.exchange.draft);
            std::mem::take(&mut attempt.exchange.draft.pieces).into_iter().for_each(|piece| self.emit(piece, attempt));
        }
    }

    /// The reservation is in the log, so that it counts after a crash too.
    fn reserve(&mut self, usd: Option<Usd>, request: u64) {
        if let Some(usd) = usd {
            self.journal.add(EventKind::RequestReserved(RequestReserved { usd }), Some(request), None);
        }
    }
}
