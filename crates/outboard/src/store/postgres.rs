//! A store in PostgreSQL, which any number of machines may share.
//!
//! A lease gives each session one writer. It runs out on the database's clock unless it is renewed, and every append
//! names its fencing token, so a writer that stalled and was replaced can store nothing more. Each write is a single
//! statement: a stalled process never holds a row lock.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use futures_util::future::BoxFuture;
use sqlx::postgres::{PgConnection, PgPool};
use sqlx::{AssertSqlSafe, Connection};

use super::{
    backend::{Backend, Lease, StoreFuture, busy_error},
    backfill::{self, Backfill},
    database::{self, Connected, Tables},
    index,
    ledger::{LedgerEntry, LedgerFilter},
    listing::Listing,
    log::{self, Batch, Page, Row},
    query::SessionFilter,
    session::{SessionUpdate, StoredSession},
    sql, unmigrated,
};
use crate::error::{Error, ErrorKind, Result};

const MAX_CONNECTIONS: u32 = 8;
/// A search reads this many pages' worth of sessions before it turns to the index of words.
const RECENT_PAGES: usize = 20;
const HAS_METADATA: &str = "metadata @> $?::jsonb";

const TABLES: Tables = Tables {
    history: "outboard_migrations",
    format: ("outboard_format", "version"),
    scripts: &[
        ("sessions", include_str!("migrations/postgres/1_sessions.sql")),
        ("ledger", include_str!("migrations/postgres/2_ledger.sql")),
    ],
};

/// Adds or replaces the rows that [`sql::entries`] gives in the parameter `$json`, if `$condition` holds.
macro_rules! put_entries {
    ($json:literal, $condition:literal) => {
        concat!(
            "INSERT INTO outboard_ledger SELECT * FROM json_populate_recordset(NULL::outboard_ledger, ",
            $json,
            "::json) WHERE ",
            $condition,
            " ON CONFLICT (at, session, seq) DO UPDATE
              SET usd = excluded.usd, partial = excluded.partial, usage = excluded.usage, cost = excluded.cost,
                  late = excluded.late"
        )
    };
}

#[derive(Clone)]
pub(super) struct Postgres(Arc<Shared>);

struct Shared {
    pool: PgPool,
    /// A connection of its own, so that a busy pool cannot cost us our leases.
    renewals: PgPool,
    lease: Duration,
    /// The start of a statement that gives [`sql::SessionColumns`].
    select_sessions: String,
    /// The sessions that this process has leased, by fencing token.
    leases: Mutex<HashMap<i64, Leased>>,
}

struct Leased {
    id: String,
    /// Its writer is gone, and the database has yet to hear of it.
    dropped: bool,
}

impl Postgres {
    pub(super) async fn open(url: &str) -> Result<Arc<dyn Backend>> {
        let Connected { options, mut connection, name, .. } = database::connect(url).await?;
        let name = format!("the store on {name}");
        let failed = |error| Error::new(ErrorKind::Store, format!("cannot open {name}")).caused_by(error);
        let lease =
            "SELECT date_part('epoch', coalesce(nullif(current_setting('outboard.lease', true), ''), '15s')::interval)";
        let seconds: f64 = sqlx::query_scalar(lease).fetch_one(&mut connection).await.map_err(failed)?;
        if !(1.0..=3600.0).contains(&seconds) {
            return Err(Error::new(ErrorKind::Usage, "the setting outboard.lease must be from 1 second to 1 hour"));
        }
        let format = TABLES.postgres_format(&mut connection).await.map_err(failed)?;
        let migrated = if format == TABLES.newest() { Ok(()) } else { migrate(&mut connection, &name).await };
        // If the connection was cut, the migration's error says so.
        let _ = connection.close().await;

        let pool = |size| database::pool(size, options.clone());
        let lease = Duration::from_millis((seconds * 1000.0) as u64);
        let table = sql::sessions_table(migrated.is_ok());
        let select_sessions = format!(
            "SELECT id, agent, metadata::text, created, updated, last_seq, summary, title, tenant FROM {table}"
        );
        let (pool, renewals) = (pool(MAX_CONNECTIONS), pool(1));
        let shared = Shared { pool, renewals, lease, select_sessions, leases: Mutex::default() };
        let store = Postgres(Arc::new(shared));
        tokio::spawn(renew(Arc::downgrade(&store.0), lease / 3));
        unmigrated::store_or_reader(store, format, migrated)
    }

