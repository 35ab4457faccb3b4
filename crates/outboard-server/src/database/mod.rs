//! The server's own tables, beside the library's in the same database.
//!
//! Each write is one statement, so a replica that freezes holds no lock. Text that a client chose is stored as JSON
//! or as a digest, because PostgreSQL refuses a NUL.

mod agents;
mod bindings;
mod files;
mod inbox;
mod keys;
mod records;
mod totals;

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use outboard::database::{self, Connected, Migrating, Tables};
use sqlx::postgres::PgPool;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePool, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{Connection, Executor};

pub(crate) use self::bindings::Binding;
pub(crate) use self::files::StoredFile;
pub(crate) use self::inbox::{Command, Job, Receipt, Sender, message_key, place_of_key};
pub(crate) use self::keys::KeyRow;
pub(crate) use self::totals::TotalsRow;
use crate::error::Error;

const POSTGRES_CONNECTIONS: u32 = 4;
const SQLITE_BUSY_TIMEOUT: Duration = Duration::from_secs(30);

const NAME: &str = "the server's tables";
const TABLES: Tables = Tables {
    history: "outboard_server_migrations",
    format: ("outboard_server", "format"),
    scripts: &[
        ("server", include_str!("migrations/1_server.sql")),
        ("conversations", include_str!("migrations/2_conversations.sql")),
    ],
};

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
        match place.to_str().filter(|place| place.contains("://")) {
            Some(url) => Database::open_postgres(url).await,
            None => Database::open_sqlite(Path::new(place), SqliteSynchronous::Full).await,
        }
    }

    /// The same for [`outboard::Store::open_unsynced`].
    pub(crate) async fn open_unsynced(path: &Path) -> Result<Database, Error> {
        Database::open_sqlite(path, SqliteSynchronous::Off).await
    }

    async fn open_sqlite(path: &Path, synchronous: SqliteSynchronous) -> Result<Database, Error> {
        let options =
            SqliteConnectOptions::new().filename(path).busy_timeout(SQLITE_BUSY_TIMEOUT).synchronous(synchronous);
        // SQLite has one writer, and a queue for one connection is fairer than its busy handler.
        let pool = SqlitePoolOptions::new().max_connections(1).test_before_acquire(false).connect_lazy_with(options);
        let mut connection = pool.acquire().await.map_err(cannot_open)?;
        if let Some(migrating) = TABLES.migrate_sqlite(&mut connection, NAME).await? {
            migrating.transaction.commit().await.map_err(cannot_open)?;
        }
        Ok(Database::Sqlite(pool))
    }

    async fn open_postgres(url: &str) -> Result<Database, Error> {
        let Connected { options, mut connection, name, pools_transactions } = database::connect(url).await?;
        if pools_transactions {
            return Err(Error::new(format!(
                "{name} is a pooler in transaction mode, through which replicas cannot hear each other: use session \
                 mode, or connect directly"
            )));
        }
        if let Some(Migrating { mut transaction, .. }) = TABLES.migrate_postgres(&mut connection, NAME).await? {
            let name_channel = sqlx::query("UPDATE outboard_server SET channel = $1 WHERE channel = ''");
            let channel = format!("outboard_{}", crate::token::random_token());
            name_channel.bind(channel).execute(&mut *transaction).await.map_err(cannot_open)?;
            transaction.commit().await.map_err(cannot_open)?;
        }
        let select = sqlx::query_scalar("SELECT channel FROM outboard_server");
        let channel = select.fetch_one(&mut connection).await.map_err(cannot_open)?;
        connection.close().await.map_err(cannot_open)?;
        let pool = database::pool(POSTGRES_CONNECTIONS, options);
        Ok(Database::Postgres { pool, channel })
    }

    pub(crate) async fn ping(&self) -> sqlx::Result<()> {
        on_pool!(self, |pool| pool.execute("SELECT 1").await.map(drop))
    }
}

fn cannot_open(error: sqlx::Error) -> Error {
    Error::new(format!("cannot open {NAME}: {error}"))
}

/// Identifies a request without keeping what it holds.
pub(crate) fn digest_of(value: &impl serde::Serialize) -> String {
    digest(&to_json(value))
}

pub(crate) fn digest(text: &str) -> String {
    format!("{:x}", <sha2::Sha256 as sha2::Digest>::digest(text))
}

pub(crate) fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("plain data with string keys serializes")
}

pub(crate) fn from_json<T: serde::de::DeserializeOwned>(json: &str) -> sqlx::Result<T> {
    serde_json::from_str(json).map_err(|error| sqlx::Error::Decode(error.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_tables_are_made_once_with_a_history_of_their_own() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("sessions.db");
        outboard::Store::open(&path).await.unwrap();
        let open = |path: std::path::PathBuf| tokio::spawn(async move { Database::open(path.as_os_str()).await });
        let (first, second) = tokio::try_join!(open(path.clone()), open(path)).unwrap();
        second.unwrap();

        let scripts = "SELECT (SELECT count(*) FROM outboard_migrations), count(*) FROM outboard_server_migrations";
        let counts: (i64, i64) =
            on_pool!(&first.unwrap(), |pool| sqlx::query_as(scripts).fetch_one(pool).await.unwrap());
        assert_eq!(counts, (2, 2));
    }
}
