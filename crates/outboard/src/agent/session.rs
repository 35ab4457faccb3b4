//! A conversation with an agent.

use std::{fmt, path::Path};

use bytes::Bytes;
use futures_core::Stream;

use super::{
    Agent, Cooldown, Report, Turn,
    download::Download,
    driver::{self, Start, TurnRequest},
    files::Produced,
};
use crate::{
    error::{Error, ErrorKind, Result},
    event::{CallPending, Decision, Event},
    message::{Conversation, File, Input},
    session::{Outbox, SessionLog},
    spending::Payer,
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
/// let mut report = session.send("Refund request A-1.").await?;
/// if let Some(call) = report.pending().first() {
///     report = session.resume().approve(&call.call_id).await?;
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Session {
    agent: Agent,
    log: SessionLog,
    cooldown: Option<Cooldown>,
    payer: Option<Payer>,
}

impl Session {
    pub(super) fn new(agent: Agent, log: SessionLog) -> Self {
        Self { agent, log, cooldown: None, payer: None }
    }

    /// The session's id.
    pub fn id(&self) -> &str {
        self.log.id()
    }

    /// Skips a model that has just failed in any session with this `cooldown`, as long as another can serve.
    ///
    /// Without one, a model that was given up on is skipped only for the rest of that turn.
    #[must_use]
    pub fn cooldown(mut self, cooldown: &Cooldown) -> Self {
        self.cooldown = Some(cooldown.clone());
        self
    }

    /// Puts what its turns spend from now on down to `payer`, and holds them to that payer's budget.
    #[must_use]
    pub fn payer(self, payer: Payer) -> Self {
        Self { payer: Some(payer), ..self }
    }

    /// Writes only while the session's [last event](crate::SessionInfo::last_seq) is `seq`.
    ///
    /// If anything has been stored since, a turn or an undo fails with [`ErrorKind::Busy`] and changes nothing. So two
    /// workers that both set out to undo the last turn take back only one.
    #[must_use]
    pub fn if_last_seq(self, seq: u64) -> Self {
        Self { log: self.log.if_last_seq(seq), ..self }
    }

    /// Starts a turn.
    ///
    /// If the last one was left unfinished, the first events close it: its pending calls are denied, and its other
    /// calls end as interrupted.
    pub fn send(&self, input: impl Into<Input>) -> Turn {
        self.turn(Start::Send(input.into()))
    }

    /// Continues a turn that is waiting, failed, or was cancelled or killed.
    ///
    /// A stored response is not asked for again, and a [background](crate::Model::background) run is not started again.
    /// A call that had started is not run again: it gets an error result.
    pub fn resume(&self) -> Turn {
        self.turn(Start::Resume)
    }

    /// Takes back the last turn, and asks its message again. To ask another model, add [options](Turn::options).
    pub fn retry(&self) -> Turn {
        self.turn(Start::Retry)
    }

    /// Takes back the last turn, and cancels a background run that it left behind. See [`SessionLog::undo`].
    pub async fn undo(&self) -> Result<Vec<Event>> {
        let outbox = Outbox::default();
        let mut journal = self.log.open(None, outbox.clone()).await?;
        if let Some(agent) = journal.history().turns.last().map(|turn| self.agent.with_options_of(turn)) {
            journal.set_payer(self.payer.as_ref());
            driver::abandon_run(&agent, &mut journal, self.payer.as_ref(), "its turn was taken back").await;
        }
        self.log.finish_change(journal, outbox, SessionLog::undo_in).await
    }

    /// The conversation so far. See [`SessionLog::export`].
    pub async fn export(&self) -> Result<Conversation> {
        self.log.export().await
    }

    /// Starts this session, which must be new, from a conversation. See [`SessionLog::import`].
    pub async fn import(&self, conversation: &Conversation) -> Result<Vec<Event>> {
        self.log.import(self.agent.slug(), Default::default(), conversation).await
    }

    /// Copies the session, or its first `turns` turns. See [`SessionLog::fork`].
    pub async fn fork(&self, new_id: impl AsRef<str>, turns: Option<usize>) -> Result<Self> {
        Ok(Self { log: self.log.fork(new_id, turns).await?, ..self.clone() })
    }

    /// The report of a stored turn, by the [number](Event::turn) that its events have.
    ///
    /// A turn that has not ended counts as cancelled. Fails with [`ErrorKind::NotFound`] if there is no such turn, or
    /// it was taken back.
    pub async fn report(&self, turn: u64) -> Result<Report> {
        let history = self.log.history().await?;
        let absent = || Error::new(ErrorKind::NotFound, format!("session {:?} has no turn {turn}", self.id()));
        let agent = self.agent.with_options_of(history.turns.iter().find(|kept| kept.id == turn).ok_or_else(absent)?);
        Ok(Report::new(&agent, history, turn, Default::default()))
    }

    /// The calls that wait for a decision or a result. A session that has not been used yet has none.
    pub async fn pending(&self) -> Result<Vec<CallPending>> {
        let history = match self.log.history().await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            history => history?,
        };
        Ok(history.turns.last().into_iter().flat_map(|turn| turn.pending()).cloned().collect())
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
        let accepted = self.log.change(None, |journal| {
            let agent = journal.history().turns.last().map(|turn| self.agent.with_options_of(turn));
            driver::accept(agent.as_ref().unwrap_or(&self.agent), journal, vec![answer])
        });
        accepted.await.map(drop)
    }

    /// Fetches a file that a hosted tool produced in this session, or that was attached to it.
    ///
    /// A provider keeps its files only for a while. Fails with [`ErrorKind::NotFound`] if the session has no such file.
    pub async fn download(&self, file_id: &str) -> Result<(File, Bytes)> {
        let (file, agent) = self.file(file_id).await?;
        file.fetch(&agent).await
    }

    /// Like [`download`](Self::download), with the bytes as they arrive.
    pub async fn stream_file(&self, file_id: &str) -> Result<(File, impl Stream<Item = Result<Bytes>> + Send + use<>)> {
        let (file, agent) = self.file(file_id).await?;
        file.stream(&agent).await
    }

    /// Streams a file into `folder`, under a name that cannot leave the folder or overwrite a file.
    ///
    /// It fails as [`download`](Self::download) does, or if the folder cannot be written to, and then leaves no file.
    pub async fn save_file(&self, file_id: &str, folder: impl AsRef<Path>) -> Result<File> {
        let (mut file, agent) = self.file(file_id).await?;
        let mut download = Download::begin(&mut file, &agent, folder.as_ref()).await?;
        while download.advance().await?.is_some() {}
        Ok(download.keep())
    }

    /// The file, and the agent as it was in the file's turn, whose model may be the only one that can fetch it.
    async fn file(&self, id: &str) -> Result<(Produced, Agent)> {
        let found = self.log.history().await?.turns.iter().rev().find_map(|turn| {
            let mut files = Produced::list(turn).into_iter().chain(Produced::attached(turn));
            Some((files.find(|found| found.file.id == id)?, self.agent.with_options_of(turn)))
        });
        found.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("session {:?} has no file {id:?}", self.id())))
    }

    fn turn(&self, start: Start) -> Turn {
        let request = TurnRequest::new(self.agent.clone(), self.log.clone(), start);
        Turn::new(Ok(TurnRequest { cooldown: self.cooldown.clone(), payer: self.payer.clone(), ..request }))
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("id", &self.id()).field("agent", &self.agent).finish_non_exhaustive()
    }
}
