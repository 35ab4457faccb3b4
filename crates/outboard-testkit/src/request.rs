use std::sync::Arc;

use http::HeaderMap;
use serde_json::Value;

use crate::json::hash;
use crate::protocol::Wire;
use crate::rejection::Rejection;
use crate::usage::Usage;

/// A model request that the fake received. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Request {
    received: Arc<Received>,
    pub(crate) rejection: Option<Rejection>,
    pub(crate) usage: Option<Usage>,
}

#[derive(Debug)]
struct Received {
    wire: Wire,
    path: String,
    headers: HeaderMap,
    raw: String,
    body: Value,
    summary: Summary,
}

/// What a request asks for, in terms common to all wires.
#[derive(Debug, Default)]
pub(crate) struct Summary {
    pub(crate) model: String,
    pub(crate) streamed: bool,
    pub(crate) user_text: Option<String>,
    pub(crate) ends_in_results: bool,
    pub(crate) functions: Vec<String>,
    pub(crate) tools_disabled: bool,
    pub(crate) hosted: Hosted,
    /// Searches left open by earlier responses, which run as part of this one.
    pub(crate) late_searches: u64,
    /// Whether the request forgot to ask for usage, on a wire where it has to.
    pub(crate) omits_usage: bool,
}

/// How one wire reads a request.
pub(crate) type Summarize = fn(path: &str, body: &Value) -> Summary;

/// The hosted tools that a request declares.
#[derive(Debug, Default)]
pub(crate) struct Hosted {
    pub(crate) search: bool,
    pub(crate) fetch: bool,
    pub(crate) code: bool,
    pub(crate) mcp: bool,
    /// Whether hosted code may call the client's functions.
    pub(crate) programs: bool,
    /// Whether searches show as calls, on the wires where that is optional.
    pub(crate) shows_calls: bool,
    pub(crate) max_searches: Option<u64>,
    pub(crate) max_fetches: Option<u64>,
    /// One cap over all hosted calls.
    pub(crate) max_calls: Option<u64>,
}

impl Request {
    pub(crate) fn new(wire: Wire, path: String, headers: HeaderMap, bytes: &[u8], summarize: Summarize) -> Self {
        let body = serde_json::from_slice(bytes).unwrap_or_default();
        let summary = summarize(&path, &body);
        Self::from_received(Received { wire, path, headers, raw: String::from_utf8_lossy(bytes).into(), body, summary })
    }

    /// A request with no history that declares every hosted tool.
    pub(crate) fn declaring_everything(wire: Wire, streamed: bool) -> Self {
        let hosted = Hosted {
            search: true,
            fetch: true,
            code: true,
            mcp: true,
            programs: true,
            shows_calls: true,
            ..Hosted::default()
        };
        let summary = Summary { model: "fake".into(), streamed, hosted, ..Summary::default() };
        let (path, headers, raw, body) = Default::default();
        Self::from_received(Received { wire, path, headers, raw, body, summary })
    }

    fn from_received(received: Received) -> Self {
        Self { received: Arc::new(received), rejection: None, usage: None }
    }

    /// The wire that the path selected.
    pub fn wire(&self) -> Wire {
        self.received.wire
    }

    /// The path, with its query if it had one.
    pub fn path(&self) -> &str {
        &self.received.path
    }

    /// The first value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.received.headers.get(name)?.to_str().ok()
    }

    /// The parsed body; null if it was not JSON.
    pub fn body(&self) -> &Value {
        &self.received.body
    }

    /// The body as it was sent.
    pub fn raw(&self) -> &str {
        &self.received.raw
    }

    /// Why the request was refused, if it was.
    pub fn rejection(&self) -> Option<&Rejection> {
        self.rejection.as_ref()
    }

    /// What the reply to this request added to [`Fake::usage`](crate::Fake::usage). A [`Run`](crate::Run) has its own.
    pub fn usage(&self) -> Option<Usage> {
        self.usage
    }

    /// The model, from the body or the path.
    pub fn model(&self) -> &str {
        &self.summary().model
    }

    /// Whether a stream was asked for.
    pub fn is_streamed(&self) -> bool {
        self.summary().streamed
    }

    /// Whether it starts a background run.
    pub fn is_background(&self) -> bool {
        matches!(self.wire(), Wire::Responses | Wire::Interactions) && self.body()["background"] == true
    }

    /// The text of the last user message that has any. Several parts are joined by newlines.
    pub fn last_user_text(&self) -> Option<&str> {
        self.summary().user_text.as_deref()
    }

    /// Whether the history ends in answers to the model's calls.
    pub fn ends_in_tool_results(&self) -> bool {
        self.summary().ends_in_results
    }

    /// Whether it asks for Anthropic's or OpenAI's own compaction. The reply's text then becomes the summary.
    pub fn is_compaction(&self) -> bool {
        self.path().ends_with("/responses/compact")
            || self.wire() == Wire::Anthropic && self.body()["compaction"].is_object()
    }

    /// The names of the declared functions, in order.
    pub fn function_names(&self) -> Vec<&str> {
        self.summary().functions.iter().map(String::as_str).collect()
    }

    /// Whether the request forbids calls, as `tool_choice: none` does. On Gemini that covers only functions.
    pub fn tools_disabled(&self) -> bool {
        self.summary().tools_disabled
    }

    /// Whether a hosted web search is declared.
    pub fn declares_search(&self) -> bool {
        self.summary().hosted.search
    }

    /// Whether hosted code execution is declared.
    pub fn declares_code(&self) -> bool {
        self.summary().hosted.code
    }

    /// The cap on searches in this request: the tool's `max_uses` or the request's `max_tool_calls`.
    pub fn search_cap(&self) -> Option<u64> {
        let hosted = &self.summary().hosted;
        hosted.max_searches.into_iter().chain(hosted.max_calls).min()
    }

    pub(crate) fn summary(&self) -> &Summary {
        &self.received.summary
    }

    /// The API key, bearer token or AWS access key id.
    pub(crate) fn key(&self) -> Option<&str> {
        let header =
            ["x-api-key", "x-goog-api-key", "api-key", "authorization"].into_iter().find_map(|h| self.header(h));
        let Some(value) = header else {
            return self.path().split(['?', '&']).find_map(|pair| pair.strip_prefix("key="));
        };
        match value.split_once("Credential=") {
            Some((_, scope)) => scope.split('/').next(),
            None => Some(value.strip_prefix("Bearer ").unwrap_or(value)),
        }
    }

    pub(crate) fn headers(&self, name: &str) -> impl Iterator<Item = &str> {
        self.received.headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok())
    }

    /// A gateway names its models `vendor/model`, and takes fields and tools of its own.
    pub(crate) fn is_gateway(&self) -> bool {
        self.model().contains('/')
    }

    pub(crate) fn is_vertex(&self) -> bool {
        self.path().contains("/publishers/")
    }

    /// Who is asking. Vertex tokens rotate, so there the project and region stand for the account.
    pub(crate) fn account(&self) -> u64 {
        let project = self.path().split_once("/publishers/").map(|(project, _)| project);
        hash((self.wire(), project.or_else(|| self.key())))
    }
}
