use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::json;

use crate::harness::{TOKEN, World, answer};

#[tokio::test]
async fn every_v1_route_refuses_a_missing_or_wrong_token() {
    let world = World::new().await;
    let server = world.start().await;
    let (_, description) = server.get("/openapi.json").await;
    let mut guarded = 0;
    for (path, operations) in description["paths"].as_object().unwrap() {
        for method in operations.as_object().unwrap().keys() {
            let url = format!("{}{}", server.url, path.replace(['{', '}'], ""));
            let request = || server.http.request(method.to_uppercase().parse().unwrap(), &url);
            if !path.starts_with("/v1/") {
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
    assert_eq!(guarded, 13);
}

#[tokio::test]
async fn the_committed_description_is_the_one_served() {
    let world = World::new().await;
    let (_, served) = world.start().await.get("/openapi.json").await;
    let committed: serde_json::Value = serde_json::from_str(include_str!("../../openapi.json")).unwrap();
    assert!(served == committed, "save /openapi.json as crates/outboard-server/openapi.json");
}

#[tokio::test]
async fn every_refusal_is_a_problem_document_that_names_its_cause() {
    let world = World::new().await;
    let server = world.start().await;
    let messages = format!("{}/messages", server.session("assistant").await);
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
    ] {
        let response = server.request(method, path).body(body).send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "application/problem+json");
        let problem: serde_json::Value = serde_json::from_slice(&response.bytes().await.unwrap()).unwrap();
        assert_eq!(problem["status"], status, "{problem}");
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{problem}");
    }
}

#[tokio::test]
async fn a_body_over_the_limit_is_refused() {
    let world = World::new().await;
    let server = world.start().await;
    let body = futures_util::stream::iter([Ok::<_, std::io::Error>(vec![b' '; (4 << 20) + 1])]);
    let (status, problem) =
        answer(server.request(Method::POST, "/v1/sessions").body(reqwest::Body::wrap_stream(body))).await;
    assert_eq!((status, &problem["detail"]), (413, &json!("the body is larger than the limit of 4 MiB")));
}

#[tokio::test]
async fn a_body_may_start_with_a_byte_order_mark() {
    let world = World::new().await;
    assert_eq!(world.start().await.put("/v1/agents/a", "\u{feff}{\r\n\"model\": \"openai/m\"}\r\n").await.0, 201);
}

#[tokio::test]
async fn metrics_count_hosted_calls_and_cost() {
    let world = World::new().await;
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
