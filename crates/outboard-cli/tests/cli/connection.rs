//! How the binary reaches PostgreSQL: over TLS, through PgBouncer, and in other encodings.
//!
//! `.ci/postgres` starts the servers, and sets the variables that are read here.

use std::fs;

use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    databases::execute,
    replica::Replica,
    scene::{Run, Scene},
};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run this under .ci/postgres"))
}

/// A reader on one replica hears a turn on another, which takes every pool and the listener.
async fn serve_a_turn(store: &str) {
    let scene = Scene::new(json!({})).await;
    scene.fake.push(Reply::say("Hello."));
    let provider = scene.fake.url();
    let (one, two) = tokio::join!(Replica::start(store, &provider, &[]), Replica::start(store, &provider, &[]));
    one.api.call(Method::PUT, "/v1/agents/a", json!({"model": "anthropic/claude-opus-5"})).await;
    let session = one.api.session("a").await;
    let mut events = two.api.follow(&session).await;
    one.api.call(Method::POST, &format!("{session}/messages"), json!({"text": "Grüße 🦀"})).await;
    assert_eq!(events.next::<Value>().await["text"], "Grüße 🦀");
    while events.next::<Value>().await["type"] != "turn.completed" {}
    scene.run(&format!("usage --by model --store {store}")).await.exits(0).prints("anthropic/claude-opus-5");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_is_verified_as_the_url_and_the_environment_ask() {
    const UNTRUSTED: Option<&str> = Some("invalid peer certificate");
    let (server, folder) = (variable("OUTBOARD_TEST_POSTGRES_TLS"), variable("OUTBOARD_TEST_CERTIFICATES"));
    // The certificate names 127.0.0.1 alone.
    let misnamed = "host=other.invalid&hostaddr=127.0.0.1";
    for (query, variables, in_home, refusal) in [
        ("sslmode=require", "", None, None),
        ("sslmode=disable", "", None, Some("no encryption")),
        ("sslmode=require&sslrootcert=right.crt", "", None, None),
        ("sslmode=require&sslrootcert=wrong.crt", "", None, UNTRUSTED),
        ("sslmode=require&sslrootcert=right.crt&MISNAMED", "", None, None),
        ("sslmode=verify-ca&sslrootcert=right.crt&MISNAMED", "", None, None),
        ("sslmode=verify-ca&sslrootcert=wrong.crt", "", None, UNTRUSTED),
        ("sslmode=verify-full&sslrootcert=right.crt", "", None, None),
        ("sslmode=verify-full&sslrootcert=wrong.crt", "", None, UNTRUSTED),
        ("sslmode=verify-full&sslrootcert=right.crt&MISNAMED", "", None, Some("not valid for name")),
        ("sslmode=verify-full", "", None, UNTRUSTED),
        ("sslrootcert=system", "", Some("right.crt"), UNTRUSTED),
        ("", "PGSSLMODE=require PGSSLROOTCERT=wrong.crt", None, UNTRUSTED),
        ("", "PGSSLMODE=verify-full PGSSLROOTCERT=right.crt", None, None),
        ("sslmode=require&sslrootcert=wrong.crt", "PGSSLROOTCERT=right.crt", Some("right.crt"), UNTRUSTED),
        ("sslmode=require", "", Some("wrong.crt"), UNTRUSTED),
        ("sslmode=verify-full", "", Some("right.crt"), None),
    ] {
        let scene = Scene::new(json!({})).await;
        if let Some(root) = in_home {
            scene.write(".postgresql/root.crt", &fs::read_to_string(format!("{folder}/{root}")).unwrap());
        }
        let mut command = scene.command(&format!("sessions --store {server}?{}", query.replace("MISNAMED", misnamed)));
        command.current_dir(&folder).envs(variables.split(' ').filter_map(|pair| pair.split_once('=')));
        let run = Run::of(&mut command).await;
        assert_eq!(run.code, Some(i32::from(refusal.is_some())), "{query} {variables} {in_home:?}: {run:?}");
        run.tells(refusal.unwrap_or_default());
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn replicas_work_on_a_verified_postgres() {
    let (server, folder) = (variable("OUTBOARD_TEST_POSTGRES_TLS"), variable("OUTBOARD_TEST_CERTIFICATES"));
    serve_a_turn(&format!("{server}?sslmode=verify-full&sslrootcert={folder}/right.crt")).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn replicas_reach_postgres_through_pgbouncer_in_session_mode() {
    serve_a_turn(&format!("{}/session", variable("OUTBOARD_TEST_PGBOUNCER"))).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_behind_pgbouncer_in_transaction_mode_or_without_tls_is_refused_at_the_start() {
    let (scene, pooler) = (Scene::new(json!({})).await, variable("OUTBOARD_TEST_PGBOUNCER"));
    // The second start meets the statements that the first left behind.
    for _ in 0..2 {
        let mut serve = scene.command(&format!("serve --listen 127.0.0.1:0 --store {pooler}/transaction"));
        Run::of(serve.env("OUTBOARD_TOKEN", "t")).await.exits(1).tells("use session mode");
    }
    let unencrypted = format!("sessions --store {pooler}/session?sslmode=require");
    scene.run(&unencrypted).await.exits(1).tells("does not support TLS");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_must_be_able_to_hold_any_text() {
    let server = variable("OUTBOARD_TEST_POSTGRES");
    let create = async |encoding: &str| {
        let name = format!("test_{}", outboard_server::random_token());
        let create = format!("CREATE DATABASE {name} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0");
        execute(&server, &create).await.unwrap();
        format!("{server}{}dbname={name}", if server.contains('?') { '&' } else { '?' })
    };
    let (scene, latin) = (Scene::new(json!({})).await, create("LATIN1").await);
    scene.run(&format!("sessions --store {latin}")).await.exits(1).tells("encoding is LATIN1").tells("UTF8");
    assert!(execute(&latin, "SELECT FROM outboard_format").await.is_err());
    serve_a_turn(&create("SQL_ASCII").await).await;
}
