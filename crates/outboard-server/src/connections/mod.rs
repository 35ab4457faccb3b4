//! Accepts HTTP connections, and closes those whose client has stopped taking part.

mod socket;

use std::pin::pin;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::socket::Socket;
use crate::limits;

/// Serves until `stop`, and then until the responses that have begun are sent. `axum::serve` has no time limits.
pub(crate) async fn serve(mut listener: TcpListener, router: Router, stop: CancellationToken) {
    let mut connections = JoinSet::new();
    while let Some((stream, _)) = stop.run_until_cancelled(Listener::accept(&mut listener)).await {
        connections.spawn(serve_connection(stream, router.clone(), stop.clone()));
        while connections.try_join_next().is_some() {}
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

async fn serve_connection(stream: TcpStream, router: Router, stop: CancellationToken) {
    // Nagle's algorithm would hold each delta back until the one before it is acknowledged.
    let _ = stream.set_nodelay(true);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(limits::HEAD_TIMEOUT);
    let connection = http.serve_connection(TokioIo::new(Socket::new(stream)), TowerToHyperService::new(router));
    let mut connection = pin!(connection);
    // An error here is a client's that hung up or was too slow, and nobody is left to tell.
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

#[cfg(test)]
mod tests;
