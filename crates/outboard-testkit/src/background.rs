//! Background runs of OpenAI Responses and Gemini Interactions. A run goes on by tokio's clock, whoever is connected.
//!
//! The rules are those of <https://developers.openai.com/api/docs/guides/background> and of the `google-genai` SDK.

use std::time::Duration;

use bytes::Bytes;
use http::Response;
use http::request::Parts;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::body::{Action, Body};
use crate::json::{Json, with};
use crate::protocol::Wire;
use crate::rejection::{Failure, Rejection};
use crate::request::Request;
use crate::usage::Usage;
use crate::wire::{Events, response, set_usage};

/// OpenAI has refused to stream older responses: <https://github.com/openai/openai-python/issues/2828>.
const OLDEST_STREAM: Duration = Duration::from_secs(300);
const KEEP_ALIVE_EVERY: Duration = Duration::from_secs(30);

/// A background run that the fake has started.
#[derive(Debug, Clone)]
pub struct Run {
    wire: Wire,
    account: u64,
    is_streamed: bool,
    is_stored: bool,
    began: Instant,
    /// As it will end, or as it was cancelled.
    document: Value,
    /// Each with the time from the start at which it happens.
    events: Vec<(Duration, Bytes)>,
    /// When it ends, from its start.
    length: Duration,
    usage: Option<Usage>,
    is_expired: bool,
    is_deleted: bool,
    streams: usize,
    polls: usize,
}

/// When a run's events happen.
#[derive(Clone, Copy)]
pub(crate) struct Timing {
    pub(crate) pace: Duration,
    /// Between its last content and its end.
    pub(crate) last_wait: Duration,
}

impl Run {
    /// The id that the client was given.
    pub fn id(&self) -> &str {
        self.document.str("id")
    }

    /// Whether a cancel came before its end.
    pub fn is_cancelled(&self) -> bool {
        self.document["status"] == "cancelled"
    }

    /// Whether a client has deleted it.
    pub fn is_deleted(&self) -> bool {
        self.is_deleted
    }

    /// Whether it has yet to end.
    pub fn is_running(&self) -> bool {
        self.began.elapsed() < self.length
    }

    /// What it is billed. One that was cancelled is billed its input, and its output and searches so far.
    pub fn usage(&self) -> Usage {
        self.usage.unwrap_or_default()
    }

    /// How often a client was given its stream after the first request.
    pub fn streams(&self) -> usize {
        self.streams
    }

    /// How often a client has asked for it as a whole.
    pub fn polls(&self) -> usize {
        self.polls
    }

    /// The `failure` is what the `events` end in, if they end in one.
    pub(crate) fn start(
        request: &Request,
        (mut document, usage): (Value, Option<Usage>),
        Events { content, closing }: Events,
        failure: Option<Value>,
        timing: Timing,
    ) -> Self {
        let (wire, contents) = (request.wire(), content.len());
        let at = |index: usize| {
            timing.pace * index.min(contents) as u32 + if index < contents { Duration::ZERO } else { timing.last_wait }
        };
        let events =
            content.iter().chain(&closing).enumerate().map(|(index, it)| (at(index), numbered(wire, it, index)));
        let (events, length) = (events.collect(), at(contents));
        if let Some(error) = failure {
            let error = if wire == Wire::Responses { json!({"error": error}) } else { json!({"errors": [error]}) };
            document = with(&with(&document, error), json!({"status": "failed", output_key(wire): [], "usage": null}));
            document.as_object_mut().map(|fields| fields.remove("tool_usage"));
        }
        Self {
            wire,
            account: request.account(),
            is_streamed: request.is_streamed(),
            is_stored: request.body()["store"] != false,
            began: Instant::now(),
            document,
            events,
            length,
            usage,
            is_expired: false,
            is_deleted: false,
            streams: 0,
            polls: 0,
        }
    }

    /// What a client gets of a run that it has just started without a stream, or that has not ended.
    pub(crate) fn unfinished(&self, status: &str) -> Value {
        let mut head = json!({"id": self.id(), "object": self.document["object"], "status": status});
        if self.wire == Wire::Responses {
            head = with(&head, json!({"background": true, "output": [], "usage": null, "error": null}));
        }
        head
    }

