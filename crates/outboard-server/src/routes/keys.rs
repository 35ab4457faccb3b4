//! Making, changing and revoking keys.

use std::num::NonZeroU32;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use jiff::Timestamp;
use outboard::Usd;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::access::{Budget, Caller, KeyRecord, Settings};
use crate::agents::check_slug;
use crate::app::App;
use crate::extract::{Object, page_size};
use crate::problem::{Problem, Result};
use crate::usage::Grouping;
use crate::{daily_usage, limits};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Key {
    id: String,
    tenant: String,
    #[serde(flatten)]
    settings: Settings,
    /// With a budget: what counts against it in this period. That includes a guess for attempts that broke off.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    spent_usd: Option<Usd>,
    /// With a budget: what running requests have set aside.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    reserved_usd: Option<Usd>,
    #[schema(value_type = String, format = DateTime)]
    created: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    revoked_at: Option<Timestamp>,
    /// Only in the answer to the request that made the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
}

impl Key {
    fn new(record: &KeyRecord) -> Key {
        let (row, account) = (&record.row, record.settings.budget.map(|_| record.account()));
        let time = |microseconds| Timestamp::from_microsecond(microseconds).unwrap_or_default();
        Key {
            id: row.id.clone(),
            tenant: row.tenant.clone(),
            settings: record.settings.clone(),
            spent_usd: account.as_ref().map(|account| account.spent),
            reserved_usd: account.as_ref().map(|account| account.reserved()),
            created: time(row.created),
            revoked_at: row.revoked.map(time),
            secret: None,
        }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct NewKey {
    #[schema(min_length = 1, max_length = 256)]
    name: String,
    /// Keys of one tenant share their sessions. By default the key is a tenant of its own, named by its id.
    #[schema(pattern = "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
    tenant: Option<String>,
    /// The slugs of the agents that it may use. By default all, and agent files of its own.
    agents: Option<Vec<String>>,
    /// The models that it may use, as names, aliases or patterns with `*`. By default all.
    models: Option<Vec<String>>,
    budget: Option<Budget>,
    #[schema(value_type = Option<u64>, minimum = 1, maximum = 4294967295u32)]
    requests_per_minute: Option<NonZeroU32>,
    #[schema(value_type = Option<String>, format = DateTime)]
    expires_at: Option<Timestamp>,
}

/// Make a key
#[utoipa::path(post, path = "/v1/keys", tag = "keys", request_body = NewKey, responses(
    (status = 201, description = "The key, with its `secret`, which is not shown again.", body = Key),
    (status = 422, description = "A field is not valid."),
))]
pub(super) async fn create_key(
    State(app): State<Arc<App>>,
    Object(new): Object<NewKey>,
) -> Result<(StatusCode, Json<Key>)> {
    let NewKey { name, tenant, agents, models, budget, requests_per_minute, expires_at } = new;
    let settings = Settings { name, agents, models, budget, requests_per_minute, expires_at };
    settings.check().map_err(Problem::refused)?;
    tenant.iter().try_for_each(|tenant| check_slug("`tenant`", tenant)).map_err(Problem::refused)?;
    let (record, secret) = KeyRecord::create(&app.database, tenant, settings).await?;
    Ok((StatusCode::CREATED, Json(Key { secret: Some(secret), ..Key::new(&record) })))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Which {
    /// Also lists those that have been revoked.
    #[param(default = false, nullable = false)]
    revoked: Option<bool>,
    /// The `next` of the page before.
    after: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct KeyPage {
    keys: Vec<Key>,
    /// The `after` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

/// List the keys, newest first
#[utoipa::path(get, path = "/v1/keys", tag = "keys", params(Which), responses(
    (status = 200, description = "One page.", body = KeyPage),
))]
pub(super) async fn list_keys(State(app): State<Arc<App>>, Query(which): Query<Which>) -> Result<Json<KeyPage>> {
    let limit = page_size(which.limit, limits::DEFAULT_PAGE)?;
    if which.after.as_ref().is_some_and(|after| after.contains('\0')) {
        return Err(Problem::bad_request("`after` must be a page's `next`"));
    }
    let mut rows = app.database.keys(which.revoked == Some(true), which.after.as_deref(), limit + 1).await?;
    let next = (rows.len() > limit).then(|| rows[limit - 1].id.clone());
    rows.truncate(limit);
    let keys = rows.into_iter().map(|row| Ok(Key::new(&KeyRecord::of(row)?))).collect::<Result<_>>()?;
    Ok(Json(KeyPage { keys, next }))
}

