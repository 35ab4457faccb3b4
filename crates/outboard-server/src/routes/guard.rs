//! Who may call a route, and which stored session they mean.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequestParts, Path, Request, State};
use axum::http::request::Parts;
use axum::http::{Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;

use crate::access::{Caller, Level};
use crate::app::App;
use crate::limits;
use crate::problem::{Problem, Result};
use crate::telemetry::note_key;

const INVALID: &str = "the token is wrong, or has been revoked or has expired";
/// A client can always stop its turn, and the console can always show an answer.
const UNCOUNTED: [&str; 3] = ["/cancel", "/stop", "/console/markdown"];

/// Gives the route its [`Caller`], and ends the request or its stream if that is revoked meanwhile.
pub(super) async fn require(
    State((app, needed)): State<(Arc<App>, Level)>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let caller = authenticate(&app, bearer_token(&request).map(str::to_owned), needed).await?;
    if request.method() == Method::POST
        && !UNCOUNTED.iter().any(|end| request.uri().path().ends_with(end))
        && let Some(wait) = caller.count_request().await?
    {
        let problem = Problem::too_many("the key has made too many requests in the last minute");
        return Ok(([(header::RETRY_AFTER, wait.as_secs_f64().ceil().to_string())], problem).into_response());
    }
    request.extensions_mut().insert(caller.clone());
    let response = tokio::select! {
        response = next.run(request) => response,
        () = caller.revoked() => return Err(Problem::unauthorized(INVALID)),
    };
    if caller.level() == Level::Operator || response.body().size_hint().exact().is_some() {
        return Ok(response);
    }
    Ok(response
        .map(|body| Body::from_stream(body.into_data_stream().take_until(async move { caller.revoked().await }))))
}

fn bearer_token(request: &Request) -> Option<&str> {
    let (scheme, token) = request.headers().get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

async fn authenticate(app: &App, token: Option<String>, needed: Level) -> Result<Caller> {
    let missing =
        || Problem::unauthorized("send a key or the server's token in the header `Authorization: Bearer TOKEN`");
    let caller = app.access.authenticate(&token.ok_or_else(missing)?).await?;
    let caller = caller.ok_or_else(|| Problem::unauthorized(INVALID))?;
    caller.key().into_iter().for_each(|key| note_key(&key.row.id, &key.row.tenant));
    match needed {
        _ if caller.level() >= needed => Ok(caller),
        Level::Operator => Err(Problem::forbidden("only the server's own token may do this")),
        _ => Err(Problem::forbidden("a session's token may not do this: use a key")),
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        request.extensions.get().cloned().ok_or_else(|| Problem::unauthorized(INVALID))
    }
}

/// The stored id of the session that the path names as `{id}`. It is the caller's own.
pub(super) struct SessionId(pub(super) String);

impl FromRequestParts<Arc<App>> for SessionId {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let caller = Caller::from_request_parts(request, app).await?;
        let path = Path::<HashMap<String, String>>::from_request_parts(request, app).await;
        let id = path.map_err(|refusal| Problem::bad_request(refusal.body_text()))?.0.remove("id").unwrap_or_default();
        match find(app, &caller, &id).await? {
            (stored, true) => Ok(SessionId(stored)),
            (_, false) => Err(Problem::no_session(&id)),
        }
    }
}

/// The stored id of the session that `caller` calls `id`, which need not exist yet.
pub(super) async fn stored_id(app: &App, caller: &Caller, id: &str) -> Result<String> {
    if caller.key().is_some() && id.len() > limits::TENANT_ID_BYTES {
        return Err(Problem::refused(format!(
            "a key's session id must be at most {} bytes long",
            limits::TENANT_ID_BYTES
        )));
    }
    // A store applies its own rules, and this one keeps nothing.
    outboard::Store::memory().create(id, "", Default::default()).await?;
    Ok(find(app, caller, id).await?.0)
}

/// Also says whether the session may be there. For a key that has been looked up, and for others it has not.
async fn find(app: &App, caller: &Caller, id: &str) -> Result<(String, bool)> {
    let stored = caller.stored_id(id).ok_or_else(|| Problem::no_session(id))?;
    if caller.key().is_none() {
        return Ok((stored, true));
    }
    match app.store.info(&stored).await? {
        // A session from before there were tenants can have any id.
        Some(info) if info.tenant != caller.tenant() => Err(Problem::no_session(id)),
        info => Ok((stored, info.is_some())),
    }
}

/// The tenant that a query is about, or `None` for all. A key may name only its own.
pub(super) fn tenant_filter(caller: &Caller, named: Option<String>) -> Result<Option<String>> {
    match named {
        _ if caller.key().is_none() => Ok(named),
        Some(other) if other != caller.tenant() => Err(Problem::not_found(format!("there is no tenant {other:?}"))),
        _ => Ok(Some(caller.tenant().to_owned())),
    }
}
