//! Brings the stores of release 0.1, which have no ledger, to the newest format.

use std::{fs, os::unix::process::ExitStatusExt};

use futures_util::future::join_all;
use serde_json::{Value, json};
use sqlx::{Connection, Executor, PgConnection};

use super::{RELEASES, Release};
use crate::{
    databases::{Database, execute, number, on_each_database},
    replica::Replica,
    scene::{Run, Scene},
};

const OLD: &Release = &RELEASES[0];

on_each_database!(
    the_ledger_is_filled_from_the_logs,
    what_the_old_bill_left_out_is_counted_and_a_damaged_log_stops_nothing,
    processes_that_start_together_migrate_once,
    an_old_process_that_still_runs_can_add_nothing,
    a_store_that_may_not_be_changed_is_still_read,
    newer_tables_are_refused_and_an_applications_own_migrations_are_left_alone,
);

async fn old_store(database: Database) -> (Scene, String) {
    let scene = Scene::new(json!({})).await;
    let store = OLD.store(database, &scene).await;
    (scene, store)
}

async fn format_of(store: &str) -> i64 {
    number(store, if store.contains("://") { "SELECT version FROM outboard_format" } else { "PRAGMA user_version" })
        .await
}

async fn usage(scene: &Scene, store: &str, by: &str) -> Value {
    scene.run(&format!("usage --json --by {by} --store {store}")).await.exits(0).events().remove(0)
}

/// Each agent's row must be the sum that release 0.1 kept for its one session.
async fn check_ledger(scene: &Scene, store: &str) {
    let report = usage(scene, store, "agent").await;
    let sessions = scene.run(&format!("sessions --json --store {store}")).await.exits(0).events();
    for (agent, requests, calls) in [("support", 8, 4), ("researcher", 1, 1)] {
        let row = report["rows"].as_array().unwrap().iter().find(|row| row["key"] == agent).unwrap();
        let session = sessions.iter().find(|session| session["agent"] == agent).unwrap();
        assert_eq!([&row["requests"], &row["calls"]], [requests, calls]);
        assert_eq!([&row["usage"], &row["cost"]], [&session["usage"], &session["cost"]]);
    }
}

