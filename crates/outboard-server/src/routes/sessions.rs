//! Reading, changing and deleting a session.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use jiff::Timestamp;
use outboard::{Cost, SessionInfo, Status, Store, Usage};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::guard::SessionId;
use super::openapi;
use crate::access::Caller;
use crate::app::App;
use crate::database::{Binding, Job};
use crate::extract::Object;
use crate::problem::{Problem, Result};
use crate::{permissions, retention};

/// The command line keeps a session's agent file, model and tools under such keys, and acts on them with the rights of
/// whoever runs it. So no client may set one.
const RESERVED_PREFIX: &str = "outboard.";

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Session {
    /// To the server's own token, that of a tenant's session is `@TENANT:ID`.
    id: String,
    /// Absent if it belongs to the server's own token.
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
    agent: String,
    /// The version of the agent that it runs, if that was registered over HTTP. Left out of lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_version: Option<i64>,
    /// True if the server can only read it, as it can the gateway's and the command line's. Left out of lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    read_only: Option<bool>,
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
    pub(super) fn new(caller: &Caller, info: SessionInfo, has_work: bool) -> Session {
        let SessionInfo {
            id,
            tenant,
            agent,
            metadata,
            created,
            updated,
            last_seq,
            status,
            title,
            turns,
            usage,
            cost,
            ..
        } = info;
        let status = match status {
            Some(status) if !has_work => Activity::Ended(status),
            None if !has_work && turns == 0 => Activity::New,
            _ => Activity::Running,
        };
        let (id, tenant) = (caller.shown_id(&id).to_owned(), Some(tenant).filter(|tenant| !tenant.is_empty()));
        let (agent_version, read_only) = (None, None);
        Session {
            id,
            tenant,
            agent,
            agent_version,
            read_only,
            metadata,
            status,
            title,
            turns,
            last_seq,
            created,
            updated,
            usage,
            cost,
        }
    }
}

/// Read a session
#[utoipa::path(get, path = "/v1/sessions/{id}", tag = "sessions", params(("id" = String, Path)), responses(
    (status = 200, description = "The session.", body = Session),
    (status = 404, description = "There is no such session."),
))]
pub(super) async fn get_session(
    State(app): State<Arc<App>>,
    caller: Caller,
    SessionId(id): SessionId,
) -> Result<Json<Session>> {
    describe(&app, &caller, &id).await.map(Json)
}

pub(super) async fn describe(app: &App, caller: &Caller, id: &str) -> Result<Session> {
    app.info(id).await?;
    let binding = app.database.binding(id).await?;
    let read_only = binding.as_ref().is_none_or(|binding| binding.is_agent_deleted).then_some(true);
    let agent_version = binding.and_then(|binding| binding.version);
    // The log is read after the inbox, so that a turn which ends in between is never missing from both.
    let has_work = Job::next(&app.database.open_jobs(id).await?).is_some();
    Ok(Session { agent_version, read_only, ..Session::new(caller, app.info(id).await?, has_work) })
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
    /// For a session that was created with an agent file: the file that later turns run on.
    #[schema(value_type = Option<openapi::AgentFile>)]
    agent: Option<outboard::Json>,
}

/// Change a session's title, metadata or agent
#[utoipa::path(patch, path = "/v1/sessions/{id}", tag = "sessions", request_body = SessionChange,
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "The session.", body = Session),
        (status = 404, description = "There is no such session."),
        (status = 409, description = "The server did not create it, or its agent would change under a running or queued turn."),
        (status = 422, description = "A field is not valid, or the agent has no such version. Nothing has changed."),
    ),
)]
pub(super) async fn change_session(
    State(app): State<Arc<App>>,
    caller: Caller,
    SessionId(id): SessionId,
    Object(SessionChange { title, metadata, agent_version, agent }): Object<SessionChange>,
) -> Result<Json<Session>> {
    let mut reserved = app.info(&id).await?.metadata;
    reserved.retain(|key, _| key.starts_with(RESERVED_PREFIX));
    // Any session can be renamed. The rest is for the program that created it to change.
    let binding = if metadata.is_some() || agent_version.is_some() || agent.is_some() {
        Some(app.binding(&id).await?)
    } else {
        None
    };
    if agent.is_some() && agent_version.is_some() {
        return Err(Problem::refused("give `agent` or `agentVersion`, and not both"));
    }
    metadata.iter().try_for_each(refuse_reserved)?;
    let metadata: Option<BTreeMap<_, _>> = metadata.map(|labels| labels.into_iter().chain(reserved).collect());
    check_limits(title.as_deref(), metadata.clone().unwrap_or_default()).await?;

    if let Some((binding, file)) = binding.as_ref().zip(agent).filter(|(it, file)| it.definition.as_ref() != Some(file))
    {
        set_definition(&app, &caller, &id, binding, &file).await?;
    }
    if let Some((binding, number)) = binding.zip(agent_version).filter(|(it, number)| it.version != Some(*number)) {
        set_version(&app, &id, &binding, number).await?;
    }
    if let Some(metadata) = metadata {
        app.store.set_metadata(&id, metadata).await?;
    }
    if let Some(title) = title {
        app.store.set_title(&id, &title).await?;
    }
    describe(&app, &caller, &id).await.map(Json)
}

async fn set_definition(app: &App, caller: &Caller, id: &str, binding: &Binding, file: &outboard::Json) -> Result<()> {
    let slug = &binding.slug;
    if binding.definition.is_none() {
        return Err(Problem::refused(format!("the session runs the server's agent {slug:?}, and has no agent file")));
    }
    permissions::check_definition(app, caller, file).await?;
    let agent = app.agents.unregistered(file).agent.map_err(Problem::refused)?;
    if agent.slug() != slug {
        return Err(Problem::refused(format!("the session belongs to the agent {slug:?}, not {:?}", agent.slug())));
    }
    if !app.database.set_definition(id, file).await? {
        return Err(Problem::conflict("a turn is running or queued: change the agent when it has ended"));
    }
    Ok(())
}

async fn set_version(app: &App, id: &str, binding: &Binding, number: i64) -> Result<()> {
    let slug = &binding.slug;
    if binding.version.is_none() {
        return Err(Problem::refused(format!("the agent {slug:?} has no versions: only a registered agent has")));
    }
    let version = app.agents.version(slug, number).await?;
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
pub(super) async fn delete_session(State(app): State<Arc<App>>, SessionId(id): SessionId) -> Result<StatusCode> {
    if app.store.info(&id).await?.is_none() {
        // A replica that died while creating the session has left its id reserved.
        if !id.contains('\0') {
            app.database.unbind(&id).await?;
        }
        return Err(Problem::no_session(&id));
    }
    retention::delete(&app, &id).await.map(|()| StatusCode::NO_CONTENT)
}
