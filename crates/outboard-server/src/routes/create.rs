//! Creating a session: empty, from a history, or as a copy of another.
//!
//! The binding is stored first, and reserves the id. Each later step is safe to repeat, so a request that repeats
//! another, at the same time or after a crash, simply does them too.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use outboard::store::{split_session_id, tenant_session_id};
use outboard::{Agent, Conversation, ErrorKind, SessionLog, Store};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::guard::{SessionId, stored_id};
use super::openapi;
use super::queue::wait_while;
use super::sessions::{Session, check_labels, describe};
use crate::access::Caller;
use crate::app::App;
use crate::database::{Binding, digest_of, place_of_key};
use crate::extract::{LargeObject, OptionalObject, Prefix};
use crate::live::Signal;
use crate::log::Log;
use crate::permissions::{self, Wanted};
use crate::problem::{Problem, Result};

/// How long to wait before looking again at an import that another request is storing.
const IMPORT_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewSession {
    /// An agent's slug, or a whole agent file that serves only this session and its forks.
    #[schema(value_type = openapi::AgentChoice)]
    pub(super) agent: outboard::Json,
    /// Makes the request safe to repeat. By default the server chooses one.
    #[schema(min_length = 1, max_length = 256)]
    pub(super) id: Option<String>,
    /// One line. By default, the start of the first message.
    pub(super) title: Option<String>,
    /// Labels that filter the list of sessions and are passed to functions. No key may start with `outboard.`.
    #[serde(default)]
    pub(super) metadata: BTreeMap<String, String>,
    /// The conversation to start from.
    #[schema(value_type = Option<openapi::History>)]
    pub(super) history: Option<Conversation>,
}

/// Create a session
#[utoipa::path(post, path = "/v1/sessions", tag = "sessions", request_body = NewSession, responses(
    (status = 200, description = "The same request created it before.", body = Session),
    (status = 201, description = "The session, on the agent's latest version.", body = Session),
    (status = 404, description = "The key may not use the agent."),
    (status = 409, description = "A different request has taken the id."),
    (status = 422, description = "The agent is unknown or not allowed, or another field is not valid."),
))]
pub(super) async fn create_session(
    State(app): State<Arc<App>>,
    caller: Caller,
    prefix: Prefix,
    LargeObject(request): LargeObject<NewSession>,
) -> Result<Response> {
    let id = new_id(&app, &caller, request.id.as_deref()).await?;
    let (creation, _) = Creation::of_request(&app, &caller, id, request).await?;
    creation.respond(&app, &caller, prefix).await
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewFork {
    /// The copy's id, which makes the request safe to repeat. By default the server chooses one.
    #[schema(min_length = 1, max_length = 256)]
    id: Option<String>,
    /// How many turns to copy, from the first. By default, all.
    #[schema(format = "uint32")]
    turns: Option<usize>,
}

/// Copy a session
///
/// The copy has the same agent version, metadata and files, and has spent nothing. The request waits for the turns that
/// are running or queued.
#[utoipa::path(post, path = "/v1/sessions/{id}/fork", tag = "sessions", request_body = Option<NewFork>,
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "The same request made the copy before.", body = Session),
        (status = 201, description = "The copy.", body = Session),
        (status = 404, description = "There is no such session."),
        (status = 409, description = "A different request has taken the id, or the server did not create the session."),
        (status = 422, description = "The id is not valid, or the session has fewer turns."),
    ),
)]
pub(super) async fn fork_session(
    State(app): State<Arc<App>>,
    caller: Caller,
    SessionId(original): SessionId,
    prefix: Prefix,
    OptionalObject(request): OptionalObject<NewFork>,
) -> Result<Response> {
    let NewFork { id, turns } = request.unwrap_or_default();
    let (id, tenant) = (new_id(&app, &caller, id.as_deref()).await?, app.info(&original).await?.tenant);
    // The server's own token forks a tenant's session within that tenant, unless the id names another.
    let id = if split_session_id(&id).0.is_empty() { tenant_session_id(&tenant, &id) } else { id };
    let binding = Binding { request: Some(digest_of(&(&original, turns))), ..app.binding(&original).await? };
    let last = app.database.last_place(&original).await?;
    wait_while(&app, &original, |job| job.place <= last).await?;
    let turns = match turns {
        Some(turns) => turns,
        // A message that came after this request may have begun its turn already.
        None => {
            let log = Log::read(&app.store, &app.info(&original).await?).await?;
            log.turns_before(|key| place_of_key(key).is_some_and(|place| place > last))
        }
    };
    Creation { id, binding, title: None, start: Start::Fork { original, turns } }.respond(&app, &caller, prefix).await
}

/// A session that is about to be created.
pub(super) struct Creation {
    pub(super) id: String,
    binding: Binding,
    title: Option<String>,
    start: Start,
}

enum Start {
    New { metadata: BTreeMap<String, String>, history: Conversation },
    Fork { original: String, turns: usize },
}

