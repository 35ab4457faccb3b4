//! Answering a pending call, with a decision or with its result.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use outboard::event::Needs;
use outboard::{EventKind, Json, Status};
use serde::Deserialize;
use utoipa::ToSchema;

use super::guard::SessionId;
use super::queue::{IdempotencyKey, KeyHeader, Submission};
use crate::access::Caller;
use crate::app::App;
use crate::database::{Command, Receipt};
use crate::extract::Object;
use crate::problem::{Problem, Result};

/// Either `decision`, for a call that needs one, or `output`, for a call that the caller runs.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schema(as = NewDecision)]
pub(super) struct Answer {
    #[schema(inline, value_type = Choice, required = false)]
    decision: Option<Choice>,
    /// Recorded, and shown to the model with a denial.
    reason: Option<String>,
    /// What the call returned: a string for text, or any JSON.
    #[serde(default, deserialize_with = "even_if_null")]
    #[schema(value_type = serde_json::Value, required = false)]
    output: Option<Json>,
    /// Whether the call failed, in which case `output` says why.
    is_error: Option<bool>,
}

#[derive(Deserialize, PartialEq, ToSchema)]
#[serde(rename_all = "camelCase")]
enum Choice {
    Approve,
    Deny,
}

fn even_if_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

/// Answer a pending call
///
/// The `needs` of its `tool.call.pending` event says whether it takes a decision or a result. Only the first answer
/// counts. A repeat with the same `Idempotency-Key` is the same answer.
#[utoipa::path(post, path = "/v1/sessions/{id}/calls/{callId}", tag = "turns", request_body = Answer,
    params(("id" = String, Path), ("callId" = String, Path, description = "From a `tool.call.pending` event."), KeyHeader),
    responses(
        (status = 202, description = "The answer is stored, and the turn goes on in the background."),
        (status = 404, description = "There is no such session, or no such call was ever pending."),
        (status = 409, description = "The call has been answered or needs the other kind of answer, or its turn is over."),
        (status = 422, description = "The body is neither a decision nor a result."),
    ),
)]
pub(super) async fn decide_call(
    State(app): State<Arc<App>>,
    caller: Caller,
    SessionId(id): SessionId,
    Path((_, call)): Path<(String, String)>,
    IdempotencyKey(request): IdempotencyKey,
    Object(answer): Object<Answer>,
) -> Result<StatusCode> {
    let is_keyed = request.is_some();
    // A call can need a decision and then a result, so each kind has a key of its own.
    let (given, key, command) = match answer {
        Answer { decision: Some(decision), reason, output: None, is_error: None } => {
            let command =
                Command::Decision { call: call.clone(), approve: decision == Choice::Approve, reason, request };
            (Needs::Decision, format!("call {call}"), command)
        }
        Answer { decision: None, reason: None, output: Some(output), is_error } => {
            let command = Command::Result { call: call.clone(), output, is_error: is_error.unwrap_or(false), request };
            (Needs::Result, format!("result {call}"), command)
        }
        _ => return Err(Problem::refused("the body must be either {decision, reason?} or {output, isError?}")),
    };
    let settled = Problem::conflict(format!("the call {call:?} is not waiting for an answer any more"));
    // Read first, since an earlier try of this request may take effect at any time.
    let pending = pending(&app, &id, &call).await?;
    if is_keyed && matches!(app.database.earlier(&id, &key, &command).await?, Some(Receipt::Repeated(_))) {
        return Ok(StatusCode::ACCEPTED);
    }
    let Some((needs, seen)) = pending else { return Err(settled) };
    if needs != given {
        let wanted = if needs == Needs::Result { "its result: send `output`" } else { "a decision: send `decision`" };
        return Err(Problem::conflict(format!("the call {call:?} is waiting for {wanted}")));
    }
    let submission = Submission { session: &id, key, command, seen, refusal: None };
    match submission.submit(&app, &caller).await? {
        Receipt::Added(_) => Ok(StatusCode::ACCEPTED),
        Receipt::Repeated(_) if is_keyed => Ok(StatusCode::ACCEPTED),
        _ => Err(settled),
    }
}

/// Claim a call before you run it
///
/// Only one claim of a call succeeds, so a function does not run twice, even if its caller dies before it has answered.
/// A repeat with the same `Idempotency-Key` is the same claim.
#[utoipa::path(post, path = "/v1/sessions/{id}/calls/{callId}/claim", tag = "turns",
    params(("id" = String, Path), ("callId" = String, Path, description = "From a `tool.call.pending` event."), KeyHeader),
    responses(
        (status = 204, description = "The call is yours to run."),
        (status = 404, description = "There is no such session, or no such call was ever pending."),
        (status = 409, description = "It has been claimed and may have run, or it does not wait for a result."),
    ),
)]
pub(super) async fn claim_call(
    State(app): State<Arc<App>>,
    SessionId(id): SessionId,
    Path((_, call)): Path<(String, String)>,
    key: IdempotencyKey,
) -> Result<StatusCode> {
    if !matches!(pending(&app, &id, &call).await?, Some((Needs::Result, _))) {
        return Err(Problem::conflict(format!("the call {call:?} is not waiting for a result")));
    }
    match app.database.claim_call(&id, &call, &key.or_unique()).await? {
        true => Ok(StatusCode::NO_CONTENT),
        false => Err(Problem::conflict(format!("the call {call:?} has been claimed, and may have run"))),
    }
}

/// What a call waits for, with the `seq` at which the log ends. `None` if it waits no more.
async fn pending(app: &App, id: &str, call: &str) -> Result<Option<(Needs, u64)>> {
    app.info(id).await?;
    // The log is read after the inbox, so that a cancel which takes effect in between is never missing from both.
    let cancelled = app.database.cancelled_turns(id).await?;
    let events = app.store.events(id, 0).await?;
    let needs = events.iter().rev().find_map(|event| match &event.kind {
        EventKind::CallPending(pending) if pending.call_id == call => Some(Some((pending.needs, event.turn))),
        EventKind::CallDecided(decided) if decided.call_id == call => Some(None),
        EventKind::CallCompleted(completed) if completed.call_id == call => Some(None),
        _ => None,
    });
    let needs = needs.ok_or_else(|| Problem::not_found(format!("the session has no pending call {call:?}")))?;
    let (Some((needs, turn)), Some(last)) = (needs, events.last()) else { return Ok(None) };
    let is_over = match &last.kind {
        EventKind::TurnCompleted(end) if end.status == Status::Cancelled => true,
        EventKind::TurnUndone(_) => true,
        _ => last.turn != turn || cancelled.contains(&turn),
    };
    Ok(last.seq.filter(|_| !is_over).map(|seen| (needs, seen)))
}
