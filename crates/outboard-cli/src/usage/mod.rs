//! `outboard usage`.

mod csv;
mod ledger;
mod table;

use clap::Args;
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use outboard::LedgerQuery;

use self::ledger::{Grouping, Ledger};
use crate::{
    exit::{Exit, Outcome},
    flags::StoreFlag,
    scripted, terminal,
};

/// How many of the ledger's entries are held at once.
const PAGE: usize = 4096;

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
        let zone = TimeZone::system();
        let since = self.since.map_or(Timestamp::MIN, |day| start_of(day, &zone));
        let (mut ledger, mut query) = (Ledger::new(self.by, zone), LedgerQuery::new().since(since).limit(PAGE));
        loop {
            let page = store.ledger(query.clone()).await?;
            let Some(last) = page.last() else { break };
            query = query.after(last);
            // What the scripted model costs is made up.
            let real = page.into_iter().filter(|entry| !scripted::is_demo(&entry.provider, &entry.model));
            real.for_each(|entry| ledger.add(entry));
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

/// The first and the last few dates lie beyond the range of timestamps.
fn start_of(day: Date, zone: &TimeZone) -> Timestamp {
    zone.to_timestamp(day.into()).unwrap_or(if day.year() < 0 { Timestamp::MIN } else { Timestamp::MAX })
}
