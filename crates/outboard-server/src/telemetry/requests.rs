//! One span, one log line and one measurement for each request. None has its query, its headers or its body.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use axum::body::{Body, HttpBody};
use axum::extract::{MatchedPath, Request, State};
use axum::http::Method;
use axum::middleware::Next;
use axum::response::Response;
use futures_util::StreamExt;
use tracing::field::Empty;
use tracing::{Instrument, Span};

use super::metrics::Metrics;
use super::trace;

/// nginx's status for a client that hung up before the response began.
const HUNG_UP: u16 = 499;
const MAX_PATH_BYTES: usize = 512;
const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

tokio::task_local! {
    /// The id and the tenant of the key of the request that is being handled.
    static KEY: Arc<OnceLock<(String, String)>>;
}

pub(crate) fn note_key(id: &str, tenant: &str) {
    let _ = KEY.try_with(|key| key.set((id.to_owned(), tenant.to_owned())));
}

/// It is reported when this is dropped, which for a stream is at its end.
struct Handled {
    metrics: Arc<Metrics>,
    span: Span,
    began: Instant,
    method: &'static str,
    route: Option<MatchedPath>,
    path: String,
    key: Arc<OnceLock<(String, String)>>,
    status: u16,
}

pub(crate) async fn observe_request(State(metrics): State<Arc<Metrics>>, request: Request, next: Next) -> Response {
    let (method, route) = (method_name(request.method()), request.extensions().get::<MatchedPath>().cloned());
    let span = match route.as_ref().map(MatchedPath::as_str).filter(|route| is_api(route)) {
        Some(route) => request_span(method, route),
        None => Span::none(),
    };
    if !span.is_disabled() {
        trace::join(&span, request.headers());
    }
    let path = request.uri().path();
    let (path, key) = (path[..path.floor_char_boundary(MAX_PATH_BYTES)].to_owned(), Arc::default());
    let mut handled = Handled { metrics, span, began: Instant::now(), method, route, path, key, status: HUNG_UP };

    let response = KEY.scope(handled.key.clone(), next.run(request).instrument(handled.span.clone())).await;
    handled.status = response.status().as_u16();
    if response.body().size_hint().exact().is_some() {
        return response;
    }
    response.map(|body| Body::from_stream(body.into_data_stream().inspect(move |_| _ = &handled)))
}

fn request_span(method: &str, route: &str) -> Span {
    tracing::info_span!(
        "request",
        otel.name = format_args!("{method} {route}"),
        otel.kind = "server",
        otel.status_code = Empty,
        http.request.method = method,
        http.route = route,
        http.response.status_code = Empty,
        outboard.key = Empty,
        outboard.tenant = Empty,
    )
}

/// A client can make a method up, and each would be a new series of the histogram.
fn method_name(method: &Method) -> &'static str {
    METHODS.into_iter().find(|name| method == name).unwrap_or("_OTHER")
}

/// Probes, scrapes and the console's own files would drown the rest.
fn is_api(route: &str) -> bool {
    route.contains("/v1/")
}

impl Drop for Handled {
    fn drop(&mut self) {
        let Handled { method, path, status, .. } = &*self;
        let (route, elapsed) = (self.route.as_ref().map(MatchedPath::as_str), self.began.elapsed());
        let (key, tenant) = self.key.get().map(|(key, tenant)| (&**key, &**tenant)).unzip();
        self.metrics.observe_request(method, route.unwrap_or_default(), *status, elapsed);
        self.span.record("http.response.status_code", i64::from(*status));
        self.span.record("otel.status_code", (*status >= 500).then_some("ERROR"));
        self.span.record("outboard.key", key).record("outboard.tenant", tenant);

        let ms = elapsed.as_micros() as f64 / 1e3;
        if *status >= 400 || route.is_some_and(is_api) {
            tracing::info!(target: "outboard::request", parent: None, method, path, status, ms, key, tenant, "request");
        } else {
            tracing::debug!(target: "outboard::request", parent: None, method, path, status, ms, key, tenant, "request");
        }
    }
}
