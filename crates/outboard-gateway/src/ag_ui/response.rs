//! Writes an answer as the events of one run.

use std::collections::BTreeMap;
use std::mem::take;

use outboard::event::Needs;
use outboard::{Json, Status, Usage};
use serde::Serialize;
use serde_json::{Value, json};

use super::request::Client;
use super::{ids, messages};
use crate::browser::{Answer, Call, Ending, Progress, StoredTurn, Update, Writer, without_nulls};

/// The stream of one run.
#[derive(Debug)]
pub struct Response {
    client: Client,
    progress: Progress,
    /// What has begun and not ended. A client refuses a run that finishes with any of it.
    open: Vec<Open>,
    /// The client is to be given [`Client::earlier`] first.
    restores: bool,
    events: Vec<String>,
}

#[derive(Debug, PartialEq)]
enum Open {
    Text(String),
    Reasoning(String),
    Call(String),
}

impl Response {
    pub(super) fn new(mut client: Client) -> Response {
        let progress = Progress::new(take(&mut client.seen));
        Response { client, progress, open: Vec::new(), restores: false, events: Vec::new() }
    }

    /// Whether the client has sent no conversation, as after a reload, and so needs to be [given](Self::restore) it.
    pub fn lacks_conversation(&self) -> bool {
        self.client.earlier.is_empty()
    }

    /// Starts the run with a snapshot of the thread, up to the last turn's answer, which is then to be written.
    pub fn restore(&mut self, turns: &[StoredTurn]) {
        for (index, StoredTurn { message, answer }) in turns.iter().enumerate() {
            let steps = if index + 1 < turns.len() { &answer.steps[..] } else { &[] };
            let messages = message.iter().map(messages::user).chain(messages::of_steps(answer.turn(), steps));
            self.client.earlier.extend(messages.map(Json::from));
        }
        self.client.answered.clear();
        (self.progress, self.restores) = (Progress::default(), true);
    }

    /// The whole run, for a thread that has no turn.
    pub fn empty(mut self) -> Vec<String> {
        let mut events = self.open();
        let Client { thread, run, .. } = &self.client;
        events.push(json!({"type": "RUN_FINISHED", "threadId": thread, "runId": run}).to_string());
        events
    }

    fn send(&mut self, event: Value) {
        self.events.push(without_nulls(event).to_string());
    }

    fn catch_up(&mut self, answer: &Answer, is_ending: bool) {
        self.progress.updates(answer, is_ending).into_iter().for_each(|update| self.update(update, answer));
    }

    fn update(&mut self, update: Update<'_>, answer: &Answer) {
        let turn = answer.turn();
        match update {
            Update::StepStarted => {}
            Update::StepWithdrawn(step) => self.withdraw(answer, step),
            Update::TextStarted(at) => {
                let id = ids::assistant(turn, at);
                self.send(json!({"type": "TEXT_MESSAGE_START", "messageId": id, "role": "assistant"}));
                self.open.push(Open::Text(id));
            }
            Update::TextGrew(at, delta) => {
                self.send(
                    json!({"type": "TEXT_MESSAGE_CONTENT", "messageId": ids::assistant(turn, at), "delta": delta}),
                );
            }
            Update::TextEnded(at, text) => self.close(&Open::Text(ids::assistant(turn, at)), messages::citations(text)),
            Update::ReasoningStarted(at) => {
                let id = ids::reasoning(turn, at);
                self.send(json!({"type": "REASONING_START", "messageId": id}));
                self.send(json!({"type": "REASONING_MESSAGE_START", "messageId": id, "role": "reasoning"}));
                self.client.reasoning = Some(id.clone());
                self.open.push(Open::Reasoning(id));
            }
            Update::ReasoningGrew(at, delta) => {
                let id = ids::reasoning(turn, at);
                self.send(json!({"type": "REASONING_MESSAGE_CONTENT", "messageId": id, "delta": delta}));
            }
            Update::ReasoningEnded(at) => self.close(&Open::Reasoning(ids::reasoning(turn, at)), None),
            Update::CallStarted(at, call) => {
                let parent = ids::assistant(turn, messages::parent(&answer.steps[at.step], at));
                self.send(json!({
                    "type": "TOOL_CALL_START", "toolCallId": call.id, "toolCallName": call.tool, "parentMessageId": parent,
                }));
                self.open.push(Open::Call(call.id.clone()));
            }
            Update::CallGrew(call, delta) => self.send_arguments(call, delta),
            Update::CallHasInput(call) => {
                if call.arguments.is_empty() {
                    self.send_arguments(call, messages::arguments(call));
                }
                self.close(&Open::Call(call.id.clone()), Some(call.metadata()));
            }
            // The run's outcome says what waits.
            Update::CallAsked(_) | Update::CallDecided(..) | Update::CallHanded(_) => {}
            Update::CallFinished(call, _) if call.is_run_by_client && self.client.answered.contains(&call.id) => {}
            Update::CallFinished(call, outcome) => {
                let (content, metadata) = messages::result(call, outcome);
                self.send(json!({
                    "type": "TOOL_CALL_RESULT", "messageId": ids::result(&call.id), "toolCallId": call.id, "role": "tool",
                    "content": content, "metadata": metadata,
                }));
            }
            Update::Source(source) => {
                self.send(json!({"type": "CUSTOM", "name": "outboard.source", "value": messages::source(source)}));
            }
            // A client keeps an activity among its messages, but does not send it back with every run.
            Update::File(at, produced, url) => self.send(json!({
                "type": "ACTIVITY_SNAPSHOT", "messageId": ids::file(turn, at), "activityType": messages::FILE_ACTIVITY,
                "content": messages::file(produced, url),
            })),
        }
    }

