//! Every version of each registered agent.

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
}
