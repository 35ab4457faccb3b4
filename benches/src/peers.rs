//! genai and rig-core, through their streaming APIs, each with its history built ahead of the turn.

use futures_util::{TryStreamExt, future::LocalBoxFuture};
use genai::{
    ModelIden, ServiceTarget,
    adapter::AdapterKind,
    chat::{ChatMessage, ChatOptions, ChatRequest, ChatStreamEvent},
    resolver::{AuthData, Endpoint},
};
use outboard_testkit::Wire;
use rig_core::{
    DynModel,
    completion::{CompletionRequest, Message},
    operation::Completion,
    providers::{anthropic::AnthropicConfig, openai::OpenAIConfig},
    streaming::{Item, StreamEvent},
};

use crate::{
    Result,
    client::{Client, KEY},
    workload::{QUESTION, Workload, message},
};

pub struct Genai {
    client: genai::Client,
    target: ServiceTarget,
    request: ChatRequest,
    options: ChatOptions,
}

impl Genai {
    pub fn new(workload: &Workload, url: &str) -> Result<Self> {
        let model = match workload.wire {
            Wire::Anthropic => ModelIden::new(AdapterKind::Anthropic, "claude-opus-5"),
            Wire::Responses => ModelIden::new(AdapterKind::OpenAIResp, "gpt-5.6"),
            _ => ModelIden::new(AdapterKind::OpenAI, "gpt-5.6"),
        };
        let (endpoint, auth) = (Endpoint::from_owned(format!("{url}/")), AuthData::from_single(KEY));
        let history =
            (0..workload.turns).flat_map(|_| [ChatMessage::user(message()), ChatMessage::assistant(message())]);
        Ok(Self {
            client: genai::Client::new()?,
            target: ServiceTarget { endpoint, auth, model },
            request: ChatRequest::new(history.chain([ChatMessage::user(QUESTION)]).collect()),
            // The other clients also end with the whole answer and its usage.
            options: ChatOptions::default().with_capture_content(true).with_capture_usage(true),
        })
    }
}

impl Client for Genai {
    fn turn<'a>(&'a self, hear: &'a mut dyn FnMut(&str)) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let response = self.client.exec_chat_stream(self.target.clone(), self.request.clone(), Some(&self.options));
            let mut stream = response.await?.stream;
            while let Some(event) = stream.try_next().await? {
                if let ChatStreamEvent::Chunk(chunk) = event {
                    hear(&chunk.content);
                }
            }
            Ok(())
        })
    }
}

pub struct Rig {
    model: DynModel<Completion>,
    request: CompletionRequest,
}

impl Rig {
    pub fn new(workload: &Workload, url: &str) -> Self {
        let openai = || OpenAIConfig::new(KEY).with_base_url(url).client();
        let model = match workload.wire {
            Wire::Anthropic => AnthropicConfig::new(KEY).with_base_url(url).client().completion("claude-opus-5").into(),
            Wire::Responses => openai().responses("gpt-5.6").into(),
            _ => openai().chat("gpt-5.6").into(),
        };
        let history = (0..workload.turns).flat_map(|_| [Message::user(message()), Message::assistant(message())]);
        let mut request = CompletionRequest::new(QUESTION);
        request.chat_history.splice(..0, history.map(Into::into));
        Self { model, request }
    }
}

impl Client for Rig {
    fn turn<'a>(&'a self, hear: &'a mut dyn FnMut(&str)) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let mut stream = self.model.stream(self.request.clone())?;
            while let Some(item) = stream.try_next().await? {
                if let Item::Event(StreamEvent::Text { text, .. }) = item {
                    hear(&text);
                }
            }
            Ok(())
        })
    }
}
