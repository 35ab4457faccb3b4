//! `outboard show`.

use std::io::{self, Write};

use clap::Args;
use outboard::Status;

use crate::{
    advice::Ending,
    exit::{Exit, Outcome},
    flags::{StoreFlag, find_session},
    hint::{Commands, hint},
    terminal::{self, Line},
    view::{self, figures},
};

#[derive(Args)]
pub(crate) struct Show {
    /// The session [default: the latest]
    id: Option<String>,
    /// Use the latest session
    #[arg(short = 'c', long = "continue", conflicts_with = "id")]
    latest: bool,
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
        let session = find_session(&store, self.id.as_deref()).await?;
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
            view::transcript(&events)?;

            let is_busy = !store.busy(std::slice::from_ref(&session.id)).await?.is_empty();
            let commands = Commands::new(&session.id, self.store.word());
            let mut ending = Ending::default();
            view::last_turn(&events).for_each(|event| ending.add(event));
            let state = |text: &str| Line::new().yellow(text);
            let lines = match session.status {
                None if is_busy => vec![state("The turn is still running.")],
                None if session.turns > 0 => {
                    vec![state("The turn was killed. ").then(hint("To continue", commands.resume()))]
                }
                Some(Status::Waiting) => {
                    vec![state("A call waits for you. ").then(hint("To answer it", commands.resume()))]
                }
                _ => ending.advice(&commands),
            };
            lines.iter().try_for_each(terminal::print)?;
        }
        Ok(Exit::Done)
    }
}
