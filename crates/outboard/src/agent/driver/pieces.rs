//! Turns the pieces of a response into events as they arrive, and gives its calls ids that are unique in the session.

use tracing::Span;

use super::{Driver, attempt::Attempt};
use crate::{
    EventKind, Json, Usage,
    agent::spans,
    event::{CallDelta, CallError, CallStarted, Delta, Executor},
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
    pub(super) fn tell(&mut self, piece: Piece, attempt: &mut Attempt<'_>) {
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

    fn start_hosted(&mut self, Hosted { key, name, family, entry, input }: Hosted, attempt: &mut Attempt<'_>) {
        let of_family = || attempt.draft.offer().find(family).filter(|_| family != Family::OTHER);
        let tool = entry.or_else(|| of_family().map(|entry| entry.name.clone())).unwrap_or_else(|| name.clone());
        let entry = self.agent.0.toolbox.entry(&tool, &attempt.request.connection.link.origin);
        let call = CallStarted::new(self.new_id(&key, attempt.number), name, tool, Executor::Provider, input);
        let call = entry.into_iter().fold(call, |call, entry| entry.runner.label(call));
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
        let entry = attempt.draft.offer().entries.iter().find(|entry| entry.name == call.tool);
        let wire = attempt.request.rung.row.wire;
        let billed = |entry| Some((entry, wire.billed(attempt.draft.model(), entry, &call.input, is_error)?));
        if let Some((entry, uses)) = entry.and_then(billed) {
            end.usage = Some(Usage { server_tool_requests: [(entry.name.clone(), uses)].into(), ..Usage::default() });
            end.cost = (uses > 0).then(|| attempt.tariff().price_tool(&entry.name, entry.fee(), uses));
        }
        if let Some(entry) = entry.filter(|entry| entry.family.is_metered()) {
            let uses = end.usage.as_ref().map_or(u64::from(!is_error), |usage| usage.server_tool_requests[&entry.name]);
            attempt.finished.entry(entry.name.clone()).or_insert_with(|| (entry.fee().into(), 0)).1 += uses;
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