impl Creation {
    /// Checks a request for the session with this stored `id`, and also gives the agent that it asks for.
    pub(super) async fn of_request(
        app: &App,
        caller: &Caller,
        id: String,
        request: NewSession,
    ) -> Result<(Creation, Agent)> {
        let digest = digest_of(&request);
        let NewSession { agent, title, metadata, history, .. } = request;
        check_labels(title.as_deref(), &metadata).await?;
        let (version, definition) = match agent.decode::<String>() {
            Ok(slug) => {
                let unknown = || Problem::refused(format!("there is no agent {slug:?}"));
                if !caller.may_use_agent(Some(&slug)) {
                    return Err(Problem::not_found(unknown().detail()));
                }
                (app.agents.latest(&slug).await?.ok_or_else(unknown)?, None)
            }
            Err(_) => {
                permissions::check_definition(app, caller, &agent).await?;
                (app.agents.unregistered(&agent), Some(agent))
            }
        };
        let agent = version.agent.map_err(Problem::refused)?;
        let (slug, version) = (agent.slug().to_owned(), version.number);
        let (request, history) = (Some(digest), history.unwrap_or_default());
        permissions::check_history(app, caller, &history).await?;
        let binding = Binding { slug, version, definition, request, is_ready: false, is_agent_deleted: false };
        Ok((Creation { id, binding, title, start: Start::New { metadata, history } }, agent))
    }

    /// What a turn of the new session would ask for.
    pub(super) fn wanted<'a>(&self, agent: &'a Agent, options: Option<&'a outboard::Json>) -> Wanted<'a> {
        Wanted { agent, is_listed: self.binding.definition.is_none(), options }
    }

    /// Says whether the session is new, and not one that the same request created before.
    pub(super) async fn create(self, app: &Arc<App>) -> Result<bool> {
        let app = app.clone();
        // In a task of its own, so that a client who hangs up leaves no half-made session.
        tokio::spawn(async move { self.run(&app).await }).await.map_err(|_| Problem::stopping())?
    }

    async fn respond(self, app: &Arc<App>, caller: &Caller, Prefix(prefix): Prefix) -> Result<Response> {
        let id = self.id.clone();
        let status = if self.create(app).await? { StatusCode::CREATED } else { StatusCode::OK };
        let location = [(header::LOCATION, format!("{prefix}/v1/sessions/{}", path_segment(caller.shown_id(&id))))];
        Ok((status, location, Json(describe(app, caller, &id).await?)).into_response())
    }

    async fn run(&self, app: &App) -> Result<bool> {
        let id = &self.id;
        let taken =
            || Problem::conflict(format!("a different request has created the session {id:?}: choose another id"));
        let exists = app.store.info(id).await?.is_some();
        match app.database.binding(id).await? {
            None if exists => return Err(taken()),
            Some(Binding { is_ready: true, .. }) if app.store.info(id).await?.is_none() => {
                app.database.forget_deleted(id).await?;
            }
            _ => {}
        }
        let is_new = app.database.bind(id, &self.binding).await?;
        let stored = app.database.binding(id).await?;
        if stored.as_ref().is_some_and(|stored| stored.request != self.binding.request) {
            return Err(taken());
        }
        if !stored.is_some_and(|stored| stored.is_ready)
            && let Err(problem) = self.fill(app).await
        {
            if app.store.info(id).await?.is_none() {
                app.database.unbind(id).await?;
            }
            return Err(problem);
        }
        Ok(is_new)
    }

    async fn fill(&self, app: &App) -> Result<()> {
        let id = &self.id;
        while let Err(error) = self.write_log(&app.store).await {
            match error.kind() {
                ErrorKind::Busy => tokio::time::sleep(IMPORT_INTERVAL).await,
                // The id is ours, so the same request has stored the history.
                ErrorKind::Usage if app.store.info(id).await?.is_some_and(|info| info.last_seq > 0) => break,
                _ => return Err(error.into()),
            }
        }
        if let Start::Fork { original, .. } = &self.start {
            app.database.copy_files(original, id).await?;
        }
        if let Some(title) = &self.title {
            app.store.set_title(id, title).await?;
        }
        app.database.mark_ready(id).await?;
        app.live.broadcast(id, &Signal::Resync);
        Ok(())
    }

    async fn write_log(&self, store: &Store) -> outboard::Result<()> {
        let (id, slug) = (&self.id, &self.binding.slug);
        match &self.start {
            Start::New { metadata, history } if history.messages.is_empty() => {
                store.create(id, slug, metadata.clone()).await.map(drop)
            }
            Start::New { metadata, history } => {
                SessionLog::new(store, id).import(slug, metadata.clone(), history).await.map(drop)
            }
            Start::Fork { original, turns } => SessionLog::new(store, original).fork(id, Some(*turns)).await.map(drop),
        }
    }
}

/// The stored form of the id that a client chose, if it is valid, or else of a new one.
pub(super) async fn new_id(app: &App, caller: &Caller, chosen: Option<&str>) -> Result<String> {
    match chosen {
        None => Ok(tenant_session_id(caller.tenant(), &Uuid::now_v7().to_string())),
        Some(id @ ("." | "..")) => {
            Err(Problem::refused(format!("a session id cannot be {id:?}, which no URL can name")))
        }
        Some(id) => stored_id(app, caller, id).await,
    }
}

fn path_segment(id: &str) -> impl std::fmt::Display {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(id, RESERVED)
}
