//! A session's events as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;

use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response, Sse, sse};
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use outboard::{Event, EventKind, Status};
use tokio::sync::OwnedSemaphorePermit;

use crate::access::Caller;
use crate::app::App;
use crate::limits;
use crate::live::{Frame, Reader};
use crate::problem::{Problem, Result};

/// A stream's place among this replica's readers, until it is dropped.
pub(super) fn reader_slot(app: &App) -> Result<OwnedSemaphorePermit> {
    let slot = app.readers.clone().try_acquire_owned();
    slot.map_err(|_| Problem::too_many(format!("this replica already has {} readers", limits::READERS)))
}

pub(super) fn wants_stream(headers: &HeaderMap) -> bool {
    let mut accepted = headers.get_all(header::ACCEPT).iter().filter_map(|value| value.to_str().ok());
    accepted.any(|types| types.contains("text/event-stream"))
}

pub(super) type Frames = BoxStream<'static, Frame>;

/// The stored events after `after`, and all that happens from this call on.
pub(super) fn follow(app: &App, id: &str, after: u64) -> Result<Frames> {
    let slot = reader_slot(app)?;
    let reader = Reader::new(app.live.clone(), app.store.clone(), id.to_owned(), after);
    let next = |(mut reader, slot): (Reader, _)| async move { Some((reader.next().await?, (reader, slot))) };
    Ok(stream::unfold((reader, slot), next).boxed())
}

/// A turn that waits has not ended.
pub(super) fn until_a_turn_ends(frames: Frames) -> Frames {
    let next = |frames: Option<Frames>| async move {
        let mut frames = frames?;
        let frame = frames.next().await?;
        let is_last = stored_event(&frame, "turn.completed")
            .is_some_and(|event| matches!(event.kind, EventKind::TurnCompleted(end) if end.status != Status::Waiting));
        Some((frame, (!is_last).then_some(frames)))
    };
    stream::unfold(Some(frames), next).boxed()
}

/// The event of `frame`, if it is a stored one that may be of this type.
pub(super) fn stored_event(frame: &Frame, r#type: &str) -> Option<Event> {
    let Frame::Stored { json, .. } = frame else { return None };
    json.contains(r#type).then(|| serde_json::from_str(json).ok())?
}

pub(super) fn to_events(caller: Caller, id: String, frames: Frames) -> impl Stream<Item = sse::Event> {
    // The first frame makes proxies and clients pass the response on while the session is still quiet.
    stream::iter([Frame::KeepAlive]).chain(frames).map(move |frame| match frame {
        Frame::Stored { seq, json } => sse::Event::default().id(seq.to_string()).data(with_own_ids(&caller, json)),
        Frame::Delta(delta) => sse::Event::default().data(delta.to_event(caller.shown_id(&id))),
        Frame::KeepAlive => sse::Event::DEFAULT_KEEP_ALIVE,
    })
}

pub(super) fn respond(events: impl Stream<Item = sse::Event> + Send + 'static) -> Response {
    let unbuffered = [("x-accel-buffering", "no")];
    (unbuffered, Sse::new(events.map(Ok::<_, Infallible>))).into_response()
}

/// A tenant knows its sessions by ids without its name.
pub(super) fn use_own_ids(caller: &Caller, event: &mut Event) {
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
