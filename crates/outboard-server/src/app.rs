//! What the routes and the background work share.

use std::sync::Arc;

use outboard::{Agent, Session, SessionInfo, Store};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::access::Access;
use crate::agents::Agents;
use crate::daily_usage::DailyUsage;
use crate::database::{Binding, Database};
use crate::limits;
use crate::live::Live;
use crate::problem::{Problem, Result};
use crate::telemetry::Metrics;
use crate::workers::Workers;

pub(crate) struct App {
    pub(crate) store: Store,
    pub(crate) database: Database,
    pub(crate) access: Access,
    pub(crate) agents: Agents,
    pub(crate) usage: DailyUsage,
    pub(crate) cooldown: outboard::Cooldown,
    pub(crate) workers: Workers,
    /// One for each job that is [starting](limits::STARTING_JOBS).
    pub(crate) starts: Semaphore,
    pub(crate) live: Arc<Live>,
    pub(crate) readers: Arc<Semaphore>,
    pub(crate) metrics: Arc<Metrics>,
    /// No turn starts after this.
    pub(crate) draining: CancellationToken,
    /// Turns that are still running are dropped, for another replica or the next start to continue.
    pub(crate) stopped: CancellationToken,
}

impl App {
    /// Also the check that `id` is text which the database can take.
    pub(crate) async fn info(&self, id: &str) -> Result<SessionInfo> {
        self.store.info(id).await?.ok_or_else(|| Problem::no_session(id))
    }

    /// What ties a session to its agent, if the server can write to the session.
    pub(crate) async fn binding(&self, id: &str) -> Result<Binding> {
        match self.database.binding(id).await? {
            Some(binding) if binding.is_ready => Ok(binding),
            Some(_) => Err(Problem::conflict("the session is still being created: repeat the request that creates it")),
            None => Err(Problem::conflict("the session was not created through the server, which can only read it")),
        }
    }

    /// A session, with the agent that runs it.
    pub(crate) async fn session(&self, id: &str) -> Result<(Session, Agent)> {
        let agent = self.agent(&self.binding(id).await?).await?;
        Ok((agent.session(id, &self.store).cooldown(&self.cooldown), agent))
    }

    pub(crate) async fn agent(&self, binding: &Binding) -> Result<Agent> {
        let Binding { slug, version, definition, is_agent_deleted, .. } = binding;
        let version = match definition {
            Some(definition) => Some(self.agents.unregistered(definition)),
            None if *is_agent_deleted => None,
            None => self.agents.cached_version(slug, *version).await?,
        };
        let agent = version.map_or_else(|| Err("it is no longer among the server's agents".into()), |it| it.agent);
        agent.map_err(|reason| Problem::conflict(format!("the agent {slug:?} cannot run: {reason}")))
    }

    /// Fails if this replica can take no more work for the session.
    pub(crate) fn require_room(&self, id: &str) -> Result<()> {
        self.require_not_draining().and_then(|()| self.workers.require_room(id))
    }

    pub(crate) fn require_not_draining(&self) -> Result<()> {
        if self.draining.is_cancelled() { Err(Problem::stopping()) } else { Ok(()) }
    }

    pub(crate) fn reader_count(&self) -> usize {
        limits::READERS - self.readers.available_permits()
    }
}
