//! Agents whose transport gives a prepared response once, and a short good one otherwise.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::stream;
use outboard::{Agent, Model, ProviderTool, Tool};
use outboard_testkit::{Reply, Wire};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::Form;

/// Each wire, with the vendors that have quirks on it.
pub(crate) const MODELS: [(Wire, &str); 13] = [
    (Wire::Anthropic, "anthropic/claude-opus-5"),
    (Wire::Responses, "openai/gpt-5.6"),
    (Wire::Responses, "xai/grok-4"),
    (Wire::Responses, "perplexity/sonar"),
    (Wire::Chat, "groq/openai/gpt-oss-120b"),
    (Wire::Chat, "deepseek/deepseek-reasoner"),
    (Wire::Chat, "mistral/mistral-large-latest"),
    (Wire::Chat, "openrouter/qwen/qwen3"),
    (Wire::Google, "google/gemini-3-flash-preview"),
    (Wire::Google, "google/gemini-2.5-flash"),
    (Wire::Bedrock, "bedrock/us.amazon.nova-premier-v1:0"),
    (Wire::Ollama, "ollama/qwen3"),
    (Wire::Interactions, "google/gemini-3-flash-preview"),
];

pub(crate) struct Provider {
    pub(crate) wire: Wire,
    streamed: Agent,
    plain: Agent,
    prepared: Arc<Mutex<Option<Vec<Bytes>>>>,
}

impl Provider {
    pub(crate) fn new(&(wire, id): &(Wire, &str)) -> Self {
        let prepared = Arc::<Mutex<Option<Vec<Bytes>>>>::default();
        let agent = |is_streamed| {
            let (prepared, good) = (prepared.clone(), Reply::say("Done.").render(wire, is_streamed));
            let model = Model::new(id).base_url("http://127.0.0.1:1").api_key("synthetic").max_retries(0);
            let model = if wire == Wire::Interactions { model.api("interactions") } else { model };
            let model = model.variable("AWS_REGION", "us-east-1").streaming(is_streamed).transport(move |request| {
                let chunks = if request.method() == http::Method::POST {
                    serde_json::from_slice::<IgnoredAny>(request.body()).expect("every request is JSON");
                    prepared.lock().unwrap().take().unwrap_or_else(|| vec![good.clone()])
                } else {
                    // A look-up of produced files.
                    vec![Bytes::from_static(br#"{"data":[]}"#)]
                };
                async { Ok(http::Response::new(stream::iter(chunks.into_iter().map(Ok)))) }
            });
            let lookup = Tool::new("lookup", "Finds an order.", |_: Value| async { Ok::<_, String>("shipped") });
            let hosted = ["web_search", "web_fetch", "code_execution"].map(ProviderTool::preset);
            let agent = Agent::builder().model(model).tool(lookup);
            hosted.into_iter().fold(agent, |agent, tool| agent.tool(tool.required(false))).build().unwrap()
        };
        Self { wire, streamed: agent(true), plain: agent(false), prepared }
    }

    pub(crate) fn agent(&self, form: Form) -> &Agent {
        if form == Form::Plain { &self.plain } else { &self.streamed }
    }

    /// Sets the body of the next response.
    pub(crate) fn answer(&self, chunks: Vec<Bytes>) {
        *self.prepared.lock().unwrap() = Some(chunks);
    }
}
