//! Sums of the ledger for each day, which can be deleted at any time and are then made again.

use sqlx::{QueryBuilder, Result};

use super::{Database, on_pool};

/// One day's sums in one grouping. Times are in microseconds since 1970.
pub(crate) struct TotalsRow {
    pub(crate) day: i64,
    pub(crate) grouping: String,
    /// It has the entries that began before this.
    pub(crate) until: i64,
    /// A digest of those among them that had been [written late](Database::late_entries).
    pub(crate) late: String,
    /// Those of all tenants together, as JSON.
    pub(crate) sums: String,
    /// Those of each tenant, as a JSON object. It is empty unless it was asked for.
    pub(crate) tenants: String,
}

impl Database {
    /// Those of the days from `first` to `last`, in one grouping or in all.
    pub(crate) async fn totals(
        &self,
        (first, last): (i64, i64),
        grouping: Option<&str>,
        with_tenants: bool,
    ) -> Result<Vec<TotalsRow>> {
        let select = "SELECT day, grouped_by, until, late, sums, CASE WHEN $4 THEN tenants ELSE '{}' END
                      FROM outboard_totals WHERE day BETWEEN $1 AND $2 AND grouped_by = coalesce($3, grouped_by)";
        let rows: Vec<_> = on_pool!(self, |pool| {
            sqlx::query_as(select).bind(first).bind(last).bind(grouping).bind(with_tenants).fetch_all(pool).await
        })?;
        let row = |(day, grouping, until, late, sums, tenants)| TotalsRow { day, grouping, until, late, sums, tenants };
        Ok(rows.into_iter().map(row).collect())
    }

    pub(crate) async fn put_totals(&self, rows: &[TotalsRow]) -> Result<()> {
        on_pool!(self, |pool| {
            let mut insert = QueryBuilder::new("INSERT INTO outboard_totals ");
            insert.push_values(rows, |mut values, TotalsRow { day, grouping, until, late, sums, tenants }| {
                values.push_bind(day).push_bind(grouping).push_bind(until).push_bind(late);
                values.push_bind(sums).push_bind(tenants);
            });
            insert.push(
                " ON CONFLICT (day, grouped_by) DO UPDATE
                  SET until = excluded.until, late = excluded.late, sums = excluded.sums, tenants = excluded.tenants",
            );
            insert.build().execute(pool).await.map(drop)
        })
    }

    /// The ledger's entries from `since` on that were written long after they began: when they began, and when that was.
    pub(crate) async fn late_entries(&self, since: i64) -> Result<Vec<(i64, i64)>> {
        let select = "SELECT at, late FROM outboard_ledger WHERE late IS NOT NULL AND at >= $1 ORDER BY at, late";
        on_pool!(self, |pool| sqlx::query_as(select).bind(since).fetch_all(pool).await)
    }
}
