//! Stands in for the network while a row's turn runs: gives it the response from a job, and keeps its next request.

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use http::Request;
use tokio_util::sync::CancellationToken;

use crate::{
    batch::{
        budget::Hold,
        row::{Outcome, RowRun},
    },
    error::{Error, ErrorKind, Result},
    json::Json,
};

tokio::task_local! {
    /// All rows share one agent, so this tells its transport whose request it has.
    static CURRENT: Arc<Exchange>;
}

#[derive(Default)]
struct Exchange {
    response: Mutex<Option<Json>>,
    /// It can hold secrets, so it is never written to a file.
    request: Mutex<Option<Request<Bytes>>>,
    suspend: CancellationToken,
}

/// Runs the turn up to its next request, and gives that too.
pub(super) async fn next_request(row: &mut RowRun<'_>, prompt: &str) -> Result<(Outcome, Option<Request<Bytes>>)> {
    let exchange = Arc::<Exchange>::default();
    let outcome = CURRENT.scope(exchange.clone(), row.run(prompt, None, exchange.suspend.clone())).await?;
    Ok((outcome, lock(&exchange.request).take()))
}

/// Runs the turn on with the `response` to its waiting request, and the money that was held for that.
///
/// Fails if the turn ends without it, as when an MCP server is down, so that what has been paid for is not dropped.
pub(super) async fn deliver(row: &mut RowRun<'_>, prompt: &str, response: Json, hold: Hold) -> Result<Outcome> {
    let exchange = Arc::new(Exchange { response: Some(response).into(), ..Exchange::default() });
    let outcome = CURRENT.scope(exchange.clone(), row.run(prompt, Some(hold), exchange.suspend.clone())).await?;
    match (outcome, lock(&exchange.response).is_some()) {
        (Outcome::Ended(report, _), true) => {
            let why = report.errors().last().map_or("its turn has ended", |error| &error.message);
            Err(Error::new(ErrorKind::Unavailable, format!("a row cannot take its response from the batch: {why}")))
        }
        (outcome, _) => Ok(outcome),
    }
}

/// The transport of a diverted model.
pub(super) fn answer(request: Request<Bytes>) -> BoxFuture<'static, io::Result<Bytes>> {
    let response = CURRENT.try_with(|exchange| {
        let response = lock(&exchange.response).take();
        if response.is_none() {
            *lock(&exchange.request) = Some(request);
            exchange.suspend.cancel();
        }
        response
    });
    async move {
        match response {
            Ok(Some(response)) => Ok(Bytes::copy_from_slice(response.get().as_bytes())),
            Ok(None) => std::future::pending().await,
            Err(_) => Err(io::Error::new(io::ErrorKind::ConnectionRefused, "the request is no part of a batch")),
        }
    }
    .boxed()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
