//! One HTTP attempt: sends the request, reports the response as it comes, and stores it once it is whole.

use std::{borrow::Cow, pin::pin};

use tracing::{Instrument, Span};

use super::{Driver, pieces::Begun, request::Request};
use crate::{
    Cost, EventKind, Json, Result, Usage,
    agent::spans,
    conversation::{Role, Rope, Stop, clip},
    cost::{Bill, Tariff},
    event::{AgentMessage, Next, Problem, RequestCompleted, RequestFailed, RequestStarted},
    model::Failure,
    session::{Record, Reply},
    wire::{Declared, Draft, Family, Setting},
};

/// How a partial cost names an attempt that may have been billed.
pub(super) const BROKEN_OFF: &str = "an attempt that broke off";

/// A failed attempt whose `model.request.failed` waits for the decision on what comes next.
pub(super) struct Broken {
    pub(super) failure: Failure,
    /// A hosted MCP call had begun, so asking again could repeat what it did.
    pub(super) has_acted: bool,
    usage: Option<Usage>,
    cost: Option<Cost>,
    metered: u64,
}

pub(super) struct Attempt<'r> {
    pub(super) number: u64,
    span: Span,
    pub(super) draft: Draft,
    tariff: Tariff,
    pub(super) request: &'r Request<'r>,
    /// The hosted calls that began in it.
    pub(super) hosted: Vec<Begun>,
    /// The hosted calls whose results it brought.
    pub(super) work: Vec<String>,
}

impl Driver<'_> {
    /// The outer error is the store's.
    pub(super) async fn attempt(&mut self, request: &mut Request<'_>) -> Result<Result<(), Broken>> {
        let number = self.journal.state().requests + 1;
        let span = spans::request(&request.rung.model, number);
        self.exchange(number, span.clone(), request).instrument(span).await
    }

    async fn exchange(&mut self, number: u64, span: Span, request: &mut Request<'_>) -> Result<Result<(), Broken>> {
        let mut uploads = Vec::new();
        let uploaded = self.cancellation.run_until_cancelled(self.upload(request, &mut uploads)).await;
        let unsent =
            uploaded.map_or_else(|| Some(cancelled()), Result::err).map(|it| Failure { may_have_run: false, ..it });

        let origin = &request.connection.link.origin;
        let (provider, model) = (origin.provider.clone(), origin.model.clone());
        let started = RequestStarted { provider, model: model.clone(), for_output: request.aside.is_some() };
        let uploads = (!uploads.is_empty()).then_some(Record::Uploads(uploads));
        self.journal.add(EventKind::RequestStarted(started), Some(number), uploads);
        let encoded = match unsent {
            None => self.encode(request).map_err(Failure::from),
            Some(failure) => Err(failure),
        };
        self.journal.commit().await?;

        let previous = self.journal.turn().spoken().next_back().map(|step| step.trip.provider_metadata.clone());
        let draft = Draft::new(Setting { request: number, model, offer: request.terms.offer.clone(), previous });
        let tariff = request.rung.tariff();
        let mut attempt = Attempt { number, span, draft, tariff, request, hosted: Vec::new(), work: Vec::new() };
        let read = match encoded {
            Ok(encoded) => self.read(encoded, &mut attempt).await?,
            Err(failure) => Err(failure),
        };
        Ok(match (read, attempt.draft.stopped.take()) {
            (Ok(()), Some((stop, reason))) => {
                self.store(attempt, stop, reason);
                Ok(())
            }
            (read, _) => Err(attempt.broken(read.err().unwrap_or_else(cancelled))),
        })
    }

    async fn read(&mut self, encoded: http::Request<Rope>, attempt: &mut Attempt<'_>) -> Result<Result<(), Failure>> {
        let mut cancel = pin!(self.cancellation.clone().cancelled_owned());
        let opened = tokio::select! {
            biased;
            () = &mut cancel => Err(cancelled()),
            opened = attempt.request.connection.link.open(encoded) => opened,
        };
        let mut reading = match opened {
            Ok(reading) => reading,
            Err(failure) => return Ok(Err(failure)),
        };
        loop {
            let has_more = tokio::select! {
                biased;
                () = &mut cancel => Err(cancelled()),
                has_more = reading.advance(&mut attempt.draft) => has_more,
            };
            let mut pieces = std::mem::take(&mut attempt.draft.pieces);
            pieces.drain(..).for_each(|piece| self.tell(piece, attempt));
            attempt.draft.pieces = pieces;
            match has_more {
                Ok(true) => self.journal.commit().await?,
                ended => return Ok(ended.map(drop)),
            }
        }
    }

    fn store(&mut self, mut attempt: Attempt<'_>, stop: Stop, stop_reason: String) {
        let mut blocks = std::mem::take(&mut attempt.draft.blocks);
        for block in &mut blocks {
            let own = if let Role::Hosted(key) | Role::Result(key) = &mut block.role { Some(key) } else { None };
            own.into_iter().chain(&mut block.parent).for_each(|key| *key = self.hosted_id(key, &attempt));
        }
        let (cost, metered) = (attempt.price(), attempt.metered());
        let Attempt { number, span, draft, request, work, .. } = attempt;
        let Draft { text, sources, mut calls, files, container, usage, metadata, mut unknown, .. } = draft;
        let Draft { context_tokens, withholds_work, final_text, .. } = draft;
        calls.iter_mut().for_each(|call| call.id = self.new_id(&call.id, number));
        if request.aside.is_some() {
            calls.clear();
        }

        unknown.sort_unstable();
        unknown.dedup();
        if !unknown.is_empty() {
            let message = format!("the response has blocks of an unknown kind, which are kept: {}", unknown.join(", "));
            self.report(Problem::ResultUnreadable, message, request.declared(), false, None);
        }
        for reason in draft.dropped_reasoning {
            let message = format!("the provider left earlier reasoning out of the prompt: {}", clip(&reason, 100));
            self.notice(message.clone(), Problem::HistoryRepaired, message, Vec::new());
        }
        let waits = |id: &str| blocks.iter().any(|block| matches!(&block.role, Role::Hosted(own) if own == id));
        self.interrupt_hosted("the response ended without its result", |call| {
            call.request == Some(number) && !waits(&call.id)
        });

        spans::record_spending(&span, &usage, &cost);
        span.record("gen_ai.response.finish_reasons", &stop_reason);
        let (origin, asked) = (request.connection.link.origin.clone(), request.asked.clone());
        let (provider, model) = (origin.provider.clone(), origin.model.clone());
        let provider_metadata = metadata.unwrap_or_else(Json::empty_object);
        let trip = RequestCompleted { provider, model, stop_reason, usage, cost, provider_metadata };
        let reply = Reply {
            origin,
            stop,
            blocks,
            calls,
            work,
            withholds_work,
            files,
            container,
            final_text,
            metered,
            context_tokens,
            asked,
        };
        self.journal.add(EventKind::AgentMessage(AgentMessage { text, sources, stopped: false }), Some(number), None);
        self.journal.add(EventKind::RequestCompleted(trip.into()), Some(number), Some(Record::Reply(reply.into())));
    }

    /// Ends the attempt that is running, with its hosted calls.
    pub(super) fn fail(&mut self, Broken { failure, usage, cost, metered, .. }: Broken, next: Next) {
        let request = self.journal.turn().attempt;
        self.interrupt_hosted("its request failed", |call| call.request == request);
        let Failure { status, message, request_id, .. } = failure;
        let failed = RequestFailed { status, message, request_id, next, usage, cost };
        self.journal.add(
            EventKind::RequestFailed(failed.into()),
            request,
            (metered > 0).then_some(Record::Metered(metered)),
        );
    }
}

