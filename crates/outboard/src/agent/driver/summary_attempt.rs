//! Gets one summary from a model. Its attempts are logged and billed like any other, but add nothing to the answer.

use std::sync::Arc;

use tracing::Instrument;

use super::{CANCELLED, Driver, Halt, request::Request, waits::Waits};
use crate::{
    agent::{
        Candidate,
        limits::{Budget, Meter, PromptSize},
        spans,
    },
    cost::Usd,
    event::{EventKind, Next, RequestCompleted, RequestFailed, RequestReserved, RequestStarted},
    history::History,
    json::{Json, RequestBody},
    message::{BlockRole, FinishReason, Stop},
    model::{Exchange, Failure},
    wire::{Cause, CompactionApi, Draft, Message, Prompt, Setting, ToolSet, max_output_tokens},
};

/// Far more than a summary needs, since reasoning counts towards the cap.
const OUTPUT_CAP: u64 = 16_000;
/// With a lower cap than this, or than a tenth of the context, the summary would be paid for and then cut short.
const LOWEST_CAP: u64 = 4_000;

pub(super) struct SummaryRequest<'a> {
    pub(super) messages: Vec<Message<'a>>,
    /// The instructions for the provider's own compaction. Without them, the last message asks for the summary.
    pub(super) by_provider: Option<String>,
    pub(super) window: u64,
    /// The part of the turn's budget that it must leave.
    pub(super) spared: Usd,
}

/// A summary as text, in the provider's own blocks, or both.
pub(super) struct Written {
    pub(super) text: Option<String>,
    pub(super) blocks: Vec<Json>,
}

pub(super) struct SummaryFailure {
    pub(super) reason: String,
    /// It may work in a later turn.
    pub(super) may_pass: bool,
}

impl SummaryFailure {
    pub(super) fn lasting(reason: &str) -> Self {
        Self { reason: reason.into(), may_pass: false }
    }
}

