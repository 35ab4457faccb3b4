//! Scripted replies: what the model says (here), what a request allows of it (`plan`), how it arrives (`delivery`).

mod delivery;
mod plan;

use bytes::Bytes;
use serde_json::Value;

use self::delivery::Delivery;
use crate::file::File;
use crate::ledger::Ledger;
use crate::protocol::Wire;
use crate::request::Request;
use crate::step::{Source, Step, Stop};

/// One response, described once and rendered in the shapes of whichever wire asks for it.
///
/// A hosted step is left out when the wire has no form for it, the request does not declare its tool, the tool's cap
/// is spent, or `tool_choice` is `none`. So one script runs on every wire. Text and function calls always stay.
///
/// ```
/// # use outboard_testkit::Reply;
/// # use serde_json::json;
/// let reply = Reply::new()
///     .thinking("The forecast first.")
///     .search("weather in Oslo", &[("https://example.com/oslo", "Oslo")])
///     .cited("It is snowing.", "https://example.com/oslo", "Oslo")
///     .call("book_taxi", json!({"city": "Oslo"}))
///     .usage(1200, 80);
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Reply {
    steps: Vec<Step>,
    stop: Option<Stop>,
    tokens: Option<(u64, u64)>,
    cache: (u64, u64),
    no_usage: bool,
    pub(crate) delivery: Delivery,
}

impl Reply {
    /// A reply with no content yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A reply that is only this text.
    pub fn say(text: impl Into<String>) -> Self {
        Self::new().text(text)
    }

    /// Adds answer text.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.step(Step::Text { text: text.into(), source: None })
    }

    /// Adds answer text that cites a web page, with offsets in the wire's own unit. Ollama gets only the text.
    ///
    /// On Anthropic and Bedrock, if the request has a `search_result` block whose source is `url`, the citation points
    /// at the first text of the latest such block. There is none if that block has citations off.
    pub fn cited(self, text: impl Into<String>, url: impl Into<String>, title: impl Into<String>) -> Self {
        self.step(Step::Text { text: text.into(), source: Some(Source { url: url.into(), title: title.into() }) })
    }

    /// Adds reasoning, signed or encrypted where the wire does that. The fake verifies it when it comes back.
    pub fn thinking(self, text: impl Into<String>) -> Self {
        self.step(Step::Thinking(text.into()))
    }

    /// Adds a hosted web search and its results, as pairs of URL and title.
    pub fn search(self, query: impl Into<String>, results: &[(&str, &str)]) -> Self {
        let results = results.iter().map(|&(url, title)| Source { url: url.into(), title: title.into() }).collect();
        self.step(Step::Search { query: query.into(), results })
    }

    /// Adds `times` distinct searches, or as many as the request's tools and caps allow.
    pub fn search_as_allowed(self, times: u64) -> Self {
        self.step(Step::SearchAsAllowed(times))
    }

    /// Adds a hosted search that has not run yet (Anthropic only). The reply pauses unless it also calls a function.
    ///
    /// When the call comes back, the fake opens its next response with the result, `https://example.com/late`,
    /// and counts the search there.
    pub fn open_search(self, query: impl Into<String>) -> Self {
        self.step(Step::OpenSearch(query.into()))
    }

    /// Adds a hosted fetch of a page (Anthropic, Gemini; a page open by the search tool on Responses and Groq).
    pub fn fetch(self, url: impl Into<String>, text: impl Into<String>) -> Self {
        self.step(Step::Fetch { url: url.into(), text: text.into() })
    }

    /// Adds a hosted run of code. Where the wire has containers, it uses the request's or creates one.
    pub fn code(self, code: impl Into<String>, stdout: impl Into<String>) -> Self {
        self.step(Step::Code { code: code.into(), stdout: stdout.into(), files: Vec::new() })
    }

    /// Adds a file to the output of the latest [`code`](Self::code): downloadable on Anthropic and Responses, inline
    /// on Gemini. Responses cites it from the text that follows, or from a link of its own if none does.
    ///
    /// # Panics
    ///
    /// If the reply has no code yet.
    #[track_caller]
    pub fn file(mut self, name: impl Into<String>, media_type: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        let Some(Step::Code { files, .. }) = self.steps.iter_mut().rfind(|step| matches!(step, Step::Code { .. }))
        else {
            panic!("`Reply::file` needs an earlier `Reply::code` to produce the file");
        };
        let bytes = Bytes::copy_from_slice(bytes.as_ref());
        files.push(File { name: name.into(), media_type: media_type.into(), bytes });
        self
    }

    /// Adds a call to one of the client's functions.
    pub fn call(self, name: impl Into<String>, input: Value) -> Self {
        self.step(Step::Call { name: name.into(), input, from_code: false })
    }

    /// Adds a function call made by hosted code, which waits for the result.
    ///
    /// The code finishes at the start of the first reply that has no such call. This needs code execution on
    /// Anthropic or `programmatic_tool_calling` on Responses; otherwise it is an ordinary call.
    pub fn programmatic_call(self, name: impl Into<String>, input: Value) -> Self {
        self.step(Step::Call { name: name.into(), input, from_code: true })
    }

    /// Asks for approval of a hosted MCP call (Responses only). Once approved, the call opens the next response.
    pub fn mcp_approval(self, server: impl Into<String>, tool: impl Into<String>, arguments: Value) -> Self {
        self.step(Step::McpApproval { server: server.into(), tool: tool.into(), arguments })
    }

    /// Adds a content block, output item or part exactly as given. On Chat Completions and Ollama its fields are
    /// added to the message.
    pub fn block(self, block: Value) -> Self {
        self.step(Step::Block(block))
    }

    /// Ends with `pause_turn` on Anthropic, and with `requires_continuation` on Interactions.
    pub fn pause(self) -> Self {
        self.stop(Stop::Pause)
    }

    /// Ends for this reason.
    pub fn stop(self, stop: Stop) -> Self {
        Self { stop: Some(stop), ..self }
    }

    /// Sets the uncached input tokens and the output tokens. By default they are a quarter of the bytes of the
    /// request and of the text.
    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { tokens: Some((input, output)), ..self }
    }

    /// Adds input tokens read from and written to the prompt cache. Where a wire has no field for one of them, it
    /// shows as ordinary input.
    pub fn cache_usage(self, read: u64, write: u64) -> Self {
        Self { cache: (read, write), ..self }
    }

    /// Reports no usage at all.
    pub fn no_usage(self) -> Self {
        Self { no_usage: true, ..self }
    }

    /// The response body, as if for a first request that declared every hosted tool.
    ///
    /// Faults that shorten the body apply; those that only take time do not.
    ///
    /// ```
    /// # use outboard_testkit::{Reply, Wire};
    /// assert!(Reply::say("Hello").render(Wire::Chat, true).ends_with(b"data: [DONE]\n\n"));
    /// ```
    pub fn render(&self, wire: Wire, streamed: bool) -> Bytes {
        let (response, _) = self.respond(&Request::declaring_everything(wire, streamed), &mut Ledger::default());
        response.into_body().into_bytes()
    }

    fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }
}
