//! The clients that are compared. Each runs one turn, and hands over the text as it comes.

use std::path::Path;

use bytes::Bytes;
use futures_util::{FutureExt, TryStreamExt, future::LocalBoxFuture, stream};
use outboard::{Agent, Compaction, EventKind, Model, ProviderTool, Session, Store, Turn};
use outboard_testkit::{Reply, Wire};
use serde_json::json;

use crate::{
    Result,
    workload::{QUESTION, Workload, message},
};

pub const KEY: &str = "synthetic";
pub const FLOOR: &str = "floor";
pub const NAMES: &[&str] = &[
    FLOOR,
    "Outboard",
    "with SQLite",
    #[cfg(feature = "peers")]
    "genai",
    #[cfg(feature = "peers")]
    "rig",
];

pub trait Client {
    fn turn<'a>(&'a self, hear: &'a mut dyn FnMut(&str)) -> LocalBoxFuture<'a, Result<()>>;
}

/// The client called `name`, with the workload's history in place. It may keep files in `folder`.
pub async fn connect(name: &str, workload: &Workload, server: &str, folder: &Path) -> Result<Box<dyn Client>> {
    let url = format!("{server}/{}", workload.name);
    Ok(match name {
        FLOOR => Box::new(Floor::new(workload, &url)?),
        "Outboard" => Box::new(Outboard::new(workload, &url, None).await?),
        "with SQLite" => {
            let store = Store::open(folder.join(&workload.name)).await?;
            Box::new(Outboard::new(workload, &url, Some(store)).await?)
        }
        #[cfg(feature = "peers")]
        "genai" => Box::new(crate::peers::Genai::new(workload, &url)?),
        #[cfg(feature = "peers")]
        "rig" => Box::new(crate::peers::Rig::new(workload, &url)),
        _ => return Err(format!("there is no client {name}").into()),
    })
}

/// Sends a body that is already built, and counts the bytes of the response.
struct Floor {
    http: reqwest::Client,
    url: String,
    body: Bytes,
    expected: usize,
}

impl Floor {
    fn new(workload: &Workload, url: &str) -> Result<Self> {
        let history = ["user", "assistant"].repeat(workload.turns).into_iter().map(|role| (role, message()));
        let messages =
            history.chain([("user", QUESTION.into())]).map(|(role, text)| json!({"role": role, "content": text}));
        Ok(Self {
            http: reqwest::Client::builder().build()?,
            url: format!("{url}/"),
            body: json!({"messages": Vec::from_iter(messages)}).to_string().into(),
            expected: workload.size,
        })
    }
}

impl Client for Floor {
    fn turn<'a>(&'a self, hear: &'a mut dyn FnMut(&str)) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let (mut response, mut size) = (self.http.post(&self.url).body(self.body.clone()).send().await?, 0);
            while let Some(chunk) = response.chunk().await? {
                size += chunk.len();
                hear("");
            }
            if size == self.expected { Ok(()) } else { Err("the response is not whole".into()) }
        })
    }
}

enum Outboard {
    Unstored(Agent),
    /// Each turn is the first of a new session.
    Stored(Agent, Store, std::cell::Cell<u64>),
    Continued(Session),
}

impl Outboard {
    async fn new(workload: &Workload, url: &str, store: Option<Store>) -> Result<Self> {
        let model = model(workload.wire).base_url(url);
        let tools = workload.tool.map(ProviderTool::preset).into_iter();
        let agent = tools.fold(Agent::builder().model(model), |agent, tool| agent.tool(tool)).build()?;
        if workload.turns == 0 {
            return Ok(store.map_or(Self::Unstored(agent.clone()), |store| Self::Stored(agent, store, 0.into())));
        }
        let (store, answer) =
            (store.unwrap_or_else(Store::memory), Reply::say(message()).delta_size(usize::MAX).no_usage());
        // Another model of the same provider, whose small context spares it the history that it writes.
        let writer = Model::new("anthropic/writer").base_url(url).api_key(KEY).context_window(10_000);
        let writer = answering(writer, answer.render(workload.wire, true), |_| ());
        let writer = Agent::builder().model(writer).compaction(Compaction::Drop).build()?.session("history", &store);
        for _ in 0..workload.turns {
            writer.send(message()).await?;
        }
        Ok(Self::Continued(agent.session("history", &store)))
    }
}

impl Client for Outboard {
    fn turn<'a>(&'a self, hear: &'a mut dyn FnMut(&str)) -> LocalBoxFuture<'a, Result<()>> {
        let turn = match self {
            Self::Unstored(agent) => agent.stream(QUESTION),
            Self::Stored(agent, store, id) => agent.session(id.replace(id.get() + 1).to_string(), store).send(QUESTION),
            Self::Continued(session) => session.send(QUESTION),
        };
        consume(turn, hear).boxed_local()
    }
}

/// Takes every event, and then the report.
pub async fn consume(mut turn: Turn, hear: &mut dyn FnMut(&str)) -> Result<()> {
    while let Some(event) = turn.try_next().await? {
        if let EventKind::MessageDelta(delta) = &event.kind {
            hear(&delta.text);
        }
    }
    turn.await?;
    Ok(())
}

pub fn model_id(wire: Wire) -> &'static str {
    match wire {
        Wire::Anthropic => "anthropic/claude-opus-5",
        Wire::Responses => "openai/gpt-5.6",
        Wire::Chat => "groq/openai/gpt-oss-120b",
        Wire::Google => "google/gemini-3-flash-preview",
        Wire::Interactions => "google/gemini-3.6-flash",
        Wire::Bedrock => "bedrock/us.amazon.nova-premier-v1:0",
        _ => "ollama/qwen3",
    }
}

/// A model that is sent every turn of a history, and is asked once.
pub fn model(wire: Wire) -> Model {
    let model = Model::new(model_id(wire)).base_url("http://127.0.0.1:1").api_key(KEY);
    let model = if wire == Wire::Interactions { model.api("interactions") } else { model };
    model.variable("AWS_REGION", "us-east-1").context_window(u64::MAX).max_retries(0)
}

/// Answers each request in this process with `body`, in chunks of 16 KiB, and tells `sent` the request's size.
pub fn answering(model: Model, body: Bytes, sent: impl Fn(usize) + Send + Sync + 'static) -> Model {
    model.transport(move |request| {
        sent(request.body().len());
        let chunks: Vec<_> = body.chunks(16 << 10).map(|chunk| Ok(body.slice_ref(chunk))).collect();
        async { Ok(http::Response::new(stream::iter(chunks))) }
    })
}
