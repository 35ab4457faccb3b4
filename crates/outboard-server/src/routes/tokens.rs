//! Tokens for one session.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::guard::SessionId;
use crate::access::Caller;
use crate::app::App;
use crate::extract::OptionalObject;
use crate::limits;
use crate::problem::{Problem, Result};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct NewToken {
    /// In seconds. An hour by default.
    #[schema(minimum = 1, maximum = 86400)]
    expires_in: Option<u32>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct SessionToken {
    token: String,
    #[schema(value_type = String, format = DateTime)]
    expires_at: Timestamp,
}

/// Make a token for one session
///
/// It is fit for a browser. It can read the session and talk in it, and nothing else. It spends from the key that made
/// it, and ends with that key or with the session.
#[utoipa::path(post, path = "/v1/sessions/{id}/tokens", tag = "keys", request_body = Option<NewToken>,
    params(("id" = String, Path)),
    responses(
        (status = 201, description = "The token, which is not shown again.", body = SessionToken),
        (status = 404, description = "There is no such session."),
        (status = 422, description = "`expiresIn` is out of range."),
    ),
)]
pub(super) async fn create_token(
    State(app): State<Arc<App>>,
    caller: Caller,
    SessionId(id): SessionId,
    OptionalObject(body): OptionalObject<NewToken>,
) -> Result<(StatusCode, Json<SessionToken>)> {
    let seconds = body.and_then(|body| body.expires_in).unwrap_or(limits::DEFAULT_TOKEN_SECONDS);
    if !(1..=limits::TOKEN_SECONDS).contains(&seconds) {
        return Err(Problem::refused(format!("`expiresIn` must be from 1 to {} seconds", limits::TOKEN_SECONDS)));
    }
    app.info(&id).await?;
    let expires_at = Timestamp::now() + SignedDuration::from_secs(seconds.into());
    let token = app.access.make_token(&caller, &id, expires_at).await?;
    Ok((StatusCode::CREATED, Json(SessionToken { token, expires_at })))
}
