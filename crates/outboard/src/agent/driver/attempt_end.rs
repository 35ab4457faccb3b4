//! Stores the end of an attempt: whole, stopped by us, or failed.

use std::mem::take;

use super::{Driver, attempt::Attempt, background};
use crate::{
    agent::spans,
    cost::Cost,
    event::{AgentMessage, EventKind, MessageCompleted, Next, Problem, RequestCompleted, RequestFailed},
    history::{Record, Reply},
    json::Json,
    message::{BlockRole, Origin, Stop, Usage, measure_spans},
    model::{Failure, RunState},
    text::clip,
    wire::Family,
};

/// A failed attempt whose `model.request.failed` waits for the decision on what comes next.
pub(super) struct Broken {
    pub(super) failure: Failure,
    /// Why asking again could repeat what it did, such as that a hosted MCP call had begun.
    pub(super) bars_repeat: Option<&'static str>,
    /// Its background run goes on, and is billed when it ends.
    detached: bool,
    usage: Option<Usage>,
    cost: Option<Cost>,
    metered: u64,
}

impl Broken {
    pub(super) fn new(attempt: &mut Attempt<'_>, failure: Failure) -> Self {
        let failure = attempt.request.connection.link.redacted(failure);
        spans::record_failed_request(&attempt.span, failure.status);
        let (of_run, exchange) = (background::bars_repeat(attempt, &failure), &mut attempt.exchange);
        let detached = exchange.run_state() == Some(&RunState::Running);
        let (usage, cost) = if detached { (None, None) } else { exchange.partial_bill(&failure) };
        let has_acted = exchange.draft.hosted_calls.contains(&Family::MCP);
        let bars_repeat = of_run.or(has_acted.then_some("a hosted MCP call had begun"));
        Self { failure, bars_repeat, detached, usage, cost, metered: exchange.metered().max(exchange.metered_calls()) }
    }

    fn event(self, next: Next) -> EventKind {
        let Self { failure: Failure { status, message, request_id, .. }, detached, usage, cost, .. } = self;
        let request_id = request_id.map(Into::into);
        EventKind::RequestFailed(RequestFailed { status, message, request_id, next, detached, usage, cost }.into())
    }
}