/// What is left out stays as it is. `null` lifts a limit.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct KeyChange {
    #[schema(min_length = 1, max_length = 256)]
    name: Option<String>,
    #[serde(deserialize_with = "given")]
    agents: Option<Option<Vec<String>>>,
    #[serde(deserialize_with = "given")]
    models: Option<Option<Vec<String>>>,
    #[serde(deserialize_with = "given")]
    #[schema(value_type = Option<Budget>)]
    budget: Option<Option<Budget>>,
    #[serde(deserialize_with = "given")]
    #[schema(value_type = Option<u64>, minimum = 1, maximum = 4294967295u32)]
    requests_per_minute: Option<Option<NonZeroU32>>,
    #[serde(deserialize_with = "given")]
    #[schema(value_type = Option<String>, format = DateTime)]
    expires_at: Option<Option<Timestamp>>,
}

fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl KeyChange {
    fn apply_to(&self, old: Settings) -> Settings {
        Settings {
            name: self.name.clone().unwrap_or(old.name),
            agents: self.agents.clone().unwrap_or(old.agents),
            models: self.models.clone().unwrap_or(old.models),
            budget: self.budget.unwrap_or(old.budget),
            requests_per_minute: self.requests_per_minute.unwrap_or(old.requests_per_minute),
            expires_at: self.expires_at.unwrap_or(old.expires_at),
        }
    }
}

/// Change a key
///
/// A budget that is new, or has a new period, starts from what the ledger says that the key has spent in that period.
#[utoipa::path(patch, path = "/v1/keys/{id}", tag = "keys", request_body = KeyChange, params(("id" = String, Path)),
    responses(
        (status = 200, description = "The key.", body = Key),
        (status = 404, description = "There is no such key, or it has been revoked."),
        (status = 422, description = "A field is not valid."),
    ),
)]
pub(super) async fn change_key(
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
    Object(change): Object<KeyChange>,
) -> Result<Json<Key>> {
    loop {
        let record = find(&app, &id).await?;
        let (settings, mut account) = (change.apply_to(record.settings.clone()), record.account());
        settings.check().map_err(Problem::refused)?;
        let old_period = record.settings.budget.map(|budget| budget.per);
        if let Some(period) = settings.budget.map(|budget| budget.per).filter(|period| Some(*period) != old_period) {
            let start = period.start(Timestamp::now());
            account.restart(start, spent_since(&app, &record, start).await?);
        }
        if record.replace(&app.database, Some(&settings), &account).await? {
            app.access.reload(&id).await?;
            return Ok(Json(Key::new(&find(&app, &id).await?)));
        }
    }
}

async fn spent_since(app: &App, key: &KeyRecord, since: Timestamp) -> Result<Usd> {
    let tenant = Some(key.row.tenant.clone());
    let query = daily_usage::Query { by: Grouping::Key, tenant, since, until: Timestamp::MAX, is_split_by_day: false };
    let rows = app.usage.report(&query).await?.rows;
    Ok(rows.iter().filter(|row| row.key == key.row.id).filter_map(|row| row.sum.cost.usd).sum())
}

/// Revoke a key
///
/// Within two seconds, every replica refuses it and its tokens, ends their streams and cancels their turns.
#[utoipa::path(delete, path = "/v1/keys/{id}", tag = "keys", params(("id" = String, Path)), responses(
    (status = 204, description = "It is revoked. Its tenant's sessions and its usage stay."),
    (status = 404, description = "There is no such key, or it has been revoked."),
))]
pub(super) async fn revoke_key(State(app): State<Arc<App>>, Path(id): Path<String>) -> Result<StatusCode> {
    find(&app, &id).await?;
    app.database.revoke_key(&id).await?;
    app.access.reload(&id).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn find(app: &App, id: &str) -> Result<KeyRecord> {
    let record = KeyRecord::read(&app.database, id).await?.filter(|record| record.row.revoked.is_none());
    record.ok_or_else(|| Problem::not_found(format!("there is no key {id:?}")))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Me {
    /// Absent for the server's own token.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<Key>,
}

/// Read the key that makes this request
#[utoipa::path(get, path = "/v1/me", tag = "keys", responses(
    (status = 200, description = "Its limits, and what it has spent of its budget.", body = Me),
))]
pub(super) async fn read_caller(State(app): State<Arc<App>>, caller: Caller) -> Result<Json<Me>> {
    let Some(key) = caller.key() else { return Ok(Json(Me { key: None })) };
    Ok(Json(Me { key: Some(Key::new(&find(&app, &key.row.id).await?)) }))
}
