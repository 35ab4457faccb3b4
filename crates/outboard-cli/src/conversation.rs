//! Drives the turns of one session, for every command that runs an agent.

use std::{io, path::PathBuf, time::Duration};

use futures_util::StreamExt;
use outboard::{Decision, EventKind, Input, Session, Status, Turn};

use crate::{
    exit::{Exit, Outcome},
    flags::{AgentFlags, OutputFlags, SessionFlags, quote},
    opened::{Change, IfNew, Opened},
    terminal::{self, Interrupts, Line},
    view::{self, View},
};

const FRAME: Duration = Duration::from_millis(100);
const QUESTION: &str = "  Allow it? (y, n, or n and a reason) ";
const CONFIRMATION: &str = "  Send the message? (y or n) ";

pub(crate) struct Conversation {
    session: Session,
    view: View,
    files: Option<PathBuf>,
    pub(crate) interrupts: Interrupts,
    /// The flags that lead back to this session and its agent.
    pub(crate) address: String,
    /// What to type to carry on a turn, where that can be done.
    pub(crate) resume: Option<String>,
    /// Kept after a turn that does not fail, so that a mistyped model or an unfit tool does not spoil later ones.
    change: Option<Change>,
}

impl Conversation {
    pub(crate) fn new(session: Session, output: OutputFlags, is_typed: bool) -> Outcome<Self> {
        let view = if output.json { View::Json } else { View::live(is_typed) };
        let (address, interrupts) = (address(&session, &[]), Interrupts::listen()?);
        Ok(Self { session, view, files: output.files, interrupts, address, resume: None, change: None })
    }

    pub(crate) async fn open(
        agent: AgentFlags,
        flags: SessionFlags,
        output: OutputFlags,
        if_new: IfNew,
    ) -> Outcome<Self> {
        let Opened { session, definition, words, change, .. } = Opened::new(agent, flags, if_new).await?;
        let mut conversation = Self::new(session, output, definition.to_json().to_value()["output"].is_object())?;
        conversation.address = address(&conversation.session, &words);
        conversation.change = change;
        conversation.resume = Some(format!("outboard resume {}", conversation.address));
        Ok(conversation)
    }

    /// Says which waiting calls a new message would deny, and returns whether there are any.
    pub(crate) async fn warn_of_denial(&self) -> Outcome<bool> {
        let calls = self.session.pending().await?;
        for call in &calls {
            let warning = format!("a new message denies the call to {} that waits for approval: ", call.name);
            let input = Line::new().dim(terminal::safe_json(call.input.get())).clipped(terminal::width());
            terminal::tell(&Line::warning(warning).then(input));
        }
        if let Some(resume) = self.resume.as_ref().filter(|_| !calls.is_empty() && terminal::can_ask()) {
            terminal::tell(&Line::new().dim(format!("To decide first: {resume}")));
        }
        Ok(!calls.is_empty())
    }

    /// Whether the person at the terminal wants the message sent all the same.
    pub(crate) async fn confirm(&mut self) -> bool {
        let answer = self.interrupts.unless(terminal::ask(CONFIRMATION)).await.flatten();
        matches!(answer.as_deref().and_then(decision), Some((Decision::Approve, _)))
    }

    pub(crate) async fn send(&mut self, input: Input) -> Outcome {
        self.finish(self.session.send(input)).await
    }

    pub(crate) async fn resume(&mut self, approved: &[String], denied: &[String], reason: Option<String>) -> Outcome {
        let turn = approved.iter().fold(self.session.resume(), |turn, id| turn.approve(id));
        self.finish(denied.iter().fold(turn, |turn, id| turn.decide(id, Decision::Deny, reason.clone()))).await
    }

    /// Runs a turn to its end, asking about pending calls where there is someone to ask.
    async fn finish(&mut self, mut turn: Turn) -> Outcome {
        loop {
            let status = self.watch(turn).await?;
            if let Some(change) = self.change.take_if(|_| status != Status::Failed) {
                self.address = address(&self.session, &change.keep(self.session.id()).await?);
            }
            if status != Status::Waiting || !terminal::can_ask() {
                self.view.conclude()?;
                self.advise(status).await?;
                return Ok(status.into());
            }
            if !self.ask().await? {
                self.advise(status).await?;
                return Ok(Exit::Interrupted);
            }
            turn = self.session.resume();
        }
    }

