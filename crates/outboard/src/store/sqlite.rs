//! A store in one SQLite file, which several processes may share.
//!
//! A lock file gives each session one writer. Appends that arrive together share a transaction, so many sessions
//! pay for one sync to disk.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, fs, io, mem};

use sqlx::sqlite::{SqliteConnectOptions, SqliteConnection, SqliteSynchronous};
use sqlx::{AssertSqlSafe, Connection, QueryBuilder};
use tokio::sync::oneshot;

use super::{
    backend::{Backend, Lease, StoreFuture, busy_error},
    backfill::{self, Backfill},
    database::{self, Tables},
    index,
    ledger::{LedgerEntry, LedgerFilter},
    listing::Listing,
    lock_file::{self, LockFile},
    log::{self, Batch, Page, Row},
    query::SessionFilter,
    session::{SessionUpdate, StoredSession},
    sql, unmigrated,
};
use crate::error::{Error, ErrorKind, Result};

/// Marks the file as ours, in its header.
const APPLICATION_ID: i64 = i32::from_be_bytes(*b"Outb") as i64;
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
/// Another process's migration takes as long as its store is large. This is the most that SQLite can be told to wait.
const MIGRATION_TIMEOUT: Duration = Duration::from_millis(i32::MAX as u64);
/// Each statement is a trip to the connection's thread, and each length of one is prepared once and then cached.
const ROWS_PER_STATEMENT: usize = 32;
const SQLITE_NOTADB: &str = "26";

const TABLES: Tables = Tables {
    history: "outboard_migrations",
    format: ("pragma_user_version", "user_version"),
    scripts: &[
        ("sessions", include_str!("migrations/sqlite/1_sessions.sql")),
        ("ledger", include_str!("migrations/sqlite/2_ledger.sql")),
    ],
};

/// Adds or replaces the rows that [`sql::entries`] gives.
const PUT_ENTRIES: &str = "
    INSERT INTO outboard_ledger (at, session, seq, agent, kind, provider, model, tool, usd, partial, usage, cost,
                                 tenant, payer, end_user, late)
    SELECT value ->> 'at', value ->> 'session', value ->> 'seq', value ->> 'agent', value ->> 'kind',
           value ->> 'provider', value ->> 'model', value ->> 'tool', value ->> 'usd', value ->> 'partial',
           value ->> 'usage', value ->> 'cost', value ->> 'tenant', value ->> 'payer', value ->> 'end_user',
           value ->> 'late'
    FROM json_each(?1) WHERE true
    ON CONFLICT (at, session, seq) DO UPDATE
    SET usd = excluded.usd, partial = excluded.partial, usage = excluded.usage, cost = excluded.cost,
        late = excluded.late";

/// The search for the entry's text only saves parsing the metadata of sessions that cannot match.
const HAS_METADATA: &str = "instr(metadata, substr($?, 2, length($?) - 2))
    AND NOT EXISTS (SELECT key, value FROM json_each($?) EXCEPT SELECT key, value FROM json_each(metadata))";

#[derive(Clone)]
pub(super) struct Sqlite(Arc<Shared>);

struct Shared {
    path: PathBuf,
    connection: tokio::sync::Mutex<SqliteConnection>,
    waiting: Mutex<Vec<Append>>,
    /// The start of a statement that gives [`sql::SessionColumns`].
    select_sessions: String,
}

struct Append {
    session: String,
    batch: Batch,
    /// Keeps the session locked until this is stored, even if its writer is dropped first.
    lock: Arc<LockFile>,
    outcome: oneshot::Sender<Result<()>>,
}

