use std::time::Duration;

use outboard::{Agent, Model};
use outboard_testkit::Reply;
use serde_json::json;

use crate::harness::{Replica, World, each, on_each_store};

on_each_store!(the_next_replica_attaches_to_a_background_run, a_cancel_on_the_next_replica_reaches_the_provider);

async fn start(world: &World) -> Replica {
    let model = Model::new("openai/gpt-5.6").base_url(world.fake.url()).api_key("fake-key").background(true);
    let agent = Agent::builder().slug("researcher").model(model).build().unwrap();
    world.start_with(|server| server.agent(agent).drain(Duration::ZERO)).await
}

/// A session whose replica has stopped in the middle of a long run.
async fn left_running(world: &World) -> String {
    let mut server = start(world).await;
    world.fake.push(Reply::say("Once upon a time.").runs_for(Duration::from_secs(3_600)));
    let session = server.session("researcher").await;
    server.say(&session, "Tell me.").await;
    server.follow(&session).await.until("model.request.accepted").await;
    server.stop().await.unwrap();
    assert!(world.fake.runs()[0].is_running());
    session
}

async fn the_next_replica_attaches_to_a_background_run(world: World) {
    let session = left_running(&world).await;
    world.fake.finish_runs();
    let server = start(&world).await;
    let mut stream = server.follow(&session).await;
    assert_eq!(stream.status().await, "done");
    assert_eq!(each(&stream.seen, "agent.message", "text"), ["Once upon a time."]);
    assert_eq!(world.fake.requests().len(), 1);
}

async fn a_cancel_on_the_next_replica_reaches_the_provider(world: World) {
    let session = left_running(&world).await;
    let server = start(&world).await;
    server.post(&format!("{session}/cancel"), json!({})).await;
    let mut stream = server.follow(&session).await;
    assert_eq!(stream.status().await, "cancelled");
    assert!(world.fake.runs()[0].is_cancelled());
    assert_eq!(each(&stream.seen, "turn.completed", "usage")[0]["outputTokens"], world.fake.usage().output());
}

#[tokio::test]
async fn a_shutdown_waits_for_a_provider_that_is_slow_to_cancel_the_gateways_run() {
    let world = World::on_sqlite().await;
    let fake = world.fake.clone();
    let model = Model::new("openai/gpt-5.6").api_key("fake-key").base_url(fake.url()).background(true);
    let model = model.transport(move |request| {
        let (fake, is_cancel) = (fake.clone(), request.uri().path().ends_with("/cancel"));
        async move {
            tokio::time::sleep(Duration::from_secs(if is_cancel { 5 } else { 0 })).await;
            Ok::<_, std::io::Error>(fake.handle(request).await)
        }
    });
    let agent = Agent::builder().slug("researcher").model(model).build().unwrap();
    let mut server = world.start_with(|server| server.agent(agent).drain(Duration::ZERO)).await;
    world.fake.push(Reply::say("Once upon a time.").runs_for(Duration::from_secs(3_600)));
    let body = json!({"model": "agent/researcher", "input": "Tell me.", "background": true});
    let (_, queued) = server.post("/v1/responses", body).await;

    server.stop().await.unwrap();

    assert!(world.fake.runs()[0].is_cancelled());
    let (_, response) = world.start().await.get(&format!("/v1/responses/{}", queued["id"].as_str().unwrap())).await;
    assert_eq!(response["status"], "failed");
    assert_eq!(response["usage"]["input_tokens"], world.fake.usage().total_input());
}
