//! A store in one SQLite file, which several processes may share.
//!
//! A lock file gives each session one writer. Appends that arrive together share a transaction, so many sessions
//! pay for one sync to disk.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, fs, io, mem};

use futures_util::future::BoxFuture;
use sqlx::sqlite::{SqliteConnectOptions, SqliteConnection};
use sqlx::{AssertSqlSafe, Connection, Executor};
use tokio::sync::oneshot;

use super::backend::{self, Backend, Batch, Lease, Reply, Span};
use super::lock_file::{self, LockFile};
use super::{Row, SessionInfo, SessionQuery, sql};
use crate::{Error, ErrorKind, Result};

/// Marks the file as ours, in its header.
const APPLICATION_ID: i64 = i32::from_be_bytes(*b"Outb") as i64;
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const SQLITE_BUSY: &str = "5";
const SQLITE_NOTADB: &str = "26";

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS outboard_sessions (
        id       TEXT PRIMARY KEY,
        agent    TEXT NOT NULL,
        metadata TEXT NOT NULL,
        created  INTEGER NOT NULL,
        updated  INTEGER NOT NULL,
        last_seq INTEGER NOT NULL DEFAULT 0,
        finished INTEGER NOT NULL DEFAULT FALSE,
        summary  TEXT NOT NULL DEFAULT '{}'
    ) STRICT;
    CREATE INDEX IF NOT EXISTS outboard_sessions_by_time ON outboard_sessions (updated, id);
    CREATE TABLE IF NOT EXISTS outboard_events (
        session TEXT NOT NULL REFERENCES outboard_sessions ON DELETE CASCADE,
        seq     INTEGER NOT NULL,
        event   TEXT NOT NULL,
        record  TEXT,
        PRIMARY KEY (session, seq)
    ) STRICT;";

#[derive(Clone)]
pub(super) struct Sqlite(Arc<Shared>);

struct Shared {
    path: PathBuf,
    connection: tokio::sync::Mutex<SqliteConnection>,
    waiting: Mutex<Vec<Append>>,
}

struct Append {
    session: String,
    batch: Batch,
    /// Keeps the session locked until this is stored, even if its writer is dropped first.
    lock: Arc<LockFile>,
    outcome: oneshot::Sender<Result<()>>,
}

impl Sqlite {
    pub(super) async fn open(given: &Path) -> Result<Sqlite> {
        let name = format!("the store at {}", given.display());
        let cannot_open = || Error::new(ErrorKind::Store, format!("cannot open {name}"));
        let foreign =
            || Error::new(ErrorKind::Store, format!("{} is not an Outboard store: use another path", given.display()));
        let failed = |error| if has_code(&error, SQLITE_NOTADB) { foreign() } else { cannot_open().caused_by(error) };

        let path = create_file(given).map_err(|error| cannot_open().caused_by(error))?;
        let options = SqliteConnectOptions::new().filename(&path).busy_timeout(BUSY_TIMEOUT);
        let mut connection = SqliteConnection::connect_with(&options).await.map_err(failed)?;
        let header = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                      FROM pragma_application_id, pragma_user_version";
        match sqlx::query_as::<_, (i64, i64, i64)>(header).fetch_one(&mut connection).await.map_err(failed)? {
            (APPLICATION_ID, format, _) => sql::check_format(format, &name)?,
            (0, 0, 0) => create_tables(&mut connection).await.map_err(failed)?,
            _ => return Err(foreign()),
        }
        Ok(Sqlite(Arc::new(Shared { path, connection: connection.into(), waiting: Mutex::default() })))
    }

    async fn lock(&self, id: &str) -> Result<LockFile> {
        // An append whose writer was dropped may still hold the lock.
        self.clone().commit_waiting().await;
        self.in_locks(|folder| LockFile::try_new(folder, id))?.ok_or_else(|| backend::busy(id))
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
                    Ok(_) => Err(backend::out_of_order(&session)),
                    Err(error) => Err(error.clone()),
                });
            }
        });
        let _ = task.await;
    }
}

