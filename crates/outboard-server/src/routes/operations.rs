//! The routes for those who run the server. Only the metrics need the token.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use bytes::Bytes;

use crate::app::App;
use crate::problem::Result;

#[derive(Clone)]
pub(super) struct Description(pub(super) Bytes);

/// Whether this replica should get requests
#[utoipa::path(get, path = "/healthz", tag = "operations", responses(
    (status = 200, description = "It is running and its store answers.", body = String),
    (status = 503, description = "The store does not answer, or the replica is stopping."),
))]
pub(super) async fn health(State(app): State<Arc<App>>) -> Result<&'static str> {
    app.require_not_draining()?;
    app.database.ping().await?;
    Ok("ok\n")
}

/// This replica's metrics
#[utoipa::path(get, path = "/metrics", tag = "operations", responses(
    (status = 200, description = "Prometheus text.", body = String),
))]
pub(super) async fn metrics(State(app): State<Arc<App>>) -> impl IntoResponse {
    let text = app.metrics.render(app.workers.count(), app.reader_count());
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
}

/// This description
#[utoipa::path(get, path = "/openapi.json", tag = "operations", responses(
    (status = 200, description = "OpenAPI 3.1.", body = Object, content_type = "application/json"),
))]
pub(super) async fn description(Extension(Description(json)): Extension<Description>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], json)
}
