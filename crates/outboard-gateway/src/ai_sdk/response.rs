//! Writes an answer as the chunks of a UI message stream.

use std::mem::{replace, take};

use outboard::{FinishReason, Status};
use serde_json::{Value, json};

use super::ids;
use super::messages::{citations, file, input, source};
use crate::browser::{Answer, Call, Outcome, Place, Progress, Seen, Update, Writer, without_nulls};

const DONE: &str = "[DONE]";

/// The stream of one request. The default sends the answer from its start, as a resumed stream must.
#[derive(Debug, Default)]
pub struct Response {
    progress: Progress,
    has_started: bool,
    is_in_step: bool,
    chunks: Vec<String>,
}

impl Response {
    pub(super) fn continuing(seen: Seen) -> Response {
        Response { progress: Progress::new(seen), ..Response::default() }
    }

    fn send(&mut self, chunk: Value) {
        self.chunks.push(chunk.to_string());
    }

    fn catch_up(&mut self, answer: &Answer, is_ending: bool) {
        if !replace(&mut self.has_started, true) {
            self.send(json!({"type": "start", "messageId": ids::of_turn(answer.turn())}));
        }
        for update in self.progress.updates(answer, is_ending) {
            if matches!(update, Update::StepStarted) && replace(&mut self.is_in_step, true) {
                self.send(json!({"type": "finish-step"}));
            }
            self.send(chunk(update));
        }
    }

    fn end(&mut self) -> Vec<String> {
        self.chunks.push(DONE.into());
        take(&mut self.chunks)
    }
}

impl Writer for Response {
    fn open(&mut self) -> Vec<String> {
        Vec::new()
    }

    fn write(&mut self, answer: &Answer) -> Vec<String> {
        self.catch_up(answer, false);
        take(&mut self.chunks)
    }

    fn finish(&mut self, answer: &Answer) -> Vec<String> {
        self.catch_up(answer, true);
        if self.is_in_step {
            self.send(json!({"type": "finish-step"}));
        }
        let reason = match (answer.ending.as_ref().map(|ending| ending.status), answer.finish_reason) {
            (Some(Status::Done), _) => "stop",
            (Some(Status::Waiting), _) => "tool-calls",
            (Some(Status::Cancelled), _) => "interrupted",
            (Some(Status::Incomplete), Some(FinishReason::ContentFilter)) => "content-filter",
            (Some(Status::Incomplete), _) => "length",
            (Some(Status::Failed), _) => {
                // The client reads nothing after an error, and a failed turn may have cost something too.
                self.send(json!({"type": "message-metadata", "messageMetadata": answer.summary()}));
                return self.fail("", answer.failure().map_or("the turn failed", |error| &error.message));
            }
            _ => "other",
        };
        self.send(json!({"type": "finish", "finishReason": reason, "messageMetadata": answer.summary()}));
        self.end()
    }

    fn fail(&mut self, _code: &str, message: &str) -> Vec<String> {
        self.send(json!({"type": "error", "errorText": message}));
        self.end()
    }
}

/// A call is `providerExecuted` except while the page has to run it. Without that mark `useChat` gives it to
/// `onToolCall`, even before it is approved, and `sendAutomaticallyWhen` posts its result again and again.
fn chunk(update: Update<'_>) -> Value {
    let id = |Place { step, part }| format!("{step}-{part}");
    match update {
        Update::StepStarted => json!({"type": "start-step"}),
        Update::StepWithdrawn(_) => json!({"type": "reset-step"}),
        Update::TextStarted(at) => json!({"type": "text-start", "id": id(at)}),
        Update::TextGrew(at, delta) => json!({"type": "text-delta", "id": id(at), "delta": delta}),
        Update::TextEnded(at, text) => {
            without_nulls(json!({"type": "text-end", "id": id(at), "citations": citations(text)}))
        }
        Update::ReasoningStarted(at) => json!({"type": "reasoning-start", "id": id(at)}),
        Update::ReasoningGrew(at, delta) => json!({"type": "reasoning-delta", "id": id(at), "delta": delta}),
        Update::ReasoningEnded(at) => json!({"type": "reasoning-end", "id": id(at)}),
        Update::CallStarted(_, call) => {
            json!({"type": "tool-input-start", "toolCallId": call.id, "toolName": call.tool, "providerExecuted": true})
        }
        Update::CallGrew(call, delta) => {
            json!({"type": "tool-input-delta", "toolCallId": call.id, "inputTextDelta": delta})
        }
        Update::CallHasInput(call) => input_available(call, true),
        Update::CallHanded(call) => input_available(call, false),
        Update::CallAsked(call) => {
            json!({"type": "tool-approval-request", "approvalId": call.id, "toolCallId": call.id})
        }
        Update::CallDecided(call, approval) => without_nulls(json!({
            "type": "tool-approval-response", "approvalId": call.id, "approved": approval.approved,
            "reason": approval.reason,
        })),
        Update::CallFinished(call, Outcome::Output(output)) => json!({
            "type": "tool-output-available", "toolCallId": call.id, "output": output.to_value(), "providerExecuted": true,
        }),
        Update::CallFinished(call, Outcome::Error(text)) => {
            json!({"type": "tool-output-error", "toolCallId": call.id, "errorText": text, "providerExecuted": true})
        }
        Update::CallFinished(call, Outcome::Denied) => json!({"type": "tool-output-denied", "toolCallId": call.id}),
        Update::Source(cited) => source(cited),
        Update::File(_, produced, url) => file(produced, url),
    }
}

fn input_available(call: &Call, is_elsewhere: bool) -> Value {
    without_nulls(json!({
        "type": "tool-input-available", "toolCallId": call.id, "toolName": call.tool, "input": input(call),
        "providerExecuted": is_elsewhere, "title": call.action, "toolMetadata": call.metadata(),
    }))
}
