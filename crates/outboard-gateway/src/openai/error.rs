//! Writes a problem.

use axum::http::StatusCode;
use outboard::Json;

use crate::{
    json::{Node, object, or_null},
    problem::{Kind, Problem},
};

pub(crate) fn response(problem: &Problem) -> (StatusCode, Json) {
    (describe(problem.kind).0, object! {"error": error(problem)}.to_json())
}

pub(crate) fn error(problem: &Problem) -> Node<'_> {
    let (_, kind, code) = describe(problem.kind);
    object! {"message": &problem.message, "type": kind, "param": or_null(problem.field.as_ref()), "code": or_null(code)}
}

/// The status, the type and the code.
pub(crate) fn describe(kind: Kind) -> (StatusCode, &'static str, Option<&'static str>) {
    const INVALID: &str = "invalid_request_error";
    match kind {
        Kind::Invalid => (StatusCode::BAD_REQUEST, INVALID, None),
        Kind::Overflow => (StatusCode::BAD_REQUEST, INVALID, Some("context_length_exceeded")),
        Kind::Policy => (StatusCode::BAD_REQUEST, INVALID, Some("invalid_prompt")),
        Kind::NoPreviousResponse => (StatusCode::BAD_REQUEST, INVALID, Some("previous_response_not_found")),
        Kind::Unauthorized => (StatusCode::UNAUTHORIZED, INVALID, Some("invalid_api_key")),
        Kind::Forbidden => (StatusCode::FORBIDDEN, INVALID, Some("model_not_allowed")),
        Kind::NoModel => (StatusCode::NOT_FOUND, INVALID, Some("model_not_found")),
        Kind::NoResponse => (StatusCode::NOT_FOUND, INVALID, None),
        Kind::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, INVALID, Some("request_too_large")),
        Kind::RateLimit => (StatusCode::TOO_MANY_REQUESTS, "rate_limit_error", Some("rate_limit_exceeded")),
        Kind::Account => (StatusCode::PAYMENT_REQUIRED, "insufficient_quota", Some("insufficient_quota")),
        Kind::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "server_error", Some("server_error")),
    }
}
