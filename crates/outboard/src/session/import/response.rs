//! Imports a model's message: in the provider's own blocks if it is as it was exported, else from its parts.

use super::{Ending, Importer};
use crate::{
    event::{AgentMessage, CallError, CallStarted, EventKind, Executor},
    history::{Adjustments, ProviderData, Record, Reply, Segment, digest_of_message, digest_of_parts},
    message::{
        Call, FinishReason, HostedCall, HostedResult, Input, Location, Message, Origin, Part, Stop, measure_spans,
    },
};

impl Importer<'_> {
    pub(super) fn response(&mut self, message: &Message, data: Option<ProviderData>) {
        let ProviderData {
            parts_digest,
            history_digest,
            refused_message,
            request,
            reply,
            sources,
            mut adjustments,
            pending,
            open_calls,
            output,
            files,
            served: _,
            outputs: _,
        } = data.unwrap_or_default();
        let is_as_exported =
            reply.is_some() && parts_digest == digest_of_parts(&message.parts) && !self.repeats_an_id(message);
        let has_content = is_as_exported || message.parts.iter().any(is_content);
        if !has_content && adjustments.is_empty() {
            // It may say that a call which has been approved now waits for its result.
            for call in &mut self.ending.pending {
                call.needs = pending.iter().find(|it| it.call_id == call.call_id).map_or(call.needs, |it| it.needs);
            }
            return;
        }
        // A refused turn is never sent again, so a response from another turn must not become part of it.
        if !self.has_turn() || self.journal.turn().broke_policy && has_content {
            self.begin_turn(Input::default(), None);
        }
        self.close_calls(Vec::new());

        let history = self.journal.history();
        let follows_edit =
            history_digest != self.digest.up_to(history, history.turns.len(), self.journal.turn().steps.len());
        if follows_edit {
            // Repairs and uploads refer to turns and files by index, which an edit may shift, so they are dropped. The
            // next request finds any that is still needed.
            adjustments = Adjustments { broke_policy: adjustments.broke_policy, ..Adjustments::default() };
        }
        // A refusal on grounds of the provider's content policy stands only for the very messages that it was about.
        let is_same_turn = refused_message == Some(digest_of_message(self.journal.turn()));
        adjustments.broke_policy &= is_same_turn && (is_as_exported || !has_content);
        let request = request.max(history.requests + 1);
        if !has_content {
            let record = Record::Imported { reply: None, adjustments: adjustments.into() };
            return self.journal.add(EventKind::AgentMessage(AgentMessage::default()), Some(request), Some(record));
        }

        let mut reply = match reply {
            Some(reply) if is_as_exported => reply,
            exported => without_blocks(message, exported),
        };
        if reply.stop == Stop::Policy && !is_same_turn {
            reply.stop = Stop::Incomplete;
        }
        reply.asked.follows_edit |= follows_edit;
        // An export has no reply that is outside the history, whatever its data claims.
        reply.asked.for_output = false;
        let mut answer = self.import_parts(message, &mut reply, request, is_as_exported);
        if is_as_exported {
            answer.sources = sources.into_iter().map(|source| source.within(&answer.text)).collect();
        }
        measure_spans(&answer.text, &mut answer.sources);
        let pending = if is_as_exported { pending } else { Vec::new() };
        self.ending = Ending { pending, open_calls, output: output.filter(|_| is_as_exported), files };
        let record = Record::Imported { reply: Some(reply.into()), adjustments: adjustments.into() };
        self.journal.add(EventKind::AgentMessage(answer), Some(request), Some(record));
    }

    /// Logs the hosted calls, records the order of the parts in `reply`, and returns the text with its sources.
    ///
    /// If `reply` has no raw blocks, its lists of calls are also rebuilt from the parts.
    fn import_parts(&mut self, message: &Message, reply: &mut Reply, request: u64, has_blocks: bool) -> AgentMessage {
        let mut answer = AgentMessage { stopped: reply.stop == Stop::Stopped, ..AgentMessage::default() };
        reply.layout.clear();
        if !has_blocks {
            reply.finished_hosted.clear();
        }
        for part in &message.parts {
            let segment = match part {
                Part::Text(text) => {
                    let citations =
                        text.citations.iter().map(|it| it.clone().within(&text.text).shifted(answer.text.len()));
                    answer.sources.extend(citations.collect::<Vec<_>>());
                    answer.text.push_str(&text.text);
                    Segment::Text { end: answer.text.len() }
                }
                Part::Reasoning(reasoning) => Segment::Reasoning { text: reasoning.text.clone() },
                Part::ToolCall(call) => {
                    let id = self.new_id(&call.id, request, reply);
                    reply
                        .calls
                        .extend((!has_blocks).then(|| Call::new(id.clone(), None, &call.name, call.input.clone())));
                    Segment::ToolCall { id }
                }
                Part::HostedCall(call) => {
                    Segment::HostedCall { id: self.start_hosted(call, answer.text.len(), request, reply) }
                }
                Part::HostedResult(result) => {
                    let Some(id) = self.finish_hosted(result, request) else { continue };
                    reply.finished_hosted.extend((!has_blocks).then(|| id.clone()));
                    Segment::HostedResult { id }
                }
                Part::File(_) | Part::ProducedFile(_) | Part::ToolResult(_) => continue,
            };
            reply.layout.push(segment);
        }
        answer
    }

    fn start_hosted(&mut self, call: &HostedCall, text_offset: usize, request: u64, reply: &Reply) -> String {
        let (id, tool) =
            (self.new_id(&call.id, request, reply), if call.tool.is_empty() { &call.name } else { &call.tool });
        let started =
            CallStarted::new(id.clone(), call.name.clone(), tool.clone(), Executor::Provider, call.input.clone());
        self.journal.add(EventKind::CallStarted(started.after_text(text_offset).into()), Some(request), None);
        id
    }

    fn finish_hosted(&mut self, result: &HostedResult, request: u64) -> Option<String> {
        let call = self.ids.get(&result.call_id)?.iter().find_map(|id| self.journal.turn().call(id)?.running())?;
        let end = call.completed(result.output.clone(), result.is_error.then_some(CallError::Failed));
        let id = end.call_id.clone();
        self.journal.add(EventKind::CallCompleted(end.into()), Some(request), None);
        Some(id)
    }

    /// `given`, unless it is empty, or the session or an earlier part of `reply` has used it.
    fn new_id(&mut self, given: &str, request: u64, reply: &Reply) -> String {
        let is_in_reply = |wanted: &str| {
            reply
                .layout
                .iter()
                .any(|it| matches!(it, Segment::ToolCall { id } | Segment::HostedCall { id } if id == wanted))
        };
        let is_free = !given.is_empty() && !is_in_reply(given) && !self.journal.state().call_ids.contains(given);
        let id = if is_free { given.into() } else { format!("{given}_{request}_{}", reply.layout.len() + 1) };
        let ids = self.ids.entry(given.into()).or_default();
        ids.retain(|id| is_in_reply(id));
        ids.push(id.clone());
        id
    }

    /// A provider refuses its own blocks if they come twice.
    fn repeats_an_id(&self, message: &Message) -> bool {
        message.parts.iter().any(|part| match part {
            Part::ToolCall(call) => self.journal.state().call_ids.contains(&call.id),
            Part::HostedCall(call) => self.journal.state().call_ids.contains(&call.id),
            _ => false,
        })
    }
}

fn is_content(part: &Part) -> bool {
    match part {
        Part::Text(text) => !text.text.trim().is_empty(),
        Part::Reasoning(_) | Part::ProducedFile(_) => false,
        _ => true,
    }
}

/// The record of a message that was edited, or that we never exported. Its container and the files at the
/// provider are still valid, so they are kept.
fn without_blocks(message: &Message, exported: Option<Reply>) -> Reply {
    let stop = match message.finish_reason {
        Some(FinishReason::Cancelled) => Stop::Stopped,
        Some(FinishReason::Length) => Stop::Incomplete,
        _ => Stop::End,
    };
    let Some(mut exported) = exported else {
        // No model shares an empty endpoint, so none takes the message for its own.
        let Origin { provider, model, .. } = message.origin.clone().unwrap_or_default();
        return Reply::empty(Origin { provider, model, endpoint: Some(String::new()), ..Origin::default() }, stop);
    };
    exported.files.retain(|(_, location)| matches!(location, Location::Remote { .. }));
    Reply {
        container: exported.container,
        files: exported.files,
        asked: exported.asked,
        ..Reply::empty(exported.origin, stop)
    }
}
