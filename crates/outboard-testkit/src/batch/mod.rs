//! The batch APIs of Anthropic and OpenAI: their routes here, and each vendor's rules and shapes in its own file.

mod anthropic;
mod openai;
mod record;
mod state;

use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::request::Parts;
use http::{Response, header};
use serde_json::Value;

use self::record::Outcome;
pub use self::record::{BatchFault, ReceivedBatch};
use self::state::{State, Work};
use crate::body::Body;
use crate::file_routes::form_fields;
use crate::protocol::Wire;
use crate::rejection::Rejection;
use crate::wire::response;

#[derive(Default)]
pub(crate) struct Batches(Mutex<State>);

impl Batches {
    /// The response of a batch route, if the path is one. `answer` answers a model request that is in a batch.
    pub(crate) async fn handle<F: Future<Output = Response<Body>>>(
        &self,
        head: &Parts,
        body: &Bytes,
        answer: impl Fn(http::Request<Bytes>) -> F,
    ) -> Option<Response<Body>> {
        let segments = Vec::from_iter(head.uri.path().split('/'));
        let (vendor, route) = match segments.iter().position(|segment| *segment == "batches") {
            Some(at) if segments[..at].ends_with(&["messages"]) => (Wire::Anthropic, &segments[at + 1..]),
            Some(at) => (Wire::Responses, &segments[at + 1..]),
            None => return self.handle_file(head, body, &segments, answer).await,
        };
        if let Err(rejection) = check_headers(vendor, head) {
            return Some(self.state().refuse(vendor, rejection));
        }
        if let ("GET", [] | [_]) = (head.method.as_str(), route) {
            let due = self.state().look(vendor, route.first().copied());
            for work in due {
                let outcomes = self.run(&work, &answer).await;
                self.state().end(&work.id, outcomes);
            }
        }
        let mut state = self.state();
        let handled = match (head.method.as_str(), route) {
            ("POST", []) => state.create(vendor, head, &serde_json::from_slice(body).unwrap_or_default()),
            ("GET", []) => state.list(vendor, head.uri.query().unwrap_or_default()),
            ("GET", [id]) => state.get(vendor, id),
            ("POST", [id, "cancel"]) => state.cancel(vendor, id),
            ("GET", [id, "results"]) if vendor == Wire::Anthropic => state.results(vendor, id, true),
            _ => Err(Rejection::new("unknown-route", "There is no such route.").with_status(404)),
        };
        Some(handled.unwrap_or_else(|rejection| state.refuse(vendor, rejection)))
    }

    /// OpenAI's requests and results are files. An upload goes to the usual route, and is remembered here too.
    async fn handle_file<F: Future<Output = Response<Body>>>(
        &self,
        head: &Parts,
        body: &Bytes,
        segments: &[&str],
        answer: impl Fn(http::Request<Bytes>) -> F,
    ) -> Option<Response<Body>> {
        match (head.method.as_str(), segments) {
            ("GET", [.., "files", file, "content"]) => {
                let ((id, successes), mut state) = (openai::owner_of(file)?, self.state());
                let results =
                    check_headers(Wire::Responses, head).and_then(|()| state.results(Wire::Responses, id, successes));
                Some(results.unwrap_or_else(|rejection| state.refuse(Wire::Responses, rejection)))
            }
            ("POST", [.., "files"]) => {
                let (_, boundary) = head.headers.get(header::CONTENT_TYPE)?.to_str().ok()?.split_once("boundary=")?;
                let fields = form_fields(body, boundary.trim_matches('"'));
                let field = |name: &str| fields.iter().find(|(field, _)| field == name).map(|(_, file)| file);
                let file = field("purpose").filter(|purpose| purpose.bytes == "batch").and(field("file"))?;
                if !file.name.ends_with(".jsonl") {
                    let rejection = Rejection::new("batch-file", "Invalid file format for Batch API. Must be .jsonl");
                    return Some(self.state().refuse(Wire::Responses, rejection));
                }
                let (status, uploaded) = read(answer(http::Request::from_parts(head.clone(), body.clone())).await);
                self.state().files.extend(uploaded["id"].as_str().map(|id| (id.to_owned(), file.bytes.clone())));
                Some(response(status, "application/json", Body::whole(uploaded.to_string())))
            }
            _ => None,
        }
    }

    async fn run<F: Future<Output = Response<Body>>>(
        &self,
        work: &Work,
        answer: impl Fn(http::Request<Bytes>) -> F,
    ) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        for body in &work.bodies {
            let obstacle =
                if work.vendor == Wire::Anthropic { anthropic::obstacle(body) } else { openai::obstacle(body) };
            let response = match obstacle {
                Some(rejection) => self.state().refuse(work.vendor, rejection),
                None => {
                    let request = http::Request::post(&work.path).body(body.to_string().into());
                    let mut request = request.expect("the path is one of ours");
                    *request.headers_mut() = work.headers.clone();
                    answer(request).await
                }
            };
            let (status, body) = read(response);
            outcomes.push(Outcome::Response(status, body));
        }
        outcomes
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn check_headers(vendor: Wire, head: &Parts) -> Result<(), Rejection> {
    if !["x-api-key", "authorization"].iter().any(|name| head.headers.contains_key(*name)) {
        return Err(Rejection::new("missing-key", "No API key was given.").with_status(401));
    } else if vendor == Wire::Anthropic && !head.headers.contains_key("anthropic-version") {
        return Err(Rejection::new("missing-field", "anthropic-version: header is required"));
    }
    Ok(())
}

fn read(response: Response<Body>) -> (u16, Value) {
    (response.status().as_u16(), serde_json::from_slice(&response.into_body().into_bytes()).unwrap_or_default())
}
