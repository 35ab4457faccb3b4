//! Finding, changing and deleting sessions.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use outboard::{Cost, ErrorKind, SessionInfo, SessionQuery, Status, Store, Usage};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::openapi;
use crate::app::App;
use crate::database::{Binding, Job};
use crate::extract::{Object, page_size};
use crate::limits;
use crate::live::Signal;
use crate::problem::{Problem, Result};

/// The command line keeps a session's agent file, model and tools under such keys, and acts on them with the rights of
/// whoever runs it. So no client may set one.
const RESERVED_PREFIX: &str = "outboard.";

/// A client that has just cancelled a turn, or seen it end, may be a little ahead of the session's release.
const DELETE_ATTEMPTS: u32 = 20;
const DELETE_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Session {
    id: String,
    agent: String,
    /// The version of the agent that it runs, if that was registered over HTTP. Left out of lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_version: Option<i64>,
    metadata: BTreeMap<String, String>,
    /// `new` if it has no turn, `running`, or how its last turn ended: `done`, `incomplete`, `waiting`, `limit`, `failed`, `cancelled`.
    #[schema(value_type = String)]
    status: Activity,
    /// The one that it was given, or else the start of its first message.
    title: String,
    /// Not counting those that were taken back.
    turns: u64,
    /// The `seq` of its last event.
    last_seq: u64,
    #[schema(value_type = String, format = DateTime)]
    created: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    updated: Timestamp,
    #[schema(value_type = openapi::Usage)]
    usage: Usage,
    #[schema(value_type = openapi::Cost)]
    cost: Cost,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Activity {
    New,
    Running,
    #[serde(untagged)]
    Ended(Status),
}

impl Session {
    fn new(info: SessionInfo, has_work: bool, agent_version: Option<i64>) -> Session {
        let SessionInfo { id, agent, metadata, created, updated, last_seq, status, title, turns, usage, cost, .. } =
            info;
        let status = match status {
            Some(status) if !has_work => Activity::Ended(status),
            None if !has_work && turns == 0 => Activity::New,
            _ => Activity::Running,
        };
        Session { id, agent, agent_version, metadata, status, title, turns, last_seq, created, updated, usage, cost }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct SessionPage {
    sessions: Vec<Session>,
    /// The `after` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

/// List sessions, most recently updated first
#[utoipa::path(get, path = "/v1/sessions", tag = "sessions",
    params(
        ("agent" = Option<String>, Query, description = "Only this agent's."),
        ("metadata" = Option<BTreeMap<String, String>>, Query, style = DeepObject, explode,
            description = "Only those with these labels, as `metadata[KEY]=VALUE`."),
        ("after" = Option<String>, Query, description = "The `next` of the page before."),
        ("limit" = Option<usize>, Query, minimum = 1, maximum = 1000, description = "100 by default."),
    ),
    responses((status = 200, description = "One page.", body = SessionPage)),
)]
pub(super) async fn list_sessions(
    State(app): State<Arc<App>>,
    Query(parameters): Query<Vec<(String, String)>>,
) -> Result<Json<SessionPage>> {
    let (query, limit) = parse_query(parameters)?;
    let with_work: HashSet<_> = app.database.sessions_with_work().await?.into_iter().map(|(id, _)| id).collect();
    let mut found = app.store.sessions(query.limit(limit + 1)).await?;
    let next = (found.len() > limit).then(|| to_cursor(&found[limit - 1]));
    found.truncate(limit);
    let describe = |info: SessionInfo| {
        let has_work = with_work.contains(&info.id);
        Session::new(info, has_work, None)
    };
    Ok(Json(SessionPage { sessions: found.into_iter().map(describe).collect(), next }))
}

fn parse_query(parameters: Vec<(String, String)>) -> Result<(SessionQuery, usize)> {
    let (mut query, mut limit) = (SessionQuery::new(), None);
    for (name, value) in parameters {
        let label = name.strip_prefix("metadata[").and_then(|rest| rest.strip_suffix(']'));
        match (name.as_str(), label) {
            (_, Some(key)) => query = query.metadata(key, value),
            ("agent", _) => query = query.agent(value),
            ("limit", _) => limit = Some(value.parse().unwrap_or(0)),
            ("after", _) => {
                let cursor = from_cursor(&value);
                let (updated, id) = cursor.ok_or_else(|| Problem::bad_request("`after` must be a page's `next`"))?;
                query = query.after(updated, id);
            }
            _ => {
                let known = "agent, metadata[KEY], after and limit";
                return Err(Problem::bad_request(format!("there is no parameter {name:?}, only {known}")));
            }
        }
    }
    Ok((query, page_size(limit, limits::DEFAULT_PAGE)?))
}

fn to_cursor(last: &SessionInfo) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(format!("{} {}", last.updated, last.id))
}

fn from_cursor(cursor: &str) -> Option<(Timestamp, String)> {
    let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()?;
    let (updated, id) = text.split_once(' ')?;
    Some((updated.parse().ok()?, id.to_owned()))
}

/// Read a session
#[utoipa::path(get, path = "/v1/sessions/{id}", tag = "sessions", params(("id" = String, Path)), responses(
    (status = 200, description = "The session.", body = Session),
    (status = 404, description = "There is no such session."),
))]
pub(super) async fn get_session(State(app): State<Arc<App>>, Path(id): Path<String>) -> Result<Json<Session>> {
    describe(&app, &id).await.map(Json)
}