    fn send_arguments(&mut self, call: &Call, delta: &str) {
        self.send(json!({"type": "TOOL_CALL_ARGS", "toolCallId": call.id, "delta": delta}));
    }

    fn close(&mut self, open: &Open, metadata: Option<Value>) {
        self.open.retain(|other| other != open);
        match open {
            Open::Text(id) => self.send(json!({"type": "TEXT_MESSAGE_END", "messageId": id, "metadata": metadata})),
            Open::Call(id) => self.send(json!({"type": "TOOL_CALL_END", "toolCallId": id, "metadata": metadata})),
            Open::Reasoning(id) => {
                self.send(json!({"type": "REASONING_MESSAGE_END", "messageId": id}));
                self.send(json!({"type": "REASONING_END", "messageId": id}));
            }
        }
    }

    fn close_all(&mut self) {
        take(&mut self.open).iter().for_each(|open| self.close(open, None));
    }

    /// Erases a step with a snapshot that lacks it, which is the protocol's only way.
    fn withdraw(&mut self, answer: &Answer, step: usize) {
        self.close_all();
        let mut kept = messages::of_steps(answer.turn(), &answer.steps[..step]);
        // A client keeps its activities if a snapshot has none, and its reasoning likewise.
        kept.retain(|message| message["role"] != "activity");
        let withdrawn = self.client.reasoning.take().filter(|id| ids::turn_and_step(id) == Some((answer.turn(), step)));
        kept.extend(withdrawn.map(|id| messages::reasoning(&id, "")));
        self.client.answered.clear();
        self.send_snapshot(kept);
    }

    fn send_snapshot(&mut self, answer: Vec<Value>) {
        #[derive(Serialize)]
        struct Snapshot {
            r#type: &'static str,
            messages: Vec<Json>,
        }

        let messages = self.client.earlier.iter().cloned().chain(answer.into_iter().map(Json::from)).collect();
        let snapshot = Snapshot { r#type: "MESSAGES_SNAPSHOT", messages };
        self.events.push(serde_json::to_string(&snapshot).expect("plain data serializes"));
    }

    /// What this run used, by model. The requests of the run that it continues were reported there.
    fn usage(&self, answer: &Answer) -> Value {
        let mut totals = BTreeMap::<_, Usage>::new();
        for attempt in answer.attempts.iter().filter(|attempt| attempt.after_steps >= self.progress.earlier_steps) {
            *totals.entry((&attempt.provider, &attempt.model)).or_default() += &attempt.usage;
        }
        let entry = |((provider, model), usage): (_, Usage)| {
            let total = usage.input_tokens.zip(usage.output_tokens).map(|(input, output)| input.saturating_add(output));
            without_nulls(json!({
                "provider": provider, "model": model, "inputTokens": usage.input_tokens,
                "outputTokens": usage.output_tokens, "totalTokens": total, "reasoningTokens": usage.reasoning_tokens,
                "cachedInputTokens": usage.cache_read_tokens, "cacheWriteInputTokens": usage.cache_write_tokens,
            }))
        };
        totals.into_iter().map(entry).collect()
    }
}

impl Writer for Response {
    fn open(&mut self) -> Vec<String> {
        self.send(json!({"type": "RUN_STARTED", "threadId": self.client.thread, "runId": self.client.run}));
        if self.restores {
            self.send_snapshot(Vec::new());
        }
        take(&mut self.events)
    }

    fn write(&mut self, answer: &Answer) -> Vec<String> {
        self.catch_up(answer, false);
        take(&mut self.events)
    }

    fn finish(&mut self, answer: &Answer) -> Vec<String> {
        self.catch_up(answer, true);
        self.close_all();
        let mut event = match &answer.ending {
            Some(Ending { status: Status::Failed, .. }) | None => {
                let (code, message) = answer.failure().map(|error| (error.kind, &*error.message)).unzip();
                json!({"type": "RUN_ERROR", "message": message.unwrap_or("the turn failed"), "code": code})
            }
            Some(Ending { status, output, .. }) => json!({
                "type": "RUN_FINISHED", "threadId": self.client.thread, "runId": self.client.run,
                "outcome": outcome(answer, *status), "result": output.as_ref().map(Json::to_value),
            }),
        };
        (event["usage"], event["metadata"]) = (self.usage(answer), answer.summary());
        self.send(event);
        take(&mut self.events)
    }

    fn fail(&mut self, code: &str, message: &str) -> Vec<String> {
        self.close_all();
        self.send(json!({"type": "RUN_ERROR", "message": message, "code": code}));
        take(&mut self.events)
    }
}

fn outcome(answer: &Answer, status: Status) -> Value {
    let waiting = |needs| answer.calls().filter(move |call| call.needs == Some(needs));
    let interrupts: Vec<_> = waiting(Needs::Decision).map(interrupt).collect();
    let pending: Vec<_> = waiting(Needs::Result).map(|call| &call.id).collect();
    match status {
        Status::Cancelled => json!({"type": "cancelled"}),
        _ if !interrupts.is_empty() => json!({"type": "interrupt", "interrupts": interrupts}),
        _ if !pending.is_empty() => json!({"type": "success", "pendingToolCallIds": pending}),
        _ => json!({"type": "success"}),
    }
}

fn interrupt(call: &Call) -> Value {
    let properties = json!({"approved": {"type": "boolean"}, "reason": {"type": "string"}});
    json!({
        "id": call.id, "reason": "tool_call", "toolCallId": call.id, "message": format!("Allow the call to {}?", call.name),
        "responseSchema": {"type": "object", "properties": properties, "required": ["approved"]},
    })
}
