//! Runs one entry of a session's inbox. Every step is safe to repeat, here or on another replica.

use futures_util::StreamExt;
use outboard::{Attachment, Canceller, Decision, ErrorKind, Event, EventKind, File, Input, Session, SessionInfo, Turn};

use super::cancel::is_unfinished;
use crate::app::{App, fetch_file};
use crate::database::{Command, Entry, message_key};
use crate::live::Delta;
use crate::problem::{Problem, Result};
use crate::workers::Slot;

pub(super) enum Progress {
    Made,
    /// The inbox is empty, or another replica has the session and will go on to the rest.
    None,
}

pub(super) async fn run_next(app: &App, slot: &Slot) -> Result<Progress> {
    let id = slot.session();
    let Some(entry) = Entry::next(&app.database.open_entries(id).await?) else { return Ok(Progress::None) };
    let Some(command) = app.database.command(id, entry.place).await? else { return Ok(Progress::Made) };
    let (session, slug) = app.session(id).await?;
    let run = Run { app, slot, session, slug, entry };
    let info = app.info(id).await?;
    let outcome = match command {
        Command::Message { text, files } => {
            // A turn that has no ending is this message's own, and was cut off.
            let number = if info.status.is_none() { info.turns.max(1) } else { info.turns + 1 };
            let turn = run.session.send(run.input(text, &files).await?);
            run.watch_for_cancel(number, turn.canceller()).await?;
            run.follow(turn).await
        }
        Command::Decision { call, approve, reason } => {
            run.decide(&info, &call, if approve { Decision::Approve } else { Decision::Deny }, reason).await?
        }
        Command::Cancel { turn } if turn == info.turns => run.end_as_cancelled(&info).await,
        Command::Cancel { .. } => Ok(None),
    };
    match outcome {
        Ok(ending) => run.finish(ending).await?,
        Err(error) if error.kind() == ErrorKind::Busy => return Ok(Progress::None),
        Err(error) if error.kind() == ErrorKind::Usage => {
            tracing::debug!("an entry of session {id} has nothing left to do: {error}");
            run.finish(None).await?;
        }
        Err(error) => return Err(error.into()),
    }
    Ok(Progress::Made)
}

/// The `turn.completed` that the library ended with, if it had anything to do.
type Outcome = outboard::Result<Option<Event>>;

struct Run<'a> {
    app: &'a App,
    slot: &'a Slot,
    session: Session,
    slug: String,
    entry: Entry,
}

impl Run<'_> {
    fn id(&self) -> &str {
        self.slot.session()
    }

    async fn input(&self, text: String, files: &[String]) -> Result<Input> {
        let mut input = Input::new(text).key(message_key(self.entry.place));
        for file in files {
            let stored = self.app.database.file(self.id(), file).await?;
            let (file, data) = stored.ok_or_else(|| Problem::no_session(self.id()))?;
            input = input.file(Attachment::new(file.name, data).with_media_type(file.media_type));
        }
        Ok(input)
    }

    /// Lets a cancel of turn `number` reach `canceller`, and says whether one has already.
    async fn watch_for_cancel(&self, number: u64, canceller: Canceller) -> Result<bool> {
        // In this order, a cancel is either stored by now or signalled to a worker that listens.
        self.slot.begin(number, canceller.clone());
        let is_cancelled =
            self.entry.cancelled || self.app.database.cancelled_turns(self.id()).await?.contains(&number);
        if is_cancelled {
            canceller.cancel();
        }
        Ok(is_cancelled)
    }

    async fn decide(
        &self,
        info: &SessionInfo,
        call: &str,
        decision: Decision,
        reason: Option<String>,
    ) -> Result<Outcome> {
        let turn = self.session.resume().decide(call, decision, reason);
        if self.watch_for_cancel(info.turns, turn.canceller()).await? {
            // An approval is not even recorded, or a provider could act on it in a later turn.
            return Ok(self.end_as_cancelled(info).await);
        }
        match self.follow(turn).await {
            Err(error) if error.kind() == ErrorKind::Usage => {}
            outcome => return Ok(outcome),
        }
        // The decision is in the log already, so only a turn that was killed after it has to be continued.
        let info = self.app.info(self.id()).await?;
        if info.status.is_some() {
            return Ok(Ok(None));
        }
        let turn = self.session.resume();
        self.watch_for_cancel(info.turns, turn.canceller()).await?;
        Ok(self.follow(turn).await)
    }

    /// Ends the last turn, which no worker is running, unless it is over.
    async fn end_as_cancelled(&self, info: &SessionInfo) -> Outcome {
        if !is_unfinished(&self.session, info).await? {
            return Ok(None);
        }
        let turn = self.session.resume();
        turn.canceller().cancel();
        self.follow(turn).await
    }

    /// Passes a turn's events on to readers, but for its last `turn.completed`, which it returns.
    async fn follow(&self, mut turn: Turn) -> Outcome {
        let (mut after, mut ending) = (0, None);
        while let Some(event) = turn.next().await {
            let event = event.inspect_err(|_| self.app.live.abandon(self.id()))?;
            let Some(seq) = event.seq else {
                Delta::from_event(event, after).into_iter().for_each(|delta| self.app.live.delta(self.id(), delta));
                continue;
            };
            after = seq;
            self.app.metrics.observe(&self.slug, &event);
            ending.take().inspect(|earlier| self.app.live.stored(earlier));
            match event.kind {
                EventKind::TurnCompleted(_) => ending = Some(event),
                _ => self.app.live.stored(&event),
            }
        }
        Ok(ending)
    }

    /// Readers hear that the turn has ended last, when its files are stored and the session is free.
    async fn finish(&self, ending: Option<Event>) -> Result<()> {
        let ending = match ending {
            Some(ending) => Some(ending),
            None => {
                let before_last = self.app.info(self.id()).await?.last_seq.saturating_sub(1);
                self.app.store.events_page(self.id(), before_last, 1).await?.pop()
            }
        };
        let closed = self.close(ending.as_ref()).await;
        ending.inspect(|ending| self.app.live.stored(ending));
        closed
    }

    async fn close(&self, ending: Option<&Event>) -> Result<()> {
        let mut ended = None;
        if let Some(Event { kind: EventKind::TurnCompleted(turn), seq, .. }) = ending {
            ended = seq.map(|seq| (seq, turn.status));
            for file in &turn.files {
                Box::pin(self.copy(file)).await?;
            }
        }
        Ok(self.app.database.close(self.id(), self.entry.place, ended).await?)
    }

    /// Keeps a produced file, since its container will expire.
    async fn copy(&self, file: &File) -> Result<()> {
        if self.app.database.describe_file(self.id(), &file.id).await?.is_none() {
            match fetch_file(&self.session, &file.id).await {
                Ok((file, data)) => self.app.database.add_file(self.id(), &file, &data).await?,
                Err(error) => tracing::warn!("cannot copy the file {:?} of session {}: {error:#}", file.id, self.id()),
            }
        }
        Ok(())
    }
}
