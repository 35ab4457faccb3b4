//! `outboard usage`.

mod table;

use std::io::Write;

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use outboard::LedgerQuery;
use outboard_server::usage::{Grouping, Report, Sums};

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
    #[arg(long, default_value = "day", value_parser = groupings())]
    by: Grouping,
    /// Leave out what came before this day, in your time zone
    #[arg(long, value_name = "YYYY-MM-DD")]
    since: Option<Date>,
    /// Leave out this day and what came after it
    #[arg(long, value_name = "YYYY-MM-DD")]
    until: Option<Date>,
    /// Only what this tenant of the server spent
    #[arg(long, value_name = "NAME")]
    tenant: Option<String>,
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
        let until = self.until.map_or(Timestamp::MAX, |day| start_of(day, &zone));
        let (mut sums, mut query) = (Sums::default(), LedgerQuery::new().since(since).before(until).limit(PAGE));
        loop {
            let page = store.ledger(query.clone()).await?;
            let Some(last) = page.last() else { break };
            query = query.after(last);
            // What the scripted model costs is made up.
            let real = page.into_iter().filter(|entry| !scripted::is_demo(&entry.provider, &entry.model));
            let wanted = real.filter(|entry| self.tenant.as_ref().is_none_or(|tenant| *tenant == entry.tenant));
            wanted.for_each(|entry| sums.add(self.by, &zone, &entry));
        }
        let report = Report::new(self.by, sums);
        match (self.json, self.csv) {
            (true, _) => terminal::print_json(&report)?,
            (_, true) => std::io::stdout().write_all(report.to_csv().as_bytes())?,
            _ => table::print(&report)?,
        }
        Ok(Exit::Done)
    }
}

fn groupings() -> impl TypedValueParser<Value = Grouping> {
    PossibleValuesParser::new(Grouping::ALL.map(Grouping::name)).try_map(|name| serde_json::from_value(name.into()))
}

/// The first and the last few dates lie beyond the range of timestamps.
fn start_of(day: Date, zone: &TimeZone) -> Timestamp {
    zone.to_timestamp(day.into()).unwrap_or(if day.year() < 0 { Timestamp::MIN } else { Timestamp::MAX })
}
