//! Brings a set of tables to the newest format, with sqlx's migrator.
//!
//! The scripts, and whatever the caller adds to them, share one transaction under one lock. So a migration that is
//! killed leaves the old format whole, and of several processes one migrates while the others wait.

use std::error::Error as _;

use sqlx::migrate::{Migrate, MigrateError, Migration, MigrationType, Migrator};
use sqlx::{AssertSqlSafe, Connection, Database, Executor, SqlSafeStr, Transaction};

use super::has_code;
use crate::error::{Error, ErrorKind, Result};

/// Tables that change their format together.
#[derive(Debug)]
pub struct Tables {
    /// The table in which the migrator notes the scripts that it has run.
    pub history: &'static str,
    /// The table and column that hold the format. Every release looks there, and refuses a number above its own.
    pub format: (&'static str, &'static str),
    /// The name and SQL of each script. The first sets format 1, the second format 2, and so on.
    pub scripts: &'static [(&'static str, &'static str)],
}

/// A migration whose scripts have run. It is undone unless its transaction is committed.
pub struct Migrating<'c, DB: Database> {
    /// The format before it, or 0 if there were no tables.
    pub from: i64,
    /// Where the caller adds what SQL alone cannot.
    pub transaction: Transaction<'c, DB>,
}

impl Tables {
    pub(crate) fn newest(&self) -> i64 {
        self.scripts.len() as i64
    }

    /// The error of a migration that failed. `name` is that of the tables, such as "the store at sessions.db".
    pub fn failed(&self, name: &str, error: sqlx::Error) -> Error {
        Error::new(ErrorKind::Store, format!("cannot bring {name} to format {}", self.newest())).caused_by(error)
    }

    fn is_current(&self, found: i64, name: &str) -> Result<bool> {
        let newest = self.newest();
        if found <= newest {
            return Ok(found == newest);
        }
        let message =
            format!("found format {found} in {name}, and this release reads format {newest}: upgrade Outboard");
        Err(Error::new(ErrorKind::Store, message))
    }

    fn select_format(&self) -> AssertSqlSafe<String> {
        AssertSqlSafe(format!("SELECT {} FROM {}", self.format.1, self.format.0))
    }

    async fn run_scripts(&self, connection: &mut impl Migrate, from: i64) -> sqlx::Result<()> {
        let scripts = self.scripts.iter().zip(1..).map(|(&(name, sql), version)| {
            Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
        });
        let mut migrator = Migrator::with_migrations(scripts.collect());
        // The migrator's own lock belongs to the connection, and would be given up before the commit.
        migrator.set_locking(false).dangerous_set_table_name(self.history);
        let unwrapped = |error| match error {
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => error,
            error => error.into(),
        };
        // Release 0.1 kept no history, so the scripts up to `from` are first noted as run. These are `skip` and `run`,
        // in the form whose future is `Send`.
        migrator.run_direct(Some(from), connection, true).await.map_err(unwrapped)?;
        migrator.run_direct(None, connection, false).await.map_err(unwrapped)
    }

    /// Fails if the migrator passed a script over, as it does when an old backup is restored beside a newer history.
    fn check_reached(&self, found: i64, name: &str) -> Result<()> {
        if found == self.newest() {
            return Ok(());
        }
        let message = format!(
            "found format {found} in {name}, and a later one in the table {}: restore a backup into an empty database",
            self.history
        );
        Err(Error::new(ErrorKind::Store, message))
    }
}

