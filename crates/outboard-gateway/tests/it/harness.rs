//! A gateway whose every provider is the fake.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use axum::{
    body::Body,
    http::{HeaderMap, Method, Request, Response},
};
use futures_util::StreamExt;
use outboard::{Agent, Config, LedgerEntry, LedgerKind, LedgerQuery, Model, SessionInfo, SessionQuery, Store};
use outboard_gateway::{Caller, Gateway, Host, HostFuture, Record, Records};
use outboard_testkit::{Fake, SearchService};
use serde_json::Value;
use tower::ServiceExt;

pub(crate) const CLAUDE: &str = "anthropic/claude-opus-5";
pub(crate) const GPT: &str = "openai/gpt-5.6";
pub(crate) const GEMINI: &str = "google/gemini-3-pro";
pub(crate) const OLLAMA: &str = "ollama/qwen3";
pub(crate) const GROQ: &str = "groq/openai/gpt-oss-120b";
pub(crate) const NOVA: &str = "bedrock/us.amazon.nova-2-lite-v1:0";
pub(crate) const INTERACTIONS: &str = "gemini-on-interactions";
pub(crate) const MODELS: [&str; 7] = [CLAUDE, GPT, GEMINI, INTERACTIONS, OLLAMA, GROQ, NOVA];
pub(crate) const PROVIDER_KEY: &str = "the-providers-secret-key";
pub(crate) const PAGE: (&str, &str) = ("https://example.com/tides", "Tides");

const CONFIG: &str = "
models:
  claude-first: [anthropic/claude-opus-5, openai/gpt-5.6]
  gpt-first: [openai/gpt-5.6, anthropic/claude-opus-5]
  capped: { provider: anthropic, model: claude-opus-5, maxTokens: 100 }
  gemini-on-interactions: { provider: google, model: gemini-3-pro, api: interactions }
";

pub(crate) struct World {
    pub(crate) fake: Fake,
    pub(crate) store: Store,
    pub(crate) records: Table,
    pub(crate) gateway: Gateway,
    config: Config,
    agents: Arc<Mutex<Vec<Agent>>>,
}

#[derive(Clone, Default)]
pub(crate) struct Table(pub(crate) Arc<Mutex<BTreeMap<String, String>>>);

/// The key `key-NAME` is the tenant NAME's.
struct TestHost {
    fake: Fake,
    agents: Arc<Mutex<Vec<Agent>>>,
}

/// A whole response.
pub(crate) struct Got {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) text: String,
}

impl World {
    pub(crate) fn new() -> Self {
        Self::on(Fake::new(), Store::memory(), Table::default(), Config::parse(CONFIG).unwrap())
    }

    /// One in which `web_search` has these ways. The fake is on loopback, and is the service `searxng` too.
    pub(crate) async fn serving(ways: &str) -> Self {
        let fake = Fake::start().await;
        let url = fake.search_url(SearchService::Searxng);
        let config = format!("services:\n  searxng:\n    baseUrl: {url}\npresets:\n  web_search:\n    via: [{ways}]");
        Self::on(fake, Store::memory(), Table::default(), Config::parse(&config).unwrap())
    }

    fn on(fake: Fake, store: Store, records: Table, config: Config) -> Self {
        let agents = Arc::<Mutex<Vec<Agent>>>::default();
        let host = TestHost { fake: fake.clone(), agents: agents.clone() };
        let gateway = Gateway::builder(store.clone(), records.clone(), host).config(config.clone()).build();
        Self { fake, store, records, gateway, config, agents }
    }

    /// Another process on the same database.
    pub(crate) fn replica(&self) -> Self {
        Self::on(self.fake.clone(), self.store.clone(), self.records.clone(), self.config.clone())
    }

    pub(crate) fn add_agent(&self, agent: outboard::AgentBuilder) {
        self.agents.lock().unwrap().push(agent.map_models(|model| at_fake(&self.fake, model)).build().unwrap());
    }

    pub(crate) async fn open(&self, request: Request<Body>) -> Response<Body> {
        self.gateway.router().oneshot(request).await.unwrap()
    }

