//! Writes a request into its conversation's session, and so into the ledger.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use outboard::{
    Conversation, ErrorKind, LedgerEntry, Part, Result, SessionLog, SessionQuery, Store,
    proxy::{Entries, Transcript},
    store::{split_session_id, tenant_session_id},
};

use super::answers::Answers;
use crate::{
    host::Caller,
    ids,
    request::{Request, Run},
    shared::Shared,
};

/// A gateway's session has both this start to its id and this entry in its metadata. A user's fork has only the entry.
const ID_PREFIX: &str = "gw_";
const SOURCE: (&str, &str) = ("source", "gateway");
const EXPIRY_PAGE: usize = 500;
/// What a session is taken to weigh in memory, beyond its history.
const SESSION_BYTES: usize = 32 << 10;

/// It takes the session only when there is something to store, so that no write delays the first byte.
pub(crate) struct Recorder<'a> {
    shared: &'a Shared,
    caller: &'a dyn Caller,
    user: &'a str,
    runs: &'a [Run],
    answers: &'a Answers,
    agent: &'a str,
    metadata: BTreeMap<String, String>,
    /// The size of the request's body.
    weight: usize,
    waiting: Vec<Entries>,
    open: Option<(String, Transcript)>,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(
        shared: &'a Shared,
        caller: &'a dyn Caller,
        (request, answers): (&'a Request<'_>, &'a Answers),
        agent: &'a str,
        api: &str,
    ) -> Self {
        let (user, runs, weight) = (&*request.user, &*request.history.runs, request.body.field.raw().len());
        let labels =
            [SOURCE, ("api", api), (LedgerEntry::USER, user)].into_iter().filter(|(_, value)| !value.is_empty());
        let metadata = labels.map(|(key, value)| (key.into(), value.into())).collect();
        Self { shared, caller, user, runs, answers, agent, metadata, weight, waiting: Vec::new(), open: None }
    }

    pub(crate) fn add(&mut self, entries: Entries) {
        self.waiting.extend((!entries.is_empty()).then_some(entries));
    }

    /// Stores what there is so far, so that the ledger has the request even if this process dies.
    pub(crate) async fn flush(&mut self) -> Result<()> {
        if self.waiting.is_empty() { Ok(()) } else { self.append().await?.flush().await }
    }

    /// Stores the rest, and returns the session's id and the number of the request's turn.
    pub(crate) async fn close(&mut self) -> Result<(String, u64)> {
        self.append().await?;
        let (id, transcript) = self.open.take().expect("it was just opened");
        Ok((id, transcript.close().await?))
    }

    async fn append(&mut self) -> Result<&mut Transcript> {
        let open = match self.open.take() {
            Some(open) => open,
            None => self.take_session().await?,
        };
        let (_, transcript) = self.open.insert(open);
        transcript.set_payer(self.caller.payer().as_ref());
        self.waiting.drain(..).for_each(|entries| transcript.append(entries));
        Ok(transcript)
    }

    /// The session of the latest answer that we know. If that has gone on in another way, or another request is
    /// writing to it, a new one starts at the user's last message before the two parted, and names the old one.
    async fn take_session(&mut self) -> Result<(String, Transcript)> {
        let mut first = 0;
        // Two end users can have the same conversation, and each must be billed and erased alone.
        if let Some((run, head)) = self.answers.latest().filter(|(_, head)| head.user == self.user) {
            match self.take(&head.session, head.turn, run + 1).await {
                Ok(Some(transcript)) => return Ok((head.session.clone(), transcript)),
                Err(error) if error.kind() == ErrorKind::Store => return Err(error),
                _ => self.metadata.insert("continues".into(), split_session_id(&head.session).1.into()),
            };
            let is_question =
                |run: &Run| !run.is_answer() && run.message.parts.iter().any(|it| !matches!(it, Part::ToolResult(_)));
            first = self.runs[..self.runs.len().min(run + 2)].iter().rposition(is_question).unwrap_or(0);
        }
        let id = tenant_session_id(self.caller.tenant(), &format!("{ID_PREFIX}{}", ids::random()));
        let transcript = match self.take(&id, 0, first).await {
            // The ledger must have the request, even if its history is one that no session can hold.
            Err(error) if error.kind() == ErrorKind::Usage => self.take(&id, 0, self.runs.len()).await,
            taken => taken,
        };
        Ok((id, transcript?.expect("a new session has no other turn")))
    }

    /// Takes the session `id`, and adds the history from the run at `first` on.
    async fn take(&self, id: &str, after_turn: u64, first: usize) -> Result<Option<Transcript>> {
        let log = self.shared.logs.get(id).unwrap_or_else(|| SessionLog::new(&self.shared.store, id));
        // Many conversations have one request, so a session is kept in memory only from its second on.
        if after_turn > 0 {
            self.shared.logs.put(id.into(), log.clone(), SESSION_BYTES + 3 * self.weight);
        }
        let messages: Conversation = self.runs[first..].iter().map(|run| run.message.clone()).collect();
        Transcript::open(&log, self.agent, self.metadata.clone(), after_turn, &messages).await
    }
}

/// Deletes the gateway's sessions that have not changed for `time`.
pub(crate) async fn expire(store: &Store, time: Duration) -> Result<usize> {
    let Ok(before) = Timestamp::now().checked_sub(time) else { return Ok(0) };
    let (mut from, mut deleted) = ((before, String::new()), 0);
    loop {
        let query = SessionQuery::new().metadata(SOURCE.0, SOURCE.1).after(from.0, from.1).limit(EXPIRY_PAGE);
        let sessions = store.sessions(query).await?;
        for session in sessions.iter().filter(|session| split_session_id(&session.id).1.starts_with(ID_PREFIX)) {
            match store.delete(&session.id).await {
                Err(error) if error.kind() == ErrorKind::Busy => {}
                was_there => deleted += usize::from(was_there?),
            }
        }
        match sessions.last() {
            Some(last) => from = (last.updated, last.id.clone()),
            None => return Ok(deleted),
        }
    }
}
