//! Stores on either database, and SQL against them behind the binary's back.

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, SqliteConnection};

use crate::{replica, scene::Scene};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Database {
    Sqlite,
    Postgres,
}

/// Makes two tests of each function that takes a [`Database`].
macro_rules! on_each_database {
    ($($case:ident),+ $(,)?) => {$(
        mod $case {
            #[tokio::test]
            async fn sqlite() {
                super::$case($crate::databases::Database::Sqlite).await;
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn postgres() {
                super::$case($crate::databases::Database::Postgres).await;
            }
        }
    )+};
}
pub(crate) use on_each_database;

impl Database {
    /// The path or URL of a store that does not exist yet.
    pub(crate) async fn empty(self, scene: &Scene) -> String {
        match self {
            Database::Sqlite => scene.path("sessions.db").display().to_string(),
            Database::Postgres => empty_schema().await,
        }
    }
}

pub(crate) async fn empty_schema() -> String {
    replica::postgres().await.expect("OUTBOARD_TEST_POSTGRES gives a server's URL")
}

pub(crate) async fn execute(store: &str, script: &str) -> sqlx::Result<()> {
    match store.contains("://") {
        true => PgConnection::connect(store).await?.execute(AssertSqlSafe(script)).await.map(drop),
        false => {
            let mut connection = SqliteConnection::connect(store).await?;
            let done = connection.execute(AssertSqlSafe(script)).await;
            connection.close().await.and(done.map(drop))
        }
    }
}

pub(crate) async fn number(store: &str, select: &str) -> i64 {
    let select = AssertSqlSafe(select);
    match store.contains("://") {
        true => sqlx::query_scalar(select).fetch_one(&mut PgConnection::connect(store).await.unwrap()).await,
        false => sqlx::query_scalar(select).fetch_one(&mut SqliteConnection::connect(store).await.unwrap()).await,
    }
    .unwrap()
}
