//! Draws what the user and the machine do: messages, answers to calls, changes to the history, cancels, kills and a
//! full disk.

use std::{sync::atomic::Ordering, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::StreamExt;
use outboard::{
    Attachment, Decision, ErrorKind, Event, EventKind, Input, Output, Session, SessionInfo, Status, Store, Turn,
    event::Needs,
};
use tokio::time::timeout;

use super::{
    agents::{Definition, Runs},
    chance::Chance,
    edits::edited,
    provider::Provider,
};
use crate::full_disk::Disk;

/// Longer than all the time-outs and retries of a turn together.
const FOR_EVER: Duration = Duration::from_secs(30 * 24 * 3600);

/// All that a schedule left behind.
pub(super) struct Outcome {
    pub(super) chance: Chance,
    pub(super) provider: Provider,
    pub(super) runs: Runs,
    /// Oldest first. Each is a fork or an import of the one before, which was then left as it was.
    pub(super) sessions: Vec<Stored>,
    /// The stored events that the user saw as they happened.
    pub(super) seen: Vec<Event>,
    /// How often a turn was cancelled, killed or denied its disk. Each can lose one response.
    pub(super) interruptions: usize,
}

pub(super) struct Stored {
    pub(super) info: SessionInfo,
    pub(super) log: Vec<Event>,
}

struct User<'a> {
    chance: &'a Chance,
    provider: Provider,
    runs: Runs,
    store: Store,
    disk: Disk,
    definition: Definition,
    /// Two processes take turns, so each has to catch up with what the other stored.
    processes: Vec<Session>,
    seen: Vec<Event>,
    interruptions: usize,
    /// At the last cancel: how many functions had run, and how many calls the model had made.
    cancelled_at: (usize, u64),
}

/// Plays a schedule, and then one more turn in which nothing goes wrong.
pub(super) async fn converse(chance: &Chance) -> Result<Outcome, String> {
    let disk = Disk::default();
    let store = disk.store();
    let (provider, definition) = (Provider::draw(chance, &store), Definition::draw(chance));
    let (runs, processes, seen, interruptions, cancelled_at) = Default::default();
    let mut user =
        User { chance, provider, runs, store, disk, definition, processes, seen, interruptions, cancelled_at };
    user.restart();
    for _ in 0..chance.within(2..12) {
        timeout(FOR_EVER, user.act()).await.map_err(|_| "a turn never ended")??;
        user.no_cancelled_call_ran()?;
    }
    timeout(FOR_EVER, user.plain_turn()).await.map_err(|_| "the last turn never ended")??;

    let User { provider, runs, store, seen, interruptions, .. } = user;
    provider.note_background_runs();
    let mut sessions = Vec::new();
    for id in provider.sessions() {
        let (info, log) = (store.info(&id).await.unwrap().unwrap(), store.events(&id, 0).await.unwrap());
        sessions.push(Stored { info, log });
    }
    Ok(Outcome { chance: chance.clone(), provider, runs, sessions, seen, interruptions })
}

