//! `outboard sessions`.

use std::collections::BTreeSet;

use clap::{Args, Subcommand};
use jiff::tz::TimeZone;
use outboard::{SessionInfo, SessionQuery};
use serde_json::json;

use crate::{
    edit,
    exit::{Exit, Outcome},
    flags::StoreFlag,
    terminal::{self, Line, Table},
    view::figures,
};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub(crate) struct Sessions {
    #[command(subcommand)]
    change: Option<Change>,
    /// Only sessions that have each of these words in their id, their title, a message or an answer
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    /// Only sessions that began with this agent
    #[arg(long, value_name = "SLUG")]
    slug: Option<String>,
    /// Only the latest N
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Print one JSON object for each session
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreFlag,
}

#[derive(Subcommand)]
enum Change {
    /// The same as `outboard rename`
    Rename(edit::Rename),
    /// The same as `outboard delete`
    Delete(edit::Delete),
}

impl Sessions {
    pub(crate) async fn run(mut self) -> Outcome {
        match self.change.take() {
            Some(Change::Rename(command)) => command.run().await,
            Some(Change::Delete(command)) => command.run().await,
            None => self.list().await,
        }
    }

    async fn list(self) -> Outcome {
        let is_filtered = self.search.is_some() || self.slug.is_some();
        let query = self.slug.into_iter().fold(SessionQuery::new(), SessionQuery::agent);
        let query = self.search.into_iter().fold(query, SessionQuery::text);
        let query = self.limit.into_iter().fold(query, SessionQuery::limit);
        let store = self.store.open_existing().await?;
        let sessions = store.sessions(query).await?;
        let unfinished = sessions.iter().filter(|session| session.status.is_none());
        let busy = store.busy(&unfinished.map(|session| session.id.clone()).collect::<Vec<_>>()).await?;
        if self.json {
            for session in &sessions {
                let mut listed = json!(session);
                listed["status"] = status(session, &busy).into();
                terminal::print_json(&listed)?;
            }
        } else if sessions.is_empty() {
            let none =
                if is_filtered { "No session matches." } else { "There are no sessions. `outboard run` starts one." };
            terminal::tell(&Line::new().dim(none));
        } else {
            let zone = TimeZone::system();
            let mut table = Table::new(&["ID", "UPDATED", "AGENT", "STATUS", ">TURNS", ">COST", "TITLE"]);
            sessions.iter().for_each(|session| table.row(row(session, status(session, &busy), &zone)));
            let width = terminal::output_width();
            table.lines().into_iter().try_for_each(|line| terminal::print(&line.clipped(width)))?;
        }
        Ok(Exit::Done)
    }
}

/// The server's words, and `killed`, which it never needs because it resumes such a turn.
fn status(session: &SessionInfo, busy: &BTreeSet<String>) -> &'static str {
    match session.status {
        Some(status) => status.as_str(),
        None if busy.contains(&session.id) => "running",
        None if session.turns == 0 => "new",
        None => "killed",
    }
}

fn row(session: &SessionInfo, status: &str, zone: &TimeZone) -> [Line; 7] {
    let status = match status {
        "done" => Line::new().green(status),
        "failed" => Line::new().red(status),
        "running" => Line::new().cyan(status),
        "new" => Line::new().dim(status),
        _ => Line::new().yellow(status),
    };
    [
        Line::new().bold(&session.id),
        zone.to_datetime(session.updated).strftime("%Y-%m-%d %H:%M").to_string().into(),
        (&session.agent).into(),
        status,
        figures::count(session.turns).into(),
        figures::brief(&session.cost).into(),
        (&session.title).into(),
    ]
}
