//! The way back to a client, from the task that answers it.

use std::convert::Infallible;

use axum::{
    body::Body,
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::Response,
};
use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};

use crate::{dialect::Errors, problem::Problem};

pub(crate) struct Outlet {
    /// They go out with the first byte, and cannot be changed after it.
    pub(crate) headers: HeaderMap,
    stage: Stage,
}

enum Stage {
    Waiting(oneshot::Sender<Response>),
    Streaming(mpsc::Sender<Bytes>),
    Ended,
}

impl Outlet {
    pub(crate) fn new() -> (Self, oneshot::Receiver<Response>) {
        let (sender, receiver) = oneshot::channel();
        (Self { headers: HeaderMap::new(), stage: Stage::Waiting(sender) }, receiver)
    }

    pub(crate) fn is_streaming(&self) -> bool {
        matches!(self.stage, Stage::Streaming(_))
    }

    /// Whatever a header cannot hold becomes `?`, and a long value is cut.
    pub(crate) fn set_header(&mut self, name: &'static str, value: &str) {
        const MAX_BYTES: usize = 2_000;
        let plain: String =
            value.chars().take(MAX_BYTES).map(|it| if matches!(it, ' '..='~') { it } else { '?' }).collect();
        match HeaderValue::try_from(plain) {
            Ok(value) if !value.is_empty() => self.headers.insert(name, value),
            _ => self.headers.remove(name),
        };
    }

    /// Completes when the client has hung up.
    pub(crate) async fn closed(&mut self) {
        match &mut self.stage {
            Stage::Waiting(sender) => sender.closed().await,
            Stage::Streaming(sender) => sender.closed().await,
            Stage::Ended => {}
        }
    }

    /// Adds to the stream, which begins with the first call. It waits for a client that is slow to read.
    pub(crate) async fn stream(&mut self, bytes: Bytes) {
        match &self.stage {
            Stage::Waiting(_) => {
                let (sender, mut receiver) = mpsc::channel(1);
                let _ = sender.try_send(bytes);
                let chunks = futures_util::stream::poll_fn(move |context| {
                    receiver.poll_recv(context).map(|it| it.map(Ok::<_, Infallible>))
                });
                // Without this, nginx would hold the events back.
                self.set_header("x-accel-buffering", "no");
                self.begin(
                    response(StatusCode::OK, "text/event-stream", Body::from_stream(chunks)),
                    Stage::Streaming(sender),
                );
            }
            Stage::Streaming(sender) => drop(sender.send(bytes).await),
            Stage::Ended => {}
        }
    }

    /// Ends the stream, whatever the client has yet to be sent.
    pub(crate) fn close(&mut self) {
        self.stage = Stage::Ended;
    }

    /// Sends the whole response. It does nothing once a stream has begun.
    pub(crate) fn respond(&mut self, response: Response) {
        self.begin(response, Stage::Ended);
    }

    fn begin(&mut self, mut response: Response, next: Stage) {
        if let Stage::Waiting(sender) = std::mem::replace(&mut self.stage, next) {
            response.headers_mut().extend(std::mem::take(&mut self.headers));
            let _ = sender.send(response);
        }
    }
}

pub(crate) fn json(body: impl Into<String>) -> Response {
    response(StatusCode::OK, "application/json", body.into().into())
}

/// The provider's own error if there is one, else ours in the dialect's form.
pub(crate) fn error(errors: &Errors, problem: &Problem) -> Response {
    let original = problem
        .original
        .as_ref()
        .and_then(|(status, body)| Some((StatusCode::from_u16(*status).ok()?, body.to_string())));
    let (status, body) = original.unwrap_or_else(|| {
        let (status, body) = (errors.response)(problem);
        (status, body.get().into())
    });
    let mut response = response(status, "application/json", body.into());
    let headers = response.headers_mut();
    headers.insert("x-should-retry", HeaderValue::from_static(if problem.kind.will_pass() { "true" } else { "false" }));
    if let Some(wait) = problem.wait {
        headers.insert(header::RETRY_AFTER, (wait.as_secs_f64().ceil() as u64).into());
    }
    if let Some(id) = problem.request_id.as_deref().and_then(|id| HeaderValue::try_from(id).ok()) {
        headers.insert("request-id", id.clone());
        headers.insert("x-request-id", id);
    }
    response
}

fn response(status: StatusCode, media_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
