//! The loopback HTTP server: a thin layer over the in-process handler.

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::serve::ListenerExt;
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::provider::Provider;

/// Serves until dropped.
pub(crate) struct Server {
    pub(crate) url: String,
    _alive: watch::Sender<()>,
}

impl Server {
    pub(crate) async fn start(provider: Arc<Provider>) -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let (alive, watcher) = watch::channel(());
        let stopped = dropped(watcher.clone());

        let handler = move |parts: http::request::Parts, body: Bytes| async move {
            let response = provider.handle(http::Request::from_parts(parts, body)).await;
            // A stalled body would otherwise hold its connection open for ever.
            response.map(|body| axum::body::Body::from_stream(body.take_until(dropped(watcher))))
        };
        let router = axum::Router::new().fallback(handler).layer(axum::extract::DefaultBodyLimit::disable());
        // With Nagle's algorithm, small events would wait for the client's delayed acknowledgement.
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        tokio::spawn(axum::serve(listener, router).with_graceful_shutdown(stopped).into_future());
        Ok(Self { url, _alive: alive })
    }
}

async fn dropped(mut watcher: watch::Receiver<()>) {
    while watcher.changed().await.is_ok() {}
}
