//! One session's log, and what can be done with it that needs no agent.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use super::{Journal, Outbox, Snapshot, import};
use crate::{
    error::{Error, ErrorKind, Result},
    event::{Event, EventKind, SessionImported},
    history::{Given, History},
    message::{Conversation, Role},
    store::Store,
};

/// A stored session, without an agent. Clones refer to the same one.
///
/// It can be exported, imported, forked and undone. To send a message, use [`Agent::session`](crate::Agent::session).
///
/// ```
/// use outboard::{Conversation, Message, SessionLog, Store};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> outboard::Result<()> {
/// let store = Store::memory();
/// let earlier = Conversation::from(vec![Message::user("Who wrote Emma?"), Message::assistant("Jane Austen.")]);
///
/// let log = SessionLog::new(&store, "emma");
/// log.import("librarian", Default::default(), &earlier).await?;
/// let copy = log.fork("emma-2", None).await?;
/// assert_eq!(copy.export().await?.messages[1].text(), "Jane Austen.");
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct SessionLog {
    id: Arc<str>,
    /// `None` for a session that lasts for one turn.
    store: Option<Store>,
    known: Arc<Mutex<Snapshot>>,
    /// Where the log must end for this to write to it.
    last_seq: Option<u64>,
}

impl SessionLog {
    /// The session that `store` keeps under `id`. Nothing is read or created yet.
    pub fn new(store: &Store, id: impl AsRef<str>) -> Self {
        Self { id: id.as_ref().into(), store: Some(store.clone()), known: Arc::default(), last_seq: None }
    }

    pub(crate) fn unstored() -> Self {
        Self { id: uuid::Uuid::now_v7().to_string().into(), store: None, known: Arc::default(), last_seq: None }
    }

    /// The session's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The conversation so far, without turns that were taken back.
    ///
    /// Importing it gives a session that sends exactly the same next request. Fails with [`ErrorKind::NotFound`] if
    /// there is no such session.
    pub async fn export(&self) -> Result<Conversation> {
        let history = self.history().await?;
        Ok(history.messages(0..history.turns.len(), &Given::default()).into())
    }

    /// Starts the session from `conversation`, listed under the slug `agent`, and returns the events that this stored.
    ///
    /// The session has spent nothing. Fails with [`ErrorKind::Usage`], and stores nothing, if the id is taken or the
    /// conversation is malformed or too large.
    pub async fn import(
        &self,
        agent: &str,
        metadata: BTreeMap<String, String>,
        conversation: &Conversation,
    ) -> Result<Vec<Event>> {
        self.begin_with(agent, metadata, import::check(conversation)?, None).await
    }

    /// Copies the session, or its first `turns` turns, to a new one with the same agent, metadata and options of turns.
    ///
    /// The copy has spent nothing. Fails with [`ErrorKind::Usage`] if `new_id` is taken or there are fewer turns.
    pub async fn fork(&self, new_id: impl AsRef<str>, turns: Option<usize>) -> Result<Self> {
        let (store, history) = (self.store()?, self.history().await?);
        let info = store.info(&self.id).await?.ok_or_else(|| self.not_found())?;
        let (has, wanted) = (history.turns.len(), turns.unwrap_or(history.turns.len()));
        if wanted > has {
            return Err(Error::usage(format!("cannot copy {wanted} turns: session {:?} has only {has}", self.id)));
        }
        let (copy, conversation) = (Self::new(store, new_id), history.messages(0..wanted, &Given::default()).into());
        let mut messages = import::check(&conversation)?;
        let asked = history.turns.iter().filter(|turn| turn.text.is_some() || !turn.attachments.is_empty());
        for (question, turn) in messages.iter_mut().filter(|it| it.message.role == Role::User).zip(asked) {
            question.options = turn.options.clone();
        }
        copy.begin_with(&info.agent, info.metadata, messages, Some(info.id)).await?;
        Ok(copy)
    }

    /// Takes back the last turn, and returns the events that this stored. The log and the ledger keep the turn.
    ///
    /// What its tools did is not reversed, and a background run that it left behind is not cancelled, as it is by
    /// [`Session::undo`](crate::Session::undo). Fails with [`ErrorKind::Usage`] if there is no turn.
    pub async fn undo(&self) -> Result<Vec<Event>> {
        self.change(None, Self::undo_in).await
    }

    pub(crate) fn undo_in(journal: &mut Journal) -> Result<()> {
        if journal.history().turns.is_empty() {
            return Err(Error::usage("there is nothing to undo: the session has no turn"));
        }
        journal.undo();
        Ok(())
    }

