use std::time::Duration;

use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::{TOKEN, World, answer, on_each_store};

on_each_store!(
    every_v1_route_and_the_metrics_refuse_a_missing_or_wrong_token,
    the_committed_description_is_the_one_served,
    every_reference_in_the_description_leads_to_a_schema,
    every_refusal_is_a_problem_document_that_names_its_cause,
    a_body_over_the_limit_is_refused,
    a_body_may_start_with_a_byte_order_mark,
    metrics_count_hosted_calls_and_cost,
);

async fn every_v1_route_and_the_metrics_refuse_a_missing_or_wrong_token(world: World) {
    let server = world.start().await;
    let (_, description) = server.get("/openapi.json").await;
    let mut guarded = 0;
    for (path, operations) in description["paths"].as_object().unwrap() {
        for method in operations.as_object().unwrap().keys() {
            let url = format!("{}{}", server.url, path.replace(['{', '}'], ""));
            let request = || server.http.request(method.to_uppercase().parse().unwrap(), &url);
            if ["/healthz", "/openapi.json"].contains(&path.as_str()) {
                assert_eq!(answer(request()).await.0, 200, "{path}");
                continue;
            }
            let nearly = [&TOKEN[1..], &format!("{TOKEN}x"), ""].map(|token| request().bearer_auth(token));
            for refused in [request(), request().header("authorization", TOKEN)].into_iter().chain(nearly) {
                let response = refused.send().await.unwrap();
                assert_eq!(response.status(), 401, "{method} {path}");
                assert_eq!(response.headers()["www-authenticate"], "Bearer");
            }
            assert_ne!(answer(request().bearer_auth(TOKEN)).await.0, 401);
            guarded += 1;
        }
    }
    assert_eq!(guarded, 41);
}

async fn the_committed_description_is_the_one_served(world: World) {
    let (_, served) = world.start().await.get("/openapi.json").await;
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/openapi.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(path, format!("{served:#}\n")).unwrap();
    }
    let committed: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(served == committed, "openapi.json is stale: run this test with UPDATE_SCHEMA=1");
}

