//! Reading a session's conversation, and taking its last turn back or up again.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use outboard::{Conversation, SessionInfo, SessionLog, Status};
use serde::Deserialize;
use utoipa::ToSchema;

use super::guard::SessionId;
use super::openapi;
use super::queue::{IdempotencyKey, KeyHeader, Submission, check_options, place, takes_effect, wait_while};
use super::sessions::{Session, describe};
use crate::access::Caller;
use crate::app::App;
use crate::database::{Command, Job, Receipt};
use crate::extract::OptionalObject;
use crate::problem::{Problem, Result};

/// Read the conversation
///
/// It has no turn that was taken back. As the `history` of a new session, it loses nothing.
#[utoipa::path(get, path = "/v1/sessions/{id}/messages", tag = "turns", params(("id" = String, Path)), responses(
    (status = 200, description = "The messages so far, oldest first.", body = openapi::Conversation),
    (status = 404, description = "There is no such session."),
))]
pub(super) async fn read_messages(State(app): State<Arc<App>>, SessionId(id): SessionId) -> Result<Json<Conversation>> {
    Ok(Json(SessionLog::new(&app.store, id).export().await?))
}

/// A route that takes no fields refuses any, so that a client who sends `{"turn": 2}` is not misled.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NoFields {}

/// Take back the last turn
///
/// It happens after the messages that are queued. The events and the cost keep the turn, and what its tools did stays.
#[utoipa::path(post, path = "/v1/sessions/{id}/undo", tag = "turns", params(("id" = String, Path), KeyHeader), responses(
    (status = 200, description = "The turn has been taken back.", body = Session),
    (status = 202, description = "It is queued behind other work. A `turn.undone` event will follow.", body = Session),
    (status = 404, description = "There is no such session."),
    (status = 409, description = "The session has no turn, or the server cannot run its agent."),
    (status = 422, description = "The key was used for another request."),
))]
pub(super) async fn undo_turn(
    State(app): State<Arc<App>>,
    caller: Caller,
    SessionId(id): SessionId,
    key: IdempotencyKey,
    _: OptionalObject<NoFields>,
) -> Result<(StatusCode, Json<Session>)> {
    let (info, open) = read(&app, &id).await?;
    let refusal = (open.is_empty() && info.turns == 0).then(|| Problem::conflict("the session has no turn to undo"));
    let submission =
        Submission { session: &id, key: key.or_unique(), command: Command::Undo, seen: info.last_seq, refusal };
    let place = place(submission.submit(&app, &caller).await?)?;
    let status = if app.database.open_jobs(&id).await?.iter().any(|job| job.place < place) {
        StatusCode::ACCEPTED
    } else {
        wait_while(&app, &id, |job| job.place <= place).await?;
        StatusCode::OK
    };
    Ok((status, Json(describe(&app, &caller, &id).await?)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewRetry {
    /// What to do differently, such as to ask another model.
    #[schema(value_type = Option<openapi::TurnOptions>)]
    options: Option<outboard::Json>,
}

/// Take back the last turn, and ask its message again
///
/// It happens after the messages that are queued, and the new turn runs in the background.
#[utoipa::path(post, path = "/v1/sessions/{id}/retry", tag = "turns", request_body = Option<NewRetry>,
    params(("id" = String, Path), KeyHeader),
    responses(
        (status = 202, description = "It has begun, or is queued.", body = Session),
        (status = 404, description = "There is no such session."),
        (status = 409, description = "The session has no message to ask again, or the server cannot run its agent."),
        (status = 422, description = "The options are not valid or not allowed, or the key was used for another request."),
    ),
)]
pub(super) async fn retry_turn(
    State(app): State<Arc<App>>,
    caller: Caller,
    SessionId(id): SessionId,
    key: IdempotencyKey,
    OptionalObject(body): OptionalObject<NewRetry>,
) -> Result<(StatusCode, Json<Session>)> {
    let (info, open) = read(&app, &id).await?;
    let options = body.and_then(|body| body.options);
    check_options(&app, &caller, &id, options.as_ref()).await?;
    let nothing = || Problem::conflict("the session has no message to ask again");
    let refusal = (open.is_empty() && info.turns == 0).then(nothing);
    let (key, command, seen) = (key.or_unique(), Command::Retry { options }, info.last_seq);
    let receipt = Submission { session: &id, key, command, seen, refusal }.submit(&app, &caller).await?;
    let is_next = open.is_empty() && matches!(receipt, Receipt::Added(_));
    let place = place(receipt)?;
    if is_next && !takes_effect(&app, &id, place, seen).await? {
        return Err(nothing());
    }
    Ok((StatusCode::ACCEPTED, Json(describe(&app, &caller, &id).await?)))
}

/// Continue a turn that failed or was cancelled
///
/// It goes on in the background from where it stopped. No stored response is requested again.
#[utoipa::path(post, path = "/v1/sessions/{id}/resume", tag = "turns", params(("id" = String, Path), KeyHeader), responses(
    (status = 202, description = "The turn goes on.", body = Session),
    (status = 404, description = "There is no such session."),
    (status = 409, description = "The last turn is running or is over for good, or the server cannot run the agent."),
    (status = 422, description = "The key was used for another request."),
))]
pub(super) async fn resume_turn(
    State(app): State<Arc<App>>,
    caller: Caller,
    SessionId(id): SessionId,
    IdempotencyKey(key): IdempotencyKey,
    _: OptionalObject<NoFields>,
) -> Result<(StatusCode, Json<Session>)> {
    let (info, open) = read(&app, &id).await?;
    let nothing = |why: &str| Problem::conflict(format!("there is nothing to resume: {why}"));
    let refusal = match info.status {
        _ if Job::next(&open).is_some() => Some(nothing("a turn is running or queued")),
        _ if info.turns == 0 => Some(nothing("the session has no turn")),
        None | Some(Status::Failed | Status::Cancelled | Status::Waiting) => None,
        Some(status) => Some(nothing(&format!("the last turn ended as {status}"))),
    };
    // Two requests that saw the same ending resume the turn once, even with no key.
    let (seen, is_keyed) = (info.last_seq, key.is_some());
    let key = key.unwrap_or_else(|| format!("resume at {seen}"));
    let receipt =
        Submission { session: &id, key, command: Command::Resume, seen, refusal }.submit(&app, &caller).await?;
    let is_repeat = is_keyed && matches!(receipt, Receipt::Repeated(_));
    let place = place(receipt)?;
    if !is_repeat && !takes_effect(&app, &id, place, seen).await? {
        return Err(nothing("the provider refused the last turn on grounds of policy"));
    }
    Ok((StatusCode::ACCEPTED, Json(describe(&app, &caller, &id).await?)))
}

/// A session and the open jobs of its inbox.
async fn read(app: &App, id: &str) -> Result<(SessionInfo, Vec<Job>)> {
    app.info(id).await?;
    // The log is read after the inbox, so that a turn which ends in between is never missing from both.
    let open = app.database.open_jobs(id).await?;
    Ok((app.info(id).await?, open))
}