impl Driver<'_> {
    pub(super) fn complete_attempt(&mut self, mut attempt: Attempt<'_>) {
        let (stop, stop_reason) =
            attempt.exchange.draft.stopped.take().expect("a response that was read whole has stopped");
        let ((usage, cost), number, request) = (attempt.exchange.bill(), attempt.number, attempt.request);
        let (message, reply) = self.reply(&mut attempt, stop);
        // Such a turn is left out from now on, so its repairs are of no use.
        if stop != Stop::Policy {
            self.keep_repairs(request);
        }
        let (replayed, mut draft) = (attempt.exchange.is_replayed(), attempt.exchange.draft);
        draft.unknown.sort_unstable();
        draft.unknown.dedup();
        if !draft.unknown.is_empty() {
            let kinds = draft.unknown.join(", ");
            let message = format!("the response has blocks of an unknown kind, which are kept: {kinds}");
            self.warn(Problem::ResultUnreadable, message, request.declared());
        }
        for reason in draft.dropped_reasoning {
            let message = format!("the provider left earlier reasoning out of the prompt: {}", clip(&reason, 100));
            self.notice(message.clone(), Problem::HistoryRepaired, message, Vec::new());
        }
        let waits =
            |id: &str| reply.blocks.iter().any(|block| matches!(&block.role, BlockRole::Hosted(own) if own == id));
        self.interrupt_hosted("the response ended without its result", |call| {
            call.request == Some(number) && !waits(&call.id)
        });

        spans::record_spending(&attempt.span, &usage, &cost);
        attempt.span.record("gen_ai.response.finish_reasons", &stop_reason);
        let (provider, model) = (reply.origin.provider.clone(), reply.origin.model.clone());
        let provider_metadata = draft.metadata.unwrap_or_else(Json::empty_object);
        let finish_reason = Some(reply.finish_reason());
        let trip =
            RequestCompleted { provider, model, stop_reason, finish_reason, replayed, usage, cost, provider_metadata };
        self.complete_parts(&reply, &message);
        self.journal.add(EventKind::AgentMessage(message), Some(number), None);
        self.journal.add(EventKind::RequestCompleted(trip.into()), Some(number), Some(Record::Reply(reply.into())));
    }

    /// Ends an attempt that we stopped, and keeps its text and the hosted calls that had finished.
    pub(super) fn stop_attempt(&mut self, mut attempt: Attempt<'_>, why: &str) {
        let broken = Broken::new(&mut attempt, Failure::broken(why));
        if attempt.request.output_request.is_some()
            || attempt.exchange.draft.text.is_empty() && attempt.finished_hosted.is_empty()
        {
            return self.fail(broken, Next::Stop, None);
        }
        let (message, reply) = self.reply(&mut attempt, Stop::Stopped);
        self.keep_repairs(attempt.request);
        self.interrupt_hosted(why, |_| true);
        self.complete_parts(&reply, &message);
        self.journal.add(EventKind::AgentMessage(message), Some(attempt.number), None);
        self.journal.add(broken.event(Next::Stop), Some(attempt.number), Some(Record::Reply(reply.into())));
    }

    /// Ends the attempt that is running, with its hosted calls. `given_up` names its model, if that is given up on.
    pub(super) fn fail(&mut self, broken: Broken, next: Next, given_up: Option<String>) {
        let (request, metered) = (self.journal.turn().attempt_number(), broken.metered);
        self.interrupt_hosted("its request failed", |call| call.request == request);
        self.show_parts(request, |parts| parts.withdraw_from(0));
        if let Some(proxy) = self.proxy.filter(|_| next != Next::Stop) {
            // What came together with the failure must not reach the client before the next attempt's words do.
            proxy.take_frames();
            self.journal.forget_deltas();
        }
        let record = given_up.map(|model| Record::GaveUp { model, metered });
        self.journal.add(broken.event(next), request, record.or((metered > 0).then_some(Record::Metered(metered))));
    }

    /// Ends the part events of a response that is about to be stored.
    fn complete_parts(&mut self, reply: &Reply, message: &AgentMessage) {
        if self.part_events.is_some() && !reply.asked.for_output {
            let turn = self.journal.turn();
            let (stored, request) = (reply.parts(&reply.layout, message, turn), turn.attempt_number());
            let Origin { provider, model, .. } = reply.origin.clone();
            let end = MessageCompleted {
                origin: Origin { provider, model, ..Origin::default() },
                finish_reason: reply.finish_reason(),
            };
            self.show_parts(request, |parts| parts.complete(stored, end));
        }
    }

    /// Takes what is stored of a response out of the attempt's draft.
    fn reply(&self, attempt: &mut Attempt<'_>, stop: Stop) -> (AgentMessage, Reply) {
        let (mut blocks, mut calls) =
            (take(&mut attempt.exchange.draft.blocks), take(&mut attempt.exchange.draft.calls));
        for block in &mut blocks {
            let own =
                if let BlockRole::Hosted(key) | BlockRole::Result(key) = &mut block.role { Some(key) } else { None };
            own.into_iter().chain(&mut block.parent).for_each(|key| *key = self.hosted_id(key, attempt));
        }
        for call in &mut calls {
            call.id = self.new_id(&call.id, attempt.number);
            call.name = attempt.request.terms.tool_set.own_name(&call.name).into();
        }
        if attempt.request.output_request.is_some() {
            calls.clear();
        }
        let (metered, Attempt { exchange, request, finished_hosted, layout, .. }) =
            (attempt.exchange.metered(), attempt);
        let draft = &mut exchange.draft;
        if let Some(ends) = draft.replaced_text.take() {
            layout.replace_text(ends);
        }
        // Sources need a text part to be in, even an empty one.
        if draft.text.is_empty() && !draft.sources.is_empty() {
            layout.extend_text(0);
        }
        let layout = take(layout).finish(&calls);
        let reply = Reply {
            origin: request.connection.link.origin.clone(),
            stop,
            blocks,
            calls,
            finished_hosted: take(finished_hosted),
            blocks_lack_hosted_calls: draft.blocks_lack_hosted_calls,
            files: take(&mut draft.files),
            container: draft.container.take(),
            final_text: draft.final_text,
            metered,
            context_tokens: draft.context_tokens,
            asked: request.asked.clone(),
            layout,
        };
        let (text, mut sources) = (take(&mut draft.text), take(&mut draft.sources));
        measure_spans(&text, &mut sources);
        (AgentMessage { text, sources, stopped: stop == Stop::Stopped }, reply)
    }
}
