use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use outboard::{Agent, Handler, Model, Permission, Policy, ProviderTool, Tool};
use outboard_server::{Server, ServerBuilder};
use outboard_testkit::{Fake, Reply};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, SqliteConnection};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinHandle;

pub(crate) const TOKEN: &str = "test-token";
/// Only reached when a test is failing.
const HUNG: Duration = Duration::from_secs(60);

/// Makes two tests of each function that takes a [`World`], one for each kind of store.
macro_rules! on_each_store {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test(super::World::on_sqlite().await).await;
            })+
        }

        mod postgres {
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn $test() {
                super::$test(super::World::on_postgres().await).await;
            })+
        }
    };
}
pub(crate) use on_each_store;

/// An empty store, a fake provider, and the state of the `assistant` agent's functions.
pub(crate) struct World {
    pub(crate) fake: Fake,
    pub(crate) store: String,
    /// How often a function has been called.
    calls: Arc<AtomicUsize>,
    /// The functions `wait` and `deploy` return when they get a permit.
    pub(crate) gate: Arc<Semaphore>,
    _folder: Option<tempfile::TempDir>,
}

impl World {
    pub(crate) async fn on_sqlite() -> World {
        let folder = tempfile::tempdir().unwrap();
        World::new(folder.path().join("sessions.db").display().to_string(), Some(folder)).await
    }

    pub(crate) async fn on_postgres() -> World {
        let server = std::env::var("OUTBOARD_TEST_POSTGRES").expect("OUTBOARD_TEST_POSTGRES holds a server's URL");
        let schema = format!("test_{}", outboard_server::random_token());
        let mut connection = PgConnection::connect(&server).await.unwrap();
        connection.execute(AssertSqlSafe(format!("CREATE SCHEMA {schema}"))).await.unwrap();
        let separator = if server.contains('?') { '&' } else { '?' };
        World::new(format!("{server}{separator}options[search_path]={schema}"), None).await
    }

    async fn new(store: String, folder: Option<tempfile::TempDir>) -> World {
        let (calls, gate) = (Arc::default(), Arc::new(Semaphore::new(0)));
        World { fake: Fake::start().await, store, calls, gate, _folder: folder }
    }

    /// The same store, with a provider that has none of the first one's files.
    pub(crate) async fn with_another_provider(self) -> World {
        World { fake: Fake::start().await, ..self }
    }

    pub(crate) fn calls(&self) -> usize {
        self.calls.load(Ordering::SeqCst)
    }

    /// The body of the last request that the provider got.
    pub(crate) fn last_request(&self) -> String {
        self.fake.requests().last().unwrap().body().to_string()
    }

    /// Changes the tables behind the server's back, to leave them as a crash would.
    pub(crate) async fn execute(&self, sql: &'static str) {
        let changed = match self.store.contains("://") {
            true => PgConnection::connect(&self.store).await.unwrap().execute(sql).await.unwrap().rows_affected(),
            false => SqliteConnection::connect(&self.store).await.unwrap().execute(sql).await.unwrap().rows_affected(),
        };
        assert_eq!(changed, 1);
    }

    /// The number that a query gives.
    pub(crate) async fn number(&self, sql: &'static str) -> i64 {
        match self.store.contains("://") {
            true => sqlx::query_scalar(sql).fetch_one(&mut PgConnection::connect(&self.store).await.unwrap()).await,
            false => {
                sqlx::query_scalar(sql).fetch_one(&mut SqliteConnection::connect(&self.store).await.unwrap()).await
            }
        }
        .unwrap()
    }

    pub(crate) async fn start(&self) -> Replica {
        self.start_with(|server| server).await
    }

    /// Where to read what `writer` runs: another replica on PostgreSQL, and the same one on SQLite.
    pub(crate) async fn peer(&self, writer: &Replica) -> Replica {
        match self.store.contains("://") {
            true => self.start().await,
            false => writer.with_token(TOKEN),
        }
    }

    pub(crate) async fn start_with(&self, settings: impl FnOnce(ServerBuilder) -> ServerBuilder) -> Replica {
        let server = self.open(settings).await;
        Replica::start(|listener, shutdown| server.serve(listener, shutdown)).await
    }

    pub(crate) async fn open(&self, settings: impl FnOnce(ServerBuilder) -> ServerBuilder) -> Server {
        let url = self.fake.url();
        let at_fake = move |model: Model| model.base_url(&url).api_key("fake-key").max_retries(0);
        let server = Server::builder(TOKEN).agent(self.assistant(at_fake("anthropic/claude-sonnet-4-5".into())));
        settings(server.map_models(at_fake)).open(&self.store).await.unwrap()
    }

