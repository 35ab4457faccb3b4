//! Agents wired to a fake in the same process, so that tests read as scenarios and can run on virtual time.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use futures_util::TryStreamExt;
use outboard::{Agent, AgentBuilder, Error, Model, ProviderTool, Report, Session, Store, Tool, Turn};
use outboard_testkit::{Fake, Request, Wire};
use serde_json::{Value, json};

pub(crate) const WIRES: [Wire; 7] =
    [Wire::Anthropic, Wire::Responses, Wire::Chat, Wire::Google, Wire::Bedrock, Wire::Ollama, Wire::Interactions];
pub(crate) const KEY: &str = "synthetic-test-key";
pub(crate) const PAGE: (&str, &str) = ("https://example.com/release", "Release notes");

/// One fake provider and one store. Dropping it asserts that the fake refused nothing.
pub(crate) struct World {
    pub(crate) fake: Fake,
    pub(crate) store: Store,
    pub(crate) expected_rejections: usize,
}

impl World {
    pub(crate) fn new() -> Self {
        Self { fake: Fake::new(), store: Store::memory(), expected_rejections: 0 }
    }

    /// A model that has a price, and hosted search if any on its wire does.
    pub(crate) fn model(&self, wire: Wire) -> Model {
        match wire {
            Wire::Anthropic => self.connect(Model::new("anthropic/claude-opus-5"), ""),
            Wire::Responses => self.connect(Model::new("openai/gpt-5.6"), "/v1"),
            Wire::Chat => self.connect(Model::new("groq/openai/gpt-oss-120b"), "/v1"),
            Wire::Google => self.connect(Model::new("google/gemini-3-flash-preview"), ""),
            Wire::Interactions => self.model(Wire::Google).api("interactions"),
            Wire::Bedrock => self.connect(Model::new("bedrock/us.amazon.nova-premier-v1:0"), ""),
            _ => self.connect(Model::new("ollama/qwen3"), ""),
        }
    }

    /// Points `model` at `path` on the fake.
    pub(crate) fn connect(&self, model: Model, path: &str) -> Model {
        let fake = self.fake.clone();
        let model = model.base_url(format!("http://127.0.0.1:1{path}")).api_key(KEY);
        model.variable("AWS_REGION", "us-east-1").transport(move |request| {
            let fake = fake.clone();
            async move { Ok(fake.handle(request).await) }
        })
    }

    pub(crate) fn agent(&self, wire: Wire) -> AgentBuilder {
        Agent::builder().model(self.model(wire))
    }

    /// The store's one session, as a new process would open it: all that it knows comes from the store.
    pub(crate) fn session(&self, agent: &Agent) -> Session {
        agent.session("s", &self.store)
    }

    pub(crate) async fn say(&self, agent: &Agent, text: &str) -> Run {
        watch(self.session(agent).send(text)).await
    }

    pub(crate) fn request(&self, index: usize) -> Request {
        self.fake.requests().swap_remove(index)
    }

    pub(crate) fn last_request(&self) -> Request {
        self.fake.requests().pop().expect("a request was sent")
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let rejections = self.fake.rejections();
        assert!(std::thread::panicking() || rejections.len() == self.expected_rejections, "{rejections:#?}");
    }
}

/// A turn that has ended.
pub(crate) struct Run {
    /// As JSON.
    pub(crate) events: Vec<Value>,
    pub(crate) report: Report,
    /// Set if the turn failed.
    pub(crate) error: Option<Error>,
}

pub(crate) async fn watch(mut turn: Turn) -> Run {
    let mut events = Vec::new();
    while let Some(event) = turn.try_next().await.expect("the turn starts and is stored") {
        events.push(serde_json::to_value(event).unwrap());
    }
    match turn.await {
        Ok(report) => Run { events, report, error: None },
        Err(error) => Run { events, report: error.report().unwrap().clone(), error: Some(error) },
    }
}

impl Run {
    pub(crate) fn of(&self, kind: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["type"] == kind).collect()
    }

    /// One field of each event of a kind, as a JSON array.
    pub(crate) fn each(&self, kind: &str, field: &str) -> Value {
        self.of(kind).into_iter().map(|event| event[field].clone()).collect()
    }

    /// The kinds of its `session.error` events.
    pub(crate) fn problems(&self) -> Value {
        self.each("session.error", "kind")
    }
}

/// The `content` of one message of the last request.
pub(crate) fn content_of(world: &World, message: usize) -> Value {
    world.last_request().body()["messages"][message]["content"].clone()
}

/// Web search wherever a model has it.
pub(crate) fn search() -> ProviderTool {
    ProviderTool::preset("web_search").required(false)
}

/// A function `lookup` that answers "shipped", and the count of its runs.
pub(crate) fn lookup() -> (Tool, Arc<AtomicUsize>) {
    let runs = Arc::new(AtomicUsize::new(0));
    let counter = runs.clone();
    let tool = Tool::new("lookup", "Finds an order.", move |_: Value| {
        counter.fetch_add(1, Ordering::SeqCst);
        async { Ok::<_, String>("shipped") }
    });
    (tool.input(json!({"type": "object", "properties": {"id": {"type": "string"}}})), runs)
}
