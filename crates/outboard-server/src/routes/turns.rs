//! Starting, continuing and stopping turns.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use outboard::{Attachment, EventKind, Status};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::app::App;
use crate::database::{Command, Receipt, message_key};
use crate::extract::{Object, OptionalObject};
use crate::problem::{Problem, Result};
use crate::{limits, work};

const MAX_KEY_BYTES: usize = 255;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct NewMessage {
    /// May be empty if there are files.
    text: String,
    /// The ids of files uploaded to this session.
    #[serde(default)]
    #[schema(max_items = 32)]
    files: Vec<String>,
    /// The `seq` of the last event that the sender has seen. If the turn has begun to wait for a decision since then,
    /// the message is refused, as it would deny calls that the sender knows nothing of.
    #[schema(format = "uint64")]
    last_seq: Option<u64>,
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
    params(
        ("id" = String, Path),
        ("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255,
            description = "A repeat of the request with the same key adds nothing, and gets the same answer."),
    ),
    responses(
        (status = 202, description = "It is stored, and will be answered once.", body = Accepted),
        (status = 404, description = "There is no such session."),
        (status = 409, description = "The server cannot run this session's agent, or a call began to wait after `lastSeq`."),
        (status = 422, description = "The message is empty, a file is unknown, or the key was used for another message."),
        (status = 429, description = "The session's queue or this replica is full."),
    ),
)]
pub(super) async fn send_message(
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
    headers: HeaderMap,
    Object(message): Object<NewMessage>,
) -> Result<(StatusCode, Json<Accepted>)> {
    let info = app.info(&id).await?;
    let key = match headers.get("idempotency-key") {
        Some(key) if (1..=MAX_KEY_BYTES).contains(&key.len()) => format!("key {}", key.as_bytes().escape_ascii()),
        Some(_) => {
            return Err(Problem::bad_request(format!("an Idempotency-Key must be 1 to {MAX_KEY_BYTES} bytes long")));
        }
        None => format!("unkeyed {}", Uuid::now_v7()),
    };
    check(&app, &id, &message).await?;
    let command = Command::Message { text: message.text, files: message.files };
    let receipt = if info.status == Some(Status::Waiting) && message.last_seq.is_some_and(|seq| seq < info.last_seq) {
        let unseen = "a call now waits for a decision, and this message would deny it: look at the call first";
        app.database.earlier(&id, &key, &command).await?.ok_or_else(|| Problem::conflict(unseen))?
    } else {
        submit(&app, &id, &key, command, info.last_seq).await?
    };
    match receipt {
        Receipt::Added(place) | Receipt::Repeated(place) => {
            Ok((StatusCode::ACCEPTED, Json(Accepted { key: message_key(place) })))
        }
        Receipt::Clash => Err(Problem::refused("this Idempotency-Key was used for a different message")),
        Receipt::Full => {
            Err(Problem::too_many(format!("the session already has {} unanswered messages", limits::QUEUED)))
        }
    }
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

async fn submit(app: &Arc<App>, id: &str, key: &str, command: Command, seen: u64) -> Result<Receipt> {
    app.session(id).await?;
    if let Err(refusal) = app.require_not_draining().and_then(|()| app.workers.require_room(id)) {
        return app.database.earlier(id, key, &command).await?.ok_or(refusal);
    }
    let receipt = app.database.enqueue(id, key, &command, seen).await?;
    work::wake(app, id);
    Ok(receipt)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewDecision {
    #[schema(inline)]
    decision: Choice,
    /// Recorded, and shown to the model with a denial.
    reason: Option<String>,
}

#[derive(Deserialize, PartialEq, ToSchema)]
#[serde(rename_all = "camelCase")]
enum Choice {
    Approve,
    Deny,
}

/// Approve or deny a pending call
#[utoipa::path(post, path = "/v1/sessions/{id}/calls/{callId}", tag = "turns", request_body = NewDecision,
    params(("id" = String, Path), ("callId" = String, Path, description = "From a `tool.call.pending` event.")),
    responses(
        (status = 202, description = "The decision is stored, and the turn goes on in the background."),
        (status = 404, description = "There is no such session, or no such call ever waited for a decision."),
        (status = 409, description = "The call has been decided, or its turn is over or cancelled."),
        (status = 422, description = "The decision is not valid."),
        (status = 429, description = "This replica is full."),
    ),
)]
pub(super) async fn decide_call(
    State(app): State<Arc<App>>,
    Path((id, call)): Path<(String, String)>,
    Object(NewDecision { decision, reason }): Object<NewDecision>,
) -> Result<StatusCode> {
    app.info(&id).await?;
    // The log is read after the inbox, so that a cancel which takes effect in between is never missing from both.
    let cancelled = app.database.cancelled_turns(&id).await?;
    let events = app.store.events(&id, 0).await?;
    let is_cancelled = events.last().is_some_and(|last| match &last.kind {
        EventKind::TurnCompleted(end) if end.status == Status::Cancelled => true,
        _ => cancelled.contains(&last.turn),
    });
    let is_pending = events.iter().rev().find_map(|event| match &event.kind {
        EventKind::CallPending(pending) if pending.call_id == call => Some(!is_cancelled),
        EventKind::CallDecided(decided) if decided.call_id == call => Some(false),
        EventKind::CallCompleted(completed) if completed.call_id == call => Some(false),
        _ => None,
    });
    let settled = Problem::conflict(format!("the call {call:?} is not waiting for a decision any more"));
    if !is_pending.ok_or_else(|| Problem::not_found(format!("the session has no pending call {call:?}")))? {
        return Err(settled);
    }
    let key = format!("call {call}");
    let command = Command::Decision { call, approve: decision == Choice::Approve, reason };
    match submit(&app, &id, &key, command, events.len() as u64).await? {
        Receipt::Added(_) => Ok(StatusCode::ACCEPTED),
        _ => Err(settled),
    }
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
    Path(id): Path<String>,
    OptionalObject(body): OptionalObject<NewCancellation>,
) -> Result<(StatusCode, Json<Cancellation>)> {
    let running = work::cancel(&app, &id, body.and_then(|body| body.turn)).await?;
    Ok((StatusCode::ACCEPTED, Json(Cancellation { running })))
}
