//! What the routes and the background work share.

use std::sync::Arc;

use bytes::Bytes;
use outboard::{Attachment, Session, SessionInfo, Store};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::agents::Agents;
use crate::database::{Database, StoredFile};
use crate::limits;
use crate::live::Live;
use crate::metrics::Metrics;
use crate::problem::{Problem, Result};
use crate::workers::Workers;

pub(crate) struct App {
    pub(crate) store: Store,
    pub(crate) database: Database,
    pub(crate) agents: Agents,
    pub(crate) cooldown: outboard::Cooldown,
    pub(crate) workers: Workers,
    pub(crate) live: Arc<Live>,
    pub(crate) readers: Arc<Semaphore>,
    pub(crate) metrics: Metrics,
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

    /// A session on the version of the agent that it began with, and that agent's slug.
    pub(crate) async fn session(&self, id: &str) -> Result<(Session, String)> {
        let foreign = || Problem::conflict("the session was not created through the server, which can only read it");
        let (slug, number) = self.database.binding(id).await?.ok_or_else(foreign)?;
        let agent = self.agents.version(&slug, number).await?.map(|version| version.agent);
        let agent = agent.unwrap_or_else(|| Err("it is no longer among the server's agents".into()));
        let agent = agent.map_err(|reason| Problem::conflict(format!("the agent {slug:?} cannot run: {reason}")))?;
        Ok((agent.session(id, &self.store).cooldown(&self.cooldown), slug))
    }

    pub(crate) fn require_not_draining(&self) -> Result<()> {
        if self.draining.is_cancelled() { Err(Problem::stopping()) } else { Ok(()) }
    }

    pub(crate) fn reader_count(&self) -> usize {
        limits::READERS - self.readers.available_permits()
    }
}

/// Gets a file that the session's log names, from the log or from the provider.
pub(crate) async fn fetch_file(session: &Session, id: &str) -> outboard::Result<(StoredFile, Bytes)> {
    let (file, data) = session.download(id).await?;
    let mut attachment = Attachment::new(file.name, data.clone());
    if let Some(media_type) = file.media_type {
        attachment = attachment.with_media_type(media_type);
    }
    Ok((StoredFile::new(id.to_owned(), &attachment), data))
}
