//! Answers one request: checks it, finds its reply, and records both.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::{Method, Response};

use crate::background::{self, Run};
use crate::batch::Batches;
use crate::body::Body;
use crate::file_routes;
use crate::ledger::Ledger;
use crate::model_routes;
use crate::protocol::Wire;
use crate::rejection::{Failure, Rejection, Verdict, require};
use crate::reply::Reply;
use crate::request::Request;
use crate::search::Services;
use crate::usage::{Usage, tokens};

const EMPTY_SCRIPT: &str = "The fake provider has no reply left. Add one with `Fake::push` or `Fake::respond_with`.";

type Responder = Box<dyn FnMut(&Request) -> Reply + Send>;

#[derive(Default)]
pub(crate) struct Provider {
    pub(crate) state: Mutex<State>,
    /// Locked apart from the state, so that a responder may inspect the fake.
    pub(crate) responder: Mutex<Option<Responder>>,
    pub(crate) batches: Batches,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) script: VecDeque<Reply>,
    pub(crate) requests: Vec<Request>,
    pub(crate) rejections: Vec<Rejection>,
    pub(crate) usage: Usage,
    pub(crate) ledger: Ledger,
    pub(crate) runs: Vec<Run>,
    pub(crate) services: Services,
    pub(crate) context_limit: Option<u64>,
    /// The model whose description gives `context_limit`.
    pub(crate) described_model: Option<String>,
    pub(crate) lenient: bool,
    pub(crate) unrecorded: bool,
}

impl Provider {
    pub(crate) async fn handle(&self, request: http::Request<Bytes>) -> Response<Body> {
        let (head, body) = request.into_parts();
        match self.batches.handle(&head, &body, |request| self.answer(request)).await {
            Some(response) => response,
            None => self.answer(http::Request::from_parts(head, body)).await,
        }
    }

    async fn answer(&self, request: http::Request<Bytes>) -> Response<Body> {
        let (head, body) = request.into_parts();
        let Some(wire) = Wire::from_path(head.uri.path()).filter(|_| head.method == Method::POST) else {
            let state = &mut *lock(&self.state);
            let described = state.described_model.as_deref().zip(state.context_limit);
            let description = described.and_then(|(model, tokens)| model_routes::handle(&head, model, tokens));
            return description
                .or_else(|| state.search(&head, &body))
                .or_else(|| state.background(&head))
                .unwrap_or_else(|| file_routes::handle(&head, &body, &mut state.ledger));
        };
        let path = head.uri.path_and_query().map(ToString::to_string).unwrap_or_default();
        let mut request = Request::new(wire, path, head.headers, &body, wire.dialect().summarize);

        let reply = match self.next_reply(&request) {
            Ok(reply) => reply,
            Err(rejection) => {
                let response = wire.error_response(rejection.failure());
                request.rejection = Some(rejection);
                lock(&self.state).record(request);
                return response;
            }
        };
        let response = {
            let state = &mut *lock(&self.state);
            let (response, usage) = match &reply {
                Some(reply) if request.is_background() => {
                    (reply.start_run(&request, &mut state.ledger, &mut state.runs), None)
                }
                Some(reply) => reply.respond(&request, &mut state.ledger),
                None => (wire.error_response(Failure::new(400, EMPTY_SCRIPT)), None),
            };
            request.usage = usage;
            state.record(request);
            response
        };
        if let Some(delay) = reply.and_then(|reply| reply.delivery.delay) {
            tokio::time::sleep(delay).await;
        }
        response
    }

    /// Checks the request and finds its reply.
    fn next_reply(&self, request: &Request) -> Result<Option<Reply>, Rejection> {
        let queued = {
            let mut state = lock(&self.state);
            state.check(request)?;
            state.script.pop_front()
        };
        Ok(queued.or_else(|| lock(&self.responder).as_mut().map(|respond| respond(request))))
    }
}

impl State {
    fn check(&self, request: &Request) -> Verdict {
        let dialect = request.wire().dialect();
        if !self.lenient {
            require!(request.body().is_object(), "malformed", "The request body is not a valid JSON object.");
            (dialect.check)(request, &self.ledger)?;
        }
        let tokens = tokens(request.raw().len());
        match self.context_limit {
            Some(limit) if tokens > limit => Err((dialect.overflow)(tokens, limit)),
            _ => Ok(()),
        }
    }

    /// The response of a search service, if the path is one's.
    fn search(&mut self, head: &http::request::Parts, body: &[u8]) -> Option<Response<Body>> {
        let (response, rejection) = self.services.handle(head, body)?;
        self.rejections.extend(rejection);
        Some(response)
    }

    /// The response about a background run, if the path is one's.
    fn background(&mut self, head: &http::request::Parts) -> Option<Response<Body>> {
        let (response, rejection) = background::handle(head, &mut self.runs)?;
        self.rejections.extend(rejection);
        Some(response)
    }

    fn record(&mut self, request: Request) {
        self.usage += request.usage.unwrap_or_default();
        self.rejections.extend(request.rejection.clone());
        if !self.unrecorded {
            self.requests.push(request);
        }
    }
}

/// A failed assertion in a responder must not hide the record from the rest of the test.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
