//! `outboard fork`, `undo`, `rename` and `delete`, which change sessions without asking a model.

use clap::{ArgGroup, Args};
use outboard::SessionLog;

use crate::{
    ask,
    exit::{Exit, Failure, Outcome},
    flags::{SessionFlags, StoreFlag, check_new_id, find_meant_session, find_session, no_session},
    hint::Commands,
    terminal::{self, Line},
    view::{self, figures::counted},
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
        check_new_id(&self.session)?;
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

#[derive(Args)]
pub(crate) struct Rename {
    /// The session, which keeps its id
    id: String,
    /// Its new title. An empty one brings back the start of its first message
    title: String,
    #[command(flatten)]
    store: StoreFlag,
}

impl Rename {
    pub(crate) async fn run(self) -> Outcome {
        let store = self.store.open_existing().await?;
        let id = find_session(&store, Some(&self.id)).await?.id;
        store.set_title(&id, &self.title).await?;
        let title = find_session(&store, Some(&id)).await?.title;
        terminal::tell(&Line::from(format!("The session {id} now has the title {title:?}.")));
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub(crate) struct Delete {
    /// The sessions
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    /// Do not ask first on a terminal
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    store: StoreFlag,
}

impl Delete {
    /// Nothing is deleted unless every id is found.
    pub(crate) async fn run(self) -> Outcome {
        let (store, mut sessions) = (self.store.open_existing().await?, Vec::new());
        for id in &self.ids {
            sessions.push(find_meant_session(&store, id).await?.ok_or_else(|| no_session(id))?);
        }
        if !self.yes && terminal::can_ask() {
            for session in &sessions {
                let facts = format!("  {} · {}", counted(session.turns, "turn", "turns"), session.title);
                terminal::tell(&Line::new().bold(&session.id).dim(facts));
            }
            if !ask::yes_or_no("Delete for good? (y or n) ", &mut ask::interrupts()?).await {
                return Err(Failure::new(Exit::Interrupted, "nothing was deleted"));
            }
        }
        for session in sessions {
            if store.delete(&session.id).await? {
                terminal::tell(&Line::from(format!("Deleted the session {}.", session.id)));
            }
        }
        Ok(Exit::Done)
    }
}
