//! The HTTP API. The router and its OpenAPI description come from the same handlers.

mod agents;
mod browser;
mod calls;
mod create;
mod erasure;
mod event_stream;
mod events;
mod files;
mod guard;
mod history;
mod keys;
mod listing;
mod openapi;
mod operations;
mod queue;
mod report;
mod runs;
mod sessions;
mod tokens;
mod turns;
mod unions;
mod usage;

use std::sync::Arc;

use axum::body::to_bytes;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router, middleware};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::Level;
use crate::app::App;
use crate::problem::{self, Problem};

const MAX_REJECTION_BYTES: usize = 4096;

pub(crate) fn router(app: Arc<App>) -> Router {
    let needing = |level| middleware::from_fn_with_state((app.clone(), level), guard::require);
    let for_one_session = OpenApiRouter::new()
        .routes(routes!(sessions::get_session))
        .routes(routes!(history::read_messages, turns::send_message))
        .routes(routes!(turns::read_queue))
        .routes(routes!(turns::withdraw_message))
        .routes(routes!(history::undo_turn))
        .routes(routes!(history::retry_turn))
        .routes(routes!(history::resume_turn))
        .routes(routes!(report::read_report))
        .routes(routes!(calls::decide_call))
        .routes(routes!(calls::claim_call))
        .routes(routes!(turns::cancel_turn))
        .routes(routes!(events::read_events))
        .routes(routes!(files::upload_file))
        .routes(routes!(files::download_file))
        .merge(browser::router());
    let for_keys = OpenApiRouter::new()
        .routes(routes!(agents::list_agents))
        .routes(routes!(agents::get_agent))
        .routes(routes!(listing::list_sessions, create::create_session))
        .routes(routes!(sessions::change_session, sessions::delete_session))
        .routes(routes!(create::fork_session))
        .routes(routes!(tokens::create_token))
        .routes(routes!(runs::run_turn))
        .routes(routes!(erasure::erase_tenant))
        .routes(routes!(erasure::erase_user))
        .routes(routes!(usage::read_usage))
        .routes(routes!(keys::read_caller))
        .merge(crate::console::guarded().into());
    let for_the_operator = OpenApiRouter::new()
        .routes(routes!(agents::put_agent, agents::delete_agent))
        .routes(routes!(keys::list_keys, keys::create_key))
        .routes(routes!(keys::change_key, keys::revoke_key))
        .routes(routes!(operations::metrics));
    let (router, description) = OpenApiRouter::with_openapi(openapi::outline())
        .merge(for_one_session.route_layer(needing(Level::Session)))
        .merge(for_keys.route_layer(needing(Level::Key)))
        .merge(for_the_operator.route_layer(needing(Level::Operator)))
        .routes(routes!(operations::health))
        .routes(routes!(operations::description))
        .split_for_parts();
    router
        .merge(crate::console::router())
        .layer(Extension(operations::Description(Arc::new(openapi::finish(description)))))
        .layer(middleware::map_response(finish))
        .with_state(app)
}

/// Turns the framework's own refusals into problem documents, and sets the headers that every response has.
async fn finish(mut response: Response) -> Response {
    let is_problem = response.headers().get(header::CONTENT_TYPE).is_some_and(|value| value == problem::MEDIA_TYPE);
    if response.status().is_client_error() && !is_problem {
        let (head, body) = response.into_parts();
        let detail = match head.status {
            StatusCode::NOT_FOUND => "there is no such route: /openapi.json lists them".into(),
            StatusCode::METHOD_NOT_ALLOWED => "the route does not take this method".into(),
            _ => String::from_utf8_lossy(&to_bytes(body, MAX_REJECTION_BYTES).await.unwrap_or_default()).into_owned(),
        };
        response = Problem::new(head.status, detail).into_response();
        response.headers_mut().extend(head.headers.get(header::ALLOW).map(|allow| (header::ALLOW, allow.clone())));
    }
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
