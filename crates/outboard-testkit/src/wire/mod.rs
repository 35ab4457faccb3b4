//! The seven wires. Each has the same files:
//!
//! - `mod.rs` summarizes a request and words errors;
//! - `response.rs` renders steps as the plain response;
//! - `stream.rs` takes that response apart into events, so the two cannot disagree;
//! - `rules` refuses what the provider refuses, and cites the document or the error that it imitates.

mod anthropic;
mod bedrock;
mod chat;
mod claude;
mod google;
mod interactions;
mod ollama;
mod responses;
mod schema;
mod search_results;

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use serde_json::Value;

use crate::body::Body;
use crate::ledger::Ledger;
use crate::protocol::Wire;
use crate::rejection::{Failure, Rejection, Verdict};
use crate::request::{Request, Summarize};
use crate::step::{Step, Turn};
use crate::usage::Usage;

/// The time of every response, as Unix seconds and as text.
pub(crate) const CREATED: u64 = 1_767_225_600;
pub(crate) const CREATED_AT: &str = "2026-01-01T00:00:00Z";

/// All that differs between wires.
pub(crate) struct Dialect {
    path_endings: &'static [&'static str],
    pub(crate) summarize: Summarize,
    pub(crate) check: fn(&Request, &Ledger) -> Verdict,
    pub(crate) overflow: fn(tokens: u64, limit: u64) -> Rejection,
    pub(crate) render: fn(&[Step], &mut Turn) -> Value,
    pub(crate) stream: fn(response: &Value, &Request, delta_size: usize) -> Events,
    pub(crate) stream_type: &'static str,
    pub(crate) stream_error: fn(Failure) -> Vec<Bytes>,
    pub(crate) ping: &'static str,
    pub(crate) request_id_header: Option<&'static str>,
    pub(crate) error: fn(Failure) -> Value,
}

/// The framed events of a stream.
pub(crate) struct Events {
    pub(crate) content: Vec<Bytes>,
    /// The events that say the response is complete.
    pub(crate) closing: Vec<Bytes>,
}

impl Wire {
    pub(crate) fn dialect(self) -> &'static Dialect {
        match self {
            Self::Anthropic => &anthropic::DIALECT,
            Self::Responses => &responses::DIALECT,
            Self::Chat => &chat::DIALECT,
            Self::Google => &google::DIALECT,
            Self::Bedrock => &bedrock::DIALECT,
            Self::Ollama => &ollama::DIALECT,
            Self::Interactions => &interactions::DIALECT,
        }
    }

    pub(crate) fn from_path(path: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|wire| wire.dialect().path_endings.iter().any(|ending| path.ends_with(ending)))
    }

    pub(crate) fn error_response(self, failure: Failure) -> Response<Body> {
        let body = Body::whole((self.dialect().error)(failure).to_string());
        let mut response = response(failure.status, "application/json", body);
        if self == Self::Bedrock {
            let kind = HeaderValue::from_static(bedrock::exception(failure.status));
            response.headers_mut().insert("x-amzn-errortype", kind);
        }
        response
    }
}

/// Puts `usage` into a response of one of the two wires that have background runs.
pub(crate) fn set_usage(wire: Wire, document: &mut Value, usage: Usage) {
    if wire == Wire::Responses {
        document["usage"] = responses::usage(usage);
        document["tool_usage"]["web_search"]["num_requests"] = usage.searches.into();
    } else {
        document["usage"] = interactions::usage(usage);
    }
}

pub(crate) fn response<B>(status: u16, content_type: &str, body: B) -> Response<B> {
    let mut response = Response::new(body);
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    if let Ok(content_type) = content_type.try_into() {
        response.headers_mut().insert(header::CONTENT_TYPE, content_type);
    }
    response
}

/// Splits text into pieces of at most `size` characters.
fn deltas(mut text: &str, size: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = text.char_indices().nth(size).map_or(text.len(), |(at, _)| at);
        let (piece, rest) = text.split_at(end);
        text = rest;
        (!piece.is_empty()).then_some(piece)
    })
}

/// A server-sent event named after its `type` field.
fn named_event(data: &Value) -> Bytes {
    format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap_or_default()).into()
}

/// The model in a Google path, `…/models/MODEL:method`.
fn model_in_path(path: &str) -> Option<&str> {
    Some(path.split_once("/models/")?.1.rsplit_once(':')?.0)
}

fn domain(url: &str) -> &str {
    url.split('/').nth(2).unwrap_or(url)
}
