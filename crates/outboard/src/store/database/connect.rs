//! Connects to PostgreSQL, and refuses at the start a database on which something would fail later.

use std::io;
use std::time::Duration;

use futures_util::future::try_join;
use sqlx::Connection;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgPool, PgPoolOptions};

use super::{has_code, url};
use crate::error::{Error, ErrorKind, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TRUSTED_IDLE_TIME: Duration = Duration::from_secs(1);
/// `duplicate_prepared_statement` and `invalid_sql_statement_name`.
const STATEMENTS_MIXED_UP: [&str; 2] = ["42P05", "26000"];

/// A database that has been reached and checked.
pub struct Connected {
    /// What every pool and listener must connect with.
    pub options: PgConnectOptions,
    /// The first connection.
    pub connection: PgConnection,
    /// "PostgreSQL at HOST:PORT", for messages. The URL may hold a password.
    pub name: String,
    /// A pooler in transaction mode is in between, so `LISTEN` would hear nothing.
    pub pools_transactions: bool,
}

/// Connects to a `postgres://` URL, verifying what it and libpq's environment variables ask for.
pub async fn connect(url: &str) -> Result<Connected> {
    let options = url::options(url, &|name| std::env::var(name).ok(), std::env::home_dir())?;
    let name = format!("PostgreSQL at {}:{}", options.get_host(), options.get_port());
    let refused = |reason: &str| Error::new(ErrorKind::Store, format!("cannot open the store on {name}{reason}"));

    let probed = tokio::time::timeout(CONNECT_TIMEOUT, probe(&options)).await;
    match probed.unwrap_or_else(|_| Err(sqlx::Error::Io(io::ErrorKind::TimedOut.into()))) {
        // SQL_ASCII converts nothing, so it keeps UTF-8 as it came.
        Ok((connection, encoding, pools_transactions)) if matches!(&*encoding, "UTF8" | "SQL_ASCII") => {
            Ok(Connected { options, connection, name, pools_transactions })
        }
        Ok((_, encoding, _)) => Err(refused(&format!(
            ": the database's encoding is {encoding}, which cannot hold all text: use one made with ENCODING 'UTF8'"
        ))),
        Err(error) if has_code(&error, &STATEMENTS_MIXED_UP) => Err(refused(
            ": a pooler in transaction mode mixes up its clients' prepared statements: use session mode, or connect \
             directly",
        )),
        Err(error) => Err(refused("").caused_by(error)),
    }
}

/// A pool that tests a connection before use only if it has been idle, since each test is a round trip.
pub fn pool(size: u32, options: PgConnectOptions) -> PgPool {
    let pool = PgPoolOptions::new().max_connections(size).test_before_acquire(false);
    let pool = pool.before_acquire(|connection, about| {
        Box::pin(async move { Ok(about.idle_for < TRUSTED_IDLE_TIME || connection.ping().await.is_ok()) })
    });
    pool.connect_lazy_with(options)
}

/// Gives a connection, the database's encoding, and whether two connections were served by one server process.
///
/// A pooler hands out the server connection that was last given back, so the second query follows the first.
async fn probe(options: &PgConnectOptions) -> sqlx::Result<(PgConnection, String, bool)> {
    let select = || sqlx::query_as::<_, (i32, String)>("SELECT pg_backend_pid(), current_setting('server_encoding')");
    let (mut first, mut second) =
        try_join(PgConnection::connect_with(options), PgConnection::connect_with(options)).await?;
    let (process, encoding) = select().fetch_one(&mut first).await?;
    let (other_process, _) = select().fetch_one(&mut second).await?;
    second.close().await?;
    Ok((first, encoding, process == other_process))
}
