//! A real `outboard serve` process and a client for it, shared by the tests and the benchmark.

use std::{ffi::OsStr, process::Stdio};

use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStderr, Command},
};

pub(crate) const TOKEN: &str = "test-token";
pub(crate) const WEBHOOK_SECRET: &str = "whsec_c2VjcmV0cyBmb3IgdGVzdHMgb25seSwgbmV2ZXIgdXNlZA==";

/// The URL of an empty schema in the PostgreSQL that `OUTBOARD_TEST_POSTGRES` names, if it is set.
pub(crate) async fn postgres() -> Option<String> {
    let server = std::env::var("OUTBOARD_TEST_POSTGRES").ok()?;
    let schema = format!("test_{}", outboard_server::random_token());
    let mut connection = PgConnection::connect(&server).await.unwrap();
    connection.execute(AssertSqlSafe(format!("CREATE SCHEMA {schema}"))).await.unwrap();
    Some(format!("{server}{}options[search_path]={schema}", if server.contains('?') { '&' } else { '?' }))
}

/// It is killed when this is dropped.
pub(crate) struct Replica {
    pub(crate) process: Child,
    pub(crate) api: Api,
}

impl Replica {
    /// `provider` stands in for Anthropic.
    pub(crate) async fn start(store: impl AsRef<OsStr>, provider: &str, flags: &[&str]) -> Self {
        let (replica, mut log) = Self::start_with(store, provider, flags, &[]).await;
        tokio::spawn(async move {
            while let Ok(Some(line)) = log.next_line().await {
                if !line.contains(" INFO ") {
                    eprintln!("{line}");
                }
            }
        });
        replica
    }

    /// The same with more environment variables. It also gives the log.
    pub(crate) async fn start_with(
        store: impl AsRef<OsStr>,
        provider: &str,
        flags: &[&str],
        variables: &[(&str, &str)],
    ) -> (Self, Lines<BufReader<ChildStderr>>) {
        let mut process = Command::new(env!("CARGO_BIN_EXE_outboard"))
            .args(["serve", "--listen", "127.0.0.1:0", "--store"])
            .arg(store)
            .args(flags)
            .env_clear()
            // With no `HOME`, the home folder is looked up, and its configuration would be read.
            .env("OUTBOARD_CONFIG", "/dev/null")
            .envs([("OUTBOARD_TOKEN", TOKEN), ("OUTBOARD_WEBHOOK_SECRET", WEBHOOK_SECRET)])
            .envs([("ANTHROPIC_BASE_URL", provider), ("ANTHROPIC_API_KEY", "fake-key")])
            .envs(variables.iter().copied())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
        let greeting = log.next_line().await.unwrap().unwrap_or_default();
        let (_, url) = greeting.split_once("Listening on ").unwrap_or_else(|| panic!("{greeting}"));
        let url = url.split('"').next().unwrap().to_owned();
        (Self { process, api: Api { url, client: Client::builder().no_proxy().build().unwrap() } }, log)
    }
}

#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) url: String,
    pub(crate) client: Client,
}

impl Api {
    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url)).bearer_auth(TOKEN)
    }

    /// Makes a request that must succeed.
    pub(crate) async fn call(&self, method: Method, path: &str, body: Value) -> Value {
        let response = self.request(method, path).body(body.to_string()).send().await.unwrap();
        let (status, body) = (response.status(), response.text().await.unwrap());
        assert!(status.is_success(), "{path}: {body}");
        serde_json::from_str(&body).unwrap()
    }

    /// Creates a session, and gives its path.
    pub(crate) async fn session(&self, agent: &str) -> String {
        let session = self.call(Method::POST, "/v1/sessions", serde_json::json!({"agent": agent})).await;
        format!("/v1/sessions/{}", session["id"].as_str().unwrap())
    }

    pub(crate) async fn follow(&self, session: &str) -> Events {
        let request = self.request(Method::GET, &format!("{session}/events")).header("accept", "text/event-stream");
        Events::new(request.send().await.unwrap())
    }
}

/// A stream of server-sent events.
pub(crate) struct Events {
    response: Response,
    unread: Vec<u8>,
}

impl Events {
    pub(crate) fn new(response: Response) -> Self {
        Self { response: response.error_for_status().unwrap(), unread: Vec::new() }
    }

    pub(crate) async fn next<T: serde::de::DeserializeOwned>(&mut self) -> T {
        loop {
            let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') else {
                self.unread.extend(self.response.chunk().await.unwrap().expect("the stream has ended"));
                continue;
            };
            let event = self.unread[..end].strip_prefix(b"data: ").map(|json| serde_json::from_slice(json).unwrap());
            self.unread.drain(..=end);
            if let Some(event) = event {
                return event;
            }
        }
    }
}
