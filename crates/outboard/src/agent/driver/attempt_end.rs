//! Stores the end of an attempt: whole, stopped by us, or failed.

use std::mem::take;

use super::{Driver, attempt::Attempt};
use crate::{
    agent::spans,
    cost::Cost,
    event::{AgentMessage, EventKind, Next, Problem, RequestCompleted, RequestFailed},
    history::{Record, Reply},
    json::Json,
    message::{BlockRole, Stop, Usage},
    model::Failure,
    text::clip,
    wire::Family,
};

/// A failed attempt whose `model.request.failed` waits for the decision on what comes next.
pub(super) struct Broken {
    pub(super) failure: Failure,
    /// A hosted MCP call had begun, so asking again could repeat what it did.
    pub(super) has_acted: bool,
    usage: Option<Usage>,
    cost: Option<Cost>,
    metered: u64,
}

impl Broken {
    pub(super) fn new(attempt: &mut Attempt<'_>, failure: Failure) -> Self {
        // Most providers count hosted calls only at the end of a response, but bill each one that ran.
        for (provider_tool, (fee, uses)) in take(&mut attempt.finished) {
            let counted = attempt.draft.usage.server_tool_requests.entry(provider_tool.clone()).or_default();
            *counted = uses.max(*counted);
            attempt.draft.fees.entry(provider_tool).or_insert(fee);
        }
        let failure = attempt.request.connection.link.redacted(failure);
        attempt.span.record("error.type", failure.status.map_or_else(|| "broken".into(), |status| status.to_string()));
        let usage = Some(attempt.draft.usage.clone()).filter(|usage| !usage.is_empty());
        let has_output = usage.is_some() || !attempt.hosted.is_empty() || !attempt.draft.text.is_empty();
        let known = usage.as_ref().map(|_| attempt.price());
        let cost = (failure.may_have_run || has_output)
            .then(|| known.into_iter().chain([Cost::unknown(RequestFailed::BROKEN_OFF)]).sum());
        let has_acted = attempt.hosted.iter().any(|begun| begun.family == Family::MCP);
        Self { failure, has_acted, usage, cost, metered: attempt.metered().max(attempt.seen()) }
    }

    fn event(self, next: Next) -> EventKind {
        let Self { failure: Failure { status, message, request_id, .. }, usage, cost, .. } = self;
        let request_id = request_id.map(Into::into);
        EventKind::RequestFailed(RequestFailed { status, message, request_id, next, usage, cost }.into())
    }
}

impl Driver<'_> {
    pub(super) fn complete_attempt(&mut self, mut attempt: Attempt<'_>) {
        let (stop, stop_reason) = attempt.draft.stopped.take().expect("a response that was read whole has stopped");
        let (cost, number, request) = (attempt.price(), attempt.number, attempt.request);
        let (message, reply) = self.reply(&mut attempt, stop);
        // Such a turn is left out from now on, so its repairs have bought nothing.
        if stop != Stop::Policy {
            self.keep_repairs(request);
        }
        let mut draft = attempt.draft;
        draft.unknown.sort_unstable();
        draft.unknown.dedup();
        if !draft.unknown.is_empty() {
            let kinds = draft.unknown.join(", ");
            let message = format!("the response has blocks of an unknown kind, which are kept: {kinds}");
            self.report(Problem::ResultUnreadable, message, request.declared(), false, None);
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

        spans::record_spending(&attempt.span, &draft.usage, &cost);
        attempt.span.record("gen_ai.response.finish_reasons", &stop_reason);
        let (provider, model) = (reply.origin.provider.clone(), reply.origin.model.clone());
        let provider_metadata = draft.metadata.unwrap_or_else(Json::empty_object);
        let trip = RequestCompleted { provider, model, stop_reason, usage: draft.usage, cost, provider_metadata };
        self.journal.add(EventKind::AgentMessage(message), Some(number), None);
        self.journal.add(EventKind::RequestCompleted(trip.into()), Some(number), Some(Record::Reply(reply.into())));
    }

    /// Ends an attempt that we stopped, and keeps its text and the hosted calls that had finished.
    pub(super) fn stop_attempt(&mut self, mut attempt: Attempt<'_>, why: &str) {
        let broken = Broken::new(&mut attempt, Failure::broken(why));
        if attempt.request.output_request.is_some() || attempt.draft.text.is_empty() && attempt.work.is_empty() {
            return self.fail(broken, Next::Stop, None);
        }
        let (message, reply) = self.reply(&mut attempt, Stop::Stopped);
        self.keep_repairs(attempt.request);
        self.interrupt_hosted(why, |_| true);
        self.journal.add(EventKind::AgentMessage(message), Some(attempt.number), None);
        self.journal.add(broken.event(Next::Stop), Some(attempt.number), Some(Record::Reply(reply.into())));
    }

    /// Ends the attempt that is running, with its hosted calls. `given_up` names its model, if that is given up on.
    pub(super) fn fail(&mut self, broken: Broken, next: Next, given_up: Option<String>) {
        let (request, metered) = (self.journal.turn().attempt_number(), broken.metered);
        self.interrupt_hosted("its request failed", |call| call.request == request);
        let record = given_up.map(|model| Record::GaveUp { model, metered });
        self.journal.add(broken.event(next), request, record.or((metered > 0).then_some(Record::Metered(metered))));
    }

    /// Takes what is stored of a response out of the attempt's draft.
    fn reply(&self, attempt: &mut Attempt<'_>, stop: Stop) -> (AgentMessage, Reply) {
        let (mut blocks, mut calls) = (take(&mut attempt.draft.blocks), take(&mut attempt.draft.calls));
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
        let (metered, Attempt { draft, request, work, .. }) = (attempt.metered(), attempt);
        let reply = Reply {
            origin: request.connection.link.origin.clone(),
            stop,
            blocks,
            calls,
            work: take(work),
            withholds_work: draft.withholds_work,
            files: take(&mut draft.files),
            container: draft.container.take(),
            final_text: draft.final_text,
            metered,
            context_tokens: draft.context_tokens,
            asked: request.asked.clone(),
            layout: Vec::new(),
        };
        let (text, sources) = (take(&mut draft.text), take(&mut draft.sources));
        (AgentMessage { text, sources, stopped: stop == Stop::Stopped }, reply)
    }
}
