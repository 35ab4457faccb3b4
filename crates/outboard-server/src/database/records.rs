//! The gateway's records, and the claims of calls. Each goes with its session, whoever deletes that.

use outboard::{Error, ErrorKind};
use outboard_gateway::{HostFuture, Record, Records};
use sqlx::QueryBuilder;

use super::{Database, digest_of, on_pool, to_json};

/// Both databases allow a statement some 32,000 parameters.
const RECORDS_PER_STATEMENT: usize = 1_000;

impl Database {
    /// Says whether `claimant` is the first to claim the call.
    pub(crate) async fn claim_call(&self, session: &str, call: &str, claimant: &str) -> sqlx::Result<bool> {
        let insert = "INSERT INTO outboard_records (key, session, value) VALUES ($1, $2, $3)
                      ON CONFLICT (key) DO UPDATE SET value = outboard_records.value WHERE outboard_records.value = $3";
        let key = format!("claim {}", digest_of(&(session, call)));
        on_pool!(self, |pool| {
            Ok(sqlx::query(insert).bind(&key).bind(session).bind(claimant).execute(pool).await?.rows_affected() > 0)
        })
    }
}

impl Records for Database {
    fn get<'a>(&'a self, keys: &'a [String]) -> HostFuture<'a, Vec<(String, String)>> {
        Box::pin(async move {
            let found = match self {
                Database::Sqlite(pool) => {
                    let select =
                        "SELECT key, value FROM outboard_records WHERE key IN (SELECT value FROM json_each($1))";
                    sqlx::query_as(select).bind(to_json(&keys)).fetch_all(pool).await
                }
                Database::Postgres { pool, .. } => {
                    let select = "SELECT key, value FROM outboard_records WHERE key = ANY($1)";
                    sqlx::query_as(select).bind(keys).fetch_all(pool).await
                }
            };
            found.map_err(failed)
        })
    }

    fn put(&self, records: Vec<Record>) -> HostFuture<'_, ()> {
        Box::pin(async move {
            for records in records.chunks(RECORDS_PER_STATEMENT) {
                on_pool!(self, |pool| {
                    let mut insert = QueryBuilder::new("INSERT INTO outboard_records ");
                    insert.push_values(records, |mut row, record| {
                        row.push_bind(&record.key).push_bind(&record.session).push_bind(&record.value);
                    });
                    insert.push(" ON CONFLICT (key) DO UPDATE SET session = excluded.session, value = excluded.value");
                    insert.build().execute(pool).await.map(drop)
                })
                .map_err(failed)?;
            }
            Ok(())
        })
    }

    fn delete<'a>(&'a self, key: &'a str) -> HostFuture<'a, ()> {
        let delete = "DELETE FROM outboard_records WHERE key = $1";
        Box::pin(async move {
            on_pool!(self, |pool| sqlx::query(delete).bind(key).execute(pool).await.map(drop)).map_err(failed)
        })
    }
}

fn failed(error: sqlx::Error) -> Error {
    Error::new(ErrorKind::Store, "cannot reach the gateway's records").caused_by(error)
}
