//! `outboard usage`.

mod csv;
mod ledger;
mod table;

use clap::Args;
use jiff::{civil::Date, tz::TimeZone};
use outboard::SessionQuery;

use self::ledger::{Grouping, Ledger};
use crate::{
    exit::{Exit, Outcome},
    flags::StoreFlag,
    terminal,
};

#[derive(Args)]
pub(crate) struct Usage {
    /// What each row stands for
    #[arg(long, value_enum, default_value = "day")]
    by: Grouping,
    /// Leave out what came before this day, in your time zone
    #[arg(long, value_name = "YYYY-MM-DD")]
    since: Option<Date>,
    /// Print one JSON object, with exact amounts
    #[arg(long)]
    json: bool,
    /// Print CSV, with exact amounts
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    store: StoreFlag,
}

impl Usage {
    pub(crate) async fn run(self) -> Outcome {
        let store = self.store.open_existing().await?;
        let mut ledger = Ledger::new(self.by, TimeZone::system(), self.since);
        for session in store.sessions(SessionQuery::new()).await? {
            if ledger.covers(session.updated) {
                ledger.add(&session.agent, &store.events(&session.id, 0).await?);
            }
        }
        let report = ledger.report();
        match (self.json, self.csv) {
            (true, _) => terminal::print_json(&report)?,
            (_, true) => csv::print(&report)?,
            _ => table::print(&report)?,
        }
        Ok(Exit::Done)
    }
}
