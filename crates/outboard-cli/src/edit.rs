//! `outboard fork` and `outboard undo`, which change a history without asking a model.

use clap::{ArgGroup, Args};
use outboard::SessionLog;

use crate::{
    exit::{Exit, Outcome},
    flags::{SessionFlags, StoreFlag, find_session},
    hint::Commands,
    terminal::{self, Line},
    view,
};

#[derive(Args)]
#[command(group(ArgGroup::new("which").args(["id", "latest"]).required(true)))]
pub(crate) struct Fork {
    /// The session to copy
    id: Option<String>,
    /// Copy the latest session
    #[arg(short = 'c', long = "continue")]
    latest: bool,
    /// The id of the copy
    #[arg(short, long, value_name = "NEW")]
    session: String,
    /// Copy only the first N turns
    #[arg(long, value_name = "N")]
    turns: Option<usize>,
    #[command(flatten)]
    store: StoreFlag,
}

impl Fork {
    pub(crate) async fn run(self) -> Outcome {
        let store = self.store.open_existing().await?;
        let original = find_session(&store, self.id.as_deref()).await?;
        SessionLog::new(&store, &original.id).fork(&self.session, self.turns).await?;
        terminal::tell(&Line::from(format!("Copied the session {} as {}.", original.id, self.session)));
        let status = find_session(&store, Some(&self.session)).await?.status;
        terminal::tell(&Commands::new(&self.session, self.store.word()).how_to_continue(status));
        Ok(Exit::Done)
    }
}

#[derive(Args)]
#[command(group(ArgGroup::new("which").args(["session", "latest"]).required(true)))]
#[command(mut_arg("session", |arg| arg.help("The session")))]
#[command(mut_arg("latest", |arg| arg.help("Use the latest session")))]
pub(crate) struct Undo {
    #[command(flatten)]
    session: SessionFlags,
}

impl Undo {
    pub(crate) async fn run(self) -> Outcome {
        let store = self.session.store.open_existing().await?;
        let session = find_session(&store, self.session.session.as_deref()).await?;
        view::undone(&SessionLog::new(&store, &session.id).undo().await?).iter().for_each(terminal::tell);
        Ok(Exit::Done)
    }
}
