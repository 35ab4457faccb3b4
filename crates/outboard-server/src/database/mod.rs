//! The server's own tables, beside the library's in the same database.
//!
//! Each write is one statement, so a replica that freezes holds no lock. Text that a client chose is stored as JSON
//! or as a digest, because PostgreSQL refuses a NUL.

mod agents;
mod files;
mod inbox;

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use sqlx::postgres::{PgPool, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePool, SqlitePoolOptions};
use sqlx::{AssertSqlSafe, Executor};

pub(crate) use self::files::StoredFile;
pub(crate) use self::inbox::{Command, Entry, Receipt};
use crate::Error;

const FORMAT: i64 = 1;
const POSTGRES_CONNECTIONS: u32 = 4;
const SQLITE_BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// SQLite takes these type names too.
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS outboard_server (format bigint PRIMARY KEY, channel text NOT NULL);
    CREATE TABLE IF NOT EXISTS outboard_agents (
        slug       text NOT NULL,
        version    bigint NOT NULL,
        definition text NOT NULL,
        PRIMARY KEY (slug, version)
    );
    CREATE TABLE IF NOT EXISTS outboard_served (
        session text PRIMARY KEY,
        agent   text NOT NULL,
        version bigint
    );
    CREATE TABLE IF NOT EXISTS outboard_inbox (
        session   text NOT NULL REFERENCES outboard_served ON DELETE CASCADE,
        place     bigint NOT NULL,
        key       text NOT NULL,
        digest    text NOT NULL,
        decision  boolean NOT NULL,
        seen      bigint NOT NULL,
        held      boolean NOT NULL DEFAULT false,
        cancelled boolean NOT NULL DEFAULT false,
        command   text,
        PRIMARY KEY (session, place),
        UNIQUE (session, key)
    );
    CREATE INDEX IF NOT EXISTS outboard_inbox_open ON outboard_inbox (session, place) WHERE command IS NOT NULL;
    CREATE TABLE IF NOT EXISTS outboard_files (
        session text NOT NULL REFERENCES outboard_served ON DELETE CASCADE,
        key     text NOT NULL,
        about   text NOT NULL,
        data    bytea NOT NULL,
        PRIMARY KEY (session, key)
    );";

#[derive(Clone)]
pub(crate) enum Database {
    Sqlite(SqlitePool),
    Postgres {
        pool: PgPool,
        /// Where replicas signal each other. `LISTEN` needs no privilege, so the name is random.
        channel: String,
    },
}

/// Runs one query on whichever kind of pool the database has.
macro_rules! on_pool {
    ($database:expr, |$pool:ident| $query:expr) => {
        match $database {
            $crate::database::Database::Sqlite($pool) => $query,
            $crate::database::Database::Postgres { pool: $pool, .. } => $query,
        }
    };
}
use on_pool;

impl Database {
    /// Opens a place that [`outboard::Store::open`] has already accepted.
    pub(crate) async fn open(place: &OsStr) -> Result<Database, Error> {
        let opened = match place.to_str().filter(|place| place.contains("://")) {
            Some(url) => Database::open_postgres(url).await,
            None => Database::open_sqlite(Path::new(place)).await,
        };
        match opened.map_err(|error| Error::new(format!("cannot open the server's tables: {error}")))? {
            (database, FORMAT) => Ok(database),
            (_, format) => Err(Error::new(format!(
                "the server's tables have format {format}, and this release reads format {FORMAT}: upgrade Outboard"
            ))),
        }
    }

    async fn open_sqlite(path: &Path) -> sqlx::Result<(Database, i64)> {
        let options = SqliteConnectOptions::new().filename(path).busy_timeout(SQLITE_BUSY_TIMEOUT);
        // SQLite has one writer, and a queue for one connection is fairer than its busy handler.
        let pool = SqlitePoolOptions::new().max_connections(1).test_before_acquire(false).connect_with(options).await?;
        let exists = "SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'outboard_server')";
        if !sqlx::query_scalar::<_, bool>(exists).fetch_one(&pool).await? {
            pool.execute(AssertSqlSafe(format!("BEGIN IMMEDIATE; {} COMMIT;", create_tables()))).await?;
        }
        let format = sqlx::query_scalar("SELECT format FROM outboard_server").fetch_one(&pool).await?;
        Ok((Database::Sqlite(pool), format))
    }

    async fn open_postgres(url: &str) -> sqlx::Result<(Database, i64)> {
        let pool = PgPoolOptions::new().max_connections(POSTGRES_CONNECTIONS).connect(url).await?;
        if !sqlx::query_scalar::<_, bool>("SELECT to_regclass('outboard_server') IS NOT NULL").fetch_one(&pool).await? {
            // Statements sent together share a transaction.
            let script = format!("SELECT pg_advisory_xact_lock(hashtext('outboard_server')); {}", create_tables());
            pool.execute(AssertSqlSafe(script)).await?;
        }
        let (format, channel) = sqlx::query_as("SELECT format, channel FROM outboard_server").fetch_one(&pool).await?;
        Ok((Database::Postgres { pool, channel }, format))
    }

    pub(crate) async fn ping(&self) -> sqlx::Result<()> {
        on_pool!(self, |pool| pool.execute("SELECT 1").await.map(drop))
    }
}

fn create_tables() -> String {
    let channel = format!("outboard_{}", crate::random_token());
    format!("{SCHEMA} INSERT INTO outboard_server VALUES ({FORMAT}, '{channel}') ON CONFLICT DO NOTHING;")
}

fn digest(text: &str) -> String {
    format!("{:x}", <sha2::Sha256 as sha2::Digest>::digest(text))
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("plain data with string keys serializes")
}

fn from_json<T: serde::de::DeserializeOwned>(json: &str) -> sqlx::Result<T> {
    serde_json::from_str(json).map_err(|error| sqlx::Error::Decode(error.into()))
}
