//! Keys and session tokens: what they may use, how often, and until when.

use jiff::{SignedDuration, Timestamp};
use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::json;

use crate::harness::{World, call, on_each_store, unfinished};

on_each_store!(
    a_secret_is_shown_once_and_is_not_stored,
    a_key_is_changed_field_by_field_and_bad_fields_are_named,
    a_key_uses_only_its_agents_and_models,
    a_list_of_models_also_holds_for_those_that_a_provider_is_told_to_ask,
    a_key_cannot_reach_the_servers_secrets_or_set_prices,
    a_rate_is_shared_by_replicas_and_by_the_gateway,
    revoking_a_key_ends_its_streams_turns_and_tokens_on_every_replica,
    revoking_a_key_ends_its_stream_of_another_keys_background_response,
    a_key_and_a_token_expire_with_their_streams,
    a_token_talks_in_its_session_and_ends_with_it,
    only_an_allowed_origin_may_read_a_response,
);

const SONNET: &str = "anthropic/claude-sonnet-4-5";

async fn a_secret_is_shown_once_and_is_not_stored(world: World) {
    let server = world.start().await;
    let (holder, path) = server.key(json!({"name": "Acme", "tenant": "acme"})).await;
    let (listed, own) = (server.get("/v1/keys").await.1, holder.get("/v1/me").await.1);
    assert_eq!(listed["keys"], json!([own["key"]]));
    assert_eq!(
        [&own["key"]["name"], &own["key"]["tenant"], &own["key"]["secret"]],
        [&json!("Acme"), &json!("acme"), &json!(null)]
    );
    let holding = "SELECT count(*) FROM outboard_keys WHERE digest || settings || account LIKE '%obk%'";
    assert_eq!(world.number(holding).await, 0);

    let nearly = &holder.token[..holder.token.len() - 1];
    assert_eq!(server.with_token(nearly).get("/v1/me").await.0, 401);
    assert_eq!(server.delete(&path).await.0, 204);
    assert_eq!((holder.get("/v1/me").await.0, server.delete(&path).await.0), (401, 404));
    assert_eq!(server.get("/v1/keys").await.1["keys"], json!([]));
    assert!(server.get("/v1/keys?revoked=true").await.1["keys"][0]["revokedAt"].is_string());
}

async fn a_key_is_changed_field_by_field_and_bad_fields_are_named(world: World) {
    let server = world.start().await;
    let (_, path) = server.key(json!({"agents": ["a"], "requestsPerMinute": 5})).await;
    let (_, key) = server.patch(&path, json!({"agents": null, "budget": {"usd": 2.5, "per": "day"}})).await;
    assert_eq!(
        [&key["agents"], &key["requestsPerMinute"], &key["budget"]["usd"]],
        [&json!(null), &json!(5), &json!("2.5")]
    );
    for (body, cause) in [
        (json!({"name": "a\nb"}), "`name`"),
        (json!({"name": "a", "tenant": "a:b"}), "`tenant`"),
        (json!({"name": "a", "budget": {"usd": -1, "per": "day"}}), "US dollars"),
        (json!({"name": "a", "budget": {"usd": 1, "per": "week"}}), "week"),
        (json!({"name": "a", "requestsPerMinute": 0}), "nonzero"),
        (json!({"name": "a", "expiresAt": "tomorrow"}), "parse"),
    ] {
        let (status, problem) = server.post("/v1/keys", body).await;
        assert!(status == 422 && problem["detail"].as_str().unwrap().contains(cause), "{problem}");
    }
}

async fn a_key_uses_only_its_agents_and_models(world: World) {
    let server = world.start().await;
    world.fake.respond_with(|_| Reply::say("Hi."));
    server.put("/v1/agents/other", json!({"model": SONNET})).await;
    let (holder, _) = server.key(json!({"agents": ["assistant"], "models": ["openai/gpt-5*"]})).await;

    assert_eq!(holder.get("/v1/agents").await.1["agents"].as_array().unwrap().len(), 1);
    assert_eq!(holder.get("/v1/agents/other").await.0, 404);
    assert_eq!(holder.post("/v1/sessions", json!({"agent": "other"})).await.0, 404);
    assert_eq!(holder.post("/v1/sessions", json!({"agent": {"model": "openai/gpt-5.6"}})).await.0, 403);
    let session = holder.session("assistant").await;
    assert_eq!(holder.ask(&session, json!({"text": "Hello?"})).await, "done");
    assert_eq!(holder.ask(&session, json!({"text": "Hello?", "options": {"model": "openai/gpt-5.6"}})).await, "done");
    let opus = json!({"text": "Hello?", "options": {"model": "anthropic/claude-opus-5"}});
    assert_eq!(holder.post(&format!("{session}/messages"), opus).await.0, 403);

    for (model, status) in [("gpt-5.6", 200), ("agent/assistant", 200), (SONNET, 403), ("agent/other", 404)] {
        assert_eq!(holder.complete(model, "Hello?", json!({})).await.0, status, "{model}");
    }
    let models = holder.get("/v1/models").await.1["data"].to_string();
    assert!(
        models.contains("agent/assistant") && !models.contains("agent/other") && !models.contains("claude"),
        "{models}"
    );
    assert_eq!(world.fake.requests().len(), 4);
}

