//! Writes the samples of the newest release.

use std::{fs, process::Command};

use outboard::Store;
use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor, SqliteConnection};

use super::{RELEASES, flags, get, v0_1 as newest};
use crate::{
    databases,
    replica::Replica,
    scene::{PAGE, Scene},
};

#[tokio::test]
#[ignore = "writes a new folder of releases/"]
async fn write_the_samples() {
    let [.., release] = &RELEASES;
    assert!(!release.path("sessions.db").exists(), "release {} is frozen already", release.name);
    let write = |name, json: Value| fs::write(release.path(name), format!("{json:#}\n")).unwrap();
    let scene = Scene::new(json!({})).await;
    let sqlite = scene.path("new.db").display().to_string();
    let postgres = databases::empty_schema().await;

    write("responses.json", json!({"sqlite": fill(&sqlite, &scene).await, "postgres": fill(&postgres, &scene).await}));
    let copy = AssertSqlSafe(format!("VACUUM INTO '{}'", release.path("sessions.db").display()));
    SqliteConnection::connect(&sqlite).await.unwrap().execute(copy).await.unwrap();
    fs::write(release.path("postgres.sql"), dump(&postgres)).unwrap();
    write("request.json", json!({"sqlite": release.go_on(&sqlite).await, "postgres": release.go_on(&postgres).await}));
    write("openapi.json", get(&Replica::start(&sqlite, &scene.fake.url(), &[]).await.api, "/openapi.json").await);
    write("flags.json", flags(&scene).await);
}

/// Has the program and the server write to `store`, and gives what the server then answers, by path.
async fn fill(store: &str, scene: &Scene) -> Value {
    newest::converse(&Store::open(store).await.unwrap()).await.unwrap();

    let replica = Replica::start(store, &scene.fake.url(), &[]).await;
    let (api, agent) = (&replica.api, json!({"model": "anthropic/claude-opus-5", "tools": ["web_search"]}));
    api.call(Method::PUT, "/v1/agents/researcher", agent).await;
    let session = api.session("researcher").await;
    let upload = api.call(Method::POST, &format!("{session}/files?name=notes.txt"), json!("Some notes.")).await;
    scene.fake.push(Reply::new().search("news", &[PAGE]).cited("It is so.", PAGE.0, PAGE.1));
    let mut events = api.follow(&session).await;
    api.call(Method::POST, &format!("{session}/messages"), json!({"text": "News?", "files": [upload["id"]]})).await;
    while events.next::<Value>().await["type"] != "turn.completed" {}
    while get(api, &session).await["status"] != "done" {}

    let (file, own) = (upload["id"].as_str().unwrap(), format!("/v1/sessions/{}", newest::SESSION));
    let paths = [format!("{own}/events"), own, format!("{session}/events"), format!("{session}/files/{file}"), session];
    let mut responses = json!({});
    for path in paths.into_iter().chain(["/v1/agents/researcher".into()]) {
        responses[&path] = get(api, &path).await;
    }
    responses
}

/// The tables of the URL's schema, as SQL that restores them into any other.
fn dump(url: &str) -> String {
    let (server, schema) = url.split_once("options[search_path]=").unwrap();
    let server = server.trim_end_matches(['?', '&']);
    let output =
        Command::new("pg_dump").args(["--inserts", "--no-owner", "--schema", schema, server]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let sql = String::from_utf8(output.stdout).unwrap().replace(&format!("{schema}."), "");
    let is_portable = |line: &&str| {
        !line.is_empty()
            && !["--", "\\", "SET ", "SELECT ", "CREATE SCHEMA"].iter().any(|start| line.starts_with(start))
    };
    sql.lines().filter(is_portable).flat_map(|line| [line, "\n"]).collect()
}
