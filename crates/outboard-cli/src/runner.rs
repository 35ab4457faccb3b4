//! Runs the turns of one session and shows them, for every command that runs an agent.

use std::{io, time::Duration};

use futures_util::StreamExt;
use outboard::{
    EventKind, Input, Json, Session, Status, Store, Turn, TurnOptions,
    event::{CallPending, Needs},
};

use crate::{
    advice::{self, Ending},
    ask,
    exit::{Exit, Outcome},
    flags::OutputFlags,
    hint::{Commands, hint},
    opened::{Change, Opened},
    terminal::{self, Interrupts, Line},
    view::{self, View},
};

const FRAME: Duration = Duration::from_millis(100);

pub(crate) struct Runner {
    pub(crate) session: Session,
    pub(crate) commands: Commands,
    pub(crate) interrupts: Interrupts,
    store: Store,
    view: View,
    output: OutputFlags,
    /// The agent itself has an output schema, so every turn gives a typed answer.
    is_agent_typed: bool,
    /// Kept after a turn that does not fail, so that a mistyped model or an unfit tool does not spoil later ones.
    change: Option<Change>,
}

impl Runner {
    pub(crate) fn new(opened: Opened, output: OutputFlags) -> Outcome<Self> {
        let Opened { session, store, is_typed: is_agent_typed, commands, change } = opened;
        let view = if output.json { View::Json } else { View::live(is_agent_typed) };
        let interrupts = ask::interrupts()?;
        Ok(Self { session, commands, interrupts, store, view, output, is_agent_typed, change })
    }

    /// Goes on with another agent or session of the same store.
    pub(crate) fn switch(&mut self, opened: Opened) {
        (self.session, self.commands) = (opened.session, opened.commands);
        (self.is_agent_typed, self.change) = (opened.is_typed, opened.change);
    }

    /// Names the pending calls that a new message would end, and returns whether there are any.
    pub(crate) async fn warn_of_pending_calls(&self) -> Outcome<bool> {
        let calls = self.session.pending().await?;
        for CallPending { name, input, needs, .. } in &calls {
            let warning = match needs {
                Needs::Result => format!("a new message cancels the call to {name} that waits for a result: "),
                _ => format!("a new message denies the call to {name} that waits for approval: "),
            };
            let input = Line::new().dim(terminal::safe_json(input.get())).clipped(terminal::width());
            terminal::tell(&Line::warning(warning).then(input));
        }
        if !calls.is_empty() && terminal::can_ask() {
            terminal::tell(&hint("To answer it first", self.commands.resume()));
        }
        Ok(!calls.is_empty())
    }

    pub(crate) async fn send(&mut self, input: Input, options: TurnOptions) -> Outcome {
        self.finish(self.session.send(input).options(options)).await
    }

    /// The turn keeps the options that it had, apart from those in `changes`.
    pub(crate) async fn retry(&mut self, changes: TurnOptions) -> Outcome {
        self.finish(self.session.retry().options(changes)).await
    }

    /// `answer` adds decisions and results to the turn.
    pub(crate) async fn resume(&mut self, answer: impl FnOnce(Turn) -> Turn) -> Outcome {
        let options = self.last_options().await?;
        self.expect_answer(options.as_ref());
        self.finish(answer(self.session.resume())).await
    }

    /// The options that are stored with the last turn's message.
    pub(crate) async fn last_options(&self) -> Outcome<Option<Json>> {
        let events = self.store.events(self.session.id(), 0).await?;
        let first = view::last_turn(&events).next().map(|event| &event.kind);
        Ok(if let Some(EventKind::UserMessage(message)) = first { message.options.clone() } else { None })
    }

    /// Tells the view whether a turn with these options gives a typed answer.
    fn expect_answer(&mut self, options: Option<&Json>) {
        let has_schema = options.is_some_and(|options| options.to_value()["output"].is_object());
        self.view.set_typed(self.is_agent_typed || has_schema);
    }

    /// Runs a turn to its end, asking about pending calls where there is someone to ask.
    async fn finish(&mut self, mut turn: Turn) -> Outcome {
        loop {
            let ending = self.watch(turn).await?;
            let status = ending.status.unwrap_or(Status::Failed);
            if let Some(change) = self.change.take_if(|_| status != Status::Failed) {
                self.commands.agent_flags = change.keep(&self.store, self.session.id()).await?;
            }
            let mut calls = if status == Status::Waiting { self.session.pending().await? } else { Vec::new() };
            // Outside a chat, a result comes from a program, which looks for the exit status.
            calls.retain(|call| terminal::can_ask() && (call.needs != Needs::Result || self.commands.is_chat));
            if calls.is_empty() {
                self.view.conclude()?;
                self.advise(&ending).await?;
                return Ok(status.into());
            }
            for call in &calls {
                if !ask::about_call(call, &self.session, &mut self.interrupts).await? {
                    self.advise(&ending).await?;
                    return Ok(Exit::Interrupted);
                }
            }
            turn = self.session.resume();
        }
    }

    /// Shows a turn's events. An interrupt or a closed output cancels it, so that the log is left in order.
    async fn watch(&mut self, turn: Turn) -> Outcome<Ending> {
        let turn = if self.output.parts { turn.with_part_events() } else { turn };
        let mut turn = self.output.files.iter().fold(turn, |turn, dir| turn.save_files(dir));
        let canceller = turn.canceller();
        let mut frames = tokio::time::interval(FRAME);
        frames.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
        let (mut ending, mut written, mut is_interrupted) = (Ending::default(), Ok(()), false);
        let ended = loop {
            tokio::select! {
                event = turn.next() => match event {
                    Some(Ok(event)) => {
                        ending.add(&event);
                        if let EventKind::UserMessage(message) = &event.kind {
                            self.expect_answer(message.options.as_ref());
                        }
                        written = written.and_then(|()| self.view.show(&event)).inspect_err(|_| canceller.cancel());
                    }
                    Some(Err(error)) => break Err(error.into()),
                    None => break Ok(ending),
                },
                () = self.interrupts.next() => match std::mem::replace(&mut is_interrupted, true) {
                    true => {
                        ending.status = Some(Status::Cancelled);
                        break Ok(ending);
                    }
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

    /// Prints the commands that the user may want next.
    async fn advise(&self, ending: &Ending) -> Outcome<()> {
        if ending.status == Some(Status::Waiting) && !self.commands.is_stored {
            terminal::tell(&Line::warning(
                "a call waits for you, and no later command can answer it: the session is not stored",
            ));
        } else if ending.status == Some(Status::Waiting) {
            for call in self.session.pending().await? {
                if terminal::can_ask() && call.needs == Needs::Result && !self.commands.is_chat {
                    view::proposal(&call).iter().for_each(terminal::tell);
                }
                terminal::tell(&advice::waiting(&call, &self.commands));
            }
        } else if !self.output.json && self.commands.is_stored {
            ending.advice(&self.commands).iter().for_each(terminal::tell);
        }
        Ok(())
    }
}