    /// A session whose turn for "one" waits for a decision, with "two" queued before that, and the pending call.
    pub(crate) async fn waiting_with_a_queued_message(&self, server: &Replica) -> (String, Stream, Value) {
        self.fake.script([call("wait"), call("refund")]).respond_with(|_| Reply::say("Noted."));
        let session = server.session("assistant").await;
        let mut stream = server.follow(&session).await;
        server.say(&session, "one").await;
        server.say(&session, "two").await;
        self.gate.add_permits(1);
        let pending = stream.until("tool.call.pending").await;
        assert_eq!(stream.status().await, "waiting");
        (session, stream, pending)
    }

    fn assistant(&self, model: Model) -> Agent {
        let function = |name: &'static str| {
            let (calls, gate) = (self.calls.clone(), self.gate.clone());
            let handler = Handler::new(move |_: Value| {
                let gate = gate.clone();
                calls.fetch_add(1, Ordering::SeqCst);
                async move {
                    if matches!(name, "wait" | "deploy") {
                        gate.acquire().await.unwrap().forget();
                    }
                    Ok::<_, String>("done")
                }
            });
            Tool::with_handler(name, "", handler)
        };
        let agent = Agent::builder().slug("assistant").model(model).tool(function("wait")).tool(function("refund"));
        let agent = agent.tool(ProviderTool::preset("web_search")).tool(ProviderTool::preset("code_execution"));
        agent
            .tool(function("deploy"))
            .policy(Policy::new(Permission::Allow).ask("refund").ask("deploy"))
            .build()
            .unwrap()
    }
}

pub(crate) fn call(name: &str) -> Reply {
    Reply::new().call(name, json!({}))
}

/// A response that says `text` and then goes silent for good.
pub(crate) fn unfinished(text: &str) -> Reply {
    let whole = Reply::say(text).delta_size(4).render(outboard_testkit::Wire::Anthropic, true);
    let whole = String::from_utf8(whole.into()).unwrap();
    let end = whole.find("event: content_block_stop").unwrap();
    Reply::raw(200, "text/event-stream", whole).stall_at(end)
}

