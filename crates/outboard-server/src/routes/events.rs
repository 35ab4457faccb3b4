//! Reading a session's events, as a page or live.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response, Sse, sse};
use futures_util::{StreamExt, stream};
use outboard::{Event, EventKind};
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;
use utoipa::{IntoParams, ToSchema};

use super::guard::SessionId;
use super::openapi;
use crate::access::Caller;
use crate::app::App;
use crate::extract::page_size;
use crate::limits;
use crate::live::{Frame, Reader};
use crate::problem::{Problem, Result};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Span {
    /// Only events whose `seq` is above this.
    #[param(default = 0)]
    after: Option<u64>,
    /// The size of a page. A stream has no limit.
    #[param(minimum = 1, maximum = 1000, default = 1000)]
    limit: Option<usize>,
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
    let mut accepted = headers.get_all(header::ACCEPT).iter().filter_map(|value| value.to_str().ok());
    if accepted.any(|types| types.contains("text/event-stream")) {
        return follow(&app, caller, id, after).await;
    }
    let mut events = app.store.events_page(&id, after, limit + 1).await?;
    let next = events.get(limit).and_then(|_| events[limit - 1].seq);
    events.truncate(limit);
    events.iter_mut().for_each(|event| use_own_ids(&caller, event));
    Ok(Json(EventPage { events, next }).into_response())
}

/// A stream's place among this replica's readers, until it is dropped.
pub(super) fn reader_slot(app: &App) -> Result<OwnedSemaphorePermit> {
    let slot = app.readers.clone().try_acquire_owned();
    slot.map_err(|_| Problem::too_many(format!("this replica already has {} readers", limits::READERS)))
}

async fn follow(app: &App, caller: Caller, id: String, after: u64) -> Result<Response> {
    app.info(&id).await?;
    let slot = reader_slot(app)?;
    let reader = Reader::new(app.live.clone(), app.store.clone(), id.clone(), after);
    let frames =
        stream::unfold((reader, slot), async |(mut reader, slot)| Some((reader.next().await?, (reader, slot))));
    // The first frame makes proxies and clients pass the response on while the session is still quiet.
    let events = stream::iter([Frame::KeepAlive]).chain(frames).map(move |frame| {
        Ok::<_, Infallible>(match frame {
            Frame::Stored { seq, json } => sse::Event::default().id(seq.to_string()).data(with_own_ids(&caller, json)),
            Frame::Delta(delta) => sse::Event::default().data(delta.to_event(caller.shown_id(&id))),
            Frame::KeepAlive => sse::Event::DEFAULT_KEEP_ALIVE,
        })
    });
    let unbuffered = [("x-accel-buffering", "no")];
    Ok((unbuffered, Sse::new(events)).into_response())
}

/// A tenant knows its sessions by ids without its name.
fn use_own_ids(caller: &Caller, event: &mut Event) {
    event.session = caller.shown_id(&event.session).into();
    if let EventKind::SessionImported(imported) = &mut event.kind {
        imported.forked_from = imported.forked_from.as_deref().map(|original| caller.shown_id(original).to_owned());
    }
}

fn with_own_ids(caller: &Caller, json: Arc<str>) -> Arc<str> {
    let Some(mut event) = caller.key().and_then(|_| serde_json::from_str(&json).ok()) else { return json };
    use_own_ids(caller, &mut event);
    serde_json::to_string(&event).map_or(json, Into::into)
}