impl Sqlite {
    pub(super) async fn open(given: &Path, is_synced: bool) -> Result<Arc<dyn Backend>> {
        let name = format!("the store at {}", given.display());
        let cannot_open = || Error::new(ErrorKind::Store, format!("cannot open {name}"));
        let foreign =
            || Error::new(ErrorKind::Store, format!("{} is not an Outboard store: use another path", given.display()));
        let failed = |error| match database::has_code(&error, &[SQLITE_NOTADB]) {
            true => foreign(),
            false => cannot_open().caused_by(error),
        };

        let path = create_file(given).map_err(|error| cannot_open().caused_by(error))?;
        let options = SqliteConnectOptions::new().filename(&path).busy_timeout(BUSY_TIMEOUT);
        let options = if is_synced { options } else { options.synchronous(SqliteSynchronous::Off) };
        let mut connection = SqliteConnection::connect_with(&options).await.map_err(failed)?;
        let header = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                      FROM pragma_application_id, pragma_user_version";
        let header: (i64, i64, i64) = sqlx::query_as(header).fetch_one(&mut connection).await.map_err(failed)?;
        let ((APPLICATION_ID, format, _) | (0, format @ 0, 0)) = header else { return Err(foreign()) };
        let mut migrated = Ok(());
        if format != TABLES.newest() {
            let options = options.busy_timeout(MIGRATION_TIMEOUT);
            let mut waiting = SqliteConnection::connect_with(&options).await.map_err(failed)?;
            migrated = migrate(&mut waiting, &name).await;
            waiting.close().await.map_err(failed)?;
        }
        let table = sql::sessions_table(migrated.is_ok());
        let select_sessions =
            format!("SELECT id, agent, metadata, created, updated, last_seq, summary, title, tenant FROM {table}");
        let shared = Shared { path, connection: connection.into(), waiting: Mutex::default(), select_sessions };
        let store = Sqlite(Arc::new(shared));
        unmigrated::store_or_reader(store, format, migrated)
    }

    async fn find(&self, connection: &mut SqliteConnection, id: &str) -> Result<Option<StoredSession>> {
        let select = AssertSqlSafe(format!("{} WHERE id = ?1", self.0.select_sessions));
        let found = sqlx::query_as(select).bind(id).fetch_optional(connection).await.map_err(sql::read_failed)?;
        found.map(sql::session).transpose()
    }

    async fn list(&self, listing: Listing) -> Result<Vec<StoredSession>> {
        let (select, texts) = listing.after(&self.0.select_sessions);
        let select = texts.into_iter().fold(sqlx::query_as(select).persistent(false), |select, text| select.bind(text));
        let found = select.fetch_all(&mut *self.0.connection.lock().await).await.map_err(sql::read_failed)?;
        found.into_iter().map(sql::session).collect()
    }

    async fn lock(&self, id: &str) -> Result<LockFile> {
        let try_lock = || self.in_locks(|folder| LockFile::try_new(folder, id));
        if let Some(lock) = try_lock()? {
            return Ok(lock);
        }
        // An append whose writer was dropped may still hold it.
        self.clone().commit_waiting().await;
        try_lock()?.ok_or_else(|| busy_error(id))
    }

    fn in_locks<T>(&self, act: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
        let mut folder = self.0.path.clone().into_os_string();
        folder.push("-locks");
        act(Path::new(&folder)).map_err(|error| {
            Error::new(ErrorKind::Store, format!("cannot lock a session in {}", folder.display())).caused_by(error)
        })
    }

    /// Stores every waiting append, in a task of its own so that no caller's cancellation affects the others.
    async fn commit_waiting(self) {
        let task = tokio::spawn(async move {
            let mut connection = self.0.connection.lock().await;
            let appends = mem::take(&mut *self.0.waiting.lock().unwrap_or_else(PoisonError::into_inner));
            if appends.is_empty() {
                return;
            }
            let stored = commit(&mut connection, &appends).await.map_err(sql::write_failed);
            for (index, Append { session, lock, outcome, .. }) in appends.into_iter().enumerate() {
                drop(lock);
                let _ = outcome.send(match &stored {
                    Ok(continued) if continued[index] => Ok(()),
                    Ok(_) => Err(log::out_of_order(&session)),
                    Err(error) => Err(error.clone()),
                });
            }
        });
        let _ = task.await;
    }
}