    /// The events from the one at `first` on, each after the wait for it.
    ///
    /// OpenAI numbers its keep-alives for each connection, so a client that takes one for its place loses or repeats events.
    pub(crate) fn stream(&self, first: usize) -> Vec<Action> {
        let (mut actions, mut now, mut sent) = (Vec::new(), self.began.elapsed(), 0);
        for (at, event) in self.events.iter().skip(first) {
            let keep_alive = match self.wire {
                Wire::Responses => frame("keepalive", &json!({"type": "keepalive", "sequence_number": sent})),
                _ => self.wire.dialect().ping.into(),
            };
            if sent == 2 {
                actions.push(Action::Send(keep_alive.clone()));
                sent += 1;
            }
            if *at > now {
                actions.push(Action::Ping { ping: keep_alive, every: KEEP_ALIVE_EVERY, left: *at - now });
                now = *at;
            }
            actions.push(Action::Send(event.clone()));
            sent += 1;
        }
        actions
    }

    pub(crate) fn finish(&mut self) {
        self.events.iter_mut().for_each(|(at, _)| *at = Duration::ZERO);
        self.length = Duration::ZERO;
    }

    pub(crate) fn expire(&mut self) {
        self.is_expired = true;
    }

    fn get(&mut self, query: &str) -> Result<Response<Body>, Rejection> {
        let values =
            |name: &str| Vec::from_iter(query.split('&').filter_map(|it| it.strip_prefix(name)?.strip_prefix('=')));
        let included = [values("include%5B%5D"), values("include[]")].concat();
        // <https://github.com/pydantic/pydantic-ai/issues/6611>
        if self.is_stored && included.contains(&"reasoning.encrypted_content") {
            return Err(Rejection::new(
                "unsupported",
                "Encrypted content cannot be requested for persisted responses.",
            ));
        }
        if values("stream") != ["true"] {
            self.polls += 1;
            return Ok(whole(&if self.is_running() { self.unfinished("in_progress") } else { self.stored(&included) }));
        }
        if self.wire == Wire::Responses && !self.is_streamed {
            return Err(Rejection::new("unsupported", "This response was not created with `stream=true`."));
        }
        let (parameter, prefix) =
            if self.wire == Wire::Responses { ("starting_after", "") } else { ("last_event_id", "event_") };
        let happened = self.happened().count();
        let first = values(parameter).first().map_or(Some(0), |cursor| {
            Some(cursor.strip_prefix(prefix)?.parse::<usize>().ok().filter(|index| *index < happened)? + 1)
        });
        let first =
            first.ok_or_else(|| Rejection::new("invalid-value", format!("No event has this '{parameter}'.")))?;
        if self.wire == Wire::Responses && self.began.elapsed() > OLDEST_STREAM {
            let message = "This response can no longer be streamed because it is more than 5 minutes old.";
            return Ok(self.wire.error_response(Failure::new(400, message)));
        }
        self.streams += 1;
        Ok(response(200, self.wire.dialect().stream_type, Body::new(self.stream(first))))
    }

    /// OpenAI leaves out the optional output that this request does not ask for. Gemini starts with the input.
    fn stored(&self, included: &[&str]) -> Value {
        let mut document = self.document.clone();
        let Some(output) = document[output_key(self.wire)].as_array_mut() else { return document };
        if self.wire == Wire::Interactions {
            output.insert(0, json!({"type": "user_input", "content": [{"type": "text", "text": "The input."}]}));
            return document;
        }
        for (name, parent, key) in [
            ("reasoning.encrypted_content", "", "encrypted_content"),
            ("web_search_call.action.sources", "/action", "sources"),
            ("web_search_call.results", "", "results"),
            ("code_interpreter_call.outputs", "", "outputs"),
        ] {
            let holders = output.iter_mut().filter_map(|item| item.pointer_mut(parent)?.as_object_mut());
            holders.filter(|_| !included.contains(&name)).for_each(|holder| drop(holder.remove(key)));
        }
        document
    }

