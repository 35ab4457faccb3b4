//! Carries out one entry of a session's inbox. Every step is safe to repeat, here or on another replica.

use futures_util::StreamExt;
use outboard::{Attachment, Decision, ErrorKind, Event, EventKind, File, Input, Session, Status, Turn};

use super::Seat;
use crate::app::{App, fetch_file};
use crate::database::{Command, Entry};
use crate::live::Delta;
use crate::problem::{Problem, Result};

pub(super) enum Progress {
    Made,
    /// The inbox is empty, or another replica has the session and will go on to the rest.
    None,
}

/// The `key` of the `user.message` that an entry becomes.
pub(crate) fn message_key(place: i64) -> String {
    format!("message-{place}")
}

pub(super) async fn run_next(app: &App, seat: &Seat) -> Result<Progress> {
    let id = seat.session();
    let Some(entry) = Entry::next(&app.database.open_entries(id).await?) else { return Ok(Progress::None) };
    let Some(command) = app.database.command(id, entry.place).await? else { return Ok(Progress::Made) };
    let (session, slug) = app.session(id).await?;
    let run = Run { app, seat, session, slug, entry };
    let outcome = match command {
        Command::Message { text, files } => run.follow(run.session.send(run.input(text, &files).await?)).await,
        Command::Decision { call, approve, reason } => {
            run.decide(&call, if approve { Decision::Approve } else { Decision::Deny }, reason).await
        }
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

struct Run<'a> {
    app: &'a App,
    seat: &'a Seat,
    session: Session,
    slug: String,
    entry: Entry,
}

impl Run<'_> {
    fn id(&self) -> &str {
        self.seat.session()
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

    async fn decide(&self, call: &str, decision: Decision, reason: Option<String>) -> outboard::Result<Option<Event>> {
        match self.follow(self.session.resume().decide(call, decision, reason)).await {
            // The decision is in the log already, so only a turn that was killed after it is to be carried on.
            Err(error) if error.kind() == ErrorKind::Usage => match self.app.store.info(self.id()).await? {
                Some(info) if info.status.is_none() => self.follow(self.session.resume()).await,
                _ => Ok(None),
            },
            outcome => outcome,
        }
    }

    /// Passes a turn's events on to readers, but for its last `turn.completed`, which it returns.
    async fn follow(&self, mut turn: Turn) -> outboard::Result<Option<Event>> {
        if self.entry.cancelled {
            turn.canceller().cancel();
        }
        self.seat.begin(self.entry.place, turn.canceller());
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
        let mut waiting_since = None;
        if let Some(Event { kind: EventKind::TurnCompleted(turn), seq, .. }) = ending {
            waiting_since = seq.filter(|_| turn.status == Status::Waiting);
            for file in &turn.files {
                Box::pin(self.copy(file)).await?;
            }
        }
        Ok(self.app.database.close(self.id(), self.entry.place, waiting_since).await?)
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
