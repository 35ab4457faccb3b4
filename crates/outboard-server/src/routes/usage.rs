//! What has been used and spent.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use jiff::{Timestamp, civil::Date};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::guard::tenant_filter;
use super::openapi;
use crate::access::{Caller, Settings};
use crate::app::App;
use crate::daily_usage;
use crate::database::from_json;
use crate::extract::parse_time;
use crate::problem::Result;
use crate::usage::Grouping;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Which {
    /// What each row stands for: `day`, `model`, `agent`, `tool`, `key`, `tenant` or `user`.
    #[param(value_type = Option<String>, default = "day", pattern = "^(day|model|agent|tool|key|tenant|user)$")]
    by: Option<Grouping>,
    /// Only what began at this time or later: a date in UTC, or a time as in RFC 3339.
    #[param(example = "2026-11-01")]
    since: Option<String>,
    /// Only what began before this time.
    #[param(example = "2026-12-01")]
    until: Option<String>,
    /// Only this tenant's. An empty name means what the server's own token spent.
    tenant: Option<String>,
    /// Gives each row a `day`, and repeats it for each day.
    #[param(default = false, nullable = false)]
    daily: Option<bool>,
    /// `Accept: text/csv` does the same as `csv`.
    #[param(inline, nullable = false)]
    format: Option<Format>,
}

#[derive(Deserialize, PartialEq, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Csv,
}

/// The description of a [`crate::usage::Report`].
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes JSON")]
struct UsageReport {
    by: String,
    /// Days are in order, and anything else has the dearest first.
    rows: Vec<UsageRow>,
    total: UsageRow,
}

#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
#[expect(dead_code, reason = "it only describes JSON")]
struct UsageRow {
    /// Only with `daily`.
    #[schema(value_type = Option<String>, format = Date)]
    day: Option<Date>,
    /// The day, the model, the key's id, and so on. `(none)` stands for what has no key, tenant or user.
    key: Option<String>,
    /// The name of a key.
    name: Option<String>,
    /// Attempts to get a response, failed ones included.
    requests: u64,
    /// Tool calls, whoever ran them.
    calls: u64,
    usage: openapi::Usage,
    cost: openapi::Cost,
    /// The part of the cost that is fees for tools.
    tool_fees_usd: String,
    /// Something is missing from the cost, which is therefore a lower bound.
    partial: bool,
}

/// Sum the ledger
///
/// A key sees its own tenant. Deleted sessions still count.
#[utoipa::path(get, path = "/v1/usage", tag = "keys", params(Which), responses(
    (status = 200, description = "The sums.", content((UsageReport = "application/json"), (String = "text/csv"))),
))]
pub(super) async fn read_usage(
    State(app): State<Arc<App>>,
    caller: Caller,
    Query(which): Query<Which>,
    headers: HeaderMap,
) -> Result<Response> {
    let query = daily_usage::Query {
        by: which.by.unwrap_or(Grouping::Day),
        tenant: tenant_filter(&caller, which.tenant)?,
        since: which.since.map_or(Ok(Timestamp::MIN), |since| parse_time("since", &since))?,
        until: which.until.map_or(Ok(Timestamp::MAX), |until| parse_time("until", &until))?,
        is_split_by_day: which.daily == Some(true),
    };
    let mut report = app.usage.report(&query).await?;
    if query.by == Grouping::Key {
        let settings = HashMap::<_, _>::from_iter(app.database.key_settings().await?);
        for row in &mut report.rows {
            row.name = settings.get(&row.key).map(|json| from_json::<Settings>(json)).transpose()?.map(|it| it.name);
        }
    }
    let accepts_csv = headers.get(header::ACCEPT).is_some_and(|types| types.as_bytes().starts_with(b"text/csv"));
    Ok(match which.format.map_or(accepts_csv, |format| format == Format::Csv) {
        true => ([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], report.to_csv()).into_response(),
        false => Json(report).into_response(),
    })
}
