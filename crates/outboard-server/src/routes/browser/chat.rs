//! The routes of the AI SDK's `useChat`.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use outboard_gateway::ai_sdk;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::follow::{Follower, Target};
use super::stored::FileUrls;
use super::submit::submit;
use super::thread::{Thread, refusal, stop};
use super::{schemas, stored};
use crate::access::Caller;
use crate::app::App;
use crate::database::Command;
use crate::extract::{Prefix, read_body};
use crate::limits;
use crate::problem::Result;
use crate::routes::event_stream::reader_slot;
use crate::routes::queue::{IdempotencyKey, KeyHeader};

/// Answer `useChat`
///
/// The first message creates the session. The stored session is the conversation: of the request, only the user's last
/// message counts, or the answers to calls that wait. The turn goes on if the client hangs up.
#[utoipa::path(post, path = "/v1/agents/{slug}/chat", tag = "browsers", request_body = schemas::ChatRequest,
    params(("slug" = String, Path), KeyHeader),
    responses(
        (status = 200, description = "A UI message stream, until the turn ends or waits.", content_type = "text/event-stream"),
        (status = 404, description = "There is no such agent."),
        (status = 409, description = "The request does not fit the session, or the agent cannot run."),
    ),
)]
pub(super) async fn send_chat(
    State(app): State<Arc<App>>,
    caller: Caller,
    Path(slug): Path<String>,
    Prefix(prefix): Prefix,
    IdempotencyKey(key): IdempotencyKey,
    request: Request,
) -> Result<Response> {
    let (mut request, writer) = ai_sdk::read(&read_body(request, limits::BROWSER_BYTES).await?).map_err(refusal)?;
    request.key = key;
    let slot = reader_slot(&app)?;
    let (thread, target) = submit(&app, &caller, &slug, request).await?;
    Ok((
        [ai_sdk::HEADER],
        Follower::new(app, &thread, target, writer, FileUrls::new(&prefix, &caller, &thread), slot).respond(),
    )
        .into_response())
}

#[derive(Serialize, ToSchema)]
pub(super) struct Chat {
    /// `UIMessage`s, for the `messages` option of `useChat`.
    #[schema(value_type = Vec<Object>)]
    messages: Vec<serde_json::Value>,
}

/// Read a chat's messages
#[utoipa::path(get, path = "/v1/agents/{slug}/chat/{id}", tag = "browsers",
    params(("slug" = String, Path), ("id" = String, Path)),
    responses(
        (status = 200, description = "The conversation so far. A chat that has not begun has no messages.", body = Chat),
        (status = 404, description = "There is no such agent."),
        (status = 409, description = "The session is another agent's, or the agent cannot run."),
    ),
)]
pub(super) async fn read_chat(
    State(app): State<Arc<App>>,
    caller: Caller,
    Path((slug, id)): Path<(String, String)>,
    Prefix(prefix): Prefix,
) -> Result<Json<Chat>> {
    let turns = match Thread::read(&app, &caller, &slug, &id).await? {
        Some(thread) => stored::turns(&app, &thread, FileUrls::new(&prefix, &caller, &thread)).await?,
        None => Vec::new(),
    };
    Ok(Json(Chat { messages: ai_sdk::messages(&turns) }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Resumption {
    /// Sends the last answer even if its turn has ended or waits, as it may have done since the page was loaded.
    #[param(default = false, nullable = false)]
    replay: Option<bool>,
}

/// Resume a chat's stream
#[utoipa::path(get, path = "/v1/agents/{slug}/chat/{id}/stream", tag = "browsers",
    params(("slug" = String, Path), ("id" = String, Path), Resumption),
    responses(
        (status = 200, description = "The running turn's answer, from its start.", content_type = "text/event-stream"),
        (status = 204, description = "No turn is running."),
        (status = 404, description = "There is no such agent."),
        (status = 409, description = "The session is another agent's, or the agent cannot run."),
        (status = 429, description = "This replica has too many readers."),
    ),
)]
pub(super) async fn resume_chat(
    State(app): State<Arc<App>>,
    caller: Caller,
    Path((slug, id)): Path<(String, String)>,
    Query(Resumption { replay }): Query<Resumption>,
    Prefix(prefix): Prefix,
) -> Result<Response> {
    let idle = || Ok(StatusCode::NO_CONTENT.into_response());
    let Some(thread) = Thread::read(&app, &caller, &slug, &id).await? else { return idle() };
    let mut target = thread.log.last_turn().filter(|_| thread.is_busy() || replay == Some(true)).map(Target::Turn);
    if let Some(job) = thread.open.iter().rfind(|job| !job.is_decision && !job.held)
        && let Some(Command::Chat { .. } | Command::Message { .. }) =
            app.database.command(&thread.info.id, job.place).await?
    {
        target = Some(Target::Message(job.place));
    }
    let Some(target) = target else { return idle() };
    let (writer, slot) = (ai_sdk::Response::default(), reader_slot(&app)?);
    Ok((
        [ai_sdk::HEADER],
        Follower::new(app, &thread, target, writer, FileUrls::new(&prefix, &caller, &thread), slot).respond(),
    )
        .into_response())
}

/// Stop a chat's turn
///
/// `useChat`'s own `stop` only hangs up, which a server cannot tell from a reload.
#[utoipa::path(post, path = "/v1/agents/{slug}/chat/{id}/stop", tag = "browsers",
    params(("slug" = String, Path), ("id" = String, Path)),
    responses(
        (status = 204, description = "The turn that was running or waiting, if any, has ended."),
        (status = 404, description = "There is no such agent."),
        (status = 409, description = "The session is another agent's, or the agent cannot run."),
    ),
)]
pub(super) async fn stop_chat(
    State(app): State<Arc<App>>,
    caller: Caller,
    Path((slug, id)): Path<(String, String)>,
) -> Result<StatusCode> {
    stop(&app, &caller, &slug, &id).await.map(|()| StatusCode::NO_CONTENT)
}