impl Backend for Sqlite {
    fn create(&self, session: StoredSession) -> StoreFuture<'_, StoredSession> {
        Box::pin(async move {
            let mut connection = self.0.connection.lock().await;
            if let Some(existing) = self.find(&mut connection, &session.id).await? {
                return Ok(existing);
            }
            let insert = "INSERT INTO outboard_sessions (id, agent, metadata, created, updated, tenant)
                          VALUES (?1, ?2, ?3, ?4, ?4, ?5) ON CONFLICT DO NOTHING";
            let inserted = sqlx::query(insert)
                .bind(&session.id)
                .bind(&session.agent)
                .bind(sql::json(&session.metadata))
                .bind(session.created.as_microsecond())
                .bind(&session.tenant)
                .execute(&mut *connection)
                .await
                .map_err(sql::write_failed)?;
            // Another process may have been first.
            let other =
                if inserted.rows_affected() == 0 { self.find(&mut connection, &session.id).await? } else { None };
            Ok(other.unwrap_or(session))
        })
    }

    fn lease(&self, session: StoredSession) -> StoreFuture<'_, (StoredSession, Box<dyn Lease>)> {
        Box::pin(async move {
            let lock = Arc::new(self.lock(&session.id).await?);
            let lease: Box<dyn Lease> = Box::new(Held { store: self.clone(), id: session.id.clone(), lock });
            Ok((self.create(session).await?, lease))
        })
    }

    fn update<'a>(&'a self, id: &'a str, update: SessionUpdate) -> StoreFuture<'a, bool> {
        let set = "UPDATE outboard_sessions SET metadata = coalesce(?2, metadata), title = coalesce(?3, title),
                       indexed_seq = CASE WHEN ?3 IS NULL THEN indexed_seq ELSE -1 END
                   WHERE id = ?1";
        Box::pin(async move {
            let set = sqlx::query(set).bind(id).bind(update.metadata.as_ref().map(sql::json)).bind(update.title);
            let done = set.execute(&mut *self.0.connection.lock().await).await.map_err(sql::write_failed)?;
            Ok(done.rows_affected() > 0)
        })
    }

    fn session<'a>(&'a self, id: &'a str) -> StoreFuture<'a, Option<StoredSession>> {
        Box::pin(async move { self.find(&mut *self.0.connection.lock().await, id).await })
    }

    fn sessions<'a>(&'a self, filter: &'a SessionFilter) -> StoreFuture<'a, Vec<StoredSession>> {
        Box::pin(self.list(Listing::new(filter, HAS_METADATA)))
    }

    fn search<'a>(&'a self, filter: &'a SessionFilter, text: &'a str) -> StoreFuture<'a, Vec<StoredSession>> {
        Box::pin(async move {
            self.update_index().await?;
            self.list(Listing::new(filter, HAS_METADATA).and(index::SQLITE_HAS_WORDS, index::fts5_query(text))).await
        })
    }

    fn update_index(&self) -> StoreFuture<'_, ()> {
        Box::pin(async {
            // The connection is given up after each page, so that turns go on meanwhile.
            let mut after = Some(String::new());
            while let Some(id) = after {
                after = index::or_read_only(index::update_sqlite(&mut *self.0.connection.lock().await, id).await)?;
            }
            Ok(())
        })
    }

    fn busy<'a>(&'a self, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<String>> {
        let held = |id: &&str| self.in_locks(|folder| Ok(LockFile::is_held(folder, id)?.then(|| id.to_string())));
        Box::pin(async move { ids.iter().map(held).filter_map(Result::transpose).collect() })
    }

    fn rows<'a>(&'a self, id: &'a str, page: Page) -> StoreFuture<'a, Option<Vec<Row>>> {
        let select = "SELECT seq, event, CASE WHEN ?4 THEN record END FROM outboard_events
                      WHERE session = ?1 AND seq > ?2 ORDER BY seq LIMIT ?3";
        Box::pin(async move {
            let mut connection = self.0.connection.lock().await;
            let rows = sqlx::query_as(select)
                .bind(id)
                .bind(sql::integer(page.after))
                .bind(sql::integer(page.limit))
                .bind(page.records)
                .fetch_all(&mut *connection)
                .await
                .map_err(sql::read_failed)?;
            let exists = !rows.is_empty() || self.find(&mut connection, id).await?.is_some();
            Ok(exists.then(|| rows.into_iter().map(sql::row).collect()))
        })
    }

    fn ledger<'a>(&'a self, filter: &'a LedgerFilter) -> StoreFuture<'a, Vec<LedgerEntry>> {
        Box::pin(async move {
            let (at, session, seq) = &filter.after;
            let select = sqlx::query_as(sql::SELECT_ENTRIES).bind(at).bind(session).bind(sql::integer(*seq));
            let found = select
                .bind(filter.before)
                .bind(sql::integer(filter.limit))
                .fetch_all(&mut *self.0.connection.lock().await)
                .await;
            found.map_err(sql::read_failed)?.into_iter().map(sql::entry).collect()
        })
    }

    fn delete<'a>(&'a self, id: &'a str) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let _lock = self.lock(id).await?;
            let delete = sqlx::query("DELETE FROM outboard_sessions WHERE id = ?1").bind(id);
            let done = delete.execute(&mut *self.0.connection.lock().await).await.map_err(sql::write_failed)?;
            Ok(done.rows_affected() > 0)
        })
    }
}