pub(crate) struct Replica {
    pub(crate) url: String,
    pub(crate) http: reqwest::Client,
    pub(crate) token: String,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Replica {
    /// Runs `serve` on a free port, with a future that completes when the replica is to stop.
    pub(crate) async fn start<F>(serve: impl FnOnce(TcpListener, BoxFuture<'static, ()>) -> F) -> Replica
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (stop, stopped) = oneshot::channel();
        let task = tokio::spawn(serve(listener, Box::pin(async { drop(stopped.await) })));
        let http = reqwest::Client::builder().no_proxy().timeout(HUNG).build().unwrap();
        Replica { url, http, token: TOKEN.into(), running: Some((stop, task)) }
    }

    /// The same replica, as the holder of another secret calls it.
    pub(crate) fn with_token(&self, token: &str) -> Replica {
        Replica { url: self.url.clone(), http: self.http.clone(), token: token.into(), running: None }
    }

    /// Makes a key, and gives its holder and its path.
    pub(crate) async fn key(&self, mut settings: Value) -> (Replica, String) {
        settings["name"] = settings.get("name").cloned().unwrap_or("A key".into());
        let (status, key) = self.post("/v1/keys", settings).await;
        assert_eq!(status, 201, "{key}");
        (self.with_token(key["secret"].as_str().unwrap()), format!("/v1/keys/{}", key["id"].as_str().unwrap()))
    }

    /// Makes a token for a session, and gives its holder.
    pub(crate) async fn token_for(&self, session: &str, seconds: u32) -> Replica {
        let (status, made) = self.post(&format!("{session}/tokens"), json!({"expiresIn": seconds})).await;
        assert_eq!(status, 201, "{made}");
        self.with_token(made["token"].as_str().unwrap())
    }

    /// The ids of the sessions that a query finds.
    pub(crate) async fn find(&self, query: &str) -> Vec<Value> {
        let (status, page) = self.get(&format!("/v1/sessions?{query}")).await;
        assert_eq!(status, 200, "{page}");
        page["sessions"].as_array().unwrap().iter().map(|session| session["id"].clone()).collect()
    }

    /// Asks the gateway in the Chat dialect. `more` is added to the body.
    pub(crate) async fn complete(&self, model: &str, text: &str, mut more: Value) -> (u16, Value) {
        (more["model"], more["messages"]) = (model.into(), json!([{"role": "user", "content": text}]));
        self.post("/v1/chat/completions", more).await
    }

    pub(crate) async fn delete(&self, path: &str) -> (u16, Value) {
        answer(self.request(Method::DELETE, path)).await
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token)
    }

    pub(crate) async fn get(&self, path: &str) -> (u16, Value) {
        answer(self.request(Method::GET, path)).await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> (u16, Value) {
        answer(self.request(Method::POST, path).body(body.to_string())).await
    }

    pub(crate) async fn post_once(&self, path: &str, key: &str, body: Value) -> (u16, Value) {
        answer(self.request(Method::POST, path).header("idempotency-key", key).body(body.to_string())).await
    }

    pub(crate) async fn patch(&self, path: &str, body: Value) -> (u16, Value) {
        answer(self.request(Method::PATCH, path).body(body.to_string())).await
    }

    pub(crate) async fn put(&self, path: &str, body: impl ToString) -> (u16, Value) {
        answer(self.request(Method::PUT, path).body(body.to_string())).await
    }

    /// Creates a session, and gives its path.
    pub(crate) async fn session(&self, agent: &str) -> String {
        self.create(json!({"agent": agent})).await
    }

    /// Creates a session from a whole request, and gives its path.
    pub(crate) async fn create(&self, body: Value) -> String {
        let (status, session) = self.post("/v1/sessions", body).await;
        assert_eq!(status, 201, "{session}");
        format!("/v1/sessions/{}", session["id"].as_str().unwrap())
    }

    pub(crate) async fn say(&self, session: &str, text: &str) {
        let (status, body) = self.post(&format!("{session}/messages"), json!({"text": text})).await;
        assert_eq!(status, 202, "{body}");
    }

    /// Sends a message, and gives the status of its turn once the session is free again.
    pub(crate) async fn ask(&self, session: &str, message: Value) -> Value {
        let (status, accepted) = self.post(&format!("{session}/messages"), message).await;
        assert_eq!(status, 202, "{accepted}");
        let mut stream = self.follow(session).await;
        while stream.until("user.message").await["key"] != accepted["key"] {}
        let status = stream.status().await;
        while self.get(session).await.1["status"] == "running" {}
        status
    }

    /// The text parts of the session's conversation.
    pub(crate) async fn texts(&self, session: &str) -> Vec<Value> {
        let (_, conversation) = self.get(&format!("{session}/messages")).await;
        let messages = conversation["messages"].as_array().unwrap().iter();
        messages.flat_map(|message| each(message["parts"].as_array().unwrap(), "text", "text")).collect()
    }

    pub(crate) async fn events(&self, session: &str) -> Vec<Value> {
        self.get(&format!("{session}/events")).await.1["events"].as_array().unwrap().clone()
    }

    pub(crate) async fn follow(&self, session: &str) -> Stream {
        Stream::open(self.request(Method::GET, &format!("{session}/events"))).await
    }

    /// Begins a shutdown. The handle completes when it is over.
    pub(crate) fn stop(&mut self) -> JoinHandle<()> {
        self.running.take().unwrap().1
    }
}

/// The status, and the body if it is JSON.
pub(crate) async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), serde_json::from_slice(&response.bytes().await.unwrap()).unwrap_or_default())
}

pub(crate) struct Stream {
    response: reqwest::Response,
    unread: Vec<u8>,
    pub(crate) seen: Vec<Value>,
}

impl Stream {
    pub(crate) async fn open(request: RequestBuilder) -> Stream {
        let response = request.header("accept", "text/event-stream").send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Stream { response, unread: Vec::new(), seen: Vec::new() }
    }

    pub(crate) async fn next(&mut self) -> Option<Value> {
        loop {
            let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") else {
                self.unread.extend(self.response.chunk().await.unwrap()?);
                continue;
            };
            let frame = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
            let field = |name| frame.lines().find_map(|line| line.strip_prefix(name));
            if let Some(data) = field("data: ") {
                let event: Value = serde_json::from_str(data).unwrap();
                assert_eq!(field("id: ").map(|id| id.parse().unwrap()), event["seq"].as_u64());
                self.seen.push(event.clone());
                return Some(event);
            }
        }
    }

    pub(crate) async fn until(&mut self, kind: &str) -> Value {
        loop {
            let event = self.next().await.unwrap_or_else(|| panic!("the stream ended before {kind}"));
            if event["type"] == kind {
                return event;
            }
        }
    }

    /// How the next turn ends.
    pub(crate) async fn status(&mut self) -> Value {
        self.until("turn.completed").await["status"].take()
    }

    /// Reads deltas until they make `text`, checking each one's offset.
    pub(crate) async fn expect_text(&mut self, text: &str) {
        let mut read = String::new();
        while read.len() < text.len() {
            let delta = self.until("agent.message.delta").await;
            assert_eq!(delta["offset"], read.len());
            read += delta["text"].as_str().unwrap();
        }
        assert_eq!(read, text);
    }
}

/// One field of each event of a type.
pub(crate) fn each(events: &[Value], kind: &str, field: &str) -> Vec<Value> {
    events.iter().filter(|event| event["type"] == kind).map(|event| event[field].clone()).collect()
}
