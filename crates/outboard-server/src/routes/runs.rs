//! One turn in one request, for a client that does not follow events.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use outboard::Conversation;
use outboard::event::Problem as ErrorKind;
use serde::Deserialize;
use utoipa::ToSchema;

use super::create::{Creation, NewSession, new_id};
use super::openapi;
use super::queue::{IdempotencyKey, KeyHeader, Submission, place, wait_while};
use super::report::Report;
use crate::access::Caller;
use crate::app::App;
use crate::database::{Command, Receipt, digest_of};
use crate::extract::LargeObject;
use crate::log::Log;
use crate::permissions;
use crate::problem::{Problem, Result};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewRun {
    /// An agent's slug, or a whole agent file.
    #[schema(value_type = openapi::AgentChoice)]
    agent: outboard::Json,
    /// The message.
    text: String,
    #[schema(value_type = Option<openapi::TurnOptions>)]
    options: Option<outboard::Json>,
    /// The new session's id, which makes the request safe to repeat.
    #[schema(min_length = 1, max_length = 256)]
    id: Option<String>,
    /// The new session's title.
    title: Option<String>,
    /// The new session's labels.
    #[serde(default)]
    metadata: BTreeMap<String, String>,
    /// The conversation that comes before the message.
    #[schema(value_type = Option<openapi::History>)]
    history: Option<Conversation>,
}

/// Run one turn in a new session
///
/// The answer comes when the turn ends or begins to wait. The turn goes on if the client hangs up, and a repeat with
/// the same `id` or `Idempotency-Key` waits for that same turn.
#[utoipa::path(post, path = "/v1/runs", tag = "turns", request_body = NewRun, params(KeyHeader), responses(
    (status = 200, description = "What the turn came to, even if it failed.", body = Report),
    (status = 404, description = "The session was deleted, or the turn taken back, before the answer."),
    (status = 409, description = "A different request has used the id or the key."),
    (status = 422, description = "A field is not valid, or the agent or the options are not allowed."),
))]
pub(super) async fn run_turn(
    State(app): State<Arc<App>>,
    caller: Caller,
    IdempotencyKey(key): IdempotencyKey,
    LargeObject(request): LargeObject<NewRun>,
) -> Result<Json<Report>> {
    let NewRun { agent, text, options, id, title, metadata, history } = request;
    if text.trim().is_empty() {
        return Err(Problem::refused("the message is empty"));
    }
    let id = id.or(key.map(|key| format!("run-{}", digest_of(&key))));
    let (stored, session) =
        (new_id(&app, &caller, id.as_deref()).await?, NewSession { agent, id, title, metadata, history });
    let (creation, agent) = Creation::of_request(&app, &caller, stored, session).await?;
    if let Some(options) = &options {
        permissions::check_options(&app, &caller, options).await?;
        app.agents.options(&agent, options).map(drop).map_err(Problem::refused)?;
    }
    let id = creation.id.clone();
    // A refusal should leave no session behind, and a repeat needs no room or money.
    if app.store.info(&id).await?.is_none() {
        permissions::check_turn(&app, &caller, creation.wanted(&agent, options.as_ref())).await?;
        app.require_room(&id)?;
    }
    creation.create(&app).await?;

    let (command, seen) = (Command::Message { text, files: Vec::new(), options }, app.info(&id).await?.last_seq);
    let submission = Submission { session: &id, key: "run".into(), command, seen, refusal: None };
    let place = match submission.submit(&app, &caller).await? {
        Receipt::Clash => {
            return Err(Problem::conflict(format!("the session {id:?} was run with a different message")));
        }
        receipt => place(receipt)?,
    };
    // A repeat may find the turn running again, after a call was answered.
    wait_while(&app, &id, |job| job.place <= place || job.is_decision).await?;
    report(&app, &caller, &id, place).await.map(Json)
}

async fn report(app: &App, caller: &Caller, id: &str, place: i64) -> Result<Report> {
    let turn = Log::read(&app.store, &app.info(id).await?).await?.turn_of(place);
    let turn = turn.ok_or_else(|| Problem::refused("the turn could not start: see the server's log"))?;
    let report = app.session(id).await?.0.report(turn).await?;
    let unpaid = report.errors().iter().find(|error| error.kind == ErrorKind::BudgetSpent && report.trips().is_empty());
    match unpaid {
        Some(error) => Err(Problem::new(StatusCode::PAYMENT_REQUIRED, &error.message)),
        None => Ok(Report::new(caller.shown_id(id), turn, &report)),
    }
}
