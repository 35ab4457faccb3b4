//! Sums the ledger quickly, by keeping the sums of each day.
//!
//! An entry changes until its request ends, so only entries older than [`SETTLED`] are kept in the sums, and newer ones
//! are read each time. The store marks the rare entry that is written later than that, and its day is summed again.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use outboard::{LedgerEntry, LedgerQuery, Store};
use serde_json::value::RawValue;
use tokio::sync::Mutex;

use crate::database::{Database, TotalsRow, digest_of, from_json, to_json};
use crate::problem::Result;
use crate::usage::{Grouping, Report, Sums};

/// Half as much again as [`LedgerEntry::LATE`], for clocks that differ.
const SETTLED: SignedDuration = SignedDuration::from_secs(LedgerEntry::LATE.as_secs() * 3 / 2);
/// A query brings a day's sums up to date if they lag by more than this.
const MAX_LAG: SignedDuration = SignedDuration::from_mins(30);
const DAY: SignedDuration = SignedDuration::from_hours(24);
const PAGE: usize = 2_048;

pub(crate) struct Query {
    pub(crate) by: Grouping,
    /// `None` for all.
    pub(crate) tenant: Option<String>,
    pub(crate) since: Timestamp,
    pub(crate) until: Timestamp,
    pub(crate) is_split_by_day: bool,
}

pub(crate) struct DailyUsage {
    store: Store,
    database: Database,
    /// Held while a day is summed, so that queries which come together do not each read it.
    summing: Mutex<()>,
}

/// The entries that were written late, in order: when each began, and when it was written.
struct Late(Vec<(i64, i64)>);

impl Late {
    fn digest(&self, day: i64, until: i64) -> String {
        let before = |time| self.0.partition_point(|(at, _)| *at < time);
        digest_of(&&self.0[before(day)..before(until.max(day))])
    }

    fn agrees_with(&self, row: &TotalsRow) -> bool {
        row.late == self.digest(row.day, row.until)
    }
}

impl DailyUsage {
    pub(crate) fn new(store: Store, database: Database) -> DailyUsage {
        DailyUsage { store, database, summing: Mutex::default() }
    }

    pub(crate) async fn report(&self, query: &Query) -> Result<Report> {
        let (now, mut days, mut all) = (Timestamp::now(), Vec::new(), Sums::default());
        let Some(first) = self.first_day(query.since).await? else { return Ok(Report::new(query.by, all)) };
        let late = Late(self.database.late_entries(first.as_microsecond()).await?);
        let span = (first.as_microsecond(), query.until.as_microsecond());
        let kept = self.database.totals(span, Some(query.by.name()), query.tenant.is_some()).await?;
        let mut kept: HashMap<_, _> = kept.into_iter().map(|row| (row.day, row)).collect();

        // Another replica's clock may be ahead, so tomorrow is read too.
        for day in days_from(first).take_while(|day| *day < query.until.min(now + DAY)) {
            let (mut since, until) = (day.max(query.since), (day + DAY).min(query.until));
            let (settled, mut sums) = ((day + DAY).min(now - SETTLED), Sums::default());
            if since == day && day < settled && until >= (day + DAY).min(now) {
                let is_fresh = |row: &TotalsRow| row.until >= (settled - MAX_LAG).as_microsecond();
                let row = match kept.remove(&day.as_microsecond()).filter(|row| late.agrees_with(row) && is_fresh(row))
                {
                    Some(row) => Some(row),
                    None => self.sum_day(day).await?.into_iter().find(|row| row.grouping == query.by.name()),
                };
                if let Some(row) = row {
                    (sums, since) = (tenants_sums(&row, query.tenant.as_deref())?, time(row.until));
                }
            }
            let is_wanted = |entry: &LedgerEntry| query.tenant.as_ref().is_none_or(|tenant| *tenant == entry.tenant);
            self.read(since, until, |entry| {
                if is_wanted(entry) {
                    sums.add(query.by, &TimeZone::UTC, entry);
                }
            })
            .await?;
            match query.is_split_by_day {
                true => days.push((Some(TimeZone::UTC.to_datetime(day).date()), sums)),
                false => all.merge(&sums),
            }
        }
        Ok(if query.is_split_by_day { Report::split(query.by, days) } else { Report::new(query.by, all) })
    }

