//! Writes a problem.

use axum::http::StatusCode;
use outboard::Json;

use crate::{
    dialect::Errors,
    json::{Node, object},
    problem::{Kind, Problem},
};

pub(super) const ERRORS: Errors = Errors {
    response,
    event: |_, _, problem, events| events.typed("error", object! {"error": error(problem).1}),
    needs_stream: |_, _| false,
};

fn response(problem: &Problem) -> (StatusCode, Json) {
    let (status, error) = error(problem);
    let status = StatusCode::from_u16(status).expect("it has three digits");
    (status, object! {"type": "error", "error": error}.to_json())
}

fn error(problem: &Problem) -> (u16, Node<'static>) {
    let (status, kind) = match problem.kind {
        Kind::Invalid | Kind::Overflow | Kind::Policy | Kind::NoPreviousResponse => (400, "invalid_request_error"),
        Kind::Unauthorized => (401, "authentication_error"),
        Kind::Account => (402, "billing_error"),
        Kind::Forbidden => (403, "permission_error"),
        Kind::NoModel | Kind::NoResponse => (404, "not_found_error"),
        Kind::TooLarge => (413, "request_too_large"),
        Kind::RateLimit => (429, "rate_limit_error"),
        Kind::Unavailable => (529, "overloaded_error"),
    };
    let message = match problem.kind {
        // Claude Code compacts its history when it reads either phrase.
        Kind::Overflow => format!("prompt is too long (capability_rejected: prompt_too_long ): {}", problem.message),
        _ => problem.message.clone(),
    };
    (status, object! {"type": kind, "message": message})
}