    /// Shows a turn's events. An interrupt or a closed output cancels it, so that the log is left in order.
    async fn watch(&mut self, turn: Turn) -> Outcome<Status> {
        let mut turn = self.files.iter().fold(turn, |turn, dir| turn.save_files(dir));
        let canceller = turn.canceller();
        let mut frames = tokio::time::interval(FRAME);
        frames.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
        let (mut status, mut written, mut is_interrupted) = (Status::Failed, Ok(()), false);
        let ended = loop {
            tokio::select! {
                event = turn.next() => match event {
                    Some(Ok(event)) => {
                        if let EventKind::TurnCompleted(end) = &event.kind {
                            status = end.status;
                        }
                        written = written.and_then(|()| self.view.show(&event)).inspect_err(|_| canceller.cancel());
                    }
                    Some(Err(error)) => break Err(error.into()),
                    None => break Ok(status),
                },
                () = self.interrupts.next() => match std::mem::replace(&mut is_interrupted, true) {
                    true => break Ok(Status::Cancelled),
                    false => canceller.cancel(),
                },
                _ = frames.tick(), if self.view.is_animated() => self.view.animate(),
            }
        };
        self.view.pause();
        match written {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => ended,
        }
    }

    /// Stores a decision for each pending call. Returns `false` if the user left without giving them all.
    async fn ask(&mut self) -> Outcome<bool> {
        for call in self.session.pending().await? {
            view::proposal(&call).iter().for_each(terminal::tell);
            let (decision, reason) = loop {
                let Some(answer) = self.interrupts.unless(terminal::ask(QUESTION)).await.flatten() else {
                    return Ok(false);
                };
                if let Some(decision) = decision(&answer) {
                    break decision;
                }
            };
            self.session.decide(&call.call_id, decision, reason).await?;
        }
        Ok(true)
    }

    /// Says how to go on with a turn that has not ended for good.
    async fn advise(&self, status: Status) -> Outcome<()> {
        match (status, &self.resume) {
            (Status::Waiting, _) => {
                for call in self.session.pending().await? {
                    let command = format!("outboard resume {} --approve {}", self.address, quote(&call.call_id));
                    let waits = Line::new().yellow("waiting: ").plain(format!("{} needs approval: ", call.name));
                    terminal::tell(&waits.bold(command).dim(" (or --deny)"));
                }
            }
            (Status::Failed | Status::Cancelled, Some(resume)) if !matches!(self.view, View::Json) => {
                terminal::tell(&Line::new().dim(format!("To carry on: {resume}")));
            }
            _ => {}
        }
        Ok(())
    }
}

fn address(session: &Session, words: &[String]) -> String {
    words.iter().fold(format!("-s {}", quote(session.id())), |address, word| format!("{address} {word}"))
}

/// Only a plain yes approves. Anything that is neither yes nor no is asked again.
fn decision(answer: &str) -> Option<(Decision, Option<String>)> {
    let (word, reason) = answer.trim().split_once([' ', ',', ':']).unwrap_or((answer.trim(), ""));
    let reason = Some(reason.trim().to_owned()).filter(|reason| !reason.is_empty());
    match (word.to_lowercase().as_str(), reason) {
        ("y" | "yes", None) => Some((Decision::Approve, None)),
        ("n" | "no", reason) => Some((Decision::Deny, reason)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_yes_approves() {
        assert_eq!(decision(" Yes\n"), Some((Decision::Approve, None)));
        assert_eq!(decision("no, use staging\n"), Some((Decision::Deny, Some("use staging".into()))));
        for unclear in ["", "yes but not today", "yikes", "nope"] {
            assert_eq!(decision(unclear), None, "{unclear}");
        }
    }
}
