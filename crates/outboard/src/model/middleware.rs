//! Code of your own around each request to a model, such as a cache, a redactor or a log.
//!
//! ```
//! use outboard::{
//!     Model,
//!     middleware::{Middleware, Next, Request, ResponseFuture},
//! };
//!
//! struct HideCodeName;
//!
//! impl Middleware for HideCodeName {
//!     fn call<'a>(&'a self, mut request: Request<'a>, next: Next<'a>) -> ResponseFuture<'a> {
//!         request.map_text(|text| text.replace("Bluebird", "the project"));
//!         next.run(request)
//!     }
//! }
//!
//! let model = Model::new("anthropic/claude-opus-5").middleware(HideCodeName);
//! ```
//!
//! [`AgentBuilder::map_models`](crate::AgentBuilder::map_models) puts one around every model of an agent. The crate's
//! examples have a cache and a redactor.
//!
//! Middleware runs once for each attempt, so again on a retry, and within the model's time-outs. What it changes is
//! only sent: the session keeps what was written. Uploads and downloads of files do not pass through it.

mod request;
mod response;
mod text;

use std::{
    fmt,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

pub use request::Request;
pub(super) use response::Recorder;
pub use response::{Recording, Response};

use super::{Failure, Link};
use crate::{
    error::{Error, Result},
    json::RequestBody,
};

/// What [`Middleware::call`] returns. Make one with `Box::pin(async move { … })`.
pub type ResponseFuture<'a> = Pin<Box<dyn Future<Output = Result<Response>> + Send + 'a>>;

/// One layer around a model's requests. Add it with [`Model::middleware`](crate::Model::middleware).
pub trait Middleware: Send + Sync + 'static {
    /// Passes `request` on with [`Next::run`], answers it with [`Response::replay`], or [refuses](Request::refuse) it.
    ///
    /// Return an error from `next` as it is, and the agent retries or falls back as usual. After any other error but
    /// a refusal, it goes on to its next model.
    fn call<'a>(&'a self, request: Request<'a>, next: Next<'a>) -> ResponseFuture<'a>;
}

/// Lets several models share one layer.
impl<M: Middleware + ?Sized> Middleware for Arc<M> {
    fn call<'a>(&'a self, request: Request<'a>, next: Next<'a>) -> ResponseFuture<'a> {
        (**self).call(request, next)
    }
}

/// The layers inside this one, and then the provider. It can be run only once, so that every request is in the bill.
pub struct Next<'a> {
    layers: &'a [Arc<dyn Middleware>],
    may_have_run: &'a AtomicBool,
}

impl<'a> Next<'a> {
    /// Passes `request` on, and gives the response as soon as it begins. Fails if the provider answers with an error
    /// [status](Error::status), or cannot be reached.
    pub fn run(self, request: Request<'a>) -> ResponseFuture<'a> {
        if let Some((layer, layers)) = self.layers.split_first() {
            return layer.call(request, Self { layers, ..self });
        }
        Box::pin(async move {
            self.may_have_run.store(true, Ordering::Relaxed);
            let link = request.link;
            link.send(request.into_http()).await.map(Response::new).map_err(|failure| {
                self.may_have_run.store(failure.may_have_run, Ordering::Relaxed);
                to_error(link.redacted(failure))
            })
        })
    }
}

impl fmt::Debug for Next<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Next").field("layers", &self.layers.len()).finish_non_exhaustive()
    }
}

/// Where a response comes from, which decides its bill.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Delivery {
    /// From the provider.
    Sent,
    /// From middleware, and nothing was sent.
    Replayed,
    /// From middleware, in place of the provider's, whose cost is unknown.
    Replaced,
}

/// Sends `request` through the model's middleware.
pub(super) async fn send(link: &Link, request: http::Request<RequestBody>) -> Result<(Response, Delivery), Failure> {
    if link.model.middleware.is_empty() {
        return Ok((Response::new(link.send(request).await?), Delivery::Sent));
    }
    let may_have_run = AtomicBool::new(false);
    let next = Next { layers: &link.model.middleware, may_have_run: &may_have_run };
    let response = next.run(Request::new(link, request)?).await;
    // A layer can drop the provider's response and give something else. The request is billed all the same.
    let may_have_run = may_have_run.load(Ordering::Relaxed);
    match response {
        Ok(response) if !may_have_run => Ok((response, Delivery::Replayed)),
        Ok(response) if response.is_replay => Ok((response, Delivery::Replaced)),
        Ok(response) => Ok((response, Delivery::Sent)),
        Err(error) => {
            Err(Failure { may_have_run, ..error.detail::<Failure>().cloned().unwrap_or_else(|| error.into()) })
        }
    }
}

/// An error that becomes `failure` again when it comes out of the last layer.
fn to_error(failure: Failure) -> Error {
    Error::from(failure.clone()).with_detail(failure)
}
