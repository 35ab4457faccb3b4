//! What one turn came to.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use outboard::event::{CallPending, RequestCompleted, SessionError};
use outboard::{Cost, File, Message, Source, Status, Usage};
use serde::Serialize;
use utoipa::ToSchema;

use super::guard::SessionId;
use super::openapi;
use crate::access::Caller;
use crate::app::App;
use crate::log::Log;
use crate::problem::{Problem, Result};

#[derive(Serialize, ToSchema)]
pub(super) struct Report {
    /// The id of its session, which has the events and the files, and can go on.
    session: String,
    /// The `turn` of its events.
    turn: u64,
    #[schema(value_type = openapi::Status)]
    status: Status,
    /// All that the model wrote in the turn.
    text: String,
    /// The text with a footnote after each cited passage.
    markdown: String,
    /// What the text cites.
    #[schema(value_type = Vec<openapi::Source>)]
    sources: Vec<Source>,
    /// What hosted tools produced.
    #[schema(value_type = Vec<openapi::ProducedFile>)]
    files: Vec<File>,
    /// The typed answer, or null if there is none.
    #[schema(value_type = serde_json::Value)]
    output: Option<outboard::Json>,
    #[schema(value_type = openapi::Usage)]
    usage: Usage,
    #[schema(value_type = openapi::Cost)]
    cost: Cost,
    /// The calls that wait for an answer.
    #[schema(value_type = Vec<openapi::CallPending>)]
    pending: Vec<CallPending>,
    /// What went wrong or was left out.
    #[schema(value_type = Vec<openapi::SessionError>)]
    errors: Vec<SessionError>,
    /// Each response, with its own usage, cost and `providerMetadata`.
    #[schema(value_type = Vec<openapi::RequestCompleted>)]
    trips: Vec<RequestCompleted>,
    /// What the turn added to the conversation, from the user's message on.
    #[schema(value_type = Vec<openapi::Message>)]
    messages: Vec<Message>,
}

impl Report {
    pub(super) fn new(session: &str, turn: u64, report: &outboard::Report) -> Report {
        Report {
            session: session.to_owned(),
            turn,
            status: report.status(),
            text: report.text().to_owned(),
            markdown: report.markdown(),
            sources: report.sources().to_vec(),
            files: report.files().to_vec(),
            output: report.output().cloned(),
            usage: report.usage().clone(),
            cost: report.cost().clone(),
            pending: report.pending().to_vec(),
            errors: report.errors().to_vec(),
            trips: report.trips().to_vec(),
            messages: report.messages(),
        }
    }
}

/// Read a turn's report
#[utoipa::path(get, path = "/v1/sessions/{id}/turns/{turn}", tag = "turns",
    params(
        ("id" = String, Path),
        ("turn" = String, Path, description = "The `turn` of its events, or `last`.", pattern = "^([0-9]{1,9}|last)$"),
    ),
    responses(
        (status = 200, description = "What the turn came to, even if it failed.", body = Report),
        (status = 404, description = "There is no such session or turn, or the turn was taken back."),
        (status = 409, description = "The turn is running, or the server cannot run this session's agent."),
    ),
)]
pub(super) async fn read_report(
    State(app): State<Arc<App>>,
    caller: Caller,
    SessionId(id): SessionId,
    Path((_, turn)): Path<(String, String)>,
) -> Result<Json<Report>> {
    let number = match &*turn {
        "last" => Log::read(&app.store, &app.info(&id).await?).await?.last_turn(),
        _ => turn.parse().ok(),
    };
    let number = number.ok_or_else(|| Problem::not_found(format!("the session has no turn {turn:?}")))?;
    let report = app.session(&id).await?.0.report(number).await?;
    if !report.has_ended() {
        return Err(Problem::conflict("the turn is running: follow its events until `turn.completed`"));
    }
    Ok(Json(Report::new(caller.shown_id(&id), number, &report)))
}
