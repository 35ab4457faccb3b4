//! The routes of AG-UI.

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use futures_util::stream;
use outboard_gateway::ag_ui;

use super::follow::{Follower, Target, events};
use super::stored::FileUrls;
use super::submit::submit;
use super::thread::{Thread, refusal, stop};
use super::{schemas, stored};
use crate::access::Caller;
use crate::app::App;
use crate::extract::{Prefix, read_body};
use crate::limits;
use crate::problem::Result;
use crate::routes::event_stream::reader_slot;

/// Answer an AG-UI client
///
/// The first message creates the session. The stored session is the conversation: of the request's messages, only the
/// user's last counts, or the results of calls that wait. The turn goes on if the client hangs up.
#[utoipa::path(post, path = "/v1/agents/{slug}/ag-ui", tag = "browsers", request_body = schemas::RunAgentInput,
    params(("slug" = String, Path)),
    responses(
        (status = 200, description = "The events of the run, until the turn ends or waits.", content_type = "text/event-stream"),
        (status = 404, description = "There is no such agent."),
        (status = 409, description = "The request does not fit the session, or the agent cannot run."),
    ),
)]
pub(super) async fn run_ag_ui(
    State(app): State<Arc<App>>,
    caller: Caller,
    Path(slug): Path<String>,
    Prefix(prefix): Prefix,
    request: Request,
) -> Result<Response> {
    let (request, mut writer) = ag_ui::read(&read_body(request, limits::BROWSER_BYTES).await?).map_err(refusal)?;
    let slot = reader_slot(&app)?;
    if writer.lacks_conversation() && request.answers.is_empty() {
        let thread = Thread::read(&app, &caller, &slug, &request.session).await?;
        let Some((turn, thread)) = thread.and_then(|thread| Some((thread.log.last_turn()?, thread))) else {
            return Ok(events(stream::iter(writer.empty())));
        };
        writer.restore(&stored::turns(&app, &thread, FileUrls::new(&prefix, &caller, &thread)).await?);
        return Ok(Follower::new(
            app,
            &thread,
            Target::Turn(turn),
            writer,
            FileUrls::new(&prefix, &caller, &thread),
            slot,
        )
        .respond());
    }
    let (thread, target) = submit(&app, &caller, &slug, request).await?;
    Ok(Follower::new(app, &thread, target, writer, FileUrls::new(&prefix, &caller, &thread), slot).respond())
}

/// Stop a thread's turn
///
/// `abortRun` only hangs up, which a server cannot tell from a reload.
#[utoipa::path(post, path = "/v1/agents/{slug}/ag-ui/{id}/stop", tag = "browsers",
    params(("slug" = String, Path), ("id" = String, Path, description = "The `threadId`.")),
    responses(
        (status = 204, description = "The turn that was running or waiting, if any, has ended."),
        (status = 404, description = "There is no such agent."),
        (status = 409, description = "The session is another agent's, or the agent cannot run."),
    ),
)]
pub(super) async fn stop_ag_ui(
    State(app): State<Arc<App>>,
    caller: Caller,
    Path((slug, id)): Path<(String, String)>,
) -> Result<StatusCode> {
    stop(&app, &caller, &slug, &id).await.map(|()| StatusCode::NO_CONTENT)
}
