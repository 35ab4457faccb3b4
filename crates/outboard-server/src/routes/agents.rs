//! Registering, reading and deleting agents.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use outboard::Check;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::openapi::AgentFile;
use crate::access::{Caller, Level};
use crate::agents::Version;
use crate::app::App;
use crate::extract::{Object, page_size};
use crate::limits;
use crate::problem::{Problem, Result};

#[derive(Serialize, ToSchema)]
pub(super) struct Agent {
    slug: String,
    /// Counts from 1. Absent for an agent that the operator gave the server, which cannot be written over HTTP.
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<i64>,
    /// As it was registered. Absent for the operator's agents, and to a key.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<AgentFile>)]
    definition: Option<outboard::Json>,
    /// For each model, which provider tools are sent, skipped or refused. The same as `outboard check --json`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    check: Option<Check>,
    /// Why this replica cannot run it, as when a host that it calls is no longer allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    unavailable: Option<String>,
}

impl Agent {
    fn new(caller: &Caller, slug: String, version: Version) -> Agent {
        let (check, unavailable) = (version.agent.as_ref().ok().map(outboard::Agent::check), version.agent.err());
        let definition = version.definition.filter(|_| caller.level() == Level::Operator);
        Agent { slug, version: version.number, definition, check, unavailable }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct AgentPage {
    agents: Vec<Agent>,
    /// The `after` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Paging {
    /// The `next` of the page before.
    after: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

/// List the agents, by slug
#[utoipa::path(get, path = "/v1/agents", tag = "agents", params(Paging), responses(
    (status = 200, description = "The latest version of each.", body = AgentPage),
))]
pub(super) async fn list_agents(
    State(app): State<Arc<App>>,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Result<Json<AgentPage>> {
    let limit = page_size(paging.limit, limits::DEFAULT_PAGE)?;
    let is_listed = |slug: &String| Some(slug) > paging.after.as_ref() && caller.may_use_agent(Some(slug));
    let mut slugs = app.agents.slugs().await?.into_iter().filter(is_listed);
    let mut agents = Vec::new();
    for slug in slugs.by_ref().take(limit) {
        agents.extend(app.agents.latest(&slug).await?.map(|version| Agent::new(&caller, slug, version)));
    }
    let next = slugs.next().and(agents.last()).map(|last| last.slug.clone());
    Ok(Json(AgentPage { agents, next }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Which {
    /// The latest by default.
    #[param(minimum = 1)]
    version: Option<i64>,
}

/// Read an agent
#[utoipa::path(get, path = "/v1/agents/{slug}", tag = "agents", params(("slug" = String, Path), Which), responses(
    (status = 200, description = "The agent.", body = Agent),
    (status = 404, description = "There is no such agent or version."),
))]
pub(super) async fn get_agent(
    State(app): State<Arc<App>>,
    caller: Caller,
    Path(slug): Path<String>,
    Query(which): Query<Which>,
) -> Result<Json<Agent>> {
    let version = match which.version {
        _ if !caller.may_use_agent(Some(&slug)) => None,
        Some(number) => app.agents.version(&slug, number).await?,
        None => app.agents.latest(&slug).await?,
    };
    let missing = which.version.map(|number| format!("version {number} of the ")).unwrap_or_default();
    let version = version.ok_or_else(|| Problem::not_found(format!("there is no {missing}agent {slug:?}")))?;
    Ok(Json(Agent::new(&caller, slug, version)))
}

/// Register an agent
///
/// A changed definition becomes a new version. Sessions keep the version that they began with.
#[utoipa::path(put, path = "/v1/agents/{slug}", tag = "agents", request_body = AgentFile,
    params(("slug" = String, Path, pattern = "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")),
    responses(
        (status = 200, description = "It was there already, and now has this definition.", body = Agent),
        (status = 201, description = "It is new.", body = Agent),
        (status = 409, description = "One of the operator's agents has this slug."),
        (status = 422, description = "The agent is not valid, or asks for something that is not allowed."),
    ),
)]
pub(super) async fn put_agent(
    State(app): State<Arc<App>>,
    caller: Caller,
    Path(slug): Path<String>,
    Object(definition): Object<outboard::Json>,
) -> Result<(StatusCode, Json<Agent>)> {
    let (version, is_new) = app.agents.register(&slug, definition).await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(Agent::new(&caller, slug, version))))
}

/// Delete an agent
///
/// Every version goes. Its sessions can then be read and deleted, but not continued, even if the slug is used again.
#[utoipa::path(delete, path = "/v1/agents/{slug}", tag = "agents", params(("slug" = String, Path)), responses(
    (status = 204, description = "It is gone."),
    (status = 404, description = "There is no such agent."),
    (status = 409, description = "It is one of the operator's, or a session of it has a turn running or queued."),
))]
pub(super) async fn delete_agent(State(app): State<Arc<App>>, Path(slug): Path<String>) -> Result<StatusCode> {
    app.agents.delete(&slug).await.map(|()| StatusCode::NO_CONTENT)
}
