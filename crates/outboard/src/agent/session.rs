//! A conversation with an agent.

use std::{
    fmt,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
};

use bytes::Bytes;

use super::{Agent, Cooldown, Turn, download::Download, driver, files::Produced, turn::Order};
use crate::{
    error::{Error, ErrorKind, Result},
    event::{CallPending, Decision},
    message::{File, Input},
    session::{Journal, Outbox, Snapshot},
    store::Store,
    tool::Output,
};

/// A conversation that outlives its process. Clones refer to the same one.
///
/// Whatever became of the last turn, a new message can follow it. Only one turn runs at a time, across all processes
/// that share the store; another fails with [`ErrorKind::Busy`].
///
/// ```no_run
/// # async fn talk(agent: outboard::Agent) -> outboard::Result<()> {
/// let store = outboard::Store::open("sessions.db").await?;
/// let session = agent.session("ticket-42", &store);
///
/// let mut report = session.send("Refund order A-1.").await?;
/// if let Some(call) = report.pending().first() {
///     report = session.resume().approve(&call.call_id).await?;
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Session {
    pub(super) agent: Agent,
    pub(super) cooldown: Option<Cooldown>,
    id: Arc<str>,
    store: Option<Store>,
    known: Arc<Mutex<Snapshot>>,
}

impl Session {
    pub(super) fn stored(agent: Agent, id: &str, store: Store) -> Self {
        Self { agent, cooldown: None, id: id.into(), store: Some(store), known: Arc::default() }
    }

    pub(super) fn unstored(agent: Agent) -> Self {
        Self { agent, cooldown: None, id: uuid::Uuid::now_v7().to_string().into(), store: None, known: Arc::default() }
    }

    /// The session's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Skips a model that has just failed in any session with this `cooldown`, as long as another can serve.
    ///
    /// Without one, a model that was given up on is skipped only for the rest of that turn.
    #[must_use]
    pub fn cooldown(mut self, cooldown: &Cooldown) -> Self {
        self.cooldown = Some(cooldown.clone());
        self
    }

    /// Starts a turn.
    ///
    /// If the last one was left unfinished, the first events close it: its pending calls are denied, and its other
    /// calls end as interrupted.
    pub fn send(&self, input: impl Into<Input>) -> Turn {
        Turn::new(Ok(self.clone()), Order::send(input.into()))
    }

    /// Carries on a turn that is waiting, failed, or was cancelled or killed.
    ///
    /// A stored response is not asked for again. A call that had started is not run again: it gets an error result.
    pub fn resume(&self) -> Turn {
        Turn::new(Ok(self.clone()), Order::default())
    }

    /// The calls that wait for a decision or a result. A session that has not been used yet has none.
    pub async fn pending(&self) -> Result<Vec<CallPending>> {
        let known = match self.read().await {
            Err(error) if error.kind() == ErrorKind::NotFound => Snapshot::default(),
            known => known?,
        };
        let pending = known.state.history.turns.last().into_iter().flat_map(|turn| turn.pending()).cloned().collect();
        self.keep(known);
        Ok(pending)
    }

    /// Stores a decision for a later [`resume`](Self::resume). Fails with [`ErrorKind::Usage`] if the call is not pending.
    pub async fn decide(&self, call_id: &str, decision: Decision, reason: Option<String>) -> Result<()> {
        self.accept(driver::Answer::decision(call_id.into(), decision, reason)).await
    }

    /// Stores the result of a call that [the caller runs](crate::Tool::run_by_caller), for a later [`resume`](Self::resume).
    ///
    /// Fails with [`ErrorKind::Usage`] if the call does not wait for a result, or the result is larger than 16 MiB.
    pub async fn answer(&self, call_id: &str, output: Output) -> Result<()> {
        self.accept(driver::Answer::result(call_id.into(), output)).await
    }

    async fn accept(&self, answer: driver::Answer) -> Result<()> {
        let mut journal = self.open(Outbox::default(), false).await?;
        let accepted = driver::accept(&self.agent, &mut journal, vec![answer]);
        self.keep(journal.close().await?);
        accepted
    }

    /// Fetches a file that a hosted tool produced in this session, or that was attached to it.
    ///
    /// A provider keeps its files only for a while. Fails with [`ErrorKind::NotFound`] if the session has no such file.
    pub async fn download(&self, file_id: &str) -> Result<(File, Bytes)> {
        self.file(file_id).await?.fetch(&self.agent).await
    }

    /// Streams a file into `folder`, under a name that cannot leave the folder or overwrite a file.
    ///
    /// It fails as [`download`](Self::download) does, or if the folder cannot be written to, and then leaves no file.
    pub async fn save_file(&self, file_id: &str, folder: impl AsRef<Path>) -> Result<File> {
        let mut download = Download::begin(&mut self.file(file_id).await?, &self.agent, folder.as_ref()).await?;
        while download.advance().await?.is_some() {}
        Ok(download.keep())
    }

    async fn file(&self, id: &str) -> Result<Produced> {
        let known = self.read().await?;
        let found = known.state.history.turns.iter().rev().find_map(|turn| {
            Produced::list(turn).into_iter().chain(Produced::attached(turn)).find(|found| found.file.id == id)
        });
        self.keep(known);
        found.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("session {:?} has no file {id:?}", self.id)))
    }

    pub(super) async fn open(&self, outbox: Outbox, may_create: bool) -> Result<Journal> {
        let Some(store) = &self.store else { return Ok(Journal::unstored(self.id.clone(), outbox)) };
        if !may_create && store.info(&self.id).await?.is_none() {
            return Err(Error::new(ErrorKind::NotFound, format!("there is no session {:?}", self.id)));
        }
        Journal::open(store, self.id.clone(), self.agent.slug(), self.take(), outbox).await
    }

    async fn read(&self) -> Result<Snapshot> {
        match &self.store {
            Some(store) => self.take().refresh(store, &self.id).await,
            None => Ok(self.take()),
        }
    }

    fn take(&self) -> Snapshot {
        std::mem::take(&mut self.known.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(super) fn keep(&self, snapshot: Snapshot) {
        *self.known.lock().unwrap_or_else(PoisonError::into_inner) = snapshot;
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("id", &self.id).field("agent", &self.agent).finish_non_exhaustive()
    }
}