async fn every_reference_in_the_description_leads_to_a_schema(world: World) {
    let (_, served) = world.start().await.get("/openapi.json").await;
    let text = served.to_string();
    let references: Vec<_> = text.split(r##""$ref":"#"##).skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(references.contains(&"/components/schemas/TurnOptions"));
    for reference in references {
        let keys = served.pointer(reference).and_then(|schema| schema.as_object()).expect(reference);
        let is_any_object = keys.len() == 1 && keys.get("type") == Some(&json!("object"));
        assert_eq!(is_any_object, reference.ends_with("/object"), "{reference} is only a name");
    }
}

async fn every_refusal_is_a_problem_document_that_names_its_cause(world: World) {
    let server = world.start().await;
    let session = server.session("assistant").await;
    let (messages, cancel) = (format!("{session}/messages"), format!("{session}/cancel"));
    for (method, path, body, status, cause) in [
        (Method::GET, "/v2/agents", "", 404, "no such route"),
        (Method::PATCH, "/v1/sessions", "", 405, "method"),
        (Method::GET, "/v1/sessions/a%00b", "", 404, "no session"),
        (Method::GET, "/v1/agents/a%00b?version=1", "", 404, "agent"),
        (Method::GET, "/v1/agents/%ff", "", 400, "UTF-8"),
        (Method::GET, "/v1/agents?limit=0", "", 400, "`limit`"),
        (Method::GET, "/v1/sessions?after=x", "", 400, "`after`"),
        (Method::GET, "/v1/sessions?customer=ada", "", 400, "metadata[KEY]"),
        (Method::POST, "/v1/sessions", r#"{"agent": "nobody"}"#, 422, "nobody"),
        (Method::POST, "/v1/sessions", r#"{"agent": "assistant", "metadata": {"k": "\u0000"}}"#, 422, "NUL"),
        (Method::POST, &messages, r#"{"text": "#, 400, "not valid JSON"),
        (Method::POST, &messages, r#"["hello"]"#, 400, "object"),
        (Method::POST, &messages, r#"{"txet": "hello"}"#, 422, "txet"),
        (Method::POST, &messages, r#"{"text": " "}"#, 422, "empty"),
        (Method::POST, &messages, r#"{"text": "hello", "files": ["f"]}"#, 422, "upload"),
        (Method::POST, &cancel, r#"{"trun": 1}"#, 422, "trun"),
        (Method::POST, &cancel, "1", 400, "object"),
        (Method::POST, "/v1/sessions/a%00b/cancel", "", 404, "no session"),
    ] {
        let response = server.request(method, path).body(body).send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "application/problem+json");
        let problem: serde_json::Value = serde_json::from_slice(&response.bytes().await.unwrap()).unwrap();
        assert_eq!(problem["status"], status, "{problem}");
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{problem}");
    }
}

async fn a_body_over_the_limit_is_refused(world: World) {
    let server = world.start().await;
    let body = futures_util::stream::iter([Ok::<_, std::io::Error>(vec![b' '; (4 << 20) + 1])]);
    let (status, problem) =
        answer(server.request(Method::PUT, "/v1/agents/a").body(reqwest::Body::wrap_stream(body))).await;
    assert_eq!((status, &problem["detail"]), (413, &json!("the body is larger than the limit of 4 MiB")));
}

async fn a_body_may_start_with_a_byte_order_mark(world: World) {
    assert_eq!(world.start().await.put("/v1/agents/a", "\u{feff}{\r\n\"model\": \"openai/m\"}\r\n").await.0, 201);
}

async fn metrics_count_hosted_calls_and_cost(world: World) {
    let server = world.start().await;
    world.fake.push(Reply::new().search("rust", &[("https://example.com", "Rust")]).text("Found.").usage(1000, 100));
    let session = server.session("assistant").await;
    server.say(&session, "Look it up.").await;
    let turn = server.follow(&session).await.until("turn.completed").await;

    let metrics = server.request(Method::GET, "/metrics").send().await.unwrap().text().await.unwrap();
    let usd = turn["cost"]["usd"].as_str().unwrap().parse::<f64>().unwrap();
    for line in [
        r#"outboard_tool_calls_total{agent="assistant",tool="web_search",executed_by="provider",outcome="ok"} 1"#,
        r#"outboard_server_tool_cost_usd_total{agent="assistant",tool="web_search"} 0.01"#,
        r#"outboard_tokens_total{agent="assistant",direction="input"} 1000"#,
        &format!(r#"outboard_cost_usd_total{{agent="assistant",status="estimated"}} {usd}"#),
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} is not in\n{metrics}");
    }
}

#[tokio::test]
async fn a_request_that_is_never_finished_loses_its_connection() {
    let world = World::on_sqlite().await;
    let server = world.start().await;
    let post = |path: &str, token: &str| {
        format!("POST {path} HTTP/1.1\r\nauthorization: Bearer {token}\r\ncontent-length: 9\r\n\r\n")
    };
    tokio::time::pause();
    for (request, status) in [
        ("GET /healthz HT".to_owned(), None),
        (post("/v1/sessions", "wrong"), Some("401")),
        (post("/v1/sessions", TOKEN), Some("408")),
        (post("/v1/sessions/any/cancel", TOKEN), Some("408")),
        (post("/console/markdown", TOKEN), Some("408")),
    ] {
        let mut client = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
        client.write_all(request.as_bytes()).await.unwrap();
        let mut response = String::new();
        let closed = tokio::time::timeout(Duration::from_secs(600), client.read_to_string(&mut response));
        closed.await.expect("the connection is still open").unwrap();
        assert_eq!(response.split(' ').nth(1), status, "{request}");
    }
}