pub(super) async fn describe(app: &App, id: &str) -> Result<Session> {
    app.info(id).await?;
    let version = app.database.binding(id).await?.and_then(|binding| binding.version);
    // The log is read after the inbox, so that a turn which ends in between is never missing from both.
    let has_work = Job::next(&app.database.open_jobs(id).await?).is_some();
    Ok(Session::new(app.info(id).await?, has_work, version))
}

/// What is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct SessionChange {
    /// One line. An empty one brings back the start of the first message.
    title: Option<String>,
    /// Replaces all the labels. No key may start with `outboard.`.
    metadata: Option<BTreeMap<String, String>>,
    /// The version of its agent that later turns run on.
    #[schema(minimum = 1)]
    agent_version: Option<i64>,
}

/// Change a session's title, metadata or agent version
#[utoipa::path(patch, path = "/v1/sessions/{id}", tag = "sessions", request_body = SessionChange,
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "The session.", body = Session),
        (status = 404, description = "There is no such session."),
        (status = 409, description = "The server did not create it, or the version would change under a running or queued turn."),
        (status = 422, description = "A field is not valid, or the agent has no such version. Nothing has changed."),
    ),
)]
pub(super) async fn change_session(
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
    Object(SessionChange { title, metadata, agent_version }): Object<SessionChange>,
) -> Result<Json<Session>> {
    let mut reserved = app.info(&id).await?.metadata;
    reserved.retain(|key, _| key.starts_with(RESERVED_PREFIX));
    let binding = app.binding(&id).await?;
    metadata.iter().try_for_each(refuse_reserved)?;
    let metadata: Option<BTreeMap<_, _>> = metadata.map(|labels| labels.into_iter().chain(reserved).collect());
    check_limits(title.as_deref(), metadata.clone().unwrap_or_default()).await?;

    if let Some(number) = agent_version.filter(|_| agent_version != binding.version) {
        set_version(&app, &id, &binding, number).await?;
    }
    if let Some(metadata) = metadata {
        app.store.set_metadata(&id, metadata).await?;
    }
    if let Some(title) = title {
        app.store.set_title(&id, &title).await?;
    }
    describe(&app, &id).await.map(Json)
}

async fn set_version(app: &App, id: &str, binding: &Binding, number: i64) -> Result<()> {
    let slug = &binding.slug;
    if binding.version.is_none() {
        return Err(Problem::refused(format!("the agent {slug:?} has no versions: only a registered agent has")));
    }
    let version = app.agents.version(slug, Some(number)).await?;
    let version = version.ok_or_else(|| Problem::refused(format!("the agent {slug:?} has no version {number}")))?;
    version.agent.map_err(Problem::refused)?;
    if !app.database.set_version(id, number).await? {
        return Err(Problem::conflict("a turn is running or queued: change the version when it has ended"));
    }
    Ok(())
}

/// Checks the title and the metadata that a client chose, before anything is stored.
pub(super) async fn check_labels(title: Option<&str>, metadata: &BTreeMap<String, String>) -> Result<()> {
    refuse_reserved(metadata)?;
    check_limits(title, metadata.clone()).await
}

fn refuse_reserved(metadata: &BTreeMap<String, String>) -> Result<()> {
    let Some(key) = metadata.keys().find(|key| key.starts_with(RESERVED_PREFIX)) else { return Ok(()) };
    Err(Problem::refused(format!("the metadata key {key:?} is reserved: choose one without {RESERVED_PREFIX:?}")))
}

/// A store applies its own rules, and this one keeps nothing.
async fn check_limits(title: Option<&str>, metadata: BTreeMap<String, String>) -> Result<()> {
    let store = Store::memory();
    let id = store.create("trial", "", metadata).await?.id;
    Ok(store.set_title(&id, title.unwrap_or_default()).await?)
}

/// Delete a session, with its events and files
#[utoipa::path(delete, path = "/v1/sessions/{id}", tag = "sessions", params(("id" = String, Path)), responses(
    (status = 204, description = "It is gone."),
    (status = 404, description = "There is no such session."),
    (status = 409, description = "A turn is running."),
))]
pub(super) async fn delete_session(State(app): State<Arc<App>>, Path(id): Path<String>) -> Result<StatusCode> {
    if app.store.info(&id).await?.is_none() {
        // A replica that died while creating the session has left its id reserved.
        if !id.contains('\0') {
            app.database.unbind(&id).await?;
        }
        return Err(Problem::no_session(&id));
    }
    for _ in 0..DELETE_ATTEMPTS {
        if app.store.busy(std::slice::from_ref(&id)).await?.is_empty() && app.database.unbind(&id).await? {
            match app.store.delete(&id).await {
                Err(error) if error.kind() == ErrorKind::Busy => {}
                deleted => {
                    deleted?;
                    app.live.broadcast(&id, &Signal::Resync);
                    return Ok(StatusCode::NO_CONTENT);
                }
            }
        }
        tokio::time::sleep(DELETE_INTERVAL).await;
    }
    Err(Problem::conflict("a turn is running in this session: cancel it, or wait for it to end"))
}
