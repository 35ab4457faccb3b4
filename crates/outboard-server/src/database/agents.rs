//! Every version of each registered agent, and the version that each session began with.

use outboard::Json;
use sqlx::Result;

use super::{Database, from_json, on_pool};

impl Database {
    /// The number of an agent's latest version.
    pub(crate) async fn latest_version(&self, slug: &str) -> Result<Option<i64>> {
        let select = "SELECT max(version) FROM outboard_agents WHERE slug = $1";
        on_pool!(self, |pool| sqlx::query_scalar(select).bind(slug).fetch_one(pool).await)
    }

    pub(crate) async fn definition(&self, slug: &str, version: i64) -> Result<Option<Json>> {
        let select = "SELECT definition FROM outboard_agents WHERE slug = $1 AND version = $2";
        let json: Option<String> =
            on_pool!(self, |pool| sqlx::query_scalar(select).bind(slug).bind(version).fetch_optional(pool).await)?;
        json.as_deref().map(from_json).transpose()
    }

    /// Stores a version, unless someone else has just stored one with that number.
    pub(crate) async fn add_version(&self, slug: &str, version: i64, definition: &Json) -> Result<bool> {
        let definition = definition.get();
        let insert = "INSERT INTO outboard_agents VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        on_pool!(self, |pool| {
            Ok(sqlx::query(insert).bind(slug).bind(version).bind(definition).execute(pool).await?.rows_affected() > 0)
        })
    }

    /// Every slug. Callers sort them, as the database's collation may not be Rust's.
    pub(crate) async fn slugs(&self) -> Result<Vec<String>> {
        on_pool!(self, |pool| sqlx::query_scalar("SELECT DISTINCT slug FROM outboard_agents").fetch_all(pool).await)
    }

    /// Records which agent runs a new session. An agent of the host has no version.
    pub(crate) async fn bind(&self, session: &str, slug: &str, version: Option<i64>) -> Result<()> {
        let insert = "INSERT INTO outboard_served VALUES ($1, $2, $3)";
        on_pool!(self, |pool| sqlx::query(insert).bind(session).bind(slug).bind(version).execute(pool).await.map(drop))
    }

    /// The slug and version that run a session. `None` if it was not created through the server.
    pub(crate) async fn binding(&self, session: &str) -> Result<Option<(String, Option<i64>)>> {
        let select = "SELECT agent, version FROM outboard_served WHERE session = $1";
        on_pool!(self, |pool| sqlx::query_as(select).bind(session).fetch_optional(pool).await)
    }

    /// Forgets a session with its inbox and files, unless it has work to do. Says whether it is gone.
    pub(crate) async fn unbind(&self, session: &str) -> Result<bool> {
        let delete = "DELETE FROM outboard_served WHERE session = $1 AND NOT EXISTS
                      (SELECT 1 FROM outboard_inbox WHERE session = $1 AND command IS NOT NULL AND NOT held)";
        on_pool!(self, |pool| sqlx::query(delete).bind(session).execute(pool).await.map(drop))?;
        Ok(self.binding(session).await?.is_none())
    }
}
