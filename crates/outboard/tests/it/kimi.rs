//! Kimi's search and fetch, against a stand-in written from the vendor's documents.

use std::sync::{Arc, Mutex};

use outboard::{
    CostStatus, ErrorKind, ProviderTool, Usage,
    kimi::{Kimi, Query},
};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
    sync::oneshot,
};

use crate::harness::*;

/// The path and body of each request.
type Seen = Arc<Mutex<Vec<(String, Value)>>>;

async fn listen() -> (TcpListener, Kimi) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let kimi = Kimi::new().api_key(KEY).base_url(format!("http://{}/v1", listener.local_addr().unwrap()));
    (listener, kimi)
}

/// Answers each request with the next status and body.
async fn serve(replies: Vec<(u16, String)>) -> (Kimi, Seen) {
    let ((listener, kimi), seen) = (listen().await, Seen::default());
    let log = seen.clone();
    tokio::spawn(async move {
        for (status, reply) in replies {
            let mut socket = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                assert_ne!(socket.read_line(&mut head).await.unwrap(), 0);
            }
            assert!(head.contains(&format!("authorization: Bearer {KEY}")));
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let mut body = vec![0; length.parse().unwrap()];
            socket.read_exact(&mut body).await.unwrap();
            log.lock().unwrap().push((head.split(' ').nth(1).unwrap().into(), serde_json::from_slice(&body).unwrap()));
            let reply =
                format!("HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {}\r\n\r\n{reply}", reply.len());
            socket.write_all(reply.as_bytes()).await.unwrap();
        }
    });
    (kimi, seen)
}

fn ok(body: Value) -> (u16, String) {
    (200, body.to_string())
}

fn found() -> (u16, String) {
    ok(
        json!({"search_results": [{"url": PAGE.0, "title": PAGE.1, "date": null, "chunks": [{"text": "Out.", "score": 0.9}]}]}),
    )
}

#[tokio::test]
async fn a_direct_search_sends_its_filters_and_counts_one() {
    let (kimi, seen) = serve(vec![found()]).await;

    let found = kimi.search(Query::new("rust").limit(3).site("example.com").since("2026-10")).await.unwrap();

    let body = json!({"text_query": "rust", "limit": 3, "timeout_seconds": 30, "sites": ["example.com"], "time_window": {"start": "2026-10"}});
    assert_eq!(*seen.lock().unwrap(), [("/v1/tools/search_pro".into(), body)]);
    assert_eq!((&*found.hits[0].url, &*found.hits[0].passages[0].text), (PAGE.0, "Out."));
    assert_eq!(json!(found.usage.server_tool_use), json!({"kimiSearchProRequests": 1, "webSearchRequests": 1}));
}

#[tokio::test]
async fn the_bill_has_only_the_calls_that_returned_something() {
    let refused = (403, json!({"error": {"type": "security_risk", "message": "URL refused"}}).to_string());
    let page = |markdown: &str| ok(json!({"url": PAGE.0, "title": PAGE.1, "markdown": markdown}));
    let (kimi, _) =
        serve(vec![found(), ok(json!({"search_results": []})), found(), page("# Out"), page(" \n"), refused]).await;
    let world = World::new();
    let agent = world.agent(Wire::Ollama).tool(kimi.pro_search_tool()).tool(kimi.fetch_tool()).build().unwrap();
    world.fake.script(vec![Reply::new().call("kimi_search", json!({"query": "rust"})); 3]);
    world.fake.script(vec![Reply::new().call("kimi_fetch", json!({"url": PAGE.0})); 3]).push(Reply::say("Out."));

    let run = world.say(&agent, "News?").await;

    let counts =
        json!({"kimiSearchProRequests": 2, "webSearchRequests": 2, "kimiFetchRequests": 1, "webFetchRequests": 1});
    assert_eq!(json!(run.report.usage().server_tool_use), counts);
    // Two pro searches at $0.003 and one fetch at $0.002. The local model is free.
    assert_eq!((run.report.cost().usd, run.report.cost().status), ("0.008".parse().ok(), CostStatus::Estimated));
    let calls = run.of("tool.call.completed");
    assert_eq!(calls[1]["usage"]["serverToolUse"][Usage::KIMI_SEARCH_PRO_REQUESTS], 0);
    assert_eq!((&calls[5]["isError"], &calls[5]["usage"]), (&json!(true), &Value::Null));
    assert!(world.last_request().raw().contains("security_risk"));
}

