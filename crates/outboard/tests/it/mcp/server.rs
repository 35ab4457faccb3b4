//! A small MCP server on loopback, which lists its tools on two pages and remembers what it was sent.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch};

#[derive(Clone)]
pub(super) struct Server {
    url: String,
    seen: watch::Sender<Vec<Seen>>,
    status: Arc<Mutex<Option<u16>>>,
    scripts: Arc<Mutex<HashMap<&'static str, Script>>>,
}

/// A status, a media type and a body.
type Script = (u16, &'static str, String);

#[derive(Clone)]
pub(super) struct Seen {
    /// The MCP method, else the HTTP one.
    method: String,
    pub(super) path: String,
    pub(super) headers: HeaderMap,
    pub(super) body: String,
}

impl Server {
    pub(super) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let server = Self { url, seen: watch::Sender::default(), status: Arc::default(), scripts: Arc::default() };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer).with_state(server.clone())).into_future());
        server
    }

    pub(super) fn url(&self) -> String {
        self.url.clone()
    }

    /// Answers everything with this status, quoting the request's `Authorization` header.
    pub(super) fn answer_with(&self, status: Option<u16>) {
        *self.status.lock().unwrap() = status;
    }

    /// Answers `method` with this body, in which `@ID` stands for the request's id.
    pub(super) fn script(&self, method: &'static str, status: u16, media_type: &'static str, body: &str) {
        self.scripts.lock().unwrap().insert(method, (status, media_type, body.into()));
    }

    pub(super) fn script_result(&self, method: &'static str, result: &str) {
        self.script(method, 200, "application/json", &response(result));
    }

    pub(super) fn seen(&self) -> Vec<Seen> {
        self.seen.borrow().clone()
    }

    pub(super) fn count(&self, method: &str) -> usize {
        self.seen.borrow().iter().filter(|request| request.method == method).count()
    }

    pub(super) async fn wait_for(&self, method: &str) {
        self.seen.subscribe().wait_for(|seen| seen.iter().any(|request| request.method == method)).await.unwrap();
    }
}

/// The body for [`Server::script`] that gives `result`.
pub(super) fn response(result: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":@ID,"result":{result}}}"#)
}

async fn answer(State(server): State<Server>, verb: Method, uri: Uri, headers: HeaderMap, body: String) -> Response {
    let message: Value = serde_json::from_str(&body).unwrap_or_default();
    let (method, params) = (message["method"].as_str().unwrap_or(verb.as_str()), &message["params"]);
    let quoted = format!("{:?}", headers.get("authorization"));
    server.seen.send_modify(|seen| seen.push(Seen { method: method.into(), path: uri.path().into(), headers, body }));
    if let Some(status) = *server.status.lock().unwrap() {
        return (StatusCode::from_u16(status).unwrap(), [("location", "/elsewhere")], quoted).into_response();
    }
    if let Some((status, media_type, body)) = server.scripts.lock().unwrap().get(method) {
        let body = body.replace("@ID", &message["id"].to_string());
        return (StatusCode::from_u16(*status).unwrap(), [("content-type", *media_type)], body).into_response();
    }

    let tool = |name| json!({"name": name, "inputSchema": {"type": "object"}});
    let text = |text: &Value| json!([{"type": "text", "text": text}]);
    let (key, value) = match (method, params["name"].as_str()) {
        ("GET" | "DELETE", _) => return StatusCode::METHOD_NOT_ALLOWED.into_response(),
        _ if message["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
        ("initialize", _) => {
            let info = json!({"name": "synthetic", "version": "1"});
            ("result", json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}))
        }
        ("tools/list", _) if params["cursor"].is_null() => {
            let echo = json!({"name": "text.echo", "inputSchema": {"type": "object", "required": ["text"]}});
            ("result", json!({"tools": [echo], "nextCursor": "2"}))
        }
        ("tools/list", _) => ("result", json!({"tools": [tool("draw"), tool("fail"), tool("hang")]})),
        (_, Some("text.echo")) => ("result", json!({"content": text(&params["arguments"]["text"])})),
        (_, Some("draw")) => {
            let image = json!({"type": "image", "mimeType": "image/png", "data": "cG5n"});
            ("result", json!({"content": [image], "structuredContent": {"width": 1}}))
        }
        (_, Some("fail")) => ("result", json!({"content": text(&"No such order.".into()), "isError": true})),
        (_, Some("hang")) => std::future::pending().await,
        _ => ("error", json!({"code": -32601, "message": "Method not found"})),
    };
    let session = (method == "initialize").then_some([("mcp-session-id", "synthetic")]);
    (session, Json(json!({"jsonrpc": "2.0", "id": message["id"], key: value}))).into_response()
}