    /// Repeating a cancel gives the same answer.
    fn cancel(&mut self) -> Response<Body> {
        if self.is_running() {
            let is_whole = |(_, event): &&(Duration, Bytes)| {
                event.starts_with(b"event: response.output_item.done") || event.starts_with(b"event: step.stop")
            };
            let (happened, whole) = (self.happened().count(), self.happened().filter(is_whole).count());
            let output = Vec::from_iter(self.document.list(output_key(self.wire)).iter().take(whole).cloned());
            let is_search = |it: &&Value| it.kind() == "google_search_call" || it["action"].kind() == "search";
            if let Some(usage) = &mut self.usage {
                usage.output = usage.output * happened as u64 / self.events.len() as u64;
                usage.searches = output.iter().filter(is_search).count() as u64;
                set_usage(self.wire, &mut self.document, *usage);
            }
            self.document = with(&self.document, json!({"status": "cancelled", output_key(self.wire): output}));
            let fields = self.document.as_object_mut().into_iter();
            fields.for_each(|fields| {
                fields.retain(|key, _| !["error", "errors", "incomplete_details"].contains(&&**key))
            });
            self.events.truncate(happened);
            self.length = Duration::ZERO;
        }
        match self.is_cancelled() {
            true => whole(&self.stored(&[])),
            false => self.wire.error_response(Failure::new(400, "Cannot cancel a completed response.")),
        }
    }

    fn delete(&mut self) -> Response<Body> {
        self.is_deleted = true;
        whole(&json!({"id": self.id(), "object": self.document["object"], "deleted": true}))
    }

    fn happened(&self) -> impl Iterator<Item = &(Duration, Bytes)> {
        let now = self.began.elapsed();
        self.events.iter().take_while(move |(at, _)| *at <= now)
    }
}

/// The answer to a request about a run, if the path is that of one.
pub(crate) fn handle(head: &Parts, runs: &mut [Run]) -> Option<(Response<Body>, Option<Rejection>)> {
    let segments: Vec<&str> = head.uri.path().split('/').collect();
    let (collection, id) = match (head.method.as_str(), segments.as_slice()) {
        ("POST", [.., collection, id, "cancel"]) | ("GET" | "DELETE", [.., collection, id]) => (collection, id),
        _ => return None,
    };
    let wire = [Wire::Responses, Wire::Interactions]
        .into_iter()
        .find(|wire| Wire::from_path(&format!("/{collection}")) == Some(*wire))?;
    let account =
        Request::new(wire, head.uri.to_string(), head.headers.clone(), b"", wire.dialect().summarize).account();
    let mut kept = runs.iter_mut().filter(|run| !run.is_expired && !run.is_deleted);
    let Some(run) = kept.find(|run| run.id() == *id && run.account == account) else {
        return Some((wire.error_response(Failure::new(404, &format!("No run with id '{id}' was found."))), None));
    };
    let answer = match head.method.as_str() {
        "POST" => Ok(run.cancel()),
        "DELETE" => Ok(run.delete()),
        _ => run.get(head.uri.query().unwrap_or_default()),
    };
    Some(match answer {
        Ok(response) => (response, None),
        Err(rejection) => (wire.error_response(rejection.failure()), Some(rejection)),
    })
}

fn output_key(wire: Wire) -> &'static str {
    if wire == Wire::Responses { "output" } else { "steps" }
}

/// `event` with its place in the run, by which a client asks for what follows it.
fn numbered(wire: Wire, event: &Bytes, index: usize) -> Bytes {
    let text = String::from_utf8_lossy(event);
    let parts = text.strip_prefix("event: ").and_then(|rest| rest.split_once("\ndata: "));
    let Some((name, Ok(data))) = parts.map(|(name, data)| (name, serde_json::from_str(data))) else {
        return event.clone();
    };
    match wire {
        Wire::Responses => frame(name, &with(&data, json!({"sequence_number": index}))),
        _ => frame(name, &with(&data, json!({"event_id": format!("event_{index}")}))),
    }
}

fn frame(name: &str, data: &Value) -> Bytes {
    format!("event: {name}\ndata: {data}\n\n").into()
}

fn whole(document: &Value) -> Response<Body> {
    response(200, "application/json", Body::whole(document.to_string()))
}
