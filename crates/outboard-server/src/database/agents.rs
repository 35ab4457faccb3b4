//! Every version of each registered agent. A deleted one has an empty definition, so that no number is used again.

use outboard::Json;
use sqlx::Result;

use super::{Database, from_json, on_pool};

impl Database {
    /// The number of an agent's latest version, and whether that has been deleted.
    pub(crate) async fn latest_version(&self, slug: &str) -> Result<Option<(i64, bool)>> {
        let select =
            "SELECT version, definition = '' FROM outboard_agents WHERE slug = $1 ORDER BY version DESC LIMIT 1";
        on_pool!(self, |pool| sqlx::query_as(select).bind(slug).fetch_optional(pool).await)
    }

    pub(crate) async fn definition(&self, slug: &str, version: i64) -> Result<Option<Json>> {
        let select = "SELECT definition FROM outboard_agents WHERE slug = $1 AND version = $2 AND definition <> ''";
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

    /// Deletes every version, unless a session on one has work to do. Says whether it did.
    pub(crate) async fn delete_agent(&self, slug: &str) -> Result<bool> {
        let update = "UPDATE outboard_agents SET definition = '' WHERE slug = $1 AND NOT EXISTS
                      (SELECT 1 FROM outboard_inbox JOIN outboard_served AS served USING (session)
                       WHERE agent = $1 AND served.version IS NOT NULL AND command IS NOT NULL AND NOT held)";
        on_pool!(self, |pool| Ok(sqlx::query(update).bind(slug).execute(pool).await?.rows_affected() > 0))
    }

    /// Every slug. Callers sort them, as the database's collation may not be Rust's.
    pub(crate) async fn slugs(&self) -> Result<Vec<String>> {
        let select = "SELECT DISTINCT slug FROM outboard_agents WHERE definition <> ''";
        on_pool!(self, |pool| sqlx::query_scalar(select).fetch_all(pool).await)
    }
}
