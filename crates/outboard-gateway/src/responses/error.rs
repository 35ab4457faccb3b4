//! Writes a problem.

use outboard::{Json, proxy::Frame};

use super::response::{response, send};
use crate::{
    dialect::{Errors, Shown},
    events::Events,
    json::{Node, Object, object},
    openai::error,
    problem::{Kind, Problem},
};

pub(super) const ERRORS: Errors = Errors { response: error::response, event, needs_stream };

/// Codex ignores most bare `error` events, and asks again after a code that it does not know.
fn event(shown: &Shown<'_>, opening: Option<&Frame>, problem: &Problem, events: &mut Events) {
    let opening = opening.and_then(|frame| frame.data.parse::<Json>().ok());
    let begun = opening.as_ref().and_then(|event| Node::from(event).take("response"));
    let mut failed = begun.unwrap_or_else(|| response(shown, "failed"));
    failed.set("status", "failed");
    failed.set("error", in_response(problem));
    send("response.failed", object! {"response": failed}, events);
}

/// The `error` of a response that has failed.
pub(super) fn in_response(problem: &Problem) -> Node<'_> {
    let code = match problem.kind {
        Kind::Overflow | Kind::RateLimit | Kind::Account | Kind::Unavailable => error::describe(problem.kind).2,
        _ => Some("invalid_prompt"),
    };
    object! {"code": code, "message": &problem.message}
}

/// Codex, the client that sends `client_metadata`, recognises an overflow or spent credit only in `response.failed`.
fn needs_stream(request: &Object<'_>, problem: &Problem) -> bool {
    matches!(problem.kind, Kind::Overflow | Kind::Account) && request.get("client_metadata").is_some()
}