#[tokio::test]
async fn a_lost_reply_may_have_been_billed_so_the_cost_is_partial() {
    let (kimi, seen) = serve(vec![(200, r#"{"search_res"#.into())]).await;
    let world = World::new();
    world.fake.script([Reply::new().call("kimi_search", json!({"query": "rust"})), Reply::say("No luck.")]);

    let run = world.say(&world.agent(Wire::Ollama).tool(kimi.search_tool()).build().unwrap(), "News?").await;

    assert!(run.report.usage().server_tool_use.is_empty());
    assert_eq!((run.report.cost().status, seen.lock().unwrap().len()), (CostStatus::Partial, 1));
}

#[tokio::test]
async fn the_model_gets_bounded_text_and_every_source() {
    let long = "語".repeat(100_000);
    let hit = |at| json!({"url": format!("https://example.com/{at}"), "snippet": long, "chunks": [{"text": long}]});
    let (kimi, _) =
        serve(vec![ok(json!({"search_results": (0..5).map(hit).collect::<Value>()})), ok(json!({"markdown": long}))])
            .await;
    let world = World::new();
    let agent = world.agent(Wire::Chat).tool(kimi.search_tool()).tool(kimi.fetch_tool()).build().unwrap();
    let calls = [("kimi_search", json!({"query": "rust"})), ("kimi_fetch", json!({"url": PAGE.0}))];
    world.fake.script(calls.map(|(name, input)| Reply::new().call(name, input))).push(Reply::say("Out."));

    let outputs = world.say(&agent, "News?").await.each("tool.call.completed", "output");

    assert!([0, 1].iter().all(|at| (20_000..25_000).contains(&outputs[at].to_string().len())));
    assert_eq!(outputs[0][4]["url"], "https://example.com/4");
}

#[tokio::test]
async fn each_failure_has_its_kind_and_never_shows_the_key() {
    let said = |kind: &str| json!({"error": {"type": kind, "message": format!("Not for {KEY}")}}).to_string();
    for (reply, kind) in [
        ((401, String::new()), ErrorKind::Credentials),
        ((400, said("invalid_request")), ErrorKind::Rejected),
        ((429, said("rate_limited")), ErrorKind::Unavailable),
        (ok(json!({})), ErrorKind::Unavailable),
    ] {
        let error = serve(vec![reply]).await.0.search("rust").await.unwrap_err();
        assert!(error.kind() == kind && !format!("{error:?}").contains(KEY), "{error:?}");
    }
}

#[tokio::test]
async fn dropping_a_call_hangs_up() {
    let ((listener, kimi), (arrived, arrival)) = (listen().await, oneshot::channel());
    let server = tokio::spawn(async move {
        let mut socket = listener.accept().await.unwrap().0;
        socket.read_u8().await.unwrap();
        arrived.send(()).unwrap();
        socket.read_to_end(&mut Vec::new()).await
    });

    tokio::select! {
        answer = kimi.fetch(PAGE.0) => panic!("{answer:?}"),
        _ = arrival => {}
    }

    assert!(server.await.unwrap().is_ok());
}

#[tokio::test]
async fn the_presets_are_functions_on_any_model() {
    let world = World::new();
    let with =
        |tool: ProviderTool| world.agent(Wire::Ollama).tool(tool).tool(ProviderTool::preset("kimi_fetch")).build();
    let preset = || ProviderTool::preset("kimi_search");
    world.fake.push(Reply::say("Hi"));

    world.say(&with(preset().option("mode", json!("pro")).name("web")).unwrap(), "Hello").await;

    assert_eq!(world.request(0).function_names(), ["web", "kimi_fetch"]);
    assert!(world.request(0).raw().contains("sites"));
    for bad in [preset().option("mode", json!("deep")), preset().option("maxUses", json!(1)), preset().beta("a-flag")] {
        assert_eq!(with(bad).unwrap_err().kind(), ErrorKind::Usage);
    }
}
