//! Keys, and tokens for one session. Of a secret, only a digest is stored.

use std::time::Duration;

use jiff::Timestamp;
use sqlx::Result;

use super::{Database, on_pool};

/// Times are in microseconds since 1970. `settings` and `account` are JSON.
#[derive(Debug)]
pub(crate) struct KeyRow {
    pub(crate) id: String,
    pub(crate) tenant: String,
    pub(crate) digest: String,
    pub(crate) created: i64,
    pub(crate) revoked: Option<i64>,
    pub(crate) settings: String,
    pub(crate) account: String,
}

type KeyColumns = (String, String, String, i64, Option<i64>, String, String);

fn key_row((id, tenant, digest, created, revoked, settings, account): KeyColumns) -> KeyRow {
    KeyRow { id, tenant, digest, created, revoked, settings, account }
}

impl Database {
    pub(crate) async fn add_key(&self, key: &KeyRow) -> Result<()> {
        let insert = "INSERT INTO outboard_keys (id, tenant, digest, created, settings, account)
                      VALUES ($1, $2, $3, $4, $5, $6)";
        on_pool!(self, |pool| {
            let query = sqlx::query(insert).bind(&key.id).bind(&key.tenant).bind(&key.digest).bind(key.created);
            query.bind(&key.settings).bind(&key.account).execute(pool).await.map(drop)
        })
    }

    pub(crate) async fn key(&self, id: &str) -> Result<Option<KeyRow>> {
        let select = "SELECT id, tenant, digest, created, revoked, settings, account FROM outboard_keys WHERE id = $1";
        Ok(on_pool!(self, |pool| sqlx::query_as(select).bind(id).fetch_optional(pool).await)?.map(key_row))
    }

    /// A page of keys, newest first, from after the key `after`.
    pub(crate) async fn keys(&self, with_revoked: bool, after: Option<&str>, limit: usize) -> Result<Vec<KeyRow>> {
        let select = "
            SELECT id, tenant, digest, created, revoked, settings, account FROM outboard_keys
            WHERE ($1 OR revoked IS NULL)
              AND (CAST($2 AS text) IS NULL OR (created, id) < (SELECT created, id FROM outboard_keys WHERE id = $2))
            ORDER BY created DESC, id DESC LIMIT $3";
        let rows = on_pool!(self, |pool| {
            sqlx::query_as(select).bind(with_revoked).bind(after).bind(limit as i64).fetch_all(pool).await
        })?;
        Ok(rows.into_iter().map(key_row).collect())
    }

    /// The id and the settings of every key.
    pub(crate) async fn key_settings(&self) -> Result<Vec<(String, String)>> {
        on_pool!(self, |pool| sqlx::query_as("SELECT id, settings FROM outboard_keys").fetch_all(pool).await)
    }

    /// Stores these unless the key is no longer as in `old`, and says whether it did.
    pub(crate) async fn replace_key(&self, old: &KeyRow, settings: &str, account: &str) -> Result<bool> {
        let update =
            "UPDATE outboard_keys SET settings = $4, account = $5 WHERE id = $1 AND settings = $2 AND account = $3";
        on_pool!(self, |pool| {
            let query = sqlx::query(update).bind(&old.id).bind(&old.settings).bind(&old.account);
            Ok(query.bind(settings).bind(account).execute(pool).await?.rows_affected() > 0)
        })
    }

    /// The row stays, so that what the key spent keeps its name.
    pub(crate) async fn revoke_key(&self, id: &str) -> Result<()> {
        let (update, now) = ("UPDATE outboard_keys SET revoked = $2 WHERE id = $1", Timestamp::now().as_microsecond());
        on_pool!(self, |pool| sqlx::query(update).bind(id).bind(now).execute(pool).await.map(drop))
    }

    /// Counts a request of a key that may make one each `interval`, and a minute's worth at once. False if it may not.
    ///
    /// This is the generic cell rate algorithm: `due` is when the requests so far would have been made at that pace.
    pub(crate) async fn count_request(&self, id: &str, interval: Duration) -> Result<bool> {
        let update = "UPDATE outboard_keys SET due = CASE WHEN due > $2 THEN due ELSE $2 END + $3
                      WHERE id = $1 AND due + $3 <= $2 + 60000000";
        let (now, interval) = (Timestamp::now().as_microsecond(), interval.as_micros() as i64);
        on_pool!(self, |pool| {
            Ok(sqlx::query(update).bind(id).bind(now).bind(interval).execute(pool).await?.rows_affected() > 0)
        })
    }

    pub(crate) async fn add_token(
        &self,
        digest: &str,
        session: &str,
        key: Option<&str>,
        expiry: Timestamp,
    ) -> Result<()> {
        on_pool!(self, |pool| {
            let query = sqlx::query("INSERT INTO outboard_tokens VALUES ($1, $2, $3, $4)").bind(digest).bind(session);
            query.bind(key).bind(expiry.as_microsecond()).execute(pool).await.map(drop)
        })
    }

    /// A token's session, the key that made it, and when it expires.
    pub(crate) async fn token(&self, digest: &str) -> Result<Option<(String, Option<String>, Timestamp)>> {
        let select = "SELECT session, key, expires FROM outboard_tokens WHERE digest = $1";
        let row = on_pool!(self, |pool| sqlx::query_as(select).bind(digest).fetch_optional(pool).await)?;
        Ok(row.and_then(|(session, key, expires)| Some((session, key, Timestamp::from_microsecond(expires).ok()?))))
    }

    pub(crate) async fn forget_expired_tokens(&self) -> Result<()> {
        let (delete, now) = ("DELETE FROM outboard_tokens WHERE expires < $1", Timestamp::now().as_microsecond());
        on_pool!(self, |pool| sqlx::query(delete).bind(now).execute(pool).await.map(drop))
    }
}
