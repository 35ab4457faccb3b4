//! The operator's configuration, for agents and options that come over HTTP.

use outboard::Config;
use outboard_testkit::{Fake, Reply};
use serde_json::json;

use crate::harness::{Replica, World, on_each_store};

on_each_store!(agents_and_options_may_name_aliases_and_providers, a_client_cannot_move_a_provider_or_read_its_secret);

/// A server whose provider `local` is `fake`. Its `map_models` leads all others to the world's, with a key.
async fn start(world: &World, fake: &Fake) -> Replica {
    let config = json!({
        "model": "fast",
        "models": {"fast": "local/small", "smart": "claude-opus-5", "keyed": {"model": "local/m", "apiKeyEnv": "TEAM_KEY"}},
        "providers": {"local": {"api": "messages", "baseUrl": fake.url(), "headers": {"x-team": "red"}}},
    });
    world.start_with(|server| server.config(Config::parse(&config.to_string()).unwrap())).await
}

async fn agents_and_options_may_name_aliases_and_providers(world: World) {
    let local = Fake::start().await;
    let server = start(&world, &local).await;
    local.respond_with(|_| Reply::say("Local."));
    world.fake.respond_with(|_| Reply::say("Remote."));
    assert_eq!(server.put("/v1/agents/plain", json!({"system": "Be brief."})).await.0, 201);

    for (agent, options, answer) in [
        (json!("plain"), json!({}), "Local."),
        (json!("plain"), json!({"model": "local/large"}), "Local."),
        (json!("plain"), json!({"model": "smart"}), "Remote."),
        (json!({"model": "smart"}), json!({}), "Remote."),
        (json!({"model": "smart"}), json!({"model": "fast"}), "Local."),
    ] {
        let (_, run) = server.post("/v1/runs", json!({"agent": agent, "text": "Hello.", "options": options})).await;
        assert_eq!(run["text"], answer, "{agent} {options}: {run}");
    }
    let session = server.session("assistant").await;
    assert_eq!(server.ask(&session, json!({"text": "Hello.", "options": {"model": "smart"}})).await, "done");
    assert!(world.last_request().contains("claude-opus-5"));

    let requests = local.requests();
    assert_eq!(requests.iter().map(|request| request.model()).collect::<Vec<_>>(), ["small", "large", "small"]);
    assert!(requests.iter().all(|it| (it.header("x-team"), it.header("x-api-key")) == (Some("red"), None)));
}

async fn a_client_cannot_move_a_provider_or_read_its_secret(world: World) {
    let local = Fake::start().await;
    let server = start(&world, &local).await;
    for (model, cause) in [
        (json!({"model": "keyed", "baseUrl": world.fake.url()}), "baseUrl` is not allowed"),
        (json!({"model": "local/m", "apiKeyEnv": "TEAM_KEY"}), "apiKeyEnv` is not allowed"),
        (json!({"model": "keyed", "body": {"user": {"$env": "TEAM_KEY"}}}), "--allow-secret"),
        (json!("fsat"), "did you mean `fast`?"),
    ] {
        let run = json!({"agent": "assistant", "text": "Hello.", "options": {"model": model}});
        let answers = [server.put("/v1/agents/a", json!({"model": model})).await, server.post("/v1/runs", run).await];
        for (status, problem) in answers {
            assert!(status == 422 && problem["detail"].as_str().unwrap().contains(cause), "{problem}");
        }
    }
    assert!(local.requests().is_empty() && world.fake.requests().is_empty());
}