    /// Brings the sums of yesterday and today up to date, so that no query has to.
    pub(crate) async fn update(&self) -> Result<()> {
        let now = Timestamp::now();
        let first = self.first_day(start_of_day(now) - DAY).await?;
        for day in first.into_iter().flat_map(days_from).take_while(|day| *day < now - SETTLED) {
            self.sum_day(day).await?;
        }
        Ok(())
    }

    /// The day of the first entry from `since` on.
    async fn first_day(&self, since: Timestamp) -> Result<Option<Timestamp>> {
        Ok(self.store.ledger(LedgerQuery::new().since(since).limit(1)).await?.pop().map(|entry| start_of_day(entry.at)))
    }

    /// Adds to a day's sums what has settled since they were stored, in every grouping, and gives them.
    async fn sum_day(&self, day: Timestamp) -> Result<Vec<TotalsRow>> {
        let _summing = self.summing.lock().await;
        let (start, until) = (day.as_microsecond(), (day + DAY).min(Timestamp::now() - SETTLED).as_microsecond());
        // Read before the entries, so that a write in between makes the sums stale, and not wrong for good.
        let late = Late(self.database.late_entries(start).await?);
        let mut rows = self.database.totals((start, start), None, true).await?;
        if rows.len() != Grouping::ALL.len() || !rows.iter().all(|row| late.agrees_with(row)) {
            rows.clear();
        }
        let since = rows.first().map_or(start, |row| row.until);
        if since >= until {
            return Ok(rows);
        }

        let mut new = Grouping::ALL.map(|by| (by, BTreeMap::<String, Sums>::new()));
        self.read(time(since), time(until), |entry| {
            for (by, tenants) in &mut new {
                tenants.entry(entry.tenant.clone()).or_default().add(*by, &TimeZone::UTC, entry);
            }
        })
        .await?;
        let mut updated = Vec::new();
        for (by, new) in new {
            let old = rows.iter().find(|row| row.grouping == by.name());
            let (mut all, mut tenants): (Sums, BTreeMap<String, Sums>) = match old {
                Some(row) => (from_json(&row.sums)?, from_json(&row.tenants)?),
                None => Default::default(),
            };
            for (tenant, sums) in new {
                all.merge(&sums);
                tenants.entry(tenant).or_default().merge(&sums);
            }
            let (grouping, late) = (by.name().to_owned(), late.digest(start, until));
            updated.push(TotalsRow {
                day: start,
                grouping,
                until,
                late,
                sums: to_json(&all),
                tenants: to_json(&tenants),
            });
        }
        self.database.put_totals(&updated).await?;
        Ok(updated)
    }

    async fn read(&self, since: Timestamp, until: Timestamp, mut take: impl FnMut(&LedgerEntry)) -> Result<()> {
        let mut query = (since < until).then(|| LedgerQuery::new().since(since).before(until).limit(PAGE));
        while let Some(next) = query {
            let page = self.store.ledger(next.clone()).await?;
            page.iter().for_each(&mut take);
            query = page.get(PAGE - 1).map(|last| next.after(last));
        }
        Ok(())
    }
}

/// Only the one tenant's sums are parsed.
fn tenants_sums(row: &TotalsRow, tenant: Option<&str>) -> sqlx::Result<Sums> {
    let Some(tenant) = tenant else { return from_json(&row.sums) };
    let tenants: HashMap<String, Box<RawValue>> = from_json(&row.tenants)?;
    Ok(tenants.get(tenant).map(|sums| from_json(sums.get())).transpose()?.unwrap_or_default())
}

fn start_of_day(at: Timestamp) -> Timestamp {
    let length = DAY.as_micros() as i64;
    time(at.as_microsecond().div_euclid(length) * length)
}

fn days_from(first: Timestamp) -> impl Iterator<Item = Timestamp> {
    std::iter::successors(Some(first), |day| day.checked_add(DAY).ok())
}

fn time(microseconds: i64) -> Timestamp {
    Timestamp::from_microsecond(microseconds).unwrap_or_default()
}
