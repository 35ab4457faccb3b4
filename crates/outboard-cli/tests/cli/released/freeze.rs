//! Writes the samples of the newest release.

use std::{fs, process::Command};

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use outboard::Store;
use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor, SqliteConnection};

use super::{RELEASES, answer, flags, get, v0_2 as newest};
use crate::{
    databases::{self, execute, number},
    replica::{Api, Replica, TOKEN},
    scene::{PAGE, Scene},
};

/// Each must have rows in the samples.
const TABLES: &str = "agents events files inbox keys ledger records search served sessions tokens totals";

#[tokio::test]
#[ignore = "writes a new folder of releases/"]
async fn write_the_samples() {
    let [.., release] = &RELEASES;
    assert!(!release.path("sessions.db").exists(), "release {} is frozen already", release.name);
    let write = |name, json: Value| fs::write(release.path(name), format!("{json:#}\n")).unwrap();
    let scene = Scene::new(json!({})).await;
    let sqlite = scene.path("new.db").display().to_string();
    let postgres = databases::empty_schema().await;

    let mut responses = json!({});
    for (kind, store) in [("sqlite", &sqlite), ("postgres", &postgres)] {
        (responses[kind], responses["bySecret"][kind]) = fill(store, &scene).await;
        for table in TABLES.split(' ') {
            assert_ne!(number(store, &format!("SELECT count(*) FROM outboard_{table}")).await, 0, "{kind} {table}");
        }
    }
    write("responses.json", responses);
    let copy = AssertSqlSafe(format!("VACUUM INTO '{}'", release.path("sessions.db").display()));
    SqliteConnection::connect(&sqlite).await.unwrap().execute(copy).await.unwrap();
    fs::write(release.path("postgres.sql"), dump(&postgres)).unwrap();
    write("request.json", json!({"sqlite": release.go_on(&sqlite).await, "postgres": release.go_on(&postgres).await}));
    let replica = Replica::start(&sqlite, &scene.fake.url(), &[]).await;
    write("openapi.json", get(&replica.api, TOKEN, "/openapi.json").await);
    write("flags.json", flags(&scene).await);
}

/// Has the program and the server write to `store`, and gives what the server then answers, by path: first to its own
/// token, and then to a tenant's key, under that key's secret.
async fn fill(store: &str, scene: &Scene) -> (Value, Value) {
    newest::converse(&Store::open(store).await.unwrap()).await.unwrap();

    let replica = Replica::start(store, &scene.fake.url(), &[]).await;
    let (api, agent) = (&replica.api, json!({"model": "anthropic/claude-opus-5", "tools": ["web_search"]}));
    api.call(Method::PUT, "/v1/agents/researcher", agent).await;
    spend_two_days_ago(api, store, scene).await;
    let mut paths = ask_with_a_file(api, scene).await;
    let (secret, tenants_paths) = act_as_a_tenant(api, scene).await;

    let own = format!("/v1/sessions/{}", newest::SESSION);
    paths.extend([format!("{own}/events"), format!("{own}/messages"), own]);
    let others = "agents agents/researcher keys sessions sessions?q=Lisbon sessions/@acme:borrowed/events";
    paths.extend(others.split(' ').map(|path| format!("/v1/{path}")));
    // With no end, each check would sum every day since the freeze.
    let until = TimeZone::UTC.to_datetime(Timestamp::now() + SignedDuration::from_hours(48)).date();
    let groupings = ["day", "model", "agent", "tool", "key", "tenant", "user"];
    paths.extend(groupings.map(|by| format!("/v1/usage?by={by}&until={until}")));
    (responses(api, TOKEN, paths).await, json!({&secret: responses(api, &secret, tenants_paths).await}))
}

async fn responses(api: &Api, secret: &str, paths: Vec<String>) -> Value {
    let mut responses = json!({});
    for path in paths {
        responses[&path] = get(api, secret, &path).await;
    }
    responses
}

/// The server keeps sums only of entries that have settled. These have no log that their time could contradict.
async fn spend_two_days_ago(api: &Api, store: &str, scene: &Scene) {
    scene.fake.push(Reply::say("Long ago."));
    let run = api.call(Method::POST, "/v1/runs", json!({"agent": "researcher", "text": "When?"})).await;
    let id = run["session"].as_str().unwrap();
    answer(api.request(Method::DELETE, &format!("/v1/sessions/{id}"))).await;
    execute(store, &format!("UPDATE outboard_ledger SET at = at - 172800000000 WHERE session = '{id}'")).await.unwrap();
}

/// Gives the paths at which the turn can be read.
async fn ask_with_a_file(api: &Api, scene: &Scene) -> Vec<String> {
    let session = api.session("researcher").await;
    let upload = api.call(Method::POST, &format!("{session}/files?name=notes.txt"), json!("Some notes.")).await;
    scene.fake.push(Reply::new().search("news", &[PAGE]).cited("It is so.", PAGE.0, PAGE.1));
    let mut events = api.follow(&session).await;
    api.call(Method::POST, &format!("{session}/messages"), json!({"text": "News?", "files": [upload["id"]]})).await;
    while events.next::<Value>().await["type"] != "turn.completed" {}
    while get(api, TOKEN, &session).await["status"] != "done" {}

    let file = format!("/files/{}", upload["id"].as_str().unwrap());
    let below = ["", "/events", "/messages", "/queue", "/turns/last", &file].map(|path| format!("{session}{path}"));
    below.into_iter().chain([session.replace("/sessions/", "/agents/researcher/chat/")]).collect()
}

/// Makes a key, and with it a session, a token and a response of the gateway. Gives its secret, and their paths.
async fn act_as_a_tenant(api: &Api, scene: &Scene) -> (String, Vec<String>) {
    let key = json!({
        "name": "Synthetic", "tenant": "acme", "models": ["anthropic/*"], "budget": {"usd": "50", "per": "total"},
        "requestsPerMinute": 600,
    });
    let secret = api.call(Method::POST, "/v1/keys", key).await["secret"].as_str().unwrap().to_owned();
    let post = async |path: &str, body: Value| {
        answer(api.client.post(format!("{}{path}", api.url)).bearer_auth(&secret).body(body.to_string())).await
    };

    scene.fake.script([Reply::say("Hello, Ada."), Reply::new().thinking("A plan.").text("Hello again.")]);
    let (model, input) = ("anthropic/claude-opus-5", "Hello.");
    let run = post("/v1/runs", json!({"agent": {"model": model}, "text": input, "metadata": {"user": "ada"}})).await;
    let session = format!("/v1/sessions/{}", run["session"].as_str().unwrap());
    post(&format!("{session}/tokens"), json!({})).await;
    let response = post("/v1/responses", json!({"model": model, "input": input, "user": "ada"})).await;

    let response = format!("/v1/responses/{}", response["id"].as_str().unwrap());
    (secret, vec![format!("{session}/turns/1"), session, response, "/v1/me".into(), "/v1/sessions".into()])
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
