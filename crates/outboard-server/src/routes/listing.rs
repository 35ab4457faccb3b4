//! Listing and searching sessions.

use std::collections::HashSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use outboard::{SessionInfo, SessionQuery};
use serde::Serialize;
use utoipa::ToSchema;

use super::guard::tenant_filter;
use super::sessions::Session;
use crate::access::Caller;
use crate::app::App;
use crate::extract::{page_size, parse_time};
use crate::limits;
use crate::problem::{Problem, Result};

#[derive(Serialize, ToSchema)]
pub(super) struct SessionPage {
    sessions: Vec<Session>,
    /// The `after` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

/// List sessions, most recently updated first
///
/// A key sees those of its tenant.
#[utoipa::path(get, path = "/v1/sessions", tag = "sessions",
    params(
        ("q" = Option<String>, Query, description = "Only those with all these words in their id, title or messages."),
        ("agent" = Option<String>, Query, description = "Only this agent's."),
        ("status" = Option<String>, Query, description = "Only those with this status."),
        ("tenant" = Option<String>, Query, description = "Only this tenant's. An empty name means those of no tenant."),
        ("metadata" = Option<BTreeMap<String, String>>, Query, style = DeepObject, explode,
            description = "Only those with these labels, as `metadata[KEY]=VALUE`."),
        ("since" = Option<String>, Query, description = "Only those last updated at this date or time, or later."),
        ("until" = Option<String>, Query, description = "Only those last updated before this date or time."),
        ("after" = Option<String>, Query, description = "The `next` of the page before."),
        ("limit" = Option<usize>, Query, minimum = 1, maximum = 1000, description = "100 by default."),
    ),
    responses(
        (status = 200, description = "One page.", body = SessionPage),
        (status = 404, description = "The key is another tenant's."),
    ),
)]
pub(super) async fn list_sessions(
    State(app): State<Arc<App>>,
    caller: Caller,
    Query(parameters): Query<Vec<(String, String)>>,
) -> Result<Json<SessionPage>> {
    let (query, limit) = parse_query(&caller, parameters)?;
    let with_work: HashSet<_> = app.database.sessions_with_work().await?.into_iter().map(|(id, _)| id).collect();
    let mut found = app.store.sessions(query.limit(limit + 1)).await?;
    let next = (found.len() > limit).then(|| to_cursor(&found[limit - 1]));
    found.truncate(limit);
    let describe = |info: SessionInfo| {
        let has_work = with_work.contains(&info.id);
        Session::new(&caller, info, has_work)
    };
    Ok(Json(SessionPage { sessions: found.into_iter().map(describe).collect(), next }))
}

fn parse_query(caller: &Caller, parameters: Vec<(String, String)>) -> Result<(SessionQuery, usize)> {
    let (mut query, mut tenant, mut limit) = (SessionQuery::new(), None, None);
    for (name, value) in parameters {
        let label = name.strip_prefix("metadata[").and_then(|rest| rest.strip_suffix(']'));
        match (name.as_str(), label) {
            (_, Some(key)) => query = query.metadata(key, value),
            ("q", _) if value.trim().is_empty() => {}
            ("q", _) => query = query.text(value),
            ("agent", _) => query = query.agent(value),
            ("status", _) => query = with_status(query, value)?,
            ("tenant", _) => tenant = Some(value),
            ("since", _) => query = query.since(parse_time("since", &value)?),
            ("until", _) => query = query.before(parse_time("until", &value)?),
            ("limit", _) => limit = Some(value.parse().unwrap_or(0)),
            ("after", _) => {
                let cursor = from_cursor(&value);
                let (updated, id) = cursor.ok_or_else(|| Problem::bad_request("`after` must be a page's `next`"))?;
                query = query.after(updated, id);
            }
            _ => {
                let known = "q, agent, status, tenant, metadata[KEY], since, until, after and limit";
                return Err(Problem::bad_request(format!("there is no parameter {name:?}, only {known}")));
            }
        }
    }
    let query = tenant_filter(caller, tenant)?.into_iter().fold(query, SessionQuery::tenant);
    Ok((query, page_size(limit, limits::DEFAULT_PAGE)?))
}

fn with_status(query: SessionQuery, word: String) -> Result<SessionQuery> {
    let unknown = |_| {
        Problem::bad_request("`status` must be new, running, waiting, done, incomplete, limit, failed or cancelled")
    };
    Ok(match &*word {
        "new" => query.without_turns(),
        "running" => query.unfinished(),
        _ => query.status(serde_json::from_value(word.into()).map_err(unknown)?),
    })
}

fn to_cursor(last: &SessionInfo) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(format!("{} {}", last.updated, last.id))
}

fn from_cursor(cursor: &str) -> Option<(Timestamp, String)> {
    let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()?;
    let (updated, id) = text.split_once(' ')?;
    Some((updated.parse().ok()?, id.to_owned()))
}
