//! Times the session list, searches and a month's usage on a real `outboard serve` with a large store.
//!
//! `cargo bench -p outboard-cli --bench queries` runs on SQLite, and on PostgreSQL too if `OUTBOARD_TEST_POSTGRES`
//! holds a URL. The store is synthetic: one real turn against the fake, copied by SQL with other words and owners.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/cli/replica.rs"]
mod replica;

use std::time::{Duration, Instant};

use jiff::Timestamp;
use outboard_testkit::{Fake, Reply};
use replica::Replica;
use reqwest::Method;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, SqliteConnection};

const SESSIONS: i64 = 100_000;
const ENTRIES: i64 = 1_000_000;
const MONTH: Duration = Duration::from_hours(30 * 24);
const REPEATS: usize = 21;

/// Spreads the copies evenly over the last month, among 100 tenants, 1,000 users and 5 models.
fn copies() -> String {
    let (now, month) = (Timestamp::now().as_microsecond(), MONTH.as_micros() as i64);
    let numbers = |count| {
        format!("WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})")
    };
    let time = |count| format!("{now} - CAST(n AS bigint) * {}", month / count);
    let (tenant, id) = ("'t' || (n % 100)", "'@t' || (n % 100) || ':s' || n");
    let (sessions, entries, updated, at) = (numbers(SESSIONS), numbers(ENTRIES), time(SESSIONS), time(ENTRIES));
    format!(
        "{sessions} INSERT INTO outboard_sessions (id, tenant, agent, metadata, created, updated, last_seq, ledger_seq, finished, summary)
         SELECT {id}, {tenant}, agent, metadata, {updated}, {updated}, last_seq, last_seq, finished, summary
         FROM numbers, outboard_sessions WHERE id = 'original';
         {sessions} INSERT INTO outboard_events (session, seq, event, record)
         SELECT {id}, seq, replace(event, 'WORDS', 'order' || n || ' topic' || (n % 1000)), record
         FROM numbers CROSS JOIN (SELECT * FROM outboard_events WHERE session = 'original') AS original;
         {entries} INSERT INTO outboard_ledger (at, session, seq, agent, tenant, payer, end_user, kind, provider, model, usd, partial, usage, cost)
         SELECT {at}, 's' || (n % {SESSIONS}), n, agent, {tenant}, 'key' || (n % 100), 'user' || (n % 1000), kind, provider,
                'model' || (n % 5), usd, partial, usage, cost
         FROM numbers CROSS JOIN (SELECT * FROM outboard_ledger WHERE kind = 'request' LIMIT 1) AS original;"
    )
}

async fn fill(store: &str, provider: &str) {
    let mut first = Replica::start(store, provider, &[]).await;
    let session = json!({"agent": {"model": "anthropic/claude-sonnet-4-5", "tools": ["web_search"]}, "id": "original"});
    first.api.call(Method::POST, "/v1/sessions", session).await;
    let mut events = first.api.follow("/v1/sessions/original").await;
    first.api.call(Method::POST, "/v1/sessions/original/messages", json!({"text": "Where is my parcel, WORDS?"})).await;
    while events.next::<Value>().await["type"] != "turn.completed" {}
    first.process.kill().await.unwrap();

    if store.contains("://") {
        let mut connection = PgConnection::connect(store).await.unwrap();
        connection.execute(AssertSqlSafe(copies())).await.unwrap();
        connection.execute("ANALYZE").await.unwrap();
    } else {
        SqliteConnection::connect(store).await.unwrap().execute(AssertSqlSafe(copies())).await.unwrap();
    }
}

async fn measure(name: &str, store: &str) {
    let fake = Fake::start().await;
    let answer = "It left the depot on Monday, and the carrier expects to deliver it before noon tomorrow.";
    fake.push(Reply::new().search("parcel", &[("https://a.example/", "A")]).text(answer));
    fill(store, &fake.url()).await;
    let Replica { api, process: _process } = Replica::start(store, &fake.url(), &[]).await;
    let time = async |path: &str| {
        let began = Instant::now();
        let answer = api.call(Method::GET, &format!("/v1/{path}"), Value::Null).await;
        (began.elapsed(), answer["sessions"].as_array().or(answer["rows"].as_array()).unwrap().len())
    };

    // A running server does this bit by bit, as it goes.
    let (indexing, summing) = (time("sessions?q=parcel").await.0, time("usage").await.0);
    println!("\n{name}: indexing took {indexing:.1?}, and summing {summing:.1?}\n");
    println!("| Request | Rows | Median, ms | Slowest, ms |\n|---|--:|--:|--:|");
    let month = format!("usage?since={}", (Timestamp::now() - MONTH).strftime("%Y-%m-%d"));
    let lists = [
        "",
        "?tenant=t7",
        "?status=failed",
        "?metadata[user]=nobody",
        "?q=order77777",
        "?q=topic777+depot",
        "?q=parcel",
        "?q=order",
    ];
    let sums = ["by=day", "by=model", "by=user", "by=key&daily=true", "by=tool&tenant=t7"];
    for path in lists.map(|it| format!("sessions{it}")).into_iter().chain(sums.map(|it| format!("{month}&{it}"))) {
        let mut times = Vec::new();
        for _ in 0..REPEATS {
            times.push(time(&path).await);
        }
        times.sort_unstable();
        let [median, slowest] = [REPEATS / 2, REPEATS - 1].map(|place| times[place].0.as_secs_f64() * 1e3);
        println!("| `{path}` | {} | {median:.1} | {slowest:.1} |", times[0].1);
    }
}

#[tokio::main]
async fn main() {
    let folder = tempfile::tempdir().unwrap();
    measure("SQLite", folder.path().join("sessions.db").to_str().unwrap()).await;
    if let Some(store) = replica::postgres().await {
        measure("PostgreSQL", &store).await;
    }
}
