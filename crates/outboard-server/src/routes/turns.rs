//! Starting and stopping turns.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use outboard::{Attachment, Status};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::guard::SessionId;
use super::openapi;
use super::queue::{IdempotencyKey, KeyHeader, Submission, check_options, place};
use crate::access::Caller;
use crate::app::App;
use crate::database::{Command, message_key, place_of_key};
use crate::extract::{Object, OptionalObject};
use crate::problem::{Problem, Result};
use crate::{limits, work};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct NewMessage {
    /// May be empty if there are files.
    text: String,
    /// The ids of files uploaded to this session.
    #[serde(default)]
    #[schema(max_items = 32)]
    files: Vec<String>,
    /// What this turn does differently from the agent. The rules for registered agents hold for it.
    #[schema(value_type = Option<openapi::TurnOptions>)]
    options: Option<outboard::Json>,
    /// The `seq` of the last event that the sender has seen. If the turn has begun to wait for a decision since then,
    /// the message is refused, as it would deny calls that the sender knows nothing of.
    #[schema(format = "uint64")]
    last_seq: Option<u64>,
    /// If the turn waits for an answer to a call, the message waits with it, and does not close it.
    #[serde(default)]
    hold: bool,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Accepted {
    /// The `key` of the `user.message` event that will begin its turn.
    key: String,
}

/// Send a message
///
/// Its turn runs in the background, after those of earlier messages.
#[utoipa::path(post, path = "/v1/sessions/{id}/messages", tag = "turns", request_body = NewMessage,
    params(("id" = String, Path), KeyHeader),
    responses(
        (status = 202, description = "It is stored, and will be answered once.", body = Accepted),
        (status = 404, description = "There is no such session."),
        (status = 409, description = "The server cannot run this session's agent, or a call began to wait after `lastSeq`."),
        (status = 422, description = "The message is empty, a file is unknown, the options are refused, or the key was used for another message."),
    ),
)]
pub(super) async fn send_message(
    State(app): State<Arc<App>>,
    caller: Caller,
    SessionId(id): SessionId,
    key: IdempotencyKey,
    Object(message): Object<NewMessage>,
) -> Result<(StatusCode, Json<Accepted>)> {
    let info = app.info(&id).await?;
    check(&app, &id, &message).await?;
    check_options(&app, &caller, &id, message.options.as_ref()).await?;
    let NewMessage { text, files, options, last_seq, hold } = message;
    let is_unseen = info.status == Some(Status::Waiting) && last_seq.is_some_and(|seq| seq < info.last_seq);
    let unseen = "a call now waits for an answer, and this message would deny it: look at the call first";
    let (command, refusal) = (Command::Message { text, files, options }, is_unseen.then(|| Problem::conflict(unseen)));
    // It then counts as sent before any turn began to wait.
    let seen = if hold { 0 } else { info.last_seq };
    let submission = Submission { session: &id, key: key.or_unique(), command, seen, refusal };
    let place = place(submission.submit(&app, &caller).await?)?;
    Ok((StatusCode::ACCEPTED, Json(Accepted { key: message_key(place) })))
}

/// Refuses now whatever the library would refuse when the turn starts.
async fn check(app: &App, id: &str, message: &NewMessage) -> Result<()> {
    if message.text.trim().is_empty() && message.files.is_empty() {
        return Err(Problem::refused("the message is empty"));
    }
    if message.files.len() > limits::FILES_PER_MESSAGE {
        return Err(Problem::too_large(format!("a message can have at most {} files", limits::FILES_PER_MESSAGE)));
    }
    let mut size = message.text.len();
    for file in &message.files {
        let stored = app.database.describe_file(id, file).await?;
        size +=
            stored.ok_or_else(|| Problem::refused(format!("the session has no file {file:?}: upload it first")))?.size;
    }
    if size > Attachment::MAX_BYTES {
        let limit = Attachment::MAX_BYTES >> 20;
        return Err(Problem::too_large(format!("the message with its files is larger than the limit of {limit} MiB")));
    }
    Ok(())
}

#[derive(Serialize, ToSchema)]
pub(super) struct Queue {
    messages: Vec<QueuedMessage>,
}

#[derive(Serialize, ToSchema)]
struct QueuedMessage {
    /// The `key` that it was accepted with.
    key: String,
    text: String,
    /// The ids of its files.
    files: Vec<String>,
}

/// List the messages whose turns have not begun
#[utoipa::path(get, path = "/v1/sessions/{id}/queue", tag = "turns", params(("id" = String, Path)), responses(
    (status = 200, description = "In the order in which they will run.", body = Queue),
    (status = 404, description = "There is no such session."),
))]
pub(super) async fn read_queue(State(app): State<Arc<App>>, SessionId(id): SessionId) -> Result<Json<Queue>> {
    app.info(&id).await?;
    let message = |(place, command)| match command {
        Command::Message { text, files, .. } | Command::Chat { text, files, .. } => {
            Some(QueuedMessage { key: message_key(place), text, files })
        }
        _ => None,
    };
    Ok(Json(Queue { messages: app.database.queued(&id).await?.into_iter().filter_map(message).collect() }))
}

/// Withdraw a message whose turn has not begun
#[utoipa::path(delete, path = "/v1/sessions/{id}/queue/{key}", tag = "turns",
    params(("id" = String, Path), ("key" = String, Path, description = "The `key` that it was accepted with.")),
    responses(
        (status = 204, description = "It will not be sent. The request is safe to repeat."),
        (status = 404, description = "There is no such session."),
        (status = 409, description = "Its turn has begun, or there is no such message."),
    ),
)]
pub(super) async fn withdraw_message(
    State(app): State<Arc<App>>,
    SessionId(id): SessionId,
    Path((_, key)): Path<(String, String)>,
) -> Result<StatusCode> {
    app.info(&id).await?;
    if !app.database.withdraw(&id, place_of_key(&key).unwrap_or(0)).await? {
        return Err(Problem::conflict("the message is not in the queue: if its turn has begun, cancel that"));
    }
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewCancellation {
    /// The `turn` of the events of the turn to cancel. No other is touched, so the request is safe to repeat.
    #[schema(format = "uint64")]
    turn: Option<u64>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Cancellation {
    /// Whether there was a turn to cancel.
    running: bool,
}

/// Cancel the turn that is running or waiting
///
/// It ends with a `turn.completed` whose status is `cancelled`. None of its calls starts any more, not even an approved
/// one. Messages queued behind it still run.
#[utoipa::path(post, path = "/v1/sessions/{id}/cancel", tag = "turns", request_body = Option<NewCancellation>,
    params(("id" = String, Path)),
    responses(
        (status = 202, description = "The request is stored.", body = Cancellation),
        (status = 404, description = "There is no such session."),
        (status = 422, description = "The body has an unknown field, or `turn` is not a turn's number."),
    ),
)]
pub(super) async fn cancel_turn(
    State(app): State<Arc<App>>,
    SessionId(id): SessionId,
    OptionalObject(body): OptionalObject<NewCancellation>,
) -> Result<(StatusCode, Json<Cancellation>)> {
    let running = work::cancel(&app, &id, body.and_then(|body| body.turn)).await?;
    Ok((StatusCode::ACCEPTED, Json(Cancellation { running })))
}