async fn a_list_of_models_also_holds_for_those_that_a_provider_is_told_to_ask(world: World) {
    let server = world.start().await;
    let (holder, _) = server.key(json!({"models": [SONNET, "openrouter/openai/*"]})).await;
    let advisor = json!({"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5"});
    let (routed, dearer) = ("openrouter/openai/gpt-5.6", json!({"models": ["anthropic/claude-opus-5"]}));
    let messages = json!([{"role": "user", "content": "Hello?"}]);
    let on_router = json!({"provider": "openrouter", "model": "openai/gpt-5.6", "body": dearer});
    for (status, refusal) in [
        holder.complete(routed, "Hello?", dearer.clone()).await,
        holder
            .post("/v1/messages", json!({"model": SONNET, "max_tokens": 9, "messages": messages, "tools": [advisor]}))
            .await,
        holder.post("/v1/sessions", json!({"agent": {"model": on_router}})).await,
        holder.post("/v1/sessions", json!({"agent": {"model": SONNET, "tools": [{"definition": advisor}]}})).await,
    ] {
        assert!(status == 403 && refusal.to_string().contains("claude-opus-5"), "{refusal}");
    }
    assert_eq!(world.fake.requests().len(), 0);
}

async fn a_key_cannot_reach_the_servers_secrets_or_set_prices(world: World) {
    let server = world.start_with(|server| server.allow_secret("SECRET").allow_host("127.0.0.1")).await;
    let (holder, _) = server.key(json!({})).await;
    let function = json!({"name": "f", "url": "http://127.0.0.1:1/f"});
    let mcp = json!({"type": "mcp", "server_label": "m", "server_url": "https://m.example", "authorization": {"$env": "SECRET"}});
    for agent in [
        json!({"model": SONNET, "tools": [function]}),
        json!({"model": "openai/gpt-5.6", "tools": [{"definition": mcp}]}),
        json!({"model": {"provider": "anthropic", "model": "claude-opus-5", "prices": {"input": 0, "output": 0}}}),
    ] {
        let (status, problem) = holder.post("/v1/sessions", json!({"agent": agent})).await;
        assert_eq!(status, 403, "{agent}: {problem}");
    }
    assert_eq!(holder.put("/v1/agents/mine", json!({"model": SONNET})).await.0, 403);
    holder.create(json!({"agent": {"model": SONNET, "tools": ["web_search"]}})).await;
}

async fn a_rate_is_shared_by_replicas_and_by_the_gateway(world: World) {
    let server = world.start().await;
    world.fake.respond_with(|_| Reply::say("Hi."));
    let (holder, _) = server.key(json!({"requestsPerMinute": 2})).await;
    let peer = world.peer(&server).await;
    let elsewhere = peer.with_token(&holder.token);
    let session = holder.session("assistant").await;
    assert_eq!(elsewhere.complete(SONNET, "One.", json!({})).await.0, 200);

    for path in ["/v1/chat/completions", "/v1/sessions"] {
        let body = json!({"model": SONNET, "messages": [{"role": "user", "content": "Two."}]});
        let refused = holder.request(Method::POST, path).body(body.to_string()).send().await.unwrap();
        assert_eq!((refused.status().as_u16(), refused.headers()["retry-after"].to_str().unwrap()), (429, "30"));
    }
    assert_eq!(holder.get(&session).await.0, 200);
    assert_eq!(holder.post(&format!("{session}/cancel"), json!({})).await.0, 202);
}

async fn revoking_a_key_ends_its_streams_turns_and_tokens_on_every_replica(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.respond_with(|_| unfinished("A long answer"));
    let (holder, path) = server.key(json!({"tenant": "acme"})).await;
    let session = holder.create(json!({"agent": "assistant", "id": "s"})).await;
    let browser = holder.token_for(&session, 600).await;
    let mut streams = [holder.follow(&session).await, browser.follow(&session).await];
    holder.say(&session, "One.").await;
    holder.say(&session, "Two.").await;
    streams[0].until("agent.message.delta").await;
    let body =
        json!({"model": SONNET, "max_tokens": 99, "stream": true, "messages": [{"role": "user", "content": "Go."}]});
    let forwarded = holder.request(Method::POST, "/v1/messages").body(body.to_string()).send().await.unwrap();

    assert_eq!(peer.delete(&path).await.0, 204);
    for stream in &mut streams {
        while stream.next().await.is_some() {}
    }
    assert!(!forwarded.text().await.unwrap().contains("message_stop"));
    assert_eq!((holder.get(&session).await.0, browser.get(&session).await.0), (401, 401));
    assert_eq!(server.follow("/v1/sessions/@acme:s").await.status().await, "cancelled");
    while server.get("/v1/sessions/@acme:s").await.1["status"] == "running" {}
    assert_eq!(world.fake.requests().len(), 2);
}

