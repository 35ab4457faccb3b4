//! The server inside another application, as the example mounts it.

use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::json;

use crate::harness::{Replica, World, answer, call, on_each_store};

#[expect(dead_code, reason = "its `main` needs a provider")]
#[path = "../../examples/mounted.rs"]
mod example;

on_each_store!(every_address_that_it_gives_has_the_prefix, a_shutdown_lets_the_turn_end_and_then_ends_the_stream);

/// The application's own address, and the server within it.
async fn mount(world: &World) -> (String, Replica) {
    let server = world.open(|server| server).await;
    let serve = |listener, shutdown| async { example::serve(server, listener, shutdown).await.unwrap() };
    let mut replica = Replica::start(serve).await;
    let site = replica.url.clone();
    replica.url += "/agents";
    (site, replica)
}

async fn every_address_that_it_gives_has_the_prefix(world: World) {
    let (site, server) = mount(&world).await;
    let text = async |url: &str| server.http.get(url).send().await?.error_for_status()?.text().await;
    assert_eq!(text(&site).await.unwrap(), "The rest of your site.");
    assert_eq!(server.get("/openapi.json").await.1["servers"], json!([{"url": "/agents"}]));
    assert_eq!(answer(server.http.get(format!("{}/v1/agents", server.url))).await.0, 401);

    let created = server.request(Method::POST, "/v1/sessions").body(r#"{"agent": "assistant"}"#).send().await.unwrap();
    let session = created.headers()["location"].to_str().unwrap().strip_prefix("/agents").unwrap();
    assert_eq!(server.get(session).await.1["status"], "new");

    for path in ["/agents", "/agents/"] {
        let page = text(&format!("{site}{path}")).await.unwrap();
        let links: Vec<_> = page.split('"').filter(|value| value.contains("console/")).collect();
        assert!(links.contains(&"/agents/console/js/main.js"), "{links:?}");
        for link in links {
            text(&format!("{site}{link}")).await.unwrap();
        }
    }
}

async fn a_shutdown_lets_the_turn_end_and_then_ends_the_stream(world: World) {
    let (_, mut server) = mount(&world).await;
    world.fake.script([call("wait"), Reply::say("Done.")]);
    let session = server.session("assistant").await;
    let mut stream = server.follow(&session).await;
    server.say(&session, "Go.").await;
    stream.until("tool.call.started").await;

    let stopped = server.stop();
    while server.get("/healthz").await.0 != 503 {}
    world.gate.add_permits(1);
    assert_eq!(stream.status().await, "done");
    assert_eq!(stream.next().await, None);
    stopped.await.unwrap();
}

#[tokio::test]
async fn the_example_in_the_manual_serves_until_its_shutdown() -> Result<(), Box<dyn std::error::Error>> {
    let (folder, listener) = (tempfile::tempdir()?, tokio::net::TcpListener::bind("127.0.0.1:0").await?);
    let (token, path) = ("synthetic-token", folder.path().join("sessions.db"));
    let agent = outboard::Agent::builder().model("anthropic/claude-opus-5").build()?;
    let client = reqwest::Client::builder().no_proxy().build()?;
    let health = client.get(format!("http://{}/agents/healthz", listener.local_addr()?)).send();
    let (tell, told) = tokio::sync::oneshot::channel();
    let shutdown = async move { drop(tell.send(health.await.map(|response| response.status()))) };

    let server = outboard_server::Server::builder(token).agent(agent).open(path).await?;
    let application = axum::Router::new().nest_service("/agents", server.router());
    axum::serve(listener, application).with_graceful_shutdown(server.run(shutdown)).await?;

    assert_eq!(told.await??, 200);
    Ok(())
}
