//! Which agent runs each session that was created through the server.

use outboard::Json;
use sqlx::Result;

use super::{Database, from_json, on_pool};

/// Ties a session to its agent. It is stored before the session, so it also reserves the session's id.
#[derive(Clone, Debug)]
pub(crate) struct Binding {
    pub(crate) slug: String,
    /// Only a registered agent has one.
    pub(crate) version: Option<i64>,
    /// The agent file, if the session was given one in place of a slug.
    pub(crate) definition: Option<Json>,
    /// A digest of the request that created the session.
    pub(crate) request: Option<String>,
    /// Whether the session has its history, files and title.
    pub(crate) is_ready: bool,
    pub(crate) is_agent_deleted: bool,
}

impl Database {
    /// Stores a binding that is not ready yet, unless the session has one. Says whether it did.
    pub(crate) async fn bind(&self, session: &str, binding: &Binding) -> Result<bool> {
        let insert = "INSERT INTO outboard_served (session, agent, version, definition, request, ready)
                      VALUES ($1, $2, $3, $4, $5, false) ON CONFLICT DO NOTHING";
        let Binding { slug, version, definition, request, .. } = binding;
        on_pool!(self, |pool| {
            let query = sqlx::query(insert).bind(session).bind(slug).bind(version);
            let query = query.bind(definition.as_ref().map(Json::get)).bind(request);
            Ok(query.execute(pool).await?.rows_affected() > 0)
        })
    }

    pub(crate) async fn mark_ready(&self, session: &str) -> Result<()> {
        let update = "UPDATE outboard_served SET ready = true WHERE session = $1";
        on_pool!(self, |pool| sqlx::query(update).bind(session).execute(pool).await.map(drop))
    }

    /// `None` if the session was not created through the server.
    pub(crate) async fn binding(&self, session: &str) -> Result<Option<Binding>> {
        type Columns = (String, Option<i64>, Option<String>, Option<String>, bool, bool);
        let select = "SELECT agent, version, definition, request, ready, EXISTS (SELECT 1 FROM outboard_agents
                          WHERE slug = served.agent AND version = served.version AND definition = '')
                      FROM outboard_served AS served WHERE session = $1";
        let row: Option<Columns> =
            on_pool!(self, |pool| sqlx::query_as(select).bind(session).fetch_optional(pool).await)?;
        let Some((slug, version, definition, request, is_ready, is_agent_deleted)) = row else { return Ok(None) };
        let definition = definition.as_deref().map(from_json).transpose()?;
        Ok(Some(Binding { slug, version, definition, request, is_ready, is_agent_deleted }))
    }

    /// Moves a session to another version of its agent, unless its inbox has open jobs. Says whether it did.
    pub(crate) async fn set_version(&self, session: &str, version: i64) -> Result<bool> {
        let update = "UPDATE outboard_served SET version = $2 WHERE session = $1 AND NOT EXISTS
                      (SELECT 1 FROM outboard_inbox WHERE session = $1 AND command IS NOT NULL)";
        on_pool!(self, |pool| {
            Ok(sqlx::query(update).bind(session).bind(version).execute(pool).await?.rows_affected() > 0)
        })
    }

    /// Replaces the agent file that came with a session, unless it has work to do. Says whether it did.
    pub(crate) async fn set_definition(&self, session: &str, definition: &Json) -> Result<bool> {
        let update = "UPDATE outboard_served SET definition = $2 WHERE session = $1 AND NOT EXISTS
                      (SELECT 1 FROM outboard_inbox WHERE session = $1 AND command IS NOT NULL)";
        on_pool!(self, |pool| {
            Ok(sqlx::query(update).bind(session).bind(definition.get()).execute(pool).await?.rows_affected() > 0)
        })
    }

    /// Forgets a session with its inbox and files, unless it has work to do. Says whether it is gone.
    pub(crate) async fn unbind(&self, session: &str) -> Result<bool> {
        let delete = "DELETE FROM outboard_served WHERE session = $1 AND NOT EXISTS
                      (SELECT 1 FROM outboard_inbox WHERE session = $1 AND command IS NOT NULL AND NOT held)";
        on_pool!(self, |pool| sqlx::query(delete).bind(session).execute(pool).await.map(drop))?;
        Ok(self.binding(session).await?.is_none())
    }

    /// Forgets what is left of a session that another program deleted from the store.
    pub(crate) async fn forget_deleted(&self, session: &str) -> Result<()> {
        // One that is not ready belongs to a request that has just taken the id again.
        let delete = "DELETE FROM outboard_served WHERE session = $1 AND ready";
        on_pool!(self, |pool| sqlx::query(delete).bind(session).execute(pool).await.map(drop))
    }

    /// The same for all such sessions. Their files and queued messages go too.
    pub(crate) async fn forget_all_deleted(&self) -> Result<()> {
        let delete = "DELETE FROM outboard_served
                      WHERE ready AND NOT EXISTS (SELECT 1 FROM outboard_sessions WHERE id = session)";
        on_pool!(self, |pool| sqlx::query(delete).execute(pool).await.map(drop))
    }
}
