//! `outboard sessions`.

use clap::Args;
use jiff::tz::TimeZone;
use outboard::{SessionInfo, SessionQuery, Status};

use crate::{
    exit::{Exit, Outcome},
    flags::StoreFlag,
    terminal::{self, Line, Table},
    view::figures,
};

#[derive(Args)]
pub(crate) struct Sessions {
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

impl Sessions {
    pub(crate) async fn run(self) -> Outcome {
        let query = self.slug.into_iter().fold(SessionQuery::new(), SessionQuery::agent);
        let query = self.limit.into_iter().fold(query, SessionQuery::limit);
        let store = self.store.open_existing().await?;
        let sessions = store.sessions(query).await?;
        if self.json {
            sessions.iter().try_for_each(terminal::print_json)?;
        } else if sessions.is_empty() {
            terminal::tell(&Line::new().dim("There are no sessions. `outboard run` starts one."));
        } else {
            let unfinished = sessions.iter().filter(|session| session.status.is_none());
            let busy = store.busy(&unfinished.map(|session| session.id.clone()).collect::<Vec<_>>()).await?;
            let zone = TimeZone::system();
            let mut table = Table::new(&["ID", "UPDATED", "AGENT", "STATUS", ">TURNS", ">COST", "TITLE"]);
            sessions.iter().for_each(|session| table.row(row(session, busy.contains(&session.id), &zone)));
            let width = terminal::output_width();
            table.lines().into_iter().try_for_each(|line| terminal::print(&line.clipped(width)))?;
        }
        Ok(Exit::Done)
    }
}

fn row(session: &SessionInfo, is_busy: bool, zone: &TimeZone) -> [Line; 7] {
    let status = match session.status {
        Some(Status::Done) => Line::new().green("done"),
        Some(Status::Failed) => Line::new().red("failed"),
        Some(status) => Line::new().yellow(status.as_str()),
        None if is_busy => Line::new().cyan("running"),
        None if session.turns == 0 => Line::new().dim("empty"),
        None => Line::new().yellow("killed"),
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
