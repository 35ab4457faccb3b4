//! Sessions to which a later release has added.

use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    databases::{self, Database, on_each_database},
    replica::Replica,
    scene::Scene,
};

on_each_database!(unknown_events_are_passed_over_by_every_reader);

async fn unknown_events_are_passed_over_by_every_reader(database: Database) {
    let scene = Scene::new(json!({})).await;
    scene.fake.script([Reply::say("One."), Reply::say("Two.")]);
    let store = database.empty(&scene).await;
    let replica = Replica::start(&store, &scene.fake.url(), &[]).await;
    let api = &replica.api;
    api.call(Method::PUT, "/v1/agents/a", json!({"model": "anthropic/claude-opus-5"})).await;
    let session = api.session("a").await;
    let turn = async |stream: &mut crate::replica::Events| {
        let mut seqs = Vec::new();
        loop {
            let event: Value = stream.next().await;
            seqs.extend(event["seq"].as_u64());
            if event["type"] == "turn.completed" {
                return seqs;
            }
        }
    };
    let mut first = api.follow(&session).await;
    api.call(Method::POST, &format!("{session}/messages"), json!({"text": "Hi"})).await;
    assert_eq!(turn(&mut first).await, [1, 2, 3, 4, 5]);

    // More of them than a stream reads at once.
    let later = r#"
        WITH RECURSIVE added (seq) AS (VALUES (6) UNION ALL SELECT seq + 1 FROM added WHERE seq < 105)
        INSERT INTO outboard_events (session, seq, event)
        SELECT id, seq, '{"type":"memory.saved"}' FROM outboard_sessions, added;
        UPDATE outboard_sessions SET last_seq = 105, summary = replace(summary, '"done"', '"handed_off"')"#;
    databases::execute(&store, later).await.unwrap();
    scene.run(&format!("sessions --store {store}")).await.exits(0).prints("incomplete");

    let mut second = api.follow(&session).await;
    assert_eq!(turn(&mut second).await, [1, 2, 3, 4, 5]);
    api.call(Method::POST, &format!("{session}/messages"), json!({"text": "More"})).await;
    for stream in [&mut first, &mut second] {
        assert_eq!(turn(stream).await, [106, 107, 108, 109, 110]);
    }
    let page = api.call(Method::GET, &format!("{session}/events?after=4&limit=2"), Value::Null).await;
    assert_eq!(json!([page["events"][0]["seq"], page["events"][1]["seq"], page["next"]]), json!([5, 106, 106]));
    scene.run(&format!("show --store {store}")).await.exits(0).prints("One.").prints("Two.");
}