    /// The statement is planned anew each time, since the best plan depends on how common a value is.
    async fn list(&self, listing: Listing) -> Result<Vec<StoredSession>> {
        let (select, texts) = listing.after(&self.0.select_sessions);
        let select = texts.into_iter().fold(sqlx::query_as(select).persistent(false), |select, text| select.bind(text));
        select.fetch_all(&self.0.pool).await.map_err(sql::read_failed)?.into_iter().map(sql::session).collect()
    }

    fn leases(&self) -> MutexGuard<'_, HashMap<i64, Leased>> {
        self.0.leases.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The tokens of this session that were dropped here, and so need not be waited for.
    fn dropped(&self, id: &str) -> Vec<i64> {
        self.leases().iter().filter(|(_, lease)| lease.dropped && lease.id == id).map(|(fence, _)| *fence).collect()
    }

    async fn release(self, id: String, fence: i64) {
        let update =
            "UPDATE outboard_sessions SET fence = NULL, leased_until = '-infinity' WHERE id = $1 AND fence = $2";
        if let Err(error) = sqlx::query(update).bind(&id).bind(fence).execute(&self.0.pool).await {
            tracing::warn!("cannot release session {id:?}, which stays busy until its lease ends: {error}");
        }
        self.leases().remove(&fence);
    }
}