    async fn begin_with(
        &self,
        agent: &str,
        metadata: BTreeMap<String, String>,
        messages: Vec<import::Checked<'_>>,
        forked_from: Option<String>,
    ) -> Result<Vec<Event>> {
        let taken = || Error::usage(format!("there is already a session {:?}: choose another id", self.id));
        if self.store()?.create(&self.id, agent, metadata).await?.last_seq > 0 {
            return Err(taken());
        }
        self.change(Some(agent), |journal| {
            if journal.state().seq > 0 {
                return Err(taken());
            }
            let imported = SessionImported { messages: messages.len(), forked_from };
            journal.add(EventKind::SessionImported(imported), None, None);
            import::import(journal, messages, false);
            Ok(())
        })
        .await
    }

    /// Takes the session, stores what `change` adds unless it fails, and returns those events.
    pub(crate) async fn change(
        &self,
        agent: Option<&str>,
        change: impl FnOnce(&mut Journal) -> Result<()>,
    ) -> Result<Vec<Event>> {
        let outbox = Outbox::default();
        self.finish_change(self.open(agent, outbox.clone()).await?, outbox, change).await
    }

    /// The same, for a `journal` that was [opened](Self::open) with `outbox`.
    pub(crate) async fn finish_change(
        &self,
        mut journal: Journal,
        outbox: Outbox,
        change: impl FnOnce(&mut Journal) -> Result<()>,
    ) -> Result<Vec<Event>> {
        if let Err(error) = change(&mut journal) {
            journal.abandon().await;
            return Err(error);
        }
        self.keep(journal.close().await?);
        Ok(std::mem::take(&mut *outbox.lock()).into())
    }

    /// Takes the sole right to write. With the slug of an `agent`, the session is created if it is new.
    pub(crate) async fn open(&self, agent: Option<&str>, outbox: Outbox) -> Result<Journal> {
        let Some(store) = &self.store else { return Ok(Journal::unstored(self.id.clone(), outbox)) };
        if agent.is_none() && store.info(&self.id).await?.is_none() {
            return Err(self.not_found());
        }
        let writer = store.writer(&self.id, agent.unwrap_or_default()).await?;
        let journal = Journal::open(store, self.id.clone(), writer, self.take(), outbox).await?;
        if self.last_seq.is_some_and(|seq| seq != journal.state().seq) {
            journal.abandon().await;
            return Err(Error::new(ErrorKind::Busy, format!("session {:?} has changed: read it again", self.id)));
        }
        Ok(journal)
    }

    /// The same with no listener, and with the metadata that a new session gets.
    pub(super) async fn open_with(&self, agent: &str, metadata: BTreeMap<String, String>) -> Result<Journal> {
        let store = self.store()?;
        let writer = store.writer_with(&self.id, agent, metadata).await?;
        Journal::open(store, self.id.clone(), writer, self.take(), Outbox::default()).await
    }

    /// The history as of the last stored event.
    pub(crate) async fn history(&self) -> Result<History> {
        let snapshot = self.take().refresh(self.store()?, &self.id).await?;
        let history = snapshot.state.history.clone();
        self.keep(snapshot);
        Ok(history)
    }

    pub(crate) fn if_last_seq(self, seq: u64) -> Self {
        Self { last_seq: Some(seq), ..self }
    }

    pub(crate) fn is_stored(&self) -> bool {
        self.store.is_some()
    }

    /// Keeps what has been read of the log, so that the next turn reads only what is new.
    pub(crate) fn keep(&self, snapshot: Snapshot) {
        *self.known.lock().unwrap_or_else(PoisonError::into_inner) = snapshot;
    }

    fn take(&self) -> Snapshot {
        std::mem::take(&mut self.known.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn store(&self) -> Result<&Store> {
        self.store.as_ref().ok_or_else(|| self.not_found())
    }

    fn not_found(&self) -> Error {
        Error::new(ErrorKind::NotFound, format!("there is no session {:?}", self.id))
    }
}

impl fmt::Debug for SessionLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionLog").field("id", &self.id).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::Message;

    #[tokio::test]
    async fn of_two_workers_that_saw_the_same_log_only_one_writes() {
        let (store, history) = (Store::memory(), Conversation::from(vec![Message::user("one"), Message::user("two")]));
        let seen = SessionLog::new(&store, "s").import("a", BTreeMap::new(), &history).await.unwrap().len() as u64;
        let worker = || SessionLog::new(&store, "s").if_last_seq(seen);

        worker().undo().await.unwrap();
        assert_eq!(worker().undo().await.unwrap_err().kind(), ErrorKind::Busy);
        assert_eq!(store.info("s").await.unwrap().unwrap().turns, 1);
    }
}
