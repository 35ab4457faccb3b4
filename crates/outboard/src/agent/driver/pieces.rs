//! Turns the pieces of a response into events as they arrive, and gives its calls ids that are unique in the session.

use tracing::Span;

use super::{Driver, attempt::Attempt};
use crate::{
    agent::spans,
    event::{CallDelta, CallError, CallStarted, Delta, EventKind, Executor},
    json::Json,
    message::Usage,
    wire::{Family, Hosted, Piece},
};

/// A hosted call that began in this attempt.
pub(super) struct Begun {
    key: String,
    id: String,
    pub(super) family: Family,
    span: Option<Span>,
}

impl Driver<'_> {
    pub(super) fn emit(&mut self, piece: Piece, attempt: &mut Attempt<'_>) {
        let request = Some(attempt.number);
        match piece {
            Piece::Text { offset, text } => self.journal.show(EventKind::MessageDelta(Delta { text, offset }), request),
            Piece::Reasoning { offset, text } => {
                self.journal.show(EventKind::ReasoningDelta(Delta { text, offset }), request);
            }
            Piece::Arguments { key, offset, text } => {
                let call_id = self.new_id(&key, attempt.number);
                self.journal.show(EventKind::CallDelta(CallDelta { call_id, text, offset }), request);
            }
            Piece::Started(call) => self.start_hosted(call, attempt),
            Piece::Finished { key, output, is_error } => self.finish_hosted(&key, output, is_error, attempt),
        }
    }

    fn start_hosted(&mut self, Hosted { key, name, family, provider_tool, input }: Hosted, attempt: &mut Attempt<'_>) {
        let of_family = || attempt.draft.tool_set().find(family).filter(|_| family != Family::OTHER);
        let tool = provider_tool
            .or_else(|| of_family().map(|provider_tool| provider_tool.name.clone()))
            .unwrap_or_else(|| name.clone());
        let provider_tool = self.agent.0.toolbox.provider_tool(&tool, &attempt.request.connection.link.origin);
        let call = CallStarted::new(self.new_id(&key, attempt.number), name, tool, Executor::Provider, input);
        let call = provider_tool.into_iter().fold(call, |call, provider_tool| provider_tool.runner.label(call));
        attempt.hosted.push(Begun { key, id: call.call_id.clone(), family, span: Some(spans::call(&call)) });
        self.journal.add(EventKind::CallStarted(call.into()), Some(attempt.number), None);
    }

    fn finish_hosted(&mut self, key: &str, output: Json, is_error: bool, attempt: &mut Attempt<'_>) {
        let id = self.hosted_id(key, attempt);
        let Some(log) = self.journal.turn().call(&id) else { return };
        attempt.work.push(id);
        // An attempt that failed may have brought this result already.
        let Some(call) = log.running().filter(|call| call.executed_by == Executor::Provider) else { return };
        let mut end = call.completed(output, is_error.then_some(CallError::Failed));
        let provider_tool =
            attempt.draft.tool_set().provider_tools.iter().find(|provider_tool| provider_tool.name == call.tool);
        let wire = attempt.request.candidate.spec.wire;
        let billed = |provider_tool| {
            Some((provider_tool, wire.billed(attempt.draft.model(), provider_tool, &call.input, is_error)?))
        };
        if let Some((provider_tool, uses)) = provider_tool.and_then(billed) {
            end.usage =
                Some(Usage { server_tool_requests: [(provider_tool.name.clone(), uses)].into(), ..Usage::default() });
            end.cost = (uses > 0).then(|| attempt.rates().price_tool(&provider_tool.name, provider_tool.fee(), uses));
        }
        if let Some(provider_tool) = provider_tool.filter(|provider_tool| provider_tool.family.is_metered()) {
            let uses = end
                .usage
                .as_ref()
                .map_or(u64::from(!is_error), |usage| usage.server_tool_requests[&provider_tool.name]);
            attempt.finished.entry(provider_tool.name.clone()).or_insert_with(|| (provider_tool.fee().into(), 0)).1 +=
                uses;
        }
        if let Some(span) = attempt.hosted.iter_mut().find(|begun| begun.key == key).and_then(|begun| begun.span.take())
        {
            spans::record_error(&span, end.error_kind);
        }
        self.journal.add(EventKind::CallCompleted(end.into()), Some(attempt.number), None);
    }

    /// The provider's key, unless the session has used it before.
    pub(super) fn new_id(&self, key: &str, request: u64) -> String {
        if self.journal.state().call_ids.contains(key) { format!("{key}_{request}") } else { key.into() }
    }

    /// The id of the hosted call that has this key, in this attempt or among those that are open.
    pub(super) fn hosted_id(&self, key: &str, attempt: &Attempt<'_>) -> String {
        let own = attempt.hosted.iter().find(|begun| begun.key == key).map(|begun| begun.id.clone());
        let earlier = || {
            let renamed = |request: Option<u64>| format!("{key}_{}", request.unwrap_or_default());
            let open = self.journal.turn().open();
            open.iter().find(|call| call.id == key || call.id == renamed(call.request)).map(|call| call.id.clone())
        };
        // A key that is neither must not pair with an old call.
        own.or_else(earlier).unwrap_or_else(|| format!("{key}_unknown"))
    }
}
