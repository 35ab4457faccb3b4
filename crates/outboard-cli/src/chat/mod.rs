//! `outboard chat`.

mod command;
mod input;

use clap::Args;
use outboard::{Attachment, Store, TurnOptions, Verdict};

use self::{
    command::Command,
    input::{Entry, Reader},
};
use crate::{
    attach,
    exit::{Exit, Failure, Outcome},
    flags::{self, AgentFlags, AttachmentFlags, NoStoreFlag, TurnFlags, find_session},
    hint::hint,
    opened::{Made, Opened},
    runner::Runner,
    terminal::{self, Line},
    view::{self, figures::counted, summary},
};

const GREETING: &str = "/help lists the commands. Ctrl-C stops a turn, and Ctrl-D leaves.";

#[derive(Args)]
pub(crate) struct Chat {
    #[command(flatten)]
    attachments: AttachmentFlags,
    #[command(flatten)]
    no_store: NoStoreFlag,
    #[command(flatten)]
    turn: TurnFlags,
}

/// A chat that has begun.
struct Talk {
    runner: Runner,
    store: Store,
    made: Made,
    options: TurnOptions,
    /// They go with the next message.
    attachments: Vec<Attachment>,
}

impl Chat {
    /// With a person at the keyboard it ends well however the turns went. With a script, as the last turn did.
    pub(crate) async fn run(self) -> Outcome {
        let (attachments, options) = (self.attachments.read().await?, self.turn.options.read()?);
        let (opened, made) =
            Opened::with_agent(self.turn.agent, &options, self.turn.session, self.no_store.if_new()).await?;
        let store = opened.store.clone();
        let mut talk = Talk { runner: Runner::new(opened, self.turn.output)?, store, made, options, attachments };
        let is_person = terminal::can_ask();
        let mut reader = if is_person { Reader::for_person()? } else { Reader::default() };
        if is_person {
            talk.runner.commands.is_chat = true;
            terminal::tell(&Line::new().dim(GREETING));
        }
        let mut last = Exit::Done;
        while is_person || last != Exit::Interrupted {
            talk.runner.warn_of_pending_calls().await?;
            let Some(entry) = talk.runner.interrupts.unless(reader.next()).await else { return Ok(Exit::Interrupted) };
            let entry = entry?;
            let command = match &entry {
                Entry::Line(text) | Entry::Block(text) if text.trim().is_empty() => continue,
                Entry::Line(line) => Command::parse(line),
                Entry::Block(text) => Ok(Command::Send(text)),
                Entry::Unclosed => Err(Failure::usage(r#"the message was not sent: it has no closing """"#)),
                Entry::End => break,
            };
            let outcome = match command {
                Ok(Command::Quit) => break,
                Ok(command) => talk.obey(command).await,
                Err(failure) => Err(failure),
            };
            last = match outcome {
                Err(failure) if is_person => failure.report(),
                outcome => outcome?.unwrap_or(last),
            };
            if talk.runner.interrupts.is_terminated() {
                return Ok(Exit::Interrupted);
            }
        }
        if is_person && talk.runner.commands.is_stored {
            terminal::tell(&hint("To come back", talk.runner.commands.with_agent("chat", "")));
        }
        Ok(if is_person { Exit::Done } else { last })
    }
}

impl Talk {
    /// Gives how the turn ended, if the command ran one or took one back.
    async fn obey(&mut self, command: Command<'_>) -> Outcome<Option<Exit>> {
        let (id, options) = (self.runner.session.id().to_owned(), self.options.clone());
        let lines = match command {
            Command::Send(text) => {
                let message = flags::message(text, std::mem::take(&mut self.attachments));
                return self.runner.send(message, options).await.map(Some);
            }
            Command::Retry => return self.runner.retry(options).await.map(Some),
            Command::Resume => return self.runner.resume(|turn| turn).await.map(Some),
            Command::Undo => {
                view::undone(&self.runner.session.undo().await?).iter().for_each(terminal::tell);
                return Ok(Some(Exit::Done));
            }
            Command::File(place) => {
                let Some(file) = self.runner.interrupts.unless(attach::read(place.as_ref())).await.transpose()? else {
                    return Ok(Some(Exit::Interrupted));
                };
                let line = Line::new().dim(format!("{} goes with your next message.", file.name()));
                self.attachments.push(file);
                vec![line]
            }
            Command::Model(model) => {
                if let Some(model) = model {
                    self.switch(self.made.flags.clone().with_model(model), Some(&id)).await?;
                }
                self.models()
            }
            Command::Tools(tool) => {
                if let Some(tool) = tool {
                    self.switch(self.made.flags.clone().with_tool(tool), Some(&id)).await?;
                }
                self.tools()
            }
            Command::Cost => self.cost(&id).await?,
            Command::New => {
                let back = self.runner.commands.is_stored.then(|| self.runner.commands.with_agent("chat", ""));
                self.switch(self.made.flags.clone(), None).await?;
                let back = back.map(|command| hint("To go back to the last one", command));
                [Line::new().dim("This is a new session.")].into_iter().chain(back).collect()
            }
            Command::Help | Command::Quit => command::help(),
        };
        lines.iter().for_each(terminal::tell);
        Ok(None)
    }

    /// Goes on with the agent of `flags`, in the session `id` or a new one. After a failure nothing has changed.
    async fn switch(&mut self, flags: AgentFlags, id: Option<&str>) -> Outcome<()> {
        let (opened, made) = Opened::again(flags, &self.options, &self.store, id, &self.runner.commands).await?;
        self.made = made;
        self.runner.switch(opened);
        Ok(())
    }

    fn models(&self) -> Vec<Line> {
        let check = self.made.agent.check();
        let names = Vec::from_iter(check.models.iter().map(|it| format!("{}/{}", it.provider, it.model)));
        let is_stuck = check.models.iter().all(|model| !model.usable);
        let stuck = is_stuck.then(|| "it cannot run this agent: /tools says why".to_owned());
        let warnings = check.mistakes.into_iter().chain(stuck).map(Line::warning);
        [Line::new().dim("The model is ").bold(names.join(", then "))].into_iter().chain(warnings).collect()
    }

    fn tools(&self) -> Vec<Line> {
        let check = self.made.agent.check();
        let hosted = check.models[0].tools.iter().map(|tool| match tool.verdict {
            Verdict::Sent | Verdict::Served => Line::new().bold(&tool.name).dim(format!("  {}", tool.reason)),
            _ => Line::new().bold(&tool.name).yellow(format!("  is not sent: {}", tool.reason)),
        });
        let own = check.functions.iter().map(|it| Line::new().bold(&it.name).dim(format!("  {}", it.description)));
        let lines = Vec::from_iter(hosted.chain(own).chain(check.notes.iter().map(|note| Line::new().dim(note))));
        if lines.is_empty() { vec![Line::new().dim("There are no tools. /tools web_search adds one.")] } else { lines }
    }

    async fn cost(&self, id: &str) -> Outcome<Vec<Line>> {
        let session = find_session(&self.store, Some(id)).await?;
        let bill = summary::bill(&[counted(session.turns, "turn", "turns")], &session.usage, &session.cost);
        Ok(if bill.is_empty() {
            vec![Line::new().dim("Nothing has been used.")]
        } else {
            bill.iter().map(Line::from).collect()
        })
    }
}
