//! Turns the pieces of a response into events as they arrive, and gives its calls ids that are unique in the session.

use super::{
    Driver,
    attempt::{Attempt, Begun},
    part_events::PartEvents,
};
use crate::{
    agent::spans,
    event::{CallDelta, CallError, CallStarted, Delta, EventKind, Executor},
    history::{CallLog, Segment},
    json::Json,
    message::Part,
    wire::{Family, Hosted, Piece},
};

impl Driver<'_> {
    pub(super) fn emit(&mut self, piece: Piece, attempt: &mut Attempt<'_>) {
        let (request, calls) = (Some(attempt.number), &attempt.exchange.draft.calls);
        match piece {
            Piece::Text { offset, text } => {
                attempt.layout.extend_text(offset + text.len());
                self.stream_parts(attempt, |parts| parts.push_text(offset, &text, calls));
                self.journal.show(EventKind::MessageDelta(Delta { text, offset }), request);
            }
            Piece::Reasoning { offset, text, is_separator } => {
                if !is_separator || attempt.layout.ends_in_reasoning() {
                    attempt.layout.extend_reasoning(&text);
                    self.stream_parts(attempt, |parts| parts.push_reasoning(&text, calls));
                }
                self.journal.show(EventKind::ReasoningDelta(Delta { text, offset }), request);
            }
            Piece::Cited(source) => self.stream_parts(attempt, |parts| parts.cite(&source)),
            Piece::Call { key, name } => {
                let (id, tool_set) = (self.new_id(&key, attempt.number), &attempt.request.terms.tool_set);
                self.stream_parts(attempt, |parts| parts.start_call(key, &id, tool_set.own_name(&name), calls));
                attempt.layout.push(Segment::ToolCall { id });
            }
            Piece::Arguments { key, offset, text } => {
                self.stream_parts(attempt, |parts| parts.push_arguments(&key, offset, &text));
                let call_id = self.new_id(&key, attempt.number);
                self.journal.show(EventKind::CallDelta(CallDelta { call_id, text, offset }), request);
            }
            Piece::Started(call) => self.start_hosted(call, attempt),
            Piece::Finished { key, output, is_error } => self.finish_hosted(&key, output, is_error, attempt),
        }
    }

    /// Shows the part events that `change` makes, if the caller asked for part events.
    pub(super) fn show_parts(&mut self, request: Option<u64>, change: impl FnOnce(&mut PartEvents)) {
        if let Some(parts) = &mut self.part_events {
            change(parts);
            parts.ready.drain(..).for_each(|event| self.journal.show(event, request));
        }
    }

    /// The same, unless the response is no part of the conversation.
    fn stream_parts(&mut self, attempt: &Attempt<'_>, change: impl FnOnce(&mut PartEvents)) {
        if attempt.request.output_request.is_none() {
            self.show_parts(Some(attempt.number), change);
        }
    }

    /// Streams the part that `read` makes of what the log says about a hosted call.
    fn stream_hosted(&mut self, attempt: &Attempt<'_>, id: &str, read: fn(&CallLog) -> Option<Part>) {
        if let Some(part) = self.part_events.as_ref().and_then(|_| read(self.journal.turn().call(id)?)) {
            self.stream_parts(attempt, |parts| parts.push_whole(part, &attempt.exchange.draft.calls));
        }
    }

    fn start_hosted(&mut self, Hosted { key, name, family, provider_tool, input }: Hosted, attempt: &mut Attempt<'_>) {
        let of_family = || attempt.request.terms.tool_set.find(family).filter(|_| family != Family::OTHER);
        let tool = provider_tool
            .or_else(|| of_family().map(|provider_tool| provider_tool.name.clone()))
            .unwrap_or_else(|| name.clone());
        let provider_tool = self.agent.0.toolbox.provider_tool(&tool, &attempt.request.connection.link.origin);
        let logged = self.logged_call(&key, attempt);
        let id = logged.clone().unwrap_or_else(|| self.new_id(&key, attempt.number));
        let call = CallStarted::new(id.clone(), name, tool, Executor::Provider, input)
            .after_text(attempt.layout.text_length());
        let call = provider_tool.into_iter().fold(call, |call, provider_tool| provider_tool.runner.label(call));
        attempt.hosted.push(Begun { key, id: id.clone(), span: logged.is_none().then(|| spans::call(&call)) });
        if logged.is_none() {
            self.journal.add(EventKind::CallStarted(call.into()), Some(attempt.number), None);
        }
        self.stream_hosted(attempt, &id, CallLog::hosted_call);
        attempt.layout.push(Segment::HostedCall { id });
    }

    fn finish_hosted(&mut self, key: &str, output: Json, is_error: bool, attempt: &mut Attempt<'_>) {
        let id = self.hosted_id(key, attempt);
        let Some(log) = self.journal.turn().call(&id) else { return };
        // An attempt that failed may have brought this result already.
        if let Some(call) = log.running().filter(|call| call.executed_by == Executor::Provider) {
            let mut end = call.completed(output, is_error.then_some(CallError::Failed));
            (end.usage, end.cost) = attempt.exchange.bill_call(&call.tool, &call.input, is_error);
            let begun = attempt.hosted.iter_mut().find(|begun| begun.key == key);
            if let Some(span) = begun.and_then(|begun| begun.span.take()) {
                spans::record_error(&span, end.error_kind);
                spans::record_result(&span, || end.output.to_text().into_owned());
            }
            self.journal.add(EventKind::CallCompleted(end.into()), Some(attempt.number), None);
        }
        self.stream_hosted(attempt, &id, CallLog::hosted_result);
        attempt.finished_hosted.push(id.clone());
        attempt.layout.push(Segment::HostedResult { id });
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
