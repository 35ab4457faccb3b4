//! The routes for those who run the server. Only the metrics need the token.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::app::App;
use crate::extract::Prefix;
use crate::problem::Result;

#[derive(Clone)]
pub(super) struct Description(pub(super) Arc<Value>);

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
    (status = 200, description = "OpenMetrics text, for Prometheus.", body = String, content_type = "application/openmetrics-text"),
))]
pub(super) async fn metrics(State(app): State<Arc<App>>) -> impl IntoResponse {
    let text = app.metrics.render(app.workers.count(), app.reader_count());
    ([(header::CONTENT_TYPE, crate::telemetry::MEDIA_TYPE)], text)
}

/// This description
#[utoipa::path(get, path = "/openapi.json", tag = "operations", responses(
    (status = 200, description = "OpenAPI 3.1.", body = Object, content_type = "application/json"),
))]
pub(super) async fn description(
    Extension(Description(description)): Extension<Description>,
    Prefix(prefix): Prefix,
) -> impl IntoResponse {
    let mut description = Value::clone(&description);
    if !prefix.is_empty() {
        description["servers"] = json!([{"url": prefix}]);
    }
    let json = format!("{description:#}\n");
    ([(header::CONTENT_TYPE, "application/json")], json)
}