impl Backend for Sqlite {
    fn create(&self, session: SessionInfo) -> Reply<'_, SessionInfo> {
        Box::pin(async move {
            let mut connection = self.0.connection.lock().await;
            if let Some(existing) = find(&mut connection, &session.id).await? {
                return Ok(existing);
            }
            let insert = "INSERT INTO outboard_sessions (id, agent, metadata, created, updated)
                          VALUES (?1, ?2, ?3, ?4, ?4) ON CONFLICT DO NOTHING";
            sqlx::query(insert)
                .bind(&session.id)
                .bind(&session.agent)
                .bind(sql::json(&session.metadata))
                .bind(session.created.as_microsecond())
                .execute(&mut *connection)
                .await
                .map_err(sql::write_failed)?;
            Ok(find(&mut connection, &session.id).await?.unwrap_or(session))
        })
    }

    fn lease(&self, session: SessionInfo) -> Reply<'_, (SessionInfo, Box<dyn Lease>)> {
        Box::pin(async move {
            let lock = Arc::new(self.lock(&session.id).await?);
            let lease: Box<dyn Lease> = Box::new(Held { store: self.clone(), id: session.id.clone(), lock });
            Ok((self.create(session).await?, lease))
        })
    }

    fn info<'a>(&'a self, id: &'a str) -> Reply<'a, Option<SessionInfo>> {
        Box::pin(async move { find(&mut *self.0.connection.lock().await, id).await })
    }

    fn sessions<'a>(&'a self, query: &'a SessionQuery) -> Reply<'a, Vec<SessionInfo>> {
        let select = "
            SELECT id, agent, metadata, created, updated, last_seq, summary FROM outboard_sessions
            WHERE (updated, id) < (?1, ?2)
              AND (?3 IS NULL OR agent = ?3)
              AND NOT EXISTS (SELECT key, value FROM json_each(?4) EXCEPT SELECT key, value FROM json_each(metadata))
              AND (NOT ?5 OR (NOT finished AND last_seq > 0))
            ORDER BY updated DESC, id DESC LIMIT ?6";
        Box::pin(async move {
            let (updated, id) = sql::cursor(query);
            let found = sqlx::query_as(select)
                .bind(updated)
                .bind(id)
                .bind(&query.agent)
                .bind(sql::json(&query.metadata))
                .bind(query.unfinished)
                .bind(query.limit.map_or(i64::MAX, sql::integer))
                .fetch_all(&mut *self.0.connection.lock().await)
                .await
                .map_err(sql::read_failed)?;
            found.into_iter().map(sql::session).collect()
        })
    }

    fn busy<'a>(&'a self, ids: &'a [&'a str]) -> Reply<'a, Vec<String>> {
        let held = |id: &&str| self.in_locks(|folder| Ok(LockFile::is_held(folder, id)?.then(|| id.to_string())));
        Box::pin(async move { ids.iter().map(held).filter_map(Result::transpose).collect() })
    }

    fn rows<'a>(&'a self, id: &'a str, span: Span) -> Reply<'a, Option<Vec<Row>>> {
        let select = "SELECT seq, event, CASE WHEN ?4 THEN record END FROM outboard_events
                      WHERE session = ?1 AND seq > ?2 ORDER BY seq LIMIT ?3";
        Box::pin(async move {
            let mut connection = self.0.connection.lock().await;
            let rows = sqlx::query_as(select)
                .bind(id)
                .bind(sql::integer(span.after))
                .bind(sql::integer(span.limit))
                .bind(span.records)
                .fetch_all(&mut *connection)
                .await
                .map_err(sql::read_failed)?;
            let exists = !rows.is_empty() || find(&mut connection, id).await?.is_some();
            Ok(exists.then(|| rows.into_iter().map(sql::row).collect()))
        })
    }

    fn delete<'a>(&'a self, id: &'a str) -> Reply<'a, bool> {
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
    fn append(&self, batch: Batch) -> Reply<'_, ()> {
        Box::pin(async move {
            let (outcome, stored) = oneshot::channel();
            let append = Append { session: self.id.clone(), batch, lock: self.lock.clone(), outcome };
            self.store.0.waiting.lock().unwrap_or_else(PoisonError::into_inner).push(append);
            tokio::spawn(self.store.clone().commit_waiting());
            stored.await.unwrap_or_else(|_| Err(sql::write_failed(sqlx::Error::WorkerCrashed)))
        })
    }

    fn release(self: Box<Self>) -> BoxFuture<'static, ()> {
        Box::pin(std::future::ready(()))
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

async fn create_tables(connection: &mut SqliteConnection) -> sqlx::Result<()> {
    // When two processes switch to WAL at once, SQLite fails one of them without waiting for the busy timeout.
    let deadline = tokio::time::Instant::now() + BUSY_TIMEOUT;
    while let Err(error) = connection.execute("PRAGMA journal_mode = WAL").await {
        if !has_code(&error, SQLITE_BUSY) || tokio::time::Instant::now() > deadline {
            return Err(error);
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
    let script = format!("{SCHEMA} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {};", sql::FORMAT);
    transaction.execute(AssertSqlSafe(script)).await?;
    transaction.commit().await
}

/// Stores the appends that continue their logs, and says of each whether it did.
async fn commit(connection: &mut SqliteConnection, appends: &[Append]) -> sqlx::Result<Vec<bool>> {
    let update = "UPDATE outboard_sessions
                  SET last_seq = last_seq + ?3, updated = ?4,
                      summary = coalesce(?5, summary), finished = coalesce(?6, finished)
                  WHERE id = ?1 AND last_seq = coalesce(?2, last_seq)";
    let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
    let mut continued = Vec::with_capacity(appends.len());
    for Append { session, batch, .. } in appends {
        let (summary, finished) = sql::summary(batch);
        let updated = sqlx::query(update)
            .bind(session)
            .bind(batch.follows().map(sql::integer))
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
        for row in &batch.rows {
            sqlx::query("INSERT INTO outboard_events (session, seq, event, record) VALUES (?1, ?2, ?3, ?4)")
                .bind(session)
                .bind(sql::integer(row.seq))
                .bind(&row.event)
                .bind(&row.record)
                .execute(&mut *transaction)
                .await?;
        }
    }
    transaction.commit().await?;
    Ok(continued)
}

async fn find(connection: &mut SqliteConnection, id: &str) -> Result<Option<SessionInfo>> {
    let select = "SELECT id, agent, metadata, created, updated, last_seq, summary FROM outboard_sessions WHERE id = ?1";
    let found = sqlx::query_as(select).bind(id).fetch_optional(connection).await.map_err(sql::read_failed)?;
    found.map(sql::session).transpose()
}

fn has_code(error: &sqlx::Error, code: &str) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|found| found == code)
}
