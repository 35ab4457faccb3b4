//! Reading a session's events, as a page or live.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use outboard::Event;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::event_stream::{follow, respond, to_events, until_a_turn_ends, use_own_ids, wants_stream};
use super::guard::SessionId;
use super::openapi;
use crate::access::Caller;
use crate::app::App;
use crate::extract::page_size;
use crate::limits;
use crate::problem::{Problem, Result};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Span {
    /// Only events whose `seq` is above this.
    #[param(default = 0)]
    after: Option<u64>,
    /// The size of a page. A stream has no limit.
    #[param(minimum = 1, maximum = 1000, default = 1000)]
    limit: Option<usize>,
    /// Ends a stream with the first turn that ends and does not wait, so that its connection can be used again.
    #[param(default = false)]
    one_turn: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct EventPage {
    #[schema(value_type = Vec<openapi::Event>)]
    events: Vec<Event>,
    /// The `after` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<u64>,
}

/// Read a session's events
///
/// With `Accept: text/event-stream` the stored events are followed by live ones, deltas included. Each `data` is one
/// event, and a stored one has its `seq` as the `id`. A reader who joins in mid-answer first gets the text so far.
///
/// Later releases may add types of event: skip those that you do not know.
#[utoipa::path(get, path = "/v1/sessions/{id}/events", tag = "turns",
    params(
        ("id" = String, Path),
        Span,
        ("Last-Event-ID" = Option<u64>, Header, nullable = false, description = "Takes the place of `after`."),
    ),
    responses(
        (status = 200, description = "The events, in order.", content((EventPage = "application/json"), ("text/event-stream"))),
        (status = 404, description = "There is no such session."),
        (status = 429, description = "This replica has too many readers."),
    ),
)]
pub(super) async fn read_events(
    State(app): State<Arc<App>>,
    caller: Caller,
    SessionId(id): SessionId,
    Query(span): Query<Span>,
    headers: HeaderMap,
) -> Result<Response> {
    let limit = page_size(span.limit, limits::PAGE)?;
    let after = match headers.get("last-event-id") {
        Some(last) => last.to_str().ok().and_then(|last| last.parse().ok()),
        None => Some(span.after.unwrap_or(0)),
    };
    let after = after.ok_or_else(|| Problem::bad_request("Last-Event-ID must be an event's `seq`"))?;
    if wants_stream(&headers) {
        app.info(&id).await?;
        let frames = follow(&app, &id, after)?;
        let frames = if span.one_turn == Some(true) { until_a_turn_ends(frames) } else { frames };
        return Ok(respond(to_events(caller, id, frames)));
    }
    let mut events = app.store.events_page(&id, after, limit + 1).await?;
    let next = events.get(limit).and_then(|_| events[limit - 1].seq);
    events.truncate(limit);
    events.iter_mut().for_each(|event| use_own_ids(&caller, event));
    Ok(Json(EventPage { events, next }).into_response())
}