impl Backend for Postgres {
    fn create(&self, session: StoredSession) -> StoreFuture<'_, StoredSession> {
        let insert = "
            INSERT INTO outboard_sessions AS session (id, agent, metadata, created, updated, tenant)
            VALUES ($1, $2, $3::jsonb, $4, $4, $5)
            ON CONFLICT (id) DO UPDATE SET agent = session.agent
            RETURNING id, agent, metadata::text, created, updated, last_seq, summary, title, tenant";
        Box::pin(async move {
            let stored = sqlx::query_as(insert)
                .bind(&session.id)
                .bind(&session.agent)
                .bind(sql::json(&session.metadata))
                .bind(session.created.as_microsecond())
                .bind(&session.tenant)
                .fetch_one(&self.0.pool)
                .await;
            sql::session(stored.map_err(sql::write_failed)?)
        })
    }

    fn lease(&self, session: StoredSession) -> StoreFuture<'_, (StoredSession, Box<dyn Lease>)> {
        let take = "
            INSERT INTO outboard_sessions AS session (id, agent, metadata, created, updated, tenant, fence, leased_until)
            VALUES ($1, $2, $6::jsonb, $3, $3, $7, nextval('outboard_fences'), now() + $4)
            ON CONFLICT (id) DO UPDATE SET fence = excluded.fence, leased_until = excluded.leased_until
            WHERE session.leased_until < now() OR session.fence = ANY($5)
            RETURNING id, agent, metadata::text, created, updated, last_seq, summary, title, tenant, fence";
        let store = self.clone();
        // In a task of its own, so that a lease won after the caller gave up is still released.
        let task = tokio::spawn(async move {
            let taken = sqlx::query_as(take)
                .bind(&session.id)
                .bind(&session.agent)
                .bind(session.created.as_microsecond())
                .bind(store.0.lease)
                .bind(store.dropped(&session.id))
                .bind(sql::json(&session.metadata))
                .bind(&session.tenant)
                .fetch_optional(&store.0.pool)
                .await;
            let (id, agent, metadata, created, updated, last_seq, summary, title, tenant, fence) =
                taken.map_err(sql::write_failed)?.ok_or_else(|| busy_error(&session.id))?;
            store.leases().insert(fence, Leased { id: session.id.clone(), dropped: false });
            let lease: Box<dyn Lease> = Box::new(Held { store, id: session.id, fence });
            Ok((sql::session((id, agent, metadata, created, updated, last_seq, summary, title, tenant))?, lease))
        });
        Box::pin(async { task.await.unwrap_or_else(|_| Err(sql::write_failed(sqlx::Error::WorkerCrashed))) })
    }

    fn update<'a>(&'a self, id: &'a str, update: SessionUpdate) -> StoreFuture<'a, bool> {
        let set = "UPDATE outboard_sessions SET metadata = coalesce($2::jsonb, metadata), title = coalesce($3, title),
                       indexed_seq = CASE WHEN $3 IS NULL THEN indexed_seq ELSE -1 END
                   WHERE id = $1";
        Box::pin(async move {
            let set = sqlx::query(set).bind(id).bind(update.metadata.as_ref().map(sql::json)).bind(update.title);
            Ok(set.execute(&self.0.pool).await.map_err(sql::write_failed)?.rows_affected() > 0)
        })
    }

    fn session<'a>(&'a self, id: &'a str) -> StoreFuture<'a, Option<StoredSession>> {
        let select = AssertSqlSafe(format!("{} WHERE id = $1", self.0.select_sessions));
        Box::pin(async move {
            let found = sqlx::query_as(select).bind(id).fetch_optional(&self.0.pool).await;
            found.map_err(sql::read_failed)?.map(sql::session).transpose()
        })
    }

    fn sessions<'a>(&'a self, filter: &'a SessionFilter) -> StoreFuture<'a, Vec<StoredSession>> {
        Box::pin(self.list(Listing::new(filter, HAS_METADATA)))
    }

    fn search<'a>(&'a self, filter: &'a SessionFilter, text: &'a str) -> StoreFuture<'a, Vec<StoredSession>> {
        Box::pin(async move {
            self.update_index().await?;
            // The planner cannot tell how common the start of a word is. A common one fills the page from recent sessions.
            let (listing, words) = (|| Listing::new(filter, HAS_METADATA), index::tsquery(text));
            if let Some(limit) = filter.limit {
                let recent = listing().among_newest(limit.saturating_mul(RECENT_PAGES));
                let found = self.list(recent.and(index::POSTGRES_HAS_WORDS, &words)).await?;
                if found.len() == limit {
                    return Ok(found);
                }
            }
            self.list(listing().and(index::POSTGRES_HAS_RARE_WORDS, words)).await
        })
    }

    fn update_index(&self) -> StoreFuture<'_, ()> {
        Box::pin(async {
            let mut after = Some(String::new());
            while let Some(id) = after {
                after = index::or_read_only(index::update_postgres(&self.0.pool, id).await)?;
            }
            Ok(())
        })
    }

    fn busy<'a>(&'a self, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<String>> {
        let select = "SELECT id, fence FROM outboard_sessions WHERE id = ANY($1) AND leased_until >= now()";
        Box::pin(async move {
            // Read first: a lease that is released meanwhile is forgotten here, but may still be in the answer.
            let dropped: Vec<_> =
                self.leases().iter().filter(|(_, lease)| lease.dropped).map(|(fence, _)| *fence).collect();
            let leased = sqlx::query_as(select).bind(ids).fetch_all(&self.0.pool).await.map_err(sql::read_failed)?;
            Ok(leased.into_iter().filter(|(_, fence)| !dropped.contains(fence)).map(|(id, _)| id).collect())
        })
    }

    fn rows<'a>(&'a self, id: &'a str, page: Page) -> StoreFuture<'a, Option<Vec<Row>>> {
        let select = "SELECT seq, event, CASE WHEN $4 THEN record END FROM outboard_events
                      WHERE session = $1 AND seq > $2 ORDER BY seq LIMIT $3";
        Box::pin(async move {
            let rows = sqlx::query_as(select)
                .bind(id)
                .bind(sql::integer(page.after))
                .bind(sql::integer(page.limit))
                .bind(page.records)
                .fetch_all(&self.0.pool)
                .await
                .map_err(sql::read_failed)?;
            let exists = !rows.is_empty() || self.session(id).await?.is_some();
            Ok(exists.then(|| rows.into_iter().map(sql::row).collect()))
        })
    }

    fn ledger<'a>(&'a self, filter: &'a LedgerFilter) -> StoreFuture<'a, Vec<LedgerEntry>> {
        Box::pin(async move {
            let (at, session, seq) = &filter.after;
            let select = sqlx::query_as(sql::SELECT_ENTRIES).bind(at).bind(session).bind(sql::integer(*seq));
            let found = select.bind(filter.before).bind(sql::integer(filter.limit)).fetch_all(&self.0.pool).await;
            found.map_err(sql::read_failed)?.into_iter().map(sql::entry).collect()
        })
    }

    fn delete<'a>(&'a self, id: &'a str) -> StoreFuture<'a, bool> {
        let delete = "DELETE FROM outboard_sessions WHERE id = $1 AND (leased_until < now() OR fence = ANY($2))";
        Box::pin(async move {
            let done = sqlx::query(delete).bind(id).bind(self.dropped(id)).execute(&self.0.pool).await;
            match done.map_err(sql::write_failed)?.rows_affected() {
                0 if self.session(id).await?.is_some() => Err(busy_error(id)),
                deleted => Ok(deleted > 0),
            }
        })
    }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Postgres").field(&self.0.pool.connect_options().get_host()).finish()
    }
}

#[derive(Debug)]
struct Held {
    store: Postgres,
    id: String,
    fence: i64,
}

impl Held {
    /// Stops the renewals, and says whether they were still going.
    fn let_go(&self) -> bool {
        self.store.leases().get_mut(&self.fence).is_some_and(|lease| !std::mem::replace(&mut lease.dropped, true))
    }

