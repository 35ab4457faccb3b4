use axum::http::HeaderMap;
use outboard_testkit::Reply;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use crate::harness::{World, call, each, on_each_store};

on_each_store!(
    a_session_keeps_the_version_that_it_began_with,
    a_definition_reaches_the_provider_as_it_was_written,
    a_refused_agent_is_not_stored,
    agents_are_paged_by_slug,
    a_function_is_called_with_a_signature_only_while_its_host_is_allowed,
);

const SECRET: &str = "whsec_c2VjcmV0cyBmb3IgdGVzdHMgb25seSwgbmV2ZXIgdXNlZA==";

async fn a_session_keeps_the_version_that_it_began_with(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.respond_with(|_| Reply::say("Hello."));
    let register = async |system: &str| {
        let (status, agent) = server.put("/v1/agents/a", json!({"model": "anthropic/m", "system": system})).await;
        (status, agent["version"].as_u64().unwrap())
    };
    assert_eq!(register("Be terse.").await, (201, 1));
    let old = server.session("a").await;
    assert_eq!(register("Be florid.").await, (200, 2));
    assert_eq!(register("Be florid.").await, (200, 2));

    for (session, version, system) in [(old, 1, "Be terse."), (peer.session("a").await, 2, "Be florid.")] {
        peer.say(&session, "Hi.").await;
        assert_eq!(peer.follow(&session).await.status().await, "done");
        assert!(world.fake.requests().last().unwrap().body()["system"].to_string().contains(system));
        assert_eq!(peer.get(&session).await.1["agentVersion"], version);
        assert_eq!(peer.get(&format!("/v1/agents/a?version={version}")).await.1["definition"]["system"], system);
    }
}

async fn a_definition_reaches_the_provider_as_it_was_written(world: World) {
    let server = world.start().await;
    world.fake.push(Reply::say("Hello."));
    let tool = r#"{"type":"web_search_20250305","name":"web_search","max_uses":5,"allowed_domains":["arxiv.org"]"#;
    let (_, agent) =
        server.put("/v1/agents/a", format!(r#"{{"model":"anthropic/m","tools":[{{"definition":{tool}}}}}]}}"#)).await;
    assert_eq!(agent["check"]["models"][0]["tools"][0]["verdict"], "sent");

    let session = server.session("a").await;
    server.say(&session, "Hi.").await;
    assert_eq!(server.follow(&session).await.status().await, "done");
    assert!(world.fake.requests()[0].raw().contains(tool));
}

async fn a_refused_agent_is_not_stored(world: World) {
    let server = world.start_with(|server| server.allow_host("tools.example").webhook_secret(SECRET)).await;
    let with_tool = |tool: &str| format!(r#"{{"model": "anthropic/m", "tools": [{tool}]}}"#);
    for (slug, agent, status, cause) in [
        ("a", with_tool(r#"{"name": "f", "command": ["true"]}"#), 422, "command"),
        ("a", with_tool(r#"{"name": "f", "url": "http://127.0.0.1/"}"#), 422, "--allow-host"),
        ("a", with_tool(r#"{"name": "f", "url": "http://127.0.0.1/", "url": "http://tools.example/"}"#), 422, "url"),
        ("a", with_tool(r#"{"definition": {"type": "mcp", "key": {"$env": "HOME"}}}"#), 422, "--allow-secret"),
        ("a", with_tool(r#"{"definition": {"name": "web_search"}}"#), 422, "type"),
        ("a", r#"{"slug": "b", "model": "anthropic/m"}"#.into(), 422, "slug"),
        ("a b", with_tool(""), 422, "slug"),
        ("assistant", with_tool(""), 409, "own agents"),
    ] {
        let (found, problem) = server.put(&format!("/v1/agents/{slug}"), agent).await;
        assert_eq!(found, status, "{problem}");
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{problem}");
    }
    assert_eq!(server.get("/v1/agents").await.1["agents"].as_array().unwrap().len(), 1);
}

async fn agents_are_paged_by_slug(world: World) {
    let server = world.start().await;
    for slug in ["b", "Z"] {
        server.put(&format!("/v1/agents/{slug}"), json!({"model": "anthropic/m"})).await;
    }
    let (_, first) = server.get("/v1/agents?limit=2").await;
    assert_eq!(
        [&first["agents"][0]["slug"], &first["agents"][1]["slug"], &first["next"]],
        ["Z", "assistant", "assistant"]
    );
    let (_, second) = server.get("/v1/agents?limit=2&after=assistant").await;
    assert_eq!((&second["agents"][0]["slug"], second.get("next")), (&json!("b"), None));
}

async fn a_function_is_called_with_a_signature_only_while_its_host_is_allowed(world: World) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = listener.local_addr().unwrap().to_string();
    let (received, mut receive) = mpsc::unbounded_channel();
    let function = move |headers: HeaderMap, body: String| async move {
        received.send((headers, body)).unwrap();
        "shipped"
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(function)).into_future());
    let mut server = world.start_with(|server| server.allow_host(&host).webhook_secret(SECRET)).await;
    world.fake.script([call("lookup"), Reply::say("It has shipped.")]);
    let agent = json!({"model": "anthropic/m", "tools": [{"name": "lookup", "url": format!("http://{host}/")}]});
    assert_eq!(server.put("/v1/agents/a", agent).await.0, 201);
    let (_, created) = server.post("/v1/sessions", json!({"agent": "a", "metadata": {"customer": "c-17"}})).await;
    let id = created["id"].as_str().unwrap();
    let session = format!("/v1/sessions/{id}");
    server.say(&session, "Where is it?").await;
    assert_eq!(server.follow(&session).await.status().await, "done");

    let (headers, body) = receive.recv().await.unwrap();
    standardwebhooks::Webhook::new(SECRET).unwrap().verify(body.as_bytes(), &headers).unwrap();
    assert!(body.contains("c-17"), "{body}");
    assert_eq!(each(&server.events(&session).await, "tool.call.completed", "output"), ["shipped"]);

    server.stop().await.unwrap();
    let stricter = world.start_with(|server| server.webhook_secret(SECRET)).await;
    assert_eq!(stricter.post(&format!("{session}/messages"), json!({"text": "Again."})).await.0, 409);
    assert!(stricter.get("/v1/agents/a").await.1["unavailable"].as_str().unwrap().contains("--allow-host"));
}