    pub(crate) async fn send(&self, request: Request<Body>) -> Got {
        let (head, body) = self.open(request).await.into_parts();
        let chunks: Vec<_> = body.into_data_stream().map(Result::unwrap).collect().await;
        Got { status: head.status.as_u16(), headers: head.headers, text: String::from_utf8(chunks.concat()).unwrap() }
    }

    pub(crate) async fn post(&self, path: &str, body: impl ToString) -> Got {
        self.send(request(Method::POST, path, "a", body)).await
    }

    /// The body of the last request that the provider got. It has refused none.
    #[track_caller]
    pub(crate) fn sent(&self) -> Value {
        assert!(self.fake.rejections().is_empty(), "{:?}", self.fake.rejections());
        self.fake.requests().last().expect("a provider was asked").body().clone()
    }

    pub(crate) async fn sessions(&self) -> Vec<SessionInfo> {
        self.store.sessions(SessionQuery::new()).await.unwrap()
    }

    /// The ledger's entries for requests.
    pub(crate) async fn ledger(&self) -> Vec<LedgerEntry> {
        let entries = self.store.ledger(LedgerQuery::new()).await.unwrap();
        entries.into_iter().filter(|entry| entry.kind == LedgerKind::Request).collect()
    }

    /// How many bytes the events and the records take.
    pub(crate) async fn stored_bytes(&self) -> usize {
        let mut bytes = self.records.0.lock().unwrap().values().map(String::len).sum();
        for session in self.sessions().await {
            bytes += serde_json::to_string(&self.store.events(&session.id, 0).await.unwrap()).unwrap().len();
        }
        bytes
    }
}

pub(crate) fn request(method: Method, path: &str, tenant: &str, body: impl ToString) -> Request<Body> {
    let request = Request::builder().method(method).uri(path).header("authorization", format!("Bearer key-{tenant}"));
    request.body(body.to_string().into()).unwrap()
}

fn at_fake(fake: &Fake, model: Model) -> Model {
    model.base_url(fake.url()).api_key(PROVIDER_KEY).transport(fake.transport())
}

impl Got {
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {}", self.text))
    }

    pub(crate) fn events(&self) -> Vec<Value> {
        events(&self.text)
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The message of an error, in whichever dialect.
    #[track_caller]
    pub(crate) fn message(&self) -> String {
        self.json()["error"]["message"].as_str().unwrap_or_else(|| panic!("no error: {}", self.text)).into()
    }
}

pub(crate) fn events(stream: &str) -> Vec<Value> {
    let data = stream.lines().filter_map(|line| line.strip_prefix("data: "));
    data.map(|data| serde_json::from_str(data).unwrap_or_else(|_| data.into())).collect()
}

/// `base` with the keys of `more`.
pub(crate) fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Host for TestHost {
    fn caller<'a>(&'a self, key: &'a str) -> HostFuture<'a, Option<Arc<dyn Caller>>> {
        Box::pin(async move { Ok(key.strip_prefix("key-").map(|tenant| Arc::new(tenant.to_owned()) as _)) })
    }

    fn agent<'a>(&'a self, slug: &'a str) -> HostFuture<'a, Option<Agent>> {
        Box::pin(async move { Ok(self.agents.lock().unwrap().iter().find(|agent| agent.slug() == slug).cloned()) })
    }

    fn agents(&self) -> HostFuture<'_, Vec<String>> {
        Box::pin(async { Ok(self.agents.lock().unwrap().iter().map(|agent| agent.slug().into()).collect()) })
    }

    fn prepare(&self, model: Model) -> Model {
        at_fake(&self.fake, model)
    }
}

impl Records for Table {
    fn get<'a>(&'a self, keys: &'a [String]) -> HostFuture<'a, Vec<(String, String)>> {
        let found =
            keys.iter().filter_map(|key| Some((key.clone(), self.0.lock().unwrap().get(key)?.clone()))).collect();
        Box::pin(async { Ok(found) })
    }

    fn put(&self, records: Vec<Record>) -> HostFuture<'_, ()> {
        self.0.lock().unwrap().extend(records.into_iter().map(|record| (record.key, record.value)));
        Box::pin(async { Ok(()) })
    }

    fn delete<'a>(&'a self, key: &'a str) -> HostFuture<'a, ()> {
        self.0.lock().unwrap().remove(key);
        Box::pin(async { Ok(()) })
    }
}
