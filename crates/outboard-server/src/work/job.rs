//! Runs one job of a session's inbox. Every step is safe to repeat, here or on another replica.

use std::collections::{BTreeSet, HashMap};
use std::pin::pin;

use futures_util::{FutureExt, StreamExt};
use outboard::{
    Agent, Attachment, Canceller, Decision, ErrorKind, Event, EventKind, File, Input, Json, Part, Report, Session,
    SessionInfo, Status, Turn,
};
use outboard_gateway::browser::CallAnswer;
use outboard_gateway::{Records, claim, made_ids};
use tokio::sync::Notify;

use super::cancel::is_unfinished;
use super::{chat, yield_to_running_turns};
use crate::access::Caller;
use crate::app::App;
use crate::database::{Command, Job, message_key};
use crate::live::Delta;
use crate::log::{Log, chat_key, is_mid_turn};
use crate::problem::{Problem, Result};
use crate::telemetry::in_trace;
use crate::workers::Slot;
use crate::{limits, produced};

pub(super) enum Progress {
    Made,
    /// The inbox is empty, or another replica has the session and will go on to the rest.
    None,
}

/// `started` is notified when its turn has stored an event, or is taking long to.
pub(super) async fn run_next(app: &App, slot: &Slot, started: &Notify) -> Result<Progress> {
    let id = slot.session();
    let Some(mut job) = Job::next(&app.database.open_jobs(id).await?) else { return Ok(Progress::None) };
    // Read in this order, `info` has all that earlier jobs did, and nothing of later ones.
    let info = app.info(id).await?;
    if info.status == Some(Status::Waiting) && !job.is_decision && app.database.hold(id, info.last_seq).await? {
        return Ok(Progress::Made);
    }
    let Some((command, sender)) = app.database.take(id, job.place).await? else { return Ok(Progress::Made) };
    let caller = app.access.of_key(sender.key.as_deref()).await?;
    let caller = caller.ok_or_else(|| Problem::conflict("the key that sent its command is gone"))?;
    job.cancelled |= !caller.is_valid();
    let (session, agent) = app.session(id).await?;
    // Another replica may be running the same job. If it writes first, this attempt fails as busy.
    let session = caller.payer().into_iter().fold(session.if_last_seq(info.last_seq), Session::payer);
    if let Command::Chat { id: message, results, .. } = &command {
        match chat::prepare(app, &session, &info, job.place, message, results).await {
            Ok(false) => {}
            Ok(true) => return Ok(Progress::Made),
            Err(error) if error.kind() == ErrorKind::Busy => return Ok(Progress::None),
            Err(error) => return Err(error.into()),
        }
    }
    let run = Run { app, slot, started, session, agent, caller, job, info };
    let outcome = in_trace(sender.traceparent, run.execute(command)).await?;
    started.notify_one();
    match outcome {
        Ok(ending) => run.finish(ending).await?,
        Err(error) if error.kind() == ErrorKind::Busy => return Ok(Progress::None),
        Err(error) if error.kind() == ErrorKind::Usage => {
            tracing::info!("a job of session {id} has nothing to do: {error}");
            run.finish(None).await?;
        }
        Err(error) => return Err(error.into()),
    }
    Ok(Progress::Made)
}

fn with_answer(turn: Turn, answer: CallAnswer) -> Turn {
    match answer {
        CallAnswer::Decision { call, approve, reason } => {
            turn.decide(call, if approve { Decision::Approve } else { Decision::Deny }, reason)
        }
        CallAnswer::Result { call, output, is_error } => turn.result(call, chat::output(output, is_error)),
    }
}

/// The `turn.completed` or `turn.undone` that the library ended with, if it had anything to do.
type Outcome = outboard::Result<Option<Event>>;

struct Run<'a> {
    app: &'a App,
    slot: &'a Slot,
    started: &'a Notify,
    session: Session,
    agent: Agent,
    /// Who sent the job.
    caller: Caller,
    job: Job,
    /// The session as it was before this attempt.
    info: SessionInfo,
}

