//! The index of sessions' words: FTS5 in SQLite, and GIN in PostgreSQL.
//!
//! A turn does not write to it. A session whose `indexed_seq` is not its `last_seq` is indexed anew before a search.

use std::collections::BTreeMap;

use futures_util::{TryStreamExt, stream::BoxStream};
use serde::Serialize;
use sqlx::AssertSqlSafe;

use super::{
    database, sql,
    words::{self, MESSAGE_EVENTS, Words},
};
use crate::error::Result;

/// The next page of sessions to index, after the id `$1`.
const STALE: &str = "SELECT id, title, last_seq FROM outboard_sessions WHERE indexed_seq <> last_seq AND id > $1
                     ORDER BY id LIMIT 100";

#[cfg(feature = "sqlite")]
pub(super) const SQLITE_HAS_WORDS: &str =
    "(SELECT number FROM outboard_search WHERE session = id) IN (SELECT rowid FROM outboard_words($?))";
#[cfg(feature = "postgres")]
pub(super) const POSTGRES_HAS_WORDS: &str = "(SELECT words @@ $?::tsquery FROM outboard_search WHERE session = id)";
/// The same condition in a form that starts from the words, and not from the sessions.
#[cfg(feature = "postgres")]
pub(super) const POSTGRES_HAS_RARE_WORDS: &str =
    "id = ANY(ARRAY(SELECT session FROM outboard_search WHERE words @@ $?::tsquery))";

/// A session with its words. If its title has changed by the time they are stored, it stays stale.
#[derive(Serialize)]
struct Indexed {
    id: String,
    title: String,
    seq: i64,
    words: String,
}

#[cfg(feature = "sqlite")]
pub(super) fn fts5_query(text: &str) -> String {
    let term = |term: words::Term| format!("\"{}\"{}", term.word, if term.is_prefix { "*" } else { "" });
    Vec::from_iter(words::terms(text).into_iter().map(term)).join(" ")
}

#[cfg(feature = "postgres")]
pub(super) fn tsquery(text: &str) -> String {
    let term = |term: words::Term| format!("'{}'{}", term.word, if term.is_prefix { ":*" } else { "" });
    Vec::from_iter(words::terms(text).into_iter().map(term)).join(" & ")
}

/// Indexes a page of the sessions whose ids follow `after`, and gives the last id if there were any.
#[cfg(feature = "sqlite")]
pub(super) async fn update_sqlite(
    connection: &mut sqlx::SqliteConnection,
    after: String,
) -> sqlx::Result<Option<String>> {
    let stale: Vec<(String, String, i64)> = sqlx::query_as(STALE).bind(after).fetch_all(&mut *connection).await?;
    let ids = Vec::from_iter(stale.iter().map(|(id, ..)| id.clone()));
    let Some(last) = ids.last() else { return Ok(None) };
    let events = sqlx::query_as(select_messages("session IN (SELECT value FROM json_each($1))")).bind(sql::json(&ids));
    let indexed = sql::json(&read(stale, events.fetch(&mut *connection)).await?);

    let mut transaction = sqlx::Connection::begin_with(connection, "BEGIN IMMEDIATE").await?;
    for statement in [
        "INSERT OR IGNORE INTO outboard_search (session)
         SELECT session.id FROM json_each($1) CROSS JOIN outboard_sessions AS session ON session.id = value ->> 'id'",
        "INSERT OR REPLACE INTO outboard_words (rowid, words)
         SELECT number, value ->> 'words' FROM json_each($1) CROSS JOIN outboard_search ON session = value ->> 'id'
         ORDER BY number",
        "UPDATE outboard_sessions SET indexed_seq = CASE WHEN title = value ->> 'title' THEN value ->> 'seq' ELSE -1 END
         FROM json_each($1) WHERE outboard_sessions.id = value ->> 'id'",
    ] {
        sqlx::query(statement).bind(&indexed).execute(&mut *transaction).await?;
    }
    transaction.commit().await.map(|()| Some(last.clone()))
}

/// The same on PostgreSQL.
#[cfg(feature = "postgres")]
pub(super) async fn update_postgres(pool: &sqlx::PgPool, after: String) -> sqlx::Result<Option<String>> {
    // It never waits for a row, so it cannot deadlock with the renewal of leases. What it skips stays stale.
    let store = "
        WITH new AS (
            SELECT new.* FROM json_to_recordset($1::json) AS new (id text, title text, seq bigint, words text)
            JOIN outboard_sessions AS session ON session.id = new.id FOR NO KEY UPDATE OF session SKIP LOCKED
        ), marked AS (
            UPDATE outboard_sessions AS session
            SET indexed_seq = CASE WHEN session.title = new.title THEN new.seq ELSE -1 END
            FROM new WHERE session.id = new.id
        )
        INSERT INTO outboard_search SELECT id, array_to_tsvector(string_to_array(words, ' ')) FROM new
        ON CONFLICT (session) DO UPDATE SET words = excluded.words";
    let stale: Vec<(String, String, i64)> = sqlx::query_as(STALE).bind(after).fetch_all(pool).await?;
    let ids = Vec::from_iter(stale.iter().map(|(id, ..)| id.clone()));
    let Some(last) = ids.last() else { return Ok(None) };
    let indexed = read(stale, sqlx::query_as(select_messages("session = ANY($1)")).bind(&ids).fetch(pool)).await?;
    sqlx::query(store).bind(sql::json(&indexed)).execute(pool).await.map(|_| Some(last.clone()))
}

/// A store that may not be changed is searched as far as it has been indexed.
pub(super) fn or_read_only(page: sqlx::Result<Option<String>>) -> Result<Option<String>> {
    match page {
        Err(error) if database::has_code(&error, &database::DENIED) => Ok(None),
        page => page.map_err(sql::write_failed),
    }
}

fn select_messages(of_sessions: &str) -> AssertSqlSafe<String> {
    let [user, agent] = MESSAGE_EVENTS;
    AssertSqlSafe(format!(
        "SELECT session, event FROM outboard_events WHERE {of_sessions} AND (event LIKE '{user}%' OR event LIKE '{agent}%')
         ORDER BY session, seq"
    ))
}

async fn read(
    stale: Vec<(String, String, i64)>,
    mut events: BoxStream<'_, sqlx::Result<(String, String)>>,
) -> sqlx::Result<Vec<Indexed>> {
    let mut words: BTreeMap<_, _> = stale.iter().map(|(id, title, _)| (id.clone(), Words::new(id, title))).collect();
    while let Some((session, event)) = events.try_next().await? {
        words.get_mut(&session).into_iter().for_each(|words| words.add_event(&event));
    }
    let indexed = |(id, title, seq)| {
        let words = Vec::from_iter(words.remove(&id).unwrap_or_default().0).join(" ");
        Indexed { id, title, seq, words }
    };
    Ok(stale.into_iter().map(indexed).collect())
}