async fn a_key_and_a_token_expire_with_their_streams(world: World) {
    let server = world.start().await;
    let (holder, path) = server.key(json!({})).await;
    let session = holder.session("assistant").await;
    let (browser, mut stream) = (holder.token_for(&session, 1).await, holder.follow(&session).await);
    while browser.get(&session).await.0 == 200 {}
    assert_eq!((browser.get(&session).await.0, holder.get(&session).await.0), (401, 200));

    server.patch(&path, json!({"expiresAt": Timestamp::now() + SignedDuration::from_millis(100)})).await;
    assert_eq!(stream.next().await, None);
    assert_eq!(holder.get(&session).await.0, 401);
}

async fn a_token_talks_in_its_session_and_ends_with_it(world: World) {
    let server = world.start().await;
    world.fake.script([call("wait"), Reply::say("Done."), Reply::say("Three.")]);
    let session = server.create(json!({"agent": "assistant", "id": "s"})).await;
    let (browser, messages) = (server.token_for(&session, 600).await, format!("{session}/messages"));
    assert_eq!(browser.post(&messages, json!({"text": "One.", "options": {"model": SONNET}})).await.0, 403);
    assert_eq!(server.post(&format!("{session}/tokens"), json!({"expiresIn": 0})).await.0, 422);

    let mut stream = browser.follow(&session).await;
    browser.say(&session, "One.").await;
    stream.until("tool.call.started").await;
    let key = browser.post(&messages, json!({"text": "Two."})).await.1["key"].take();
    let queued = json!([{"key": key, "text": "Two.", "files": []}]);
    assert_eq!(browser.get(&format!("{session}/queue")).await.1["messages"], queued);
    let withdrawal = format!("{session}/queue/{}", key.as_str().unwrap());
    assert_eq!((browser.delete(&withdrawal).await.0, browser.delete(&withdrawal).await.0), (204, 204));
    assert_eq!(browser.delete(&format!("{session}/queue/message-1")).await.0, 409);
    world.gate.add_permits(1);
    browser.ask(&session, json!({"text": "Three?"})).await;
    assert_eq!(browser.texts(&session).await, ["One.", "Done.", "Three?", "Three."]);

    assert_eq!(server.delete(&session).await.0, 204);
    server.create(json!({"agent": "assistant", "id": "s"})).await;
    assert_eq!(browser.get(&session).await.0, 401);
}

async fn only_an_allowed_origin_may_read_a_response(world: World) {
    let server = world.start_with(|server| server.allow_origin("https://App.example/")).await;
    for path in ["/v1/sessions/s/messages", "/v1/messages"] {
        for (origin, allowed) in [("https://app.example", true), ("https://app.example.evil.example", false)] {
            let asking = server.http.request(Method::OPTIONS, format!("{}{path}", server.url));
            let asking = asking.header("access-control-request-method", "POST");
            let asking = asking.header("access-control-request-headers", "authorization");
            for request in [asking, server.request(Method::POST, path)] {
                let response = request.header("origin", origin).send().await.unwrap();
                let named = response.headers().get("access-control-allow-origin");
                assert_eq!(named.map(|it| it.to_str().unwrap()), allowed.then_some(origin), "{path}");
            }
        }
    }
    let refused = outboard_server::Server::builder("t").allow_origin("app.example").open(&world.store).await;
    assert!(refused.unwrap_err().to_string().contains("https://app.example.com"));
}

async fn revoking_a_key_ends_its_stream_of_another_keys_background_response(world: World) {
    let server = world.start().await;
    let ((old, path), (new, _)) =
        (server.key(json!({"tenant": "acme"})).await, server.key(json!({"tenant": "acme"})).await);
    world.fake.push(unfinished("A long answer"));
    let body = json!({"model": "agent/assistant", "input": "Go.", "background": true, "stream": true});
    let mut first = new.request(Method::POST, "/v1/responses").body(body.to_string()).send().await.unwrap();
    let opening = String::from_utf8(first.chunk().await.unwrap().unwrap().into()).unwrap();
    let id = opening.split('"').find(|word| word.starts_with("resp_")).unwrap();
    let again = old.request(Method::GET, &format!("/v1/responses/{id}?stream=true")).send().await.unwrap();

    server.delete(&path).await;

    assert_eq!(again.text().await.unwrap(), ": keep-alive\n\n");
}
