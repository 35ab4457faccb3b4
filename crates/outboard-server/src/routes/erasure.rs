//! Deleting all that a tenant or an end user has stored.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use outboard::{LedgerEntry, SessionQuery};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::guard::tenant_filter;
use crate::access::Caller;
use crate::app::App;
use crate::problem::{Problem, Result};
use crate::retention;

#[derive(Serialize, ToSchema)]
pub(super) struct Erased {
    /// How many sessions were deleted.
    deleted: usize,
}

/// Delete all of a tenant's content
///
/// That is its sessions and the gateway's conversations, with their events, files and stored responses. Running turns
/// are cancelled. Its keys stay, and so does the ledger, which holds no content.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/sessions", tag = "sessions", params(("tenant" = String, Path)),
    responses(
        (status = 200, description = "Nothing of it is left.", body = Erased),
        (status = 404, description = "The key is another tenant's."),
        (status = 409, description = "Some sessions are still in use. The request is safe to repeat."),
    ),
)]
pub(super) async fn erase_tenant(
    State(app): State<Arc<App>>,
    caller: Caller,
    Path(tenant): Path<String>,
) -> Result<Json<Erased>> {
    // A script whose variable is not set must not delete all that belongs to no tenant.
    let tenant = tenant_filter(&caller, Some(tenant))?.filter(|tenant| !tenant.is_empty());
    let tenant = tenant.ok_or_else(|| Problem::not_found("a tenant's name is never empty"))?;
    Ok(Json(Erased { deleted: retention::erase(&app, SessionQuery::new().tenant(tenant)).await? }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Whose {
    /// The user's tenant. By default the caller's own, since tenants can use the same names.
    tenant: Option<String>,
}

/// Delete all of an end user's content
///
/// A session is a user's if its metadata has that `user`. The gateway takes it from each vendor's own field.
#[utoipa::path(delete, path = "/v1/users/{user}/sessions", tag = "sessions", params(("user" = String, Path), Whose),
    responses(
        (status = 200, description = "Nothing of it is left.", body = Erased),
        (status = 404, description = "The key is another tenant's."),
        (status = 409, description = "Some sessions are still in use. The request is safe to repeat."),
    ),
)]
pub(super) async fn erase_user(
    State(app): State<Arc<App>>,
    caller: Caller,
    Path(user): Path<String>,
    Query(Whose { tenant }): Query<Whose>,
) -> Result<Json<Erased>> {
    let query = SessionQuery::new().tenant(tenant_filter(&caller, tenant)?.unwrap_or_default());
    Ok(Json(Erased { deleted: retention::erase(&app, query.metadata(LedgerEntry::USER, user)).await? }))
}