#[cfg(feature = "sqlite")]
impl Tables {
    /// Begins a migration, unless the tables have the newest format. Fails, and changes nothing, on a higher one.
    pub async fn migrate_sqlite<'c>(
        &self,
        connection: &'c mut sqlx::SqliteConnection,
        name: &str,
    ) -> Result<Option<Migrating<'c, sqlx::Sqlite>>> {
        const SQLITE_BUSY: &str = "5";
        let failed = |error| self.failed(name, error);
        if self.is_current(self.sqlite_format(connection).await.map_err(failed)?, name)? {
            return Ok(None);
        }
        // When two processes switch to WAL at once, SQLite fails one of them without waiting for the busy timeout.
        while let Err(error) = connection.execute("PRAGMA journal_mode = WAL").await {
            if !has_code(&error, &[SQLITE_BUSY]) {
                return Err(failed(error));
            }
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
        let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await.map_err(failed)?;
        let from = self.sqlite_format(&mut transaction).await.map_err(failed)?;
        if self.is_current(from, name)? {
            return transaction.rollback().await.map(|()| None).map_err(failed);
        }
        self.run_scripts(&mut *transaction, from).await.map_err(failed)?;
        self.check_reached(self.sqlite_format(&mut transaction).await.map_err(failed)?, name)?;
        Ok(Some(Migrating { from, transaction }))
    }

    async fn sqlite_format(&self, connection: &mut sqlx::SqliteConnection) -> sqlx::Result<i64> {
        let exists = sqlx::query_scalar("SELECT EXISTS (SELECT 1 FROM pragma_table_info(?1))").bind(self.format.0);
        match exists.fetch_one(&mut *connection).await? {
            true => sqlx::query_scalar(self.select_format()).fetch_one(connection).await,
            false => Ok(0),
        }
    }
}

#[cfg(feature = "postgres")]
impl Tables {
    /// Begins a migration, unless the tables have the newest format. Fails, and changes nothing, on a higher one.
    pub async fn migrate_postgres<'c>(
        &self,
        connection: &'c mut sqlx::PgConnection,
        name: &str,
    ) -> Result<Option<Migrating<'c, sqlx::Postgres>>> {
        let failed = |error| self.failed(name, error);
        if self.is_current(self.postgres_format(connection).await.map_err(failed)?, name)? {
            return Ok(None);
        }
        // At a stricter level, a process that waited for the lock would not see what the one before it did.
        let mut transaction = connection.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await.map_err(failed)?;
        transaction.execute("SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0").await.map_err(failed)?;
        let lock = sqlx::query("SELECT pg_advisory_xact_lock(hashtext($1))").bind(self.format.0);
        lock.execute(&mut *transaction).await.map_err(failed)?;
        let from = self.postgres_format(&mut transaction).await.map_err(failed)?;
        if self.is_current(from, name)? {
            return transaction.rollback().await.map(|()| None).map_err(failed);
        }
        // New tables go beside the old ones, which need not be in the first schema of the search path.
        let beside = "SELECT set_config('search_path', relnamespace::regnamespace::text, true)
                      FROM pg_class WHERE oid = to_regclass($1)";
        sqlx::query(beside).bind(self.format.0).execute(&mut *transaction).await.map_err(failed)?;
        self.run_scripts(&mut *transaction, from).await.map_err(failed)?;
        self.check_reached(self.postgres_format(&mut transaction).await.map_err(failed)?, name)?;
        Ok(Some(Migrating { from, transaction }))
    }

    pub(crate) async fn postgres_format(&self, connection: &mut sqlx::PgConnection) -> sqlx::Result<i64> {
        let exists = "SELECT EXISTS (SELECT FROM pg_tables
                                     WHERE tablename = $1 AND schemaname = ANY(current_schemas(false)))";
        match sqlx::query_scalar(exists).bind(self.format.0).fetch_one(&mut *connection).await? {
            true => sqlx::query_scalar(self.select_format()).fetch_one(connection).await,
            false => Ok(0),
        }
    }
}

/// SQLite's `SQLITE_READONLY` and its `_DIRECTORY`; PostgreSQL's `insufficient_privilege` and
/// `read_only_sql_transaction`.
pub(crate) const DENIED: [&str; 4] = ["8", "1544", "42501", "25006"];

/// Whether a migration failed because the database may not be changed.
pub(crate) fn is_denied(error: &Error) -> bool {
    error.source().and_then(|source| source.downcast_ref()).is_some_and(|source| has_code(source, &DENIED))
}
