//! The server's traces, at an OTLP receiver on loopback, and its log.

use axum::{Router, body::Bytes, http::HeaderMap, routing::post};
use outboard_testkit::{Fake, Reply};
use reqwest::Method;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc};

use crate::replica::{Replica, TOKEN};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const PARENT: &str = "b7ad6b7169203331";
/// It is in every prompt, query and answer.
const CONTENT: &str = "zxcontent";

struct Observed {
    /// The bodies that the receiver got.
    exports: Vec<Bytes>,
    log: Vec<String>,
    secret: String,
}

/// Runs a turn with a hosted search, and a request to the gateway, on a key. Then it stops the server.
async fn observe(variables: &[(&str, &str)]) -> Observed {
    let (sender, mut received) = mpsc::unbounded_channel();
    let receive = async move |headers: HeaderMap, body: Bytes| {
        assert_eq!(headers["x-collector-key"], "collector-secret");
        sender.send(body).unwrap();
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/v1/traces", post(receive))).into_future());

    let (fake, folder) = (Fake::start().await, tempfile::tempdir().unwrap());
    fake.respond_with(|_| Reply::new().search(CONTENT, &[("https://a.example/", "A")]).text(CONTENT));
    let exporter = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &*endpoint),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-collector-key=collector-secret"),
    ];
    let variables = [&exporter[..], variables].concat();
    let (Replica { api, mut process }, mut lines) =
        Replica::start_with(folder.path().join("db"), &fake.url(), &[], &variables).await;
    api.call(Method::PUT, "/v1/agents/a", json!({"model": "anthropic/claude-opus-5", "tools": ["web_search"]})).await;
    let key = api.call(Method::POST, "/v1/keys", json!({"name": "A key", "tenant": "acme"})).await;
    let secret = key["secret"].as_str().unwrap().to_owned();

    let messages = json!([{"role": "user", "content": CONTENT}]);
    let tools = json!([{"type": "web_search_20250305", "name": "web_search"}]);
    for (path, body) in [
        ("runs", json!({"agent": "a", "text": CONTENT})),
        (
            "messages",
            json!({"model": "claude-opus-5", "max_tokens": 99, "stream": true, "messages": messages, "tools": tools}),
        ),
    ] {
        let request = api.client.post(format!("{}/v1/{path}", api.url)).bearer_auth(&secret).body(body.to_string());
        let response = request.header("traceparent", format!("00-{TRACE}-{PARENT}-01")).send().await.unwrap();
        assert!(response.text().await.unwrap().contains(CONTENT));
    }
    api.call(Method::GET, &format!("/v1/sessions?q={CONTENT}"), Value::Null).await;

    kill_process(Pid::from_raw(process.id().unwrap().cast_signed()).unwrap(), Signal::TERM).unwrap();
    let mut log = Vec::new();
    while let Some(line) = lines.next_line().await.unwrap() {
        log.push(line);
    }
    assert!(process.wait().await.unwrap().success());
    Observed { exports: std::iter::from_fn(|| received.try_recv().ok()).collect(), log, secret }
}

impl Observed {
    fn spans(&self) -> Vec<Value> {
        let list = |value: &Value, key: &str| value[key].as_array().unwrap().clone();
        let exports = self.exports.iter().map(|body| serde_json::from_slice::<Value>(body).unwrap());
        let scopes = exports.flat_map(|it| list(&it, "resourceSpans")).flat_map(|it| list(&it, "scopeSpans"));
        scopes.flat_map(|it| list(&it, "spans")).collect()
    }

    fn exported(&self) -> String {
        String::from_utf8_lossy(&self.exports.concat()).into_owned()
    }

    fn assert_no_secret(&self) {
        for text in [self.exported(), self.log.concat()] {
            for secret in [TOKEN, &self.secret, "fake-key", "collector-secret"] {
                assert!(!text.contains(secret), "{secret} is in {text}");
            }
        }
    }
}

#[tokio::test]
async fn spans_join_the_clients_trace_and_hold_no_content() {
    let observed = observe(&[("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")]).await;
    let spans = observed.spans();
    let parent = |span: &&Value| spans.iter().find(|other| other["spanId"] == span["parentSpanId"]);
    let mut lines = Vec::new();
    for call in spans.iter().filter(|span| span["name"] == "execute_tool web_search") {
        let line = Vec::from_iter(std::iter::successors(Some(call), parent));
        assert!(line.iter().all(|span| span["traceId"] == TRACE));
        assert_eq!(line.last().unwrap()["parentSpanId"], PARENT);
        lines.push(Vec::from_iter(line.iter().rev().map(|span| span["name"].as_str().unwrap())).join(" > "));
    }
    lines.sort();
    assert_eq!(
        lines,
        [
            "POST /v1/messages > invoke_agent gateway > chat claude-opus-5 > execute_tool web_search",
            "POST /v1/runs > invoke_agent a > chat claude-opus-5 > execute_tool web_search",
        ]
    );
    assert!(!observed.exported().contains(CONTENT));
    observed.assert_no_secret();
}

#[tokio::test]
async fn spans_are_protobuf_by_default_and_hold_content_on_request() {
    let observed = observe(&[("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")]).await;
    let exported = observed.exported();
    assert!(!exported.starts_with('{') && exported.contains("gen_ai.input.messages") && exported.contains(CONTENT));
    assert!(!observed.log.concat().contains(CONTENT));
    observed.assert_no_secret();
}

#[tokio::test]
async fn the_log_has_one_json_line_for_each_request_and_no_content_at_any_level() {
    let observed =
        observe(&[("OUTBOARD_LOG_FORMAT", "json"), ("RUST_LOG", "trace"), ("OTEL_SDK_DISABLED", "true")]).await;
    let lines = Vec::from_iter(observed.log.iter().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let requests = lines.iter().filter(|line| line["message"] == "request");
    assert_eq!(
        Value::from_iter(requests.map(|line| json!([line["method"], line["path"], line["status"], line["tenant"]]))),
        json!([
            ["PUT", "/v1/agents/a", 201, null],
            ["POST", "/v1/keys", 201, null],
            ["POST", "/v1/runs", 200, "acme"],
            ["POST", "/v1/messages", 200, "acme"],
            ["GET", "/v1/sessions", 200, null],
        ])
    );
    assert!(observed.exports.is_empty() && !observed.log.concat().contains(CONTENT));
    observed.assert_no_secret();
}