impl User<'_> {
    fn restart(&mut self) {
        let agent = self.definition.build(self.chance, &self.provider, &self.runs);
        self.processes = Vec::from([(); 2].map(|()| agent.session(self.provider.session(), &self.store)));
    }

    async fn info(&self) -> Option<SessionInfo> {
        self.store.info(&self.provider.session()).await.unwrap()
    }

    fn session(&self) -> Session {
        self.processes[usize::from(self.chance.percent(20))].clone()
    }

    async fn act(&mut self) -> Result<(), String> {
        let chance = self.chance;
        if chance.draws("fault: agent files changed", 20) {
            self.definition.change(chance);
            self.restart();
        }
        if let Some(info) = self.info().await.filter(|info| info.turns > 0 && chance.percent(20)) {
            self.change_history(info.turns as usize).await.map_err(|error| format!("a change failed: {error}"))?;
        }
        let info = self.info().await.filter(|info| info.turns > 0);
        let is_over = |status| matches!(status, Status::Done | Status::Incomplete | Status::Limit);
        if info.as_ref().is_some_and(|info| info.status == Some(Status::Failed)) && chance.percent(30) {
            return self.plain_turn().await;
        }
        self.provider.run.fetch_add(1, Ordering::Relaxed);
        let can_retry = info.is_some() && self.last_turn_has_message().await;
        let turn = match info.is_some_and(|info| !info.status.is_some_and(is_over)) {
            _ if can_retry && chance.draws("retries", 10) => self.session().retry(),
            true if chance.draws("resumes", 65) => self.resume().await?,
            true => {
                chance.count("messages over an unfinished turn");
                self.send()
            }
            false => self.send(),
        };
        let fills_disk = chance.percent(12);
        if fills_disk {
            self.disk.fail_appends(chance.within(0..8), usize::MAX);
        }
        let followed = self.follow(turn, fills_disk).await;
        self.disk.fail_appends(0, 0);
        followed
    }

    /// Takes a turn back, or goes on in a fork, or in an import of the conversation, which may have been edited.
    async fn change_history(&mut self, turns: usize) -> outboard::Result<()> {
        let (chance, session) = (self.chance, self.session());
        if chance.draws("undos", 30) {
            self.seen.extend(session.undo().await?);
            return Ok(());
        }
        let id = self.provider.next_session();
        self.restart();
        if chance.draws("forks", 40) {
            return session.fork(id, chance.percent(50).then(|| chance.within(1..turns + 1))).await.map(drop);
        }
        chance.count("imports");
        let json = serde_json::to_string(&session.export().await?).unwrap();
        let conversation = edited(serde_json::from_str(&json).unwrap(), chance);
        self.seen.extend(self.session().import(&conversation).await?);
        Ok(())
    }

    /// It has none if an edit made the model speak first.
    async fn last_turn_has_message(&self) -> bool {
        let events = self.store.events(&self.provider.session(), 0).await.unwrap();
        let mut messages = Vec::new();
        for event in &events {
            match &event.kind {
                EventKind::UserMessage(message) => messages.push((event.turn, message)),
                EventKind::TurnUndone(_) => messages.retain(|(turn, _)| *turn != event.turn),
                _ => {}
            }
        }
        messages.last().is_some_and(|(_, message)| !message.text.is_empty() || !message.files.is_empty())
    }

    fn send(&self) -> Turn {
        let number = self.chance.count("messages");
        let (question, refusals) = (format!("Question {number}."), &self.provider.refusals);
        refusals.learn(&question);
        let input = Input::new(format!("{question} {}", "Why? ".repeat(self.chance.pick(&[0, 0, 150, 300]))));
        self.session().send(match self.chance.within(0..10) {
            0 => {
                refusals.learn(&format!("May {number},"));
                input.file(Attachment::new("sales.csv", format!("month,total\nMay {number},2\n")))
            }
            1 => {
                refusals.learn(&image_marker(&number.to_string()));
                input.file(Attachment::new(format!("{number}.png"), image(&number.to_string())))
            }
            _ => input,
        })
    }

    async fn resume(&self) -> Result<Turn, String> {
        let (chance, session) = (self.chance, self.session());
        let mut turn = session.resume();
        for call in
            session.pending().await.unwrap().into_iter().filter(|_| chance.draws("answers to pending calls", 85))
        {
            let decision = chance.pick(&[Decision::Approve, Decision::Approve, Decision::Deny]);
            if call.needs == Needs::Result && decision == Decision::Approve {
                turn = self.give_result(turn, &call.call_id).await?;
            } else if chance.percent(70) {
                turn = turn.decide(call.call_id, decision, None);
            } else {
                self.session().decide(&call.call_id, decision, Some("Because.".into())).await.unwrap();
                if session.decide(&call.call_id, Decision::Approve, None).await.is_ok() {
                    return Err(format!("{} was decided twice", call.call_id));
                }
            }
        }
        Ok(turn)
    }

    async fn give_result(&self, turn: Turn, call_id: &str) -> Result<Turn, String> {
        let result = format!("Shipped by hand {}.", self.chance.count("results from the caller"));
        self.provider.refusals.learn(&result);
        if self.chance.percent(70) {
            return Ok(turn.result(call_id, Output::text(result)));
        }
        self.session().answer(call_id, Output::text(result)).await.unwrap();
        match self.session().answer(call_id, Output::text("Again.")).await {
            Ok(()) => Err(format!("{call_id} was given two results")),
            Err(_) => Ok(turn),
        }
    }

    /// Watches a turn, and perhaps stops it at some event or a little after.
    async fn follow(&mut self, mut turn: Turn, fills_disk: bool) -> Result<(), String> {
        let chance = self.chance;
        if chance.percent(40) {
            let (stored, deltas) = (chance.within(0..14), chance.pick(&[0, 0, 1, 5]));
            let goal = self.seen.len() + stored;
            while self.seen.len() < goal && self.watch(&mut turn, fills_disk).await? {}
            for _ in 0..deltas {
                self.watch(&mut turn, fills_disk).await?;
            }
            // Shorter than the shortest wait before a retry, whose jitter is not seeded.
            let moment = Duration::from_millis(chance.pick(&[0, 0, 45, 400]));
            if !moment.is_zero() {
                timeout(moment, self.drain(&mut turn, fills_disk)).await.unwrap_or(Ok(()))?;
            }
            if self.info().await.is_none_or(|info| info.status.is_none()) {
                self.interruptions += 1;
                if chance.draws("fault: kills", 55) {
                    drop(turn);
                    self.restart();
                    return Ok(());
                }
                chance.count("fault: cancels");
                return self.cancel(turn, fills_disk).await;
            }
        }
        self.drain(&mut turn, fills_disk).await
    }

    /// Nothing may start after a cancel, and nothing may be left waiting.
    async fn cancel(&mut self, mut turn: Turn, fills_disk: bool) -> Result<(), String> {
        let started = |Self { runs, provider, .. }: &Self| {
            (runs.lock().unwrap().len(), provider.fake.requests().len(), provider.outside.uses.lock().unwrap().len())
        };
        let before = started(self);
        turn.canceller().cancel();
        self.drain(&mut turn, fills_disk).await?;
        if started(self) != before {
            return Err("a function, a request or a served call started after a cancel".into());
        }
        if let Some(report) = turn.await.ok().filter(|report| report.status() == Status::Cancelled) {
            self.cancelled_at = (before.0, self.chance.counts().get("function calls").copied().unwrap_or(0));
            report.pending().iter().try_for_each(|call| Err(format!("{} still waits after a cancel", call.call_id)))?;
        }
        Ok(())
    }

    /// Not even when the turn is resumed.
    fn no_cancelled_call_ran(&self) -> Result<(), String> {
        let (runs, (earlier_runs, earlier_calls)) = (self.runs.lock().unwrap(), self.cancelled_at);
        let mut cancelled = runs[earlier_runs..].iter().filter(|input| input["call"].as_u64() <= Some(earlier_calls));
        cancelled.try_for_each(|input| Err(format!("{input} ran after its turn was cancelled")))
    }

    async fn drain(&mut self, turn: &mut Turn, fills_disk: bool) -> Result<(), String> {
        while self.watch(turn, fills_disk).await? {}
        Ok(())
    }

    /// Takes one event, if the turn has any left.
    async fn watch(&mut self, turn: &mut Turn, fills_disk: bool) -> Result<bool, String> {
        match turn.next().await {
            Some(Ok(event)) if event.seq.is_some() => {
                self.chance.tell(format_args!("< {:?}", event.kind));
                self.seen.push(event);
            }
            Some(Ok(_)) => {}
            Some(Err(error)) if fills_disk && error.kind() == ErrorKind::Store => {
                self.chance.count("fault: full disks");
                self.interruptions += 1;
            }
            Some(Err(error)) => return Err(format!("a turn could not run: {error}")),
            None => return Ok(false),
        }
        Ok(true)
    }

    /// A message that the provider would answer alone is answered, whatever came before.
    async fn plain_turn(&mut self) -> Result<(), String> {
        self.chance.count("plain messages that must be answered");
        self.provider.run.fetch_add(1, Ordering::Relaxed);
        self.provider.calm(true);
        let mut turn = self.session().send(format!("Question {}.", self.chance.count("messages")));
        self.drain(&mut turn, false).await?;
        self.provider.calm(false);
        let report = turn.await.map_err(|error| format!("a plain message failed: {error}"))?;
        match report.status() {
            Status::Done if !report.text().is_empty() => Ok(()),
            // The history can be too expensive by itself.
            Status::Limit if self.definition.facts().budget.is_some() => {
                self.chance.count("plain messages that the budget could not pay for");
                Ok(())
            }
            status => Err(format!("a plain message ended as {status}")),
        }
    }
}

fn image(name: &str) -> Vec<u8> {
    [b"\x89PNG\r\n\x1a\n", name.as_bytes(), b"..."].concat()
}

/// How the image called `name` shows in a request.
pub(super) fn image_marker(name: &str) -> String {
    BASE64_STANDARD.encode(image(name))
}