impl fmt::Debug for Sqlite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sqlite").field(&self.0.path).finish()
    }
}

#[derive(Debug)]
struct Held {
    store: Sqlite,
    id: String,
    lock: Arc<LockFile>,
}

impl Lease for Held {
    fn append(&mut self, batch: Batch) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            let (outcome, stored) = oneshot::channel();
            let append = Append { session: self.id.clone(), batch, lock: self.lock.clone(), outcome };
            self.store.0.waiting.lock().unwrap_or_else(PoisonError::into_inner).push(append);
            tokio::spawn(self.store.clone().commit_waiting());
            stored.await.unwrap_or_else(|_| Err(sql::write_failed(sqlx::Error::WorkerCrashed)))
        })
    }
}

/// Makes the file if it is missing, since SQLite would let everyone read it. Returns its one true path.
fn create_file(path: &Path) -> io::Result<PathBuf> {
    if !path.try_exists()? {
        path.parent().map_or(Ok(()), lock_file::create_private_folders)?;
        lock_file::private_file().create(true).open(path)?;
    }
    if path.is_dir() { Err(io::ErrorKind::IsADirectory.into()) } else { fs::canonicalize(path) }
}

/// Creates the tables, or brings them to the newest format.
async fn migrate(connection: &mut SqliteConnection, name: &str) -> Result<()> {
    let Some(mut migrating) = TABLES.migrate_sqlite(connection, name).await? else { return Ok(()) };
    if migrating.from == backfill::FORMAT {
        fill_ledger(&mut migrating.transaction).await.map_err(|error| TABLES.failed(name, error))?;
    }
    migrating.transaction.commit().await.map_err(|error| TABLES.failed(name, error))
}

async fn fill_ledger(connection: &mut SqliteConnection) -> sqlx::Result<()> {
    let mut backfill = Backfill::default();
    loop {
        let (session, seq) = backfill.last.clone();
        let page = sqlx::query_as(backfill::NEXT_PAGE).bind(session).bind(seq).fetch(&mut *connection);
        let Some(entries) = backfill.read_page(page).await? else { return Ok(()) };
        sqlx::query(PUT_ENTRIES).bind(sql::entries(&entries, None)).execute(&mut *connection).await?;
    }
}

/// Stores the appends that continue their logs, and says of each whether it did.
async fn commit(connection: &mut SqliteConnection, appends: &[Append]) -> sqlx::Result<Vec<bool>> {
    let update = "UPDATE outboard_sessions
                  SET last_seq = last_seq + ?3, ledger_seq = last_seq + ?3, updated = ?4,
                      summary = coalesce(?5, summary), finished = coalesce(?6, finished)
                  WHERE id = ?1 AND last_seq = ?2";
    let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
    let mut continued = Vec::with_capacity(appends.len());
    for Append { session, batch, .. } in appends {
        let (summary, finished) = sql::summary(batch);
        let updated = sqlx::query(update)
            .bind(session)
            .bind(sql::integer(batch.after))
            .bind(sql::integer(batch.rows.len()))
            .bind(batch.at.as_microsecond())
            .bind(summary)
            .bind(finished)
            .execute(&mut *transaction)
            .await?;
        continued.push(updated.rows_affected() > 0);
        if updated.rows_affected() == 0 {
            continue;
        }
        for rows in batch.rows.chunks(ROWS_PER_STATEMENT) {
            let mut insert = QueryBuilder::new("INSERT INTO outboard_events (session, seq, event, record) ");
            insert.push_values(rows, |mut values, row| {
                values.push_bind(session).push_bind(sql::integer(row.seq)).push_bind(&row.event).push_bind(&row.record);
            });
            insert.build().execute(&mut *transaction).await?;
        }
        if !batch.entries.is_empty() {
            sqlx::query(PUT_ENTRIES)
                .bind(sql::entries(&batch.entries, Some(batch.at)))
                .execute(&mut *transaction)
                .await?;
        }
    }
    transaction.commit().await?;
    Ok(continued)
}
