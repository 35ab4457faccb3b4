//! `outboard demo`.

use std::io::{self, IsTerminal};

use clap::Args;
use outboard::{Store, TurnOptions};

use crate::{
    exit::{Exit, Outcome},
    flags::{OutputFlags, new_id},
    hint::Commands,
    opened::Opened,
    runner::Runner,
    scripted::{QUESTION, Showcase},
    terminal::{self, Line},
};

#[derive(Args)]
#[command(mut_arg("files", |arg| arg.help("Save the chart in this folder [default: a new temporary folder]")))]
pub(crate) struct Demo {
    #[command(flatten)]
    output: OutputFlags,
}

impl Demo {
    /// The session is kept in memory, so that its made-up bill stays out of `outboard usage`.
    pub(crate) async fn run(mut self) -> Outcome {
        let id = new_id();
        self.output.files.get_or_insert_with(|| std::env::temp_dir().join(format!("outboard-demo-{id}")));
        let is_for_person = !self.output.json;
        let showcase = Showcase::start(is_for_person && io::stdout().is_terminal()).await;
        let (store, mut commands) = (Store::memory(), Commands::new(&id, None));
        commands.is_stored = false;
        let session = showcase.agent()?.session(&id, &store);
        let opened = Opened { session, store, is_typed: false, commands, change: None };

        let label = Line::new().yellow("Scripted demo: ");
        terminal::tell(&label.dim("a fake provider on this machine answers. Nothing is billed."));
        if is_for_person {
            [Line::new(), Line::new().cyan("› ").bold(QUESTION), Line::new()].iter().for_each(terminal::tell);
        }
        let exit = Runner::new(opened, self.output)?.send(QUESTION.into(), TurnOptions::new()).await?;
        if is_for_person && exit == Exit::Done {
            let command = "  outboard run -m anthropic/claude-opus-5 -T web_search \"Your question\"";
            [Line::new(), "For a real answer, set ANTHROPIC_API_KEY and run:".into(), Line::new().bold(command)]
                .iter()
                .for_each(terminal::tell);
        }
        Ok(exit)
    }
}
