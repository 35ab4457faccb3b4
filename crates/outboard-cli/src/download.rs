//! `outboard download`.

use std::{collections::BTreeMap, path::PathBuf};

use clap::{ArgGroup, Args, ValueHint};
use outboard::{EventKind, TurnOptions};

use crate::{
    exit::{Exit, Outcome},
    flags::{AgentFlags, IfNew, SessionFlags},
    opened::Opened,
    terminal::{self, Line},
    view::summary,
};

#[derive(Args)]
#[command(group(ArgGroup::new("which").args(["session", "latest"]).required(true)))]
#[command(mut_arg("session", |arg| arg.help("The session")))]
pub(crate) struct Download {
    /// The folder to save in. No file there is overwritten
    #[arg(value_name = "DIR", default_value = ".", value_hint = ValueHint::DirPath)]
    folder: PathBuf,
    #[command(flatten)]
    agent: AgentFlags,
    #[command(flatten)]
    session: SessionFlags,
}

impl Download {
    pub(crate) async fn run(self) -> Outcome {
        let Opened { session, store, .. } =
            Opened::new(self.agent, &TurnOptions::new(), self.session, IfNew::Refuse).await?;
        let ends = store.events(session.id(), 0).await?.into_iter().filter_map(|event| match event.kind {
            EventKind::TurnCompleted(end) => Some(end.files),
            _ => None,
        });
        // A turn that was resumed lists its files again.
        let names: BTreeMap<_, _> = ends.flatten().map(|file| (file.id, file.name)).collect();
        if names.is_empty() {
            terminal::tell(&Line::new().dim("The session has produced no file."));
        }
        let mut exit = Exit::Done;
        for (id, name) in names {
            match session.save_file(&id, &self.folder).await {
                Ok(file) => terminal::print(&summary::file(&file))?,
                Err(error) => {
                    terminal::tell(&Line::error(format!("the file {name:?} was not saved: {error:#}")));
                    exit = Exit::Failed;
                }
            }
        }
        Ok(exit)
    }
}