async fn the_ledger_is_filled_from_the_logs(database: Database) {
    let (scene, store) = old_store(database).await;
    execute(&store, r#"UPDATE outboard_sessions SET metadata = '{"user":"ada"}' WHERE agent = 'support'"#)
        .await
        .unwrap();
    scene.run(&format!("show {} --store {store}", OLD.session)).await.exits(0).prints("Where is A-1?");
    let by_user = usage(&scene, &store, "user").await;
    assert_eq!(by_user["rows"].as_array().unwrap().iter().find(|row| row["key"] == "ada").unwrap()["requests"], 8);
    assert_eq!(format_of(&store).await, 2);
    check_ledger(&scene, &store).await;

    let before = usage(&scene, &store, "model").await;
    execute(&store, "DELETE FROM outboard_events").await.unwrap();
    assert_eq!(usage(&scene, &store, "model").await, before);
}

async fn what_the_old_bill_left_out_is_counted_and_a_damaged_log_stops_nothing(database: Database) {
    let (scene, store) = old_store(database).await;
    let call = |kind: &str, tool: &str, by: &str, usage: Value, cost: Value| {
        json!({
            "type": kind, "callId": tool, "name": tool, "tool": tool, "executedBy": by, "input": {}, "output": "",
            "isError": false, "usage": usage, "cost": cost,
        })
    };
    let searched = json!({"serverToolRequests": {"find": 1}});
    let fee = json!({"usd": "0.01", "parts": {"serverTools": {"find": "0.01"}}, "status": "estimated"});
    let tokens = json!({"usd": "0.002", "parts": {"input": "0.002"}, "status": "partial", "missing": ["the rest"]});
    let events = [
        json!({"type": "model.request.started", "provider": "p", "model": "m"}),
        call("tool.call.started", "find", "provider", Value::Null, Value::Null),
        call("tool.call.completed", "find", "provider", searched, fee),
        json!({"type": "model.request.failed", "message": "Cut.", "next": "stop", "cost": tokens}),
        json!({"type": "agent.message", "text": 7}),
        call("tool.call.started", "buy", "application", Value::Null, Value::Null),
        call("tool.call.completed", "buy", "application", Value::Null, json!({"usd": "5", "status": "reported"})),
    ];
    let mut script = "INSERT INTO outboard_sessions (id, agent, metadata, created, updated, last_seq)
                      VALUES ('cut', 'cut', '{}', 0, 0, 7);"
        .to_owned();
    for (mut event, seq) in events.into_iter().zip(1..) {
        (event["session"], event["turn"], event["seq"]) = (json!("cut"), json!(1), json!(seq));
        event["at"] = json!("2026-01-01T00:00:00Z");
        script += &format!("INSERT INTO outboard_events VALUES ('cut', {seq}, '{event}', NULL);");
    }
    execute(&store, &script).await.unwrap();

    check_ledger(&scene, &store).await;
    let report = usage(&scene, &store, "model").await;
    let row = |key: &str| {
        let row = report["rows"].as_array().unwrap().iter().find(|row| row["key"] == key).unwrap();
        json!([row["requests"], row["calls"], row["cost"]["usd"], row["cost"]["status"]])
    };
    assert_eq!([row("p/m"), row("(tools)")], [json!([1, 2, "0.012", "partial"]), json!([0, 0, "5", "reported"])]);
}

async fn processes_that_start_together_migrate_once(database: Database) {
    let (scene, store) = old_store(database).await;
    let (line, provider) = (format!("sessions --store {store}"), scene.fake.url());
    let replicas = join_all((0..2).map(|_| Replica::start(&store, &provider, &[])));
    let (_replicas, runs) = tokio::join!(replicas, join_all((0..4).map(|_| scene.run(&line))));
    for run in runs {
        run.exits(0).prints(OLD.session);
    }
    check_ledger(&scene, &store).await;
}

async fn an_old_process_that_still_runs_can_add_nothing(database: Database) {
    let (scene, store) = old_store(database).await;
    check_ledger(&scene, &store).await;
    let old_append = "UPDATE outboard_sessions SET last_seq = last_seq + 1, finished = coalesce(NULL, finished)";
    let refusal = execute(&store, old_append).await.unwrap_err().to_string();
    assert!(refusal.contains("upgrade Outboard"), "{refusal}");
}

async fn a_store_that_may_not_be_changed_is_still_read(database: Database) {
    let (scene, mut store) = old_store(database).await;
    match database {
        // Permissions do not bind root. SQLite also takes a file as read-only if its write version is above 2.
        Database::Sqlite => {
            let mut bytes = fs::read(&store).unwrap();
            bytes[18] = 3;
            fs::write(&store, bytes).unwrap();
        }
        Database::Postgres => store += "&options[default_transaction_read_only]=on",
    }
    scene.run(&format!("show {} --store {store}", OLD.session)).await.exits(0).prints("Where is A-1?");
    check_ledger(&scene, &store).await;
    scene.run(&format!("run -a agent.json --store {store} Hi")).await.exits(1).tells("to format 2");
    assert_eq!((format_of(&store).await, scene.fake.requests().len()), (1, 0));
}

async fn newer_tables_are_refused_and_an_applications_own_migrations_are_left_alone(database: Database) {
    let (scene, store) = old_store(database).await;
    let own = "CREATE TABLE _sqlx_migrations (version bigint); INSERT INTO _sqlx_migrations VALUES (1), (2), (3);
               UPDATE outboard_server SET format = 3";
    execute(&store, own).await.unwrap();
    let mut serve = scene.command(&format!("serve --listen 127.0.0.1:0 --store {store}"));
    Run::of(serve.env("OUTBOARD_TOKEN", "t")).await.exits(1).tells("format 3 in the server's tables");
    check_ledger(&scene, &store).await;
    assert_eq!(number(&store, "SELECT count(*) FROM _sqlx_migrations").await, 3);
}

/// After a migration that did not end, the store is as it was, and the next process migrates it.
async fn check_recovery(database: Database, scene: &Scene, store: &str) {
    assert_eq!(format_of(store).await, 1);
    assert!(execute(store, "SELECT * FROM outboard_ledger").await.is_err());
    check_ledger(scene, store).await;
    OLD.check_whole(store, database, scene).await;
}

#[tokio::test]
async fn a_migration_of_sqlite_that_is_killed_loses_nothing() {
    const COPIES: i64 = 1500;
    let (scene, store) = old_store(Database::Sqlite).await;
    let copy = format!(
        "WITH RECURSIVE copies (n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM copies WHERE n < {COPIES})
         INSERT INTO outboard_sessions
         SELECT 'copy-' || n, 'copy', '{{}}', 0, 0, last_seq, finished, summary FROM outboard_sessions, copies
         WHERE id = '{0}';
         INSERT INTO outboard_events
         SELECT id, seq, event, NULL FROM outboard_sessions, outboard_events WHERE agent = 'copy' AND session = '{0}'",
        OLD.session
    );
    execute(&store, &copy).await.unwrap();

    // The ledger outgrows SQLite's cache early on, and its pages spill into the write-ahead log.
    let mut child = scene.command(&format!("sessions --store {store}")).spawn().unwrap();
    while !tokio::fs::metadata(format!("{store}-wal")).await.is_ok_and(|log| log.len() > 0) {
        assert_eq!(child.try_wait().unwrap(), None);
    }
    child.kill().await.unwrap();
    assert_eq!(child.wait().await.unwrap().signal(), Some(9));

    check_recovery(Database::Sqlite, &scene, &store).await;
    let report = usage(&scene, &store, "agent").await;
    assert_eq!(json!([report["rows"][0]["requests"], report["rows"][0]["calls"]]), json!([8 * COPIES, 4 * COPIES]));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_migration_of_postgres_that_is_killed_or_cut_off_loses_nothing() {
    const WAITING: &str = "FROM pg_locks WHERE relation = 'outboard_events'::regclass AND NOT granted";
    for is_killed in [true, false] {
        let (scene, store) = old_store(Database::Postgres).await;
        // The migration changes the tables and then waits here to read the logs.
        let mut holder = PgConnection::connect(&store).await.unwrap();
        holder.execute("BEGIN; LOCK outboard_events").await.unwrap();
        let mut child = scene.command(&format!("sessions --store {store}")).spawn().unwrap();
        while number(&store, &format!("SELECT count(*) {WAITING}")).await == 0 {
            assert_eq!(child.try_wait().unwrap(), None);
        }
        if is_killed {
            child.kill().await.unwrap();
        } else {
            execute(&store, &format!("SELECT pg_terminate_backend(pid) {WAITING}")).await.unwrap();
            Run::from(child.wait_with_output().await.unwrap()).exits(1).tells("to format 2");
        }
        holder.close().await.unwrap();
        check_recovery(Database::Postgres, &scene, &store).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgres_the_ledger_goes_beside_the_old_tables() {
    let (scene, store) = old_store(Database::Postgres).await;
    let first = format!("first_{}", outboard_server::random_token());
    execute(&store, &format!("CREATE SCHEMA {first}")).await.unwrap();
    check_ledger(&scene, &store.replace("[search_path]=", &format!("[search_path]={first},"))).await;
    check_ledger(&scene, &store).await;
}