    async fn refusal(&self) -> Error {
        let held = sqlx::query("SELECT FROM outboard_sessions WHERE id = $1 AND fence = $2");
        match held.bind(&self.id).bind(self.fence).fetch_optional(&self.store.0.pool).await {
            Ok(Some(_)) => log::out_of_order(&self.id),
            Ok(None) => {
                let message = format!("the lease on session {:?} ran out, and another process took it over", self.id);
                Error::new(ErrorKind::Busy, message)
            }
            Err(error) => sql::write_failed(error),
        }
    }
}

impl Lease for Held {
    fn append(&mut self, batch: Batch) -> StoreFuture<'_, ()> {
        let append = concat!(
            "
            WITH session AS (
                UPDATE outboard_sessions
                SET last_seq = last_seq + cardinality($8::text[]), ledger_seq = last_seq + cardinality($8::text[]),
                    updated = $4, leased_until = now() + $5,
                    summary = coalesce($6, summary), finished = coalesce($7, finished)
                WHERE id = $1 AND fence = $2 AND last_seq = $3
                RETURNING id
            ), events AS (
                INSERT INTO outboard_events (session, seq, event, record)
                SELECT session.id, $3 + place, event, record
                FROM session, unnest($8::text[], $9::text[]) WITH ORDINALITY AS batch (event, record, place)
            ), ledger AS (",
            put_entries!("$10", "EXISTS (SELECT FROM session)"),
            ") SELECT FROM session"
        );
        Box::pin(async move {
            let (summary, finished) = sql::summary(&batch);
            let (events, records): (Vec<_>, Vec<_>) = batch.rows.into_iter().map(|row| (row.event, row.record)).unzip();
            let stored = sqlx::query(append)
                .bind(&self.id)
                .bind(self.fence)
                .bind(sql::integer(batch.after))
                .bind(batch.at.as_microsecond())
                .bind(self.store.0.lease)
                .bind(summary)
                .bind(finished)
                .bind(events)
                .bind(records)
                .bind(sql::entries(&batch.entries, Some(batch.at)))
                .fetch_optional(&self.store.0.pool)
                .await;
            if stored.map_err(sql::write_failed)?.is_none() { Err(self.refusal().await) } else { Ok(()) }
        })
    }

    fn release(self: Box<Self>) -> BoxFuture<'static, ()> {
        self.let_go();
        let task = tokio::spawn(self.store.clone().release(self.id.clone(), self.fence));
        Box::pin(async { drop(task.await) })
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if self.let_go()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(self.store.clone().release(self.id.clone(), self.fence));
        }
    }
}

/// Creates the tables, or brings them to the newest format.
async fn migrate(connection: &mut PgConnection, name: &str) -> Result<()> {
    let Some(mut migrating) = TABLES.migrate_postgres(connection, name).await? else { return Ok(()) };
    if migrating.from == backfill::FORMAT {
        fill_ledger(&mut migrating.transaction).await.map_err(|error| TABLES.failed(name, error))?;
    }
    migrating.transaction.commit().await.map_err(|error| TABLES.failed(name, error))
}

async fn fill_ledger(connection: &mut PgConnection) -> sqlx::Result<()> {
    let mut backfill = Backfill::default();
    loop {
        let (session, seq) = backfill.last.clone();
        let page = sqlx::query_as(backfill::NEXT_PAGE).bind(session).bind(seq).fetch(&mut *connection);
        let Some(entries) = backfill.read_page(page).await? else { return Ok(()) };
        sqlx::query(put_entries!("$1", "true")).bind(sql::entries(&entries, None)).execute(&mut *connection).await?;
    }
}

/// Extends every lease of this process, for as long as the store is in use.
async fn renew(store: Weak<Shared>, period: Duration) {
    let update = "UPDATE outboard_sessions SET leased_until = now() + $1 WHERE id = ANY($2) AND fence = ANY($3)";
    loop {
        tokio::time::sleep(period).await;
        let Some(store) = store.upgrade().map(Postgres) else { return };
        let live = |(fence, lease): (&i64, &Leased)| (!lease.dropped).then(|| (lease.id.clone(), *fence));
        let (ids, fences): (Vec<_>, Vec<_>) = store.leases().iter().filter_map(live).unzip();
        if ids.is_empty() {
            continue;
        }
        if let Err(error) =
            sqlx::query(update).bind(store.0.lease).bind(ids).bind(fences).execute(&store.0.renewals).await
        {
            tracing::warn!("cannot renew the leases on running sessions: {error}");
        }
    }
}
