//! Writes a background response. It has our id and our numbering whoever answers, since a client gets the id first.

use outboard::Json;

use super::{error, response};
use crate::{
    answer::Ending,
    dialect::Shown,
    events::Events,
    json::{Field, Node, object},
    problem::Problem,
};

/// They say only that the response has not ended.
const OPENING: [&str; 4] = ["response.created", "response.queued", "response.in_progress", "keepalive"];

/// The events that a background response's stream has had. Each one's `sequence_number` is its place.
#[derive(Default)]
pub(crate) struct EventLog(pub(crate) Vec<Json>);

impl EventLog {
    /// Starts the stream.
    pub(crate) fn open(&mut self, shown: &Shown<'_>, events: &mut Events) {
        for (name, status) in [("response.created", "queued"), ("response.in_progress", "in_progress")] {
            self.add(object! {"type": name, "response": unfinished(shown, status)}, events);
        }
    }

    /// Takes the `events` that were written as for any response, and writes them again as those of the response `id`.
    pub(crate) fn rewrite(&mut self, id: &str, events: &mut Events) {
        let written = events.take_data();
        for data in &written {
            let is_opening = Field::root(data).object().is_ok_and(|it| OPENING.iter().any(|name| it.is("type", name)));
            if !is_opening {
                let mut event = Node::from(data);
                event.get("response").into_iter().for_each(|response| label(response, id));
                self.add(event, events);
            }
        }
        // A stream that is silent is kept alive.
        if events.is_empty() {
            events.comment();
        }
    }

    fn add(&mut self, mut event: Node<'_>, events: &mut Events) {
        event.set("sequence_number", self.0.len() as u64);
        let event = event.to_json();
        write(&event, events);
        self.0.push(event);
    }
}

/// Writes an event of an [`EventLog`].
pub(crate) fn write(event: &Json, events: &mut Events) {
    let name = Field::root(event).object().and_then(|event| event.text("type")).unwrap_or_default();
    events.raw(if name.contains(char::is_control) { "" } else { &name }, event.get());
}

pub(crate) fn label<'a>(response: &mut Node<'a>, id: &'a str) {
    response.set("id", id);
    response.set("background", true);
}

pub(crate) fn unfinished<'a>(shown: &Shown<'a>, status: &'a str) -> Node<'a> {
    let mut response = response::response(shown, status);
    response.set("background", true);
    response
}

/// A response that has ended with no answer: for a `problem`, or else by a cancel.
pub(crate) fn unanswered<'a>(shown: &Shown<'a>, problem: Option<&'a Problem>, used: Option<&Ending>) -> Node<'a> {
    let mut response = unfinished(shown, if problem.is_some() { "failed" } else { "cancelled" });
    problem.iter().for_each(|problem| response.set("error", error::in_response(problem)));
    used.iter().for_each(|used| response.set("usage", response::usage(used)));
    response
}

/// The event that ends a stream with this `response`. The API has none of its own for a cancel.
pub(crate) fn last_event(response: &Json) -> Json {
    let status = Field::root(response).object().and_then(|response| response.text("status")).unwrap_or_default();
    let name = match &*status {
        "completed" => "response.completed",
        "failed" => "response.failed",
        _ => "response.incomplete",
    };
    object! {"type": name, "response": response}.to_json()
}
