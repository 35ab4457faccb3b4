//! `outboard show`.

use std::io::{self, Write};

use clap::Args;
use outboard::{SessionQuery, Status};

use crate::{
    exit::{Exit, Failure, Outcome},
    flags::{StoreFlag, quote},
    terminal::{self, Line},
    view::{self, Story, figures},
};

#[derive(Args)]
pub(crate) struct Show {
    /// The session [default: the latest]
    id: Option<String>,
    /// Print its stored events as JSON Lines
    #[arg(long)]
    json: bool,
    /// Print it as Markdown, with a footnote for each source
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    store: StoreFlag,
}

impl Show {
    pub(crate) async fn run(self) -> Outcome {
        let store = self.store.open_existing().await?;
        let session = match &self.id {
            Some(id) => store.info(id).await?.ok_or_else(|| format!("there is no session {id:?}")),
            None => store.sessions(SessionQuery::new().limit(1)).await?.pop().ok_or("there are no sessions".into()),
        };
        let session = session.map_err(Failure::usage)?;
        let events = store.events(&session.id, 0).await?;
        if self.json {
            events.iter().try_for_each(terminal::print_json)?;
        } else if self.markdown {
            io::stdout().write_all(view::markdown(&session, &events).as_bytes())?;
        } else {
            let turns = figures::counted(session.turns, "turn", "turns");
            let facts = [session.agent.clone(), turns, figures::brief(&session.cost)].join(" · ");
            terminal::print(&Line::new().bold(&session.id).dim(format!(" · {facts}")))?;
            terminal::print(&Line::new())?;
            let mut story = Story::transcript();
            events.iter().try_for_each(|event| story.show(event))?;
            story.conclude()?;
            let is_busy = !store.busy(std::slice::from_ref(&session.id)).await?.is_empty();
            let resume = format!("outboard resume -s {}", quote(&session.id));
            let resume = self.store.word().into_iter().fold(resume, |resume, word| format!("{resume} {word}"));
            let state = match session.status {
                None if is_busy => Some("The turn is still running.".into()),
                None if session.turns > 0 => Some(format!("The turn was killed. To carry on: {resume}")),
                Some(Status::Waiting) => Some(format!("The turn waits for approval. To decide: {resume}")),
                _ => None,
            };
            state.map_or(Ok(()), |state| terminal::print(&Line::new().yellow(state)))?;
        }
        Ok(Exit::Done)
    }
}
