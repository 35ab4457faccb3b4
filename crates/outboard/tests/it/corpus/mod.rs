//! Checks on recordings of real traffic, which are not in the repository. Run them with
//! `OUTBOARD_CORPUS=FOLDER cargo test -p outboard --test it corpus:: -- --ignored`.

mod export;
mod parts;

use std::{
    fs,
    path::Path,
    sync::{Arc, Mutex},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use outboard::{Agent, AgentBuilder, Model, ProviderTool, Tool};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

/// Each wire's folder, and its name in `api` where a provider has a choice.
const WIRES: [(Wire, &str, Option<&str>); 6] = [
    (Wire::Anthropic, "anthropic", Some("messages")),
    (Wire::Responses, "openai-responses", Some("responses")),
    (Wire::Chat, "openai-chat", Some("chat")),
    (Wire::Google, "google", None),
    (Wire::Bedrock, "bedrock", None),
    (Wire::Ollama, "ollama", None),
];

/// One case: usually a conversation, with a response for each request.
pub(crate) struct Recording {
    pub(crate) name: String,
    pub(crate) wire: Wire,
    pub(crate) responses: Vec<Response>,
    api: Option<&'static str>,
    case: Value,
}

#[derive(Clone)]
pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) content_type: String,
    pub(crate) body: Bytes,
}

/// The bodies of the requests that a model was sent.
pub(crate) type Requests = Arc<Mutex<Vec<Bytes>>>;

pub(crate) fn recordings() -> Vec<Recording> {
    let root = std::env::var_os("OUTBOARD_CORPUS").expect("OUTBOARD_CORPUS names the folder of recordings");
    let mut recordings = Vec::new();
    for (wire, folder, api) in WIRES {
        for file in fs::read_dir(Path::new(&root).join(folder)).unwrap().map(Result::unwrap) {
            let case: Value = serde_json::from_slice(&fs::read(file.path()).unwrap()).unwrap();
            let responses = case["exchanges"].as_array().unwrap().iter().map(|it| Response::read(&it["response"]));
            let name = format!("{folder}/{}", file.file_name().display());
            recordings.push(Recording { name, wire, responses: responses.collect(), api, case });
        }
    }
    assert!(!recordings.is_empty());
    recordings.sort_by(|one, other| one.name.cmp(&other.name));
    recordings
}

impl Response {
    fn read(response: &Value) -> Self {
        let body = match response["body"].as_str() {
            Some(text) => text.into(),
            None => BASE64_STANDARD.decode(response["body_base64"].as_str().unwrap_or_default()).unwrap(),
        };
        let content_type = response["headers"]["content-type"].as_str().unwrap_or("application/json").into();
        Self { status: response["status"].as_u64().unwrap() as u16, content_type, body: body.into() }
    }

    fn is_stream(&self) -> bool {
        ["event-stream", "eventstream", "ndjson"].iter().any(|kind| self.content_type.contains(kind))
    }
}

impl Recording {
    /// An agent with the recorded tools, whose model gives `responses` in turn and then plain answers.
    ///
    /// `split` cuts a response's body into the chunks that it arrives in.
    pub(crate) fn agent(
        &self,
        responses: &[Response],
        split: impl Fn(Bytes) -> Vec<Bytes> + Send + Sync + 'static,
    ) -> (Agent, Requests) {
        let is_stream = responses.first().or(self.responses.first()).is_some_and(Response::is_stream);
        let closing = Response {
            status: 200,
            content_type: String::new(),
            body: Reply::say("Done.").render(self.wire, is_stream),
        };
        let (responses, requests) = (responses.to_vec(), Requests::default());
        let sent = requests.clone();
        let model = self.model().streaming(is_stream).transport(move |request| {
            let mut sent = sent.lock().unwrap();
            let response = if request.method() == http::Method::POST {
                sent.push(request.body().clone());
                responses.get(sent.len() - 1).unwrap_or(&closing).clone()
            } else {
                Response { status: 404, ..closing.clone() }
            };
            let head = http::Response::builder().status(response.status).header("content-type", response.content_type);
            let body = futures_util::stream::iter(split(response.body).into_iter().map(Ok));
            std::future::ready(Ok(head.body(body).unwrap()))
        });
        (self.with_tools(Agent::builder().model(model).system("Be brief.").max_steps(50)).build().unwrap(), requests)
    }

    fn model(&self) -> Model {
        let provider = self.case["provider"].as_str().unwrap();
        let label = match self.wire {
            Wire::Anthropic => "anthropic".into(),
            Wire::Google => "google".into(),
            Wire::Responses | Wire::Chat
                if ["google", "vertex", "ollama", "bedrock", "anthropic"].contains(&provider) =>
            {
                format!("{provider}-compatible")
            }
            _ => provider.to_owned(),
        };
        let model = Model::of(label, self.case["model"].as_str().filter(|name| !name.is_empty()).unwrap_or("m"));
        let model = self.api.into_iter().fold(model, Model::api).base_url("http://127.0.0.1:1/v1");
        model.api_key("synthetic").variable("AWS_REGION", "us-east-1").max_retries(0)
    }

    /// The provider tools of the first request that has any, and a function for each name that a response calls.
    fn with_tools(&self, agent: AgentBuilder) -> AgentBuilder {
        let exchanges = self.case["exchanges"].as_array().unwrap();
        let declared = exchanges
            .iter()
            .map(|it| &it["request"]["body"])
            .find_map(|body| body["tools"].as_array().or(body["toolConfig"]["tools"].as_array()));
        let is_function = |tool: &&Value| {
            let keys = ["input_schema", "functionDeclarations", "function_declarations", "toolSpec", "cachePoint"];
            tool["type"] == "function" || keys.iter().any(|key| tool.get(key).is_some())
        };
        let hosted = declared.into_iter().flatten().filter(|tool| !is_function(tool));
        let hosted = hosted.map(|tool| ProviderTool::new(tool.clone()).required(false).into());
        let calls = exchanges.iter().filter_map(|it| it["expect"]["client_calls"].as_array()).flatten();
        let functions = calls.filter_map(|call| call["name"].as_str()).map(|name| {
            let tool = Tool::new(name, "Does a thing.", |_: Value| async { Ok::<_, String>("It is done.") });
            tool.input(json!({"type": "object"})).into()
        });
        // A name can come twice, or belong to a provider tool.
        hosted.chain(functions).fold(agent, |agent, tool: outboard::AnyTool| {
            Some(agent.clone().tool(tool)).filter(|agent| agent.clone().build().is_ok()).unwrap_or(agent)
        })
    }
}
