//! Reads whole blocks, streamed or not, into the draft.

use std::ops::Range;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::usage::Meter;
use crate::{
    json::{Json, Node, object},
    message::{Block, BlockRole, Call, File, Findings, Location, Source, Stop},
    wire::{Draft, Family, Fault, Hosted, Str, ToolSet, ending, paragraphs::Boundary, segment},
};

/// A plain response, the message that starts a stream, or a later update of it.
#[derive(Default, Deserialize)]
pub(super) struct Message<'a> {
    pub(super) id: Option<String>,
    #[serde(borrow)]
    pub(super) content: Option<Vec<&'a RawValue>>,
    pub(super) stop_reason: Option<String>,
    pub(super) stop_details: Option<Json>,
    pub(super) container: Option<Container>,
    #[serde(borrow)]
    pub(super) usage: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub(super) struct Container {
    id: Option<String>,
}

/// The fields that we read from a block of any type.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Head<'a> {
    #[serde(rename = "type", borrow)]
    kind: Str<'a>,
    #[serde(borrow)]
    pub(super) text: Option<Str<'a>>,
    #[serde(borrow)]
    pub(super) thinking: Option<Str<'a>>,
    #[serde(borrow)]
    signature: Option<Str<'a>>,
    id: Option<String>,
    name: Option<String>,
    toolset_name: Option<String>,
    server_name: Option<String>,
    tool_use_id: Option<String>,
    is_error: Option<bool>,
    caller: Option<Caller>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
    #[serde(borrow)]
    citations: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Caller {
    tool_id: Option<String>,
}

/// What became of a block while it streamed.
pub(super) struct Shown {
    /// Where its text starts in the answer.
    start: usize,
    pub(super) client_call: Option<String>,
    /// Arguments that are not JSON.
    pub(super) malformed: Option<String>,
}

/// A fetched page. Citations of it have no URL, so it is found by its text.
struct Page {
    url: String,
    title: Option<String>,
    text: String,
}

#[derive(Default)]
pub(super) struct Reader {
    id: Option<String>,
    stop_reason: Option<String>,
    stop_details: Option<Json>,
    meter: Meter,
    pages: Vec<Page>,
    /// The search results so far, as JSON.
    searches: Vec<Json>,
}

impl<'a> Head<'a> {
    pub(super) fn of(block: &'a Json) -> Result<Self, Fault> {
        block.decode().or_else(|error| {
            // A type that we do not know may use our field names for other things.
            let kind = block.text_at("/type").unwrap_or_default();
            let is_known = matches!(&*kind, "" | "text" | "thinking" | "tool_use" | "server_tool_use" | "mcp_tool_use");
            if is_known { Err(error.into()) } else { Ok(Self { kind: Str(kind), ..Self::default() }) }
        })
    }

    /// Shows the text that the block holds so far.
    pub(super) fn show(&self, draft: &mut Draft) -> Shown {
        let mut shown = Shown { start: draft.text.len(), client_call: None, malformed: None };
        match &*self.kind {
            "text" => draft.push_text(self.text.as_deref().unwrap_or_default()),
            "thinking" => draft.push_reasoning(self.thinking.as_deref().unwrap_or_default()),
            "tool_use" => {
                shown.client_call =
                    Some(draft.begin_call(self.id.as_deref(), self.name.as_deref().unwrap_or_default()));
            }
            _ => {}
        }
        shown
    }

    fn input(&self) -> Json {
        self.input.map_or_else(Json::empty_object, Json::from)
    }
}

impl Reader {
    pub(super) fn stop_reason(&self) -> Option<&str> {
        self.stop_reason.as_deref()
    }

    pub(super) fn message(&mut self, message: Message<'_>, draft: &mut Draft) -> Result<(), Fault> {
        for block in message.content.into_iter().flatten().map(Json::from) {
            let shown = Head::of(&block)?.show(draft);
            self.block(block, shown, draft)?;
        }
        self.id = message.id.or(self.id.take());
        self.stop_reason = message.stop_reason.or(self.stop_reason.take());
        self.stop_details = message.stop_details.or(self.stop_details.take());
        draft.container = message.container.and_then(|container| container.id).or(draft.container.take());
        message.usage.map_or(Ok(()), |usage| self.meter.update(usage, draft))
    }

