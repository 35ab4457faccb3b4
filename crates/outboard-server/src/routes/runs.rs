//! One turn in one request.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response, sse};
use futures_util::{StreamExt, future, stream};
use outboard::event::Problem as ErrorKind;
use outboard::{Conversation, Status};
use serde::Deserialize;
use utoipa::ToSchema;

use super::create::{Creation, NewSession, new_id};
use super::event_stream::{self, Frames};
use super::openapi;
use super::queue::{IdempotencyKey, KeyHeader, Submission, place, wait_while};
use super::report::Report;
use crate::access::Caller;
use crate::app::App;
use crate::database::{Command, Receipt, digest_of, to_json};
use crate::extract::LargeObject;
use crate::live::Frame;
use crate::log::{Log, place_of};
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
///
/// With `Accept: text/event-stream` the answer is the turn's events, and stays open while the turn waits. When the turn
/// has ended, its report follows as an event named `report`.
#[utoipa::path(post, path = "/v1/runs", tag = "turns", request_body = NewRun, params(KeyHeader), responses(
    (status = 200, description = "What the turn came to, even if it failed.", content((Report = "application/json"), ("text/event-stream"))),
    (status = 404, description = "The session was deleted, or the turn taken back, before the answer."),
    (status = 409, description = "A different request has used the id or the key."),
    (status = 422, description = "A field is not valid, or the agent or the options are not allowed."),
))]
pub(super) async fn run_turn(
    State(app): State<Arc<App>>,
    caller: Caller,
    IdempotencyKey(key): IdempotencyKey,
    headers: HeaderMap,
    LargeObject(request): LargeObject<NewRun>,
) -> Result<Response> {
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
    let is_new = creation.create(&app).await?;

    let (command, seen) = (Command::Message { text, files: Vec::new(), options }, app.info(&id).await?.last_seq);
    let follow = || event_stream::follow(&app, &id, if is_new { seen } else { 0 });
    let frames = event_stream::wants_stream(&headers).then(follow).transpose()?;
    let submission = Submission { session: &id, key: "run".into(), command, seen, refusal: None };
    let place = match submission.submit(&app, &caller).await? {
        Receipt::Clash => {
            return Err(Problem::conflict(format!("the session {id:?} was run with a different message")));
        }
        receipt => place(receipt)?,
    };
    if let Some(frames) = frames {
        return Ok(stream_turn(app, caller, id, place, frames));
    }
    // A repeat may find the turn running again, after a call was answered.
    wait_while(&app, &id, |job| job.place <= place || job.is_decision).await?;
    Ok(Json(report(&app, &caller, &id, place).await?).into_response())
}

/// The events of the turn that the message at `place` begins, and then its report.
fn stream_turn(app: Arc<App>, caller: Caller, id: String, place: i64, frames: Frames) -> Response {
    let turn = Arc::new(OnceLock::new());
    let begun = turn.clone();
    let own = frames.filter(move |frame| {
        if let Some(event) = event_stream::stored_event(frame, "user.message").filter(|it| place_of(it) == Some(place))
        {
            begun.get_or_init(|| event.turn);
        }
        future::ready(begun.get().is_some() || *frame == Frame::KeepAlive)
    });
    let events = event_stream::to_events(caller.clone(), id.clone(), event_stream::until_a_turn_ends(own.boxed()));
    let last = stream::once(async move {
        let turn = *turn.get()?;
        let report = app.session(&id).await.ok()?.0.report(turn).await.ok()?;
        // The events also stop when the replica does, or when their reader falls behind.
        let is_over = report.has_ended() && report.status() != Status::Waiting;
        let json = is_over.then(|| to_json(&Report::new(caller.shown_id(&id), turn, &report)))?;
        Some(sse::Event::default().event("report").data(json))
    });
    event_stream::respond(events.chain(last.filter_map(future::ready)))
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