impl Run<'_> {
    fn id(&self) -> &str {
        self.slot.session()
    }

    async fn execute(&self, command: Command) -> Result<Outcome> {
        let leaves_no_key = matches!(command, Command::Undo | Command::Retry { .. } | Command::Resume);
        if leaves_no_key && !self.app.database.begin(self.id(), self.job.place, self.info.last_seq).await? {
            return if matches!(command, Command::Undo) { Ok(Ok(None)) } else { self.continue_if_cut_off().await };
        }
        match command {
            Command::Message { text, files, options } => {
                let input = self.input(text, &files).await?.key(message_key(self.job.place));
                self.send(self.session.send(input), options).await
            }
            Command::Chat { id, text, files, options, .. } => {
                let input = self.input(text, &files).await?.key(chat_key(self.job.place, &id));
                self.send(self.session.send(input).with_part_events(), options).await
            }
            Command::Answers(answers) => self.answer_all(answers).await,
            Command::Retry { options } => self.start(self.with_options(self.session.retry(), options).await?).await,
            Command::Resume => self.continue_with(self.session.resume()).await,
            Command::Undo => Ok(self.undo().await),
            Command::Decision { call, approve, reason, .. } => {
                self.answer(with_answer(self.session.resume(), CallAnswer::Decision { call, approve, reason })).await
            }
            Command::Result { call, output, is_error, .. } => {
                self.answer(with_answer(self.session.resume(), CallAnswer::Result { call, output, is_error })).await
            }
            Command::Cancel { turn } if Some(turn) == self.log().await?.last_turn() => {
                Ok(self.end_as_cancelled().await)
            }
            Command::Cancel { .. } => Ok(Ok(None)),
        }
    }

    async fn log(&self) -> Result<Log> {
        Ok(Log::read(&self.app.store, &self.info).await?)
    }

    async fn input(&self, text: String, files: &[String]) -> Result<Input> {
        let mut input = Input::new(text);
        for file in files {
            let stored = self.app.database.file(self.id(), file).await?;
            let (file, data) = stored.ok_or_else(|| Problem::no_session(self.id()))?;
            input = input.file(Attachment::new(file.name, data).with_media_type(file.media_type));
        }
        Ok(input)
    }

    async fn send(&self, turn: Turn, options: Option<Json>) -> Result<Outcome> {
        let turn = self.with_options(turn, options).await?;
        // A turn that has no ending is this message's own, and was cut off.
        if is_mid_turn(&self.info) { self.continue_with(turn).await } else { self.start(turn).await }
    }

    /// The options are checked again, since this replica may allow less than the one that took them.
    async fn with_options(&self, turn: Turn, options: Option<Json>) -> Result<Turn> {
        let Some(options) = options else { return Ok(turn) };
        let refusal = match self.app.agents.options(&self.agent, &options) {
            Ok(options) => return Ok(turn.options(options)),
            Err(refusal) => refusal,
        };
        // It waits for a replica that allows them. A cancel must still be able to clear the queue.
        let log = self.log().await?;
        let number = log.last_turn().filter(|_| is_mid_turn(&self.info)).unwrap_or(log.next_turn());
        let is_cancelled = self.app.database.cancelled_turns(self.id()).await?.contains(&number);
        if is_cancelled { Ok(turn) } else { Err(Problem::conflict(refusal)) }
    }

    /// Lets cancels reach a turn, and gives the turns that stored cancels name.
    async fn watch_for_cancels(&self, canceller: Canceller) -> Result<Vec<u64>> {
        // In this order, a cancel is either stored by now or signalled to a worker that listens.
        self.slot.begin(canceller);
        Ok(self.app.database.cancelled_turns(self.id()).await?)
    }

    /// Lets cancels reach a turn that continues the last one, and says whether one has already.
    async fn watch_last_turn(&self, canceller: Canceller) -> Result<bool> {
        let cancelled = self.watch_for_cancels(canceller).await?;
        let number = self.log().await?.last_turn().unwrap_or(0);
        self.slot.set_turn(number);
        Ok(self.job.cancelled || cancelled.contains(&number))
    }

    /// Runs a new turn.
    async fn start(&self, turn: Turn) -> Result<Outcome> {
        let cancelled = self.watch_for_cancels(turn.canceller()).await?;
        if self.job.cancelled || (!cancelled.is_empty() && cancelled.contains(&self.log().await?.next_turn())) {
            turn.canceller().cancel();
        }
        Ok(self.follow(turn).await)
    }

    /// Runs the rest of the last turn.
    async fn continue_with(&self, turn: Turn) -> Result<Outcome> {
        if self.watch_last_turn(turn.canceller()).await? {
            turn.canceller().cancel();
        }
        Ok(self.follow(turn).await)
    }

    /// The job has taken effect, so all that can be left is a turn that was killed after that.
    async fn continue_if_cut_off(&self) -> Result<Outcome> {
        if is_mid_turn(&self.info) { self.continue_with(self.session.resume()).await } else { Ok(Ok(None)) }
    }

    /// Runs `turn`, which gives a pending call its decision or result.
    async fn answer(&self, turn: Turn) -> Result<Outcome> {
        if self.watch_last_turn(turn.canceller()).await? {
            // An approval is not even recorded, or a provider could act on it in a later turn.
            return Ok(self.end_as_cancelled().await);
        }
        match self.follow(turn).await {
            // The answer is in the log already.
            Err(error) if error.kind() == ErrorKind::Usage => self.continue_if_cut_off().await,
            outcome => Ok(outcome),
        }
    }

    /// Gives each pending call the first answer that fits it.
    async fn answer_all(&self, answers: Vec<CallAnswer>) -> Result<Outcome> {
        let pending = self.session.pending().await?;
        let fitting: Vec<_> = pending.iter().filter_map(|call| answers.iter().find(|it| it.fits(call))).collect();
        if fitting.is_empty() {
            return self.continue_if_cut_off().await;
        }
        self.answer(fitting.into_iter().cloned().fold(self.session.resume().with_part_events(), with_answer)).await
    }

    /// Ends the last turn, which no worker is running, unless it is over.
    async fn end_as_cancelled(&self) -> Outcome {
        if !is_unfinished(&self.session, &self.info).await? {
            return Ok(None);
        }
        let turn = self.session.resume();
        turn.canceller().cancel();
        self.follow(turn).await
    }

    /// Passes the events of an undo on to readers, but for its `turn.undone`, which it returns.
    async fn undo(&self) -> Outcome {
        let mut events = self.session.undo().await?;
        let undone = events.pop();
        for event in &events {
            self.app.metrics.observe(self.agent.slug(), event);
            self.app.live.stored(event);
        }
        Ok(undone)
    }

    /// Passes a turn's events on to readers, but for its last `turn.completed`, which it returns.
    async fn follow(&self, turn: Turn) -> Outcome {
        let mut turn = self.app.agents.with_webhook_secret(turn);
        let (mut after, mut ending, mut call_names) = (0, None, HashMap::new());
        let (mut observe, canceller) = (self.app.metrics.observer(self.agent.slug()), turn.canceller());
        let mut revoked = pin!(self.caller.revoked().fuse());
        yield_to_running_turns(self.app).await;
        let mut slow_start = pin!(tokio::time::sleep(limits::START_TIME).fuse());
        loop {
            let event = tokio::select! {
                biased;
                () = &mut revoked => {
                    canceller.cancel();
                    continue;
                }
                event = turn.next() => event,
                () = &mut slow_start => {
                    self.started.notify_one();
                    continue;
                }
            };
            let Some(event) = event else { break };
            let event = event.inspect_err(|_| self.app.live.abandon(self.id()))?;
            observe(&event);
            let Some(seq) = event.seq else {
                // A browser's stream names a call before its input, and only a part event gives the name that early.
                if let EventKind::PartStarted(started) = &event.kind
                    && let Part::ToolCall(call) = &started.part
                {
                    call_names.insert(call.id.clone(), call.name.clone());
                }
                if let Some(delta) = Delta::from_event(event, after) {
                    self.app.live.delta(self.id(), delta.named(&call_names));
                }
                continue;
            };
            after = seq;
            self.started.notify_one();
            if let EventKind::UserMessage(_) = event.kind {
                self.slot.set_turn(event.turn);
            }
            ending.take().inspect(|earlier| self.app.live.stored(earlier));
            match event.kind {
                EventKind::TurnCompleted(_) => ending = Some(event),
                _ => self.app.live.stored(&event),
            }
        }
        if let Some(report) = turn.await.as_ref().map_or_else(|error| error.report(), Some) {
            self.claim_ids(report).await?;
        }
        Ok(ending)
    }

    /// Notes that what the provider made in this turn is this tenant's, so that no other can name it.
    async fn claim_ids(&self, report: &Report) -> outboard::Result<()> {
        let ids = BTreeSet::from_iter(made_ids(report));
        self.app.database.put(ids.iter().map(|id| claim(&self.info.tenant, id)).collect()).await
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
        Ok(self.app.database.close(self.id(), self.job.place, ended).await?)
    }

    async fn copy(&self, file: &File) -> Result<()> {
        if self.app.database.describe_file(self.id(), &file.id).await?.is_none()
            && let Err(error) = produced::copy(&self.app.database, &self.session, &file.id).await?
        {
            tracing::warn!("cannot copy the file {:?} of session {}: {error:#}", file.id, self.id());
        }
        Ok(())
    }
}