impl Attempt<'_> {
    /// The prices of the model that answered, if it is another than was asked for and they are known.
    pub(super) fn tariff(&self) -> Cow<'_, Tariff> {
        let served = self.draft.model();
        let other = (served != self.request.rung.model.name()).then(|| self.tariff.for_model(served));
        other.filter(Tariff::is_priced).map_or(Cow::Borrowed(&self.tariff), Cow::Owned)
    }

    fn price(&self) -> Cost {
        let Draft { usage, stated_cost, fees, context_tokens, uncounted, bill_details, .. } = &self.draft;
        // A bill that lists its model calls names the model of each.
        let tariff = if bill_details.calls.is_empty() { self.tariff() } else { Cow::Borrowed(&self.tariff) };
        tariff.price(&Bill {
            usage,
            stated: *stated_cost,
            kinds: fees,
            context_tokens: *context_tokens,
            missing: uncounted,
            details: bill_details,
        })
    }

    /// The uses that count towards `maxServerToolRequests`: those that were billed, else those that were seen.
    fn metered(&self) -> u64 {
        let family = |name: &str| {
            let entry: Option<&Declared> = self.draft.offer().entries.iter().find(|entry| entry.name == name);
            entry.map_or_else(|| Family::of(name), |entry| entry.family)
        };
        let billed = self.draft.usage.server_tool_requests.iter().filter(|(name, _)| family(name).is_metered());
        billed.map(|(_, uses)| *uses).reduce(u64::saturating_add).unwrap_or_else(|| self.seen())
    }

    fn seen(&self) -> u64 {
        self.hosted.iter().filter(|begun| begun.family.is_metered()).count() as u64
    }

    fn broken(self, failure: Failure) -> Broken {
        let failure = self.request.connection.link.redacted(failure);
        self.span.record("error.type", failure.status.map_or_else(|| "broken".into(), |status| status.to_string()));
        let usage = Some(self.draft.usage.clone()).filter(|usage| !usage.is_empty());
        let has_output = usage.is_some() || !self.hosted.is_empty() || !self.draft.text.is_empty();
        let known = usage.as_ref().map(|_| self.price());
        let cost =
            (failure.may_have_run || has_output).then(|| known.into_iter().chain([Cost::unknown(BROKEN_OFF)]).sum());
        let has_acted = self.hosted.iter().any(|begun| begun.family == Family::MCP);
        Broken { failure, has_acted, usage, cost, metered: self.metered().max(self.seen()) }
    }
}

fn cancelled() -> Failure {
    Failure::broken("the turn was cancelled")
}