impl Driver<'_> {
    /// Asks the model that `request` is for. The outer error ends the turn.
    pub(super) async fn ask_for_summary(
        &mut self,
        request: &Request<'_>,
        asked: SummaryRequest<'_>,
    ) -> Result<Result<Written, SummaryFailure>, Halt> {
        let (Candidate { model, spec, .. }, link) = (request.candidate, &request.connection.link);
        let (SummaryRequest { messages, by_provider, window, spared }, agent) = (asked, self.agent);
        let is_native = by_provider.is_some();
        let has_own_route = is_native && spec.wire.compaction(model.name()) == Some(CompactionApi::OwnRoute);
        let has_tools = is_native && !has_own_route;
        let tool_set = if has_tools { request.connection.tool_set.clone() } else { Arc::default() };
        let tokens = PromptSize::new(&messages, [].into_iter(), &tool_set, (&History::default(), &link.origin)).tokens;
        let mut prompt = Prompt {
            model: model.name(),
            system: agent.0.system.as_deref().filter(|_| is_native),
            messages,
            tool_set: &tool_set,
            stream: model.streaming && !has_own_route,
            cache: is_native && model.cache.unwrap_or(true),
            max_tokens: None,
            max_tool_calls: None,
            forbid_tools: false,
            settings: None,
            forces_call: false,
            container: None,
            is_sandboxed: false,
            schema: None,
            context_window: request.candidate.context_window(),
            body: link.body.as_ref().filter(|_| !has_own_route),
            in_background: false,
            compaction: by_provider.as_deref(),
        };
        let lowest = link.body_caps.lowest_legal().max(LOWEST_CAP.min(window / 10));
        let room = request.candidate.largest_window().unwrap_or(window).saturating_sub(tokens);
        let wanted = OUTPUT_CAP.min(max_output_tokens(model.name())).min(room).max(lowest);

        let mut waits = Waits::new(model);
        loop {
            let budget = self.summary_budget(request, tokens, (lowest, wanted), spared).await?;
            let cap = budget.as_ref().map_or(wanted, |budget| budget.output_tokens().min(wanted));
            if cap < lowest {
                return Ok(Err(SummaryFailure { reason: "the budget cannot pay for it".into(), may_pass: true }));
            }
            prompt.max_tokens = Some(cap);
            let encoded = match link.encode(&prompt, true, None) {
                Ok(encoded) => encoded,
                Err(error) => return Ok(Err(SummaryFailure::lasting(&error.to_string()))),
            };
            let reserved = budget.as_ref().map(|budget| Meter::new(budget).reserve_all(cap));
            let failure = match self.summary_attempt(request, encoded, tool_set.clone(), reserved).await? {
                Ok(draft) => return Ok(read(draft, is_native)),
                Err(failure) => failure,
            };
            let Some(wait) = waits.after(&failure, false) else {
                let may_pass = failure.cause == Cause::Transient || failure.cause == Cause::CannotServe && !is_native;
                return Ok(Err(SummaryFailure { reason: failure.message, may_pass }));
            };
            self.wait(wait).await?;
        }
    }

    /// How the money for a prompt of `tokens` is shared out, if there is a budget. `caps` are the lowest and the wanted.
    async fn summary_budget(
        &mut self,
        request: &Request<'_>,
        tokens: u64,
        caps: (u64, u64),
        spared: Usd,
    ) -> Result<Option<Budget>, Halt> {
        let Request { candidate, connection, .. } = request;
        let budget = |money| Budget::new(money, candidate.rates(), tokens, connection.link.body.as_ref());
        if self.funds.is_some() {
            self.settle().await;
            self.reserve_funds(budget(Usd::ZERO).need(&ToolSet::default(), candidate.spec.wire, caps)).await?;
        }
        let own = self.agent.0.limits.money_left(self.journal.turn()).map(|left| left.saturating_sub(spared));
        Ok(own.into_iter().chain(self.money_left()).min().map(budget))
    }

    async fn summary_attempt(
        &mut self,
        request: &Request<'_>,
        encoded: http::Request<RequestBody>,
        tool_set: Arc<ToolSet>,
        reserved: Option<Usd>,
    ) -> Result<Result<Draft, Failure>, Halt> {
        let (link, number) = (&request.connection.link, self.journal.history().requests + 1);
        let (provider, model) = (link.origin.provider.clone(), link.origin.model.clone());
        let started =
            RequestStarted { provider: provider.clone(), model: model.clone(), for_output: false, for_summary: true };
        self.journal.add(EventKind::RequestStarted(started), Some(number), None);
        if let Some(usd) = reserved {
            self.journal.add(EventKind::RequestReserved(RequestReserved { usd }), Some(number), None);
        }
        self.journal.commit().await?;

        let span = spans::request(&request.candidate.model, number);
        let setting = Setting { request: number, model: model.clone(), tool_set, ..Setting::default() };
        let mut exchange = Exchange::new(link, request.candidate.rates(), setting);
        let read_all = async {
            exchange.send(encoded).await?;
            while exchange.advance().await? {
                exchange.draft.pieces.clear();
            }
            Ok::<(), Failure>(())
        };
        let may_have_run = !self.cancellation.is_cancelled();
        let read = self.cancellation.run_until_cancelled(read_all.instrument(span.clone())).await;

        let next = if read.is_some() { Next::Retry } else { Next::Stop };
        if let Err(failure) = read.unwrap_or_else(|| Err(Failure { may_have_run, ..Failure::broken(CANCELLED) })) {
            let failure = link.redacted(failure);
            spans::record_failed_request(&span, failure.status);
            let ((usage, cost), request_id) = (exchange.partial_bill(&failure), failure.request_id.clone());
            let (status, message, request_id) = (failure.status, failure.message.clone(), request_id.map(Into::into));
            let failed = RequestFailed { status, message, request_id, next, detached: false, usage, cost };
            self.journal.add(EventKind::RequestFailed(failed.into()), Some(number), None);
            return if next == Next::Stop { Err(Halt::Cancelled) } else { Ok(Err(failure)) };
        }

        let ((usage, cost), replayed, mut draft) = (exchange.bill(), exchange.is_replayed(), exchange.draft);
        spans::record_spending(&span, &usage, &cost);
        let (stop, stop_reason) = draft.stopped.clone().expect("a response that was read whole has stopped");
        let finish_reason = Some(match stop {
            Stop::Policy => FinishReason::ContentFilter,
            _ if stop.is_cut_short() => FinishReason::Length,
            _ => FinishReason::Stop,
        });
        let provider_metadata = draft.metadata.take().unwrap_or_else(Json::empty_object);
        let trip =
            RequestCompleted { provider, model, stop_reason, finish_reason, replayed, usage, cost, provider_metadata };
        self.journal.add(EventKind::RequestCompleted(trip.into()), Some(number), None);
        Ok(Ok(draft))
    }
}

fn read(draft: Draft, is_native: bool) -> Result<Written, SummaryFailure> {
    if let Some((_, reason)) = draft.stopped.as_ref().filter(|(stop, _)| stop.is_cut_short()) {
        return Err(SummaryFailure::lasting(&format!("the response ended with `{reason}`")));
    }
    let none = || SummaryFailure::lasting("the response has no summary");
    if !is_native {
        let text = Some(draft.text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or_else(none)?;
        return Ok(Written { text: Some(text), blocks: Vec::new() });
    }
    let blocks = draft.blocks.iter().filter(|block| block.role != BlockRole::Unsendable);
    let blocks = Vec::from_iter(blocks.map(|block| block.sent().clone()));
    let summary =
        blocks.iter().find(|block| block.text_at("/type").as_deref() == Some("compaction")).ok_or_else(none)?;
    let text = summary.text_at("/content").map(String::from);
    if text.is_none() && summary.text_at("/encrypted_content").is_none() {
        return Err(none());
    }
    Ok(Written { text, blocks })
}