    pub(super) fn block(&mut self, raw: Json, shown: Shown, draft: &mut Draft) -> Result<(), Fault> {
        let mut fields = Node::from(&raw);
        // A parser would check all of a result's content again.
        let content = if is_result(&raw) { fields.take("content") } else { None };
        let rest = content.as_ref().map(|_| fields.to_json());
        let head = Head::of(rest.as_ref().unwrap_or(&raw))?;
        let cited_before = draft.sources.len();
        let role = match (&*head.kind, &head.tool_use_id) {
            ("text", _) => {
                self.cite(&head, shown.start..draft.text.len(), draft);
                if head.text.as_deref().is_none_or(str::is_empty) { BlockRole::Unsendable } else { BlockRole::Text }
            }
            ("thinking", _) if head.signature.as_deref().is_none_or(str::is_empty) => BlockRole::Unsendable,
            ("thinking" | "redacted_thinking", _) => BlockRole::Reasoning,
            ("tool_use", _) => client_call(&head, shown, draft),
            ("server_tool_use" | "mcp_tool_use", _) if shown.malformed.is_some() => BlockRole::Unsendable,
            ("server_tool_use" | "mcp_tool_use", _) => self.hosted_call(&head, draft),
            (_, Some(key)) => self.result(&head, key, content.or_else(|| fields.take("content")).into(), draft),
            ("fallback", _) => fall_back(&raw, draft),
            ("mcp_tool_listing" | "compaction" | "container_upload", _) => BlockRole::Other,
            ("incomplete_content", _) => BlockRole::Unsendable,
            (kind, _) => {
                draft.unknown.push(kind.into());
                BlockRole::Other
            }
        };
        let mut block = Block::new(raw.clone(), role);
        block.parent = head.caller.and_then(|caller| caller.tool_id);
        // "Could not find search result for citation index". A document is cited by its number in the whole history.
        let was_found = |url: &str| self.searches.iter().any(|results| results.get().contains(url));
        let cites_served = head.citations.is_some_and(|it| it.get().contains(r#""search_result_location""#));
        if cites_served
            || !draft.sources[cited_before..].iter().all(|source| source.url.as_deref().is_some_and(was_found))
        {
            block.field_citing_earlier_results = Some("citations".into());
        }
        // The API writes `citations` on some results, and then refuses it: "Extra inputs are not permitted".
        if head.tool_use_id.is_some() && fields.get("citations").is_some() {
            block.omit.push("citations".into());
        }
        draft.blocks.push(block);
        Ok(())
    }

    fn cite(&self, head: &Head<'_>, span: Range<usize>, draft: &mut Draft) {
        // Each type of citation has fields of its own, and a new one must not cost the answer.
        let citations = head.citations.and_then(|citations| serde_json::from_str::<Vec<Value>>(citations.get()).ok());
        for citation in citations.iter().flatten() {
            let field = |key: &str| citation[key].as_str().map(str::to_owned);
            let (title, cited_text) = (field("title").or_else(|| field("document_title")), field("cited_text"));
            let fetched = || Some(self.page(cited_text.as_deref(), title.as_deref())?.url.clone());
            let url =
                field("url").or_else(|| field("source")).or_else(fetched).filter(|url| url != Findings::SUMMARY_SOURCE);
            let (start, end) = (Some(span.start), Some(span.end));
            draft.cite(Source { url, title, cited_text, start, end, ..Source::default() });
        }
    }

    fn page(&self, quote: Option<&str>, title: Option<&str>) -> Option<&Page> {
        let quote = quote.map(str::trim).filter(|quote| !quote.is_empty());
        let quoted = self.pages.iter().find(|page| quote.is_some_and(|quote| page.text.contains(quote)));
        quoted.or_else(|| self.pages.iter().find(|page| title.is_some() && page.title.as_deref() == title))
    }

    fn hosted_call(&mut self, head: &Head<'_>, draft: &mut Draft) -> BlockRole {
        let name = head.name.clone().unwrap_or_default();
        let family = if &*head.kind == "mcp_tool_use" { Family::MCP } else { Family::of(&name) };
        let (pointer, value) =
            if family == Family::MCP { ("/mcp_server_name", &head.server_name) } else { ("/name", &head.name) };
        let provider_tool = provider_tool_with(draft.tool_set(), pointer, value.as_deref());
        let key = draft.key(head.id.as_deref());
        self.meter.note(family);
        draft.separate(Boundary::HostedCall);
        draft.start(Hosted { key: key.clone(), name, family, provider_tool, input: head.input() });
        BlockRole::Hosted(key)
    }

    fn result(&mut self, head: &Head<'_>, key: &str, mut content: Node<'_>, draft: &mut Draft) -> BlockRole {
        let family = Family::of(&head.kind);
        if family == Family::OTHER {
            draft.unknown.push(head.kind.to_string());
        }
        for opaque in ["encrypted_content", "encrypted_stdout"] {
            content.remove(opaque);
        }
        let output = content.to_json();
        let fields = if output.is_object() { output.to_value() } else { Value::Null };
        let is_error =
            head.is_error == Some(true) || fields["type"].as_str().is_some_and(|kind| kind.ends_with("_error"));

        for id in fields["content"].as_array().into_iter().flatten().filter_map(|item| item["file_id"].as_str()) {
            let metadata = format!("/v1/files/{}", segment(id));
            let location = Location::Remote { content: format!("{metadata}/content"), metadata: Some(metadata) };
            draft.produce(File::new(id, None), location);
        }
        if let Some(url) = fields["url"].as_str() {
            let text = |at: &str| fields.pointer(at).and_then(Value::as_str).map(str::to_owned);
            let (title, text) = (text("/content/title"), text("/content/source/data").unwrap_or_default());
            self.pages.push(Page { url: url.into(), title, text });
        }
        if family == Family::WEB_SEARCH {
            self.searches.push(output.clone());
        }
        self.meter.note(family);
        if !is_error {
            self.meter.note_success(family);
        }
        draft.separate(Boundary::HostedCall);
        draft.finish(key, output, is_error);
        BlockRole::Result(key.into())
    }

    pub(super) fn end(&mut self, draft: &mut Draft) -> Result<(), Fault> {
        self.meter.end(draft);
        let has_calls = !draft.calls.is_empty();
        let reason = self.stop_reason.take().unwrap_or_else(|| if has_calls { "tool_use" } else { "end_turn" }.into());
        let stop = match &*reason {
            // Claude's calls may run only on `tool_use`. Other models behind this API do not always say it.
            "end_turn" | "stop_sequence" if has_calls && draft.model().contains("claude") => Stop::Incomplete,
            "pause_turn" | "compaction" => Stop::Pause,
            reason => ending::judge(reason, draft)?,
        };
        // The vendor says to discard the partial output of a refusal.
        if reason == "refusal" {
            draft.blocks.iter_mut().for_each(|block| block.role = BlockRole::Unsendable);
            draft.clear_text();
        }
        // Blank blocks join cited passages, but a message of nothing else is refused.
        if draft.text.trim().is_empty() {
            let blank = draft.blocks.iter_mut().filter(|block| block.role == BlockRole::Text);
            blank.for_each(|block| block.role = BlockRole::Unsendable);
        }
        let metadata = object! {
            "id": self.id.as_ref(),
            "container": draft.container.as_ref(),
            "stopDetails": self.stop_details.as_ref(),
            "usage": self.meter.stated(),
        };
        draft.metadata = Some(object! {"anthropic": metadata}.to_json());
        draft.stop(stop, &reason);
        Ok(())
    }
}

pub(super) fn is_result(block: &Json) -> bool {
    block.text_at("/type").is_some_and(|kind| kind.ends_with("_tool_result"))
}

fn client_call(head: &Head<'_>, shown: Shown, draft: &mut Draft) -> BlockRole {
    let (key, id, name) = (shown.client_call.unwrap_or_default(), head.id.as_deref(), head.name.as_deref());
    let mut call = match &shown.malformed {
        Some(arguments) => Call::parse(key, id, name.unwrap_or_default(), arguments),
        None => Call::new(key, id, name.unwrap_or_default(), head.input()),
    };
    call.provider_tool = match &head.toolset_name {
        Some(toolset) => draft
            .tool_set()
            .provider_tools
            .iter()
            .find(|tool| tool.kind.starts_with(toolset))
            .map(|tool| tool.name.clone()),
        None if draft.tool_set().has_function(&call.name) => None,
        None => provider_tool_with(draft.tool_set(), "/name", name),
    };
    call.echo = head.toolset_name.as_deref().map(Json::string);
    call.is_from_code = head.caller.as_ref().is_some_and(|caller| caller.tool_id.is_some());
    draft.calls.push(call);
    BlockRole::Call
}

/// The server has handed the request to another model. The thinking and calls of the one that declined are void.
fn fall_back(block: &Json, draft: &mut Draft) -> BlockRole {
    let void = draft.blocks.iter_mut().filter(|block| matches!(block.role, BlockRole::Reasoning | BlockRole::Call));
    void.for_each(|block| block.role = BlockRole::Unsendable);
    draft.calls.clear();
    draft.served_by = block.text_at("/to/model").map(Into::into);
    BlockRole::Other
}

/// The name of the provider tool whose definition has `value` at `pointer`.
fn provider_tool_with(tool_set: &ToolSet, pointer: &str, value: Option<&str>) -> Option<String> {
    let provider_tool = tool_set
        .provider_tools
        .iter()
        .find(|provider_tool| value.is_some() && provider_tool.text(pointer).as_deref() == value);
    provider_tool.map(|provider_tool| provider_tool.name.clone())
}
