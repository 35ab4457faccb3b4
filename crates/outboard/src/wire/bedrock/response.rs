//! Reads whole blocks, streamed or not, into the draft.

use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::usage::Meter;
use crate::{
    json::{Json, Node, object},
    message::{Block, BlockRole, Call, Findings, Source},
    wire::{DeclaredTool, Draft, Family, Fault, Hosted, Str, ending, paragraphs::Boundary},
};

/// A plain response, or one of the two events that end a stream.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Response<'a> {
    #[serde(borrow)]
    output: Option<Output<'a>>,
    pub(super) stop_reason: Option<String>,
    usage: Option<Json>,
    trace: Option<Json>,
    additional_model_response_fields: Option<Json>,
    service_tier: Option<Json>,
    performance_config: Option<Json>,
}

#[derive(Deserialize)]
struct Output<'a> {
    #[serde(borrow)]
    message: Option<Message<'a>>,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow, default)]
    content: Vec<&'a RawValue>,
}

/// A block, which has one key.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Head<'a> {
    #[serde(borrow)]
    text: Option<Str<'a>>,
    tool_use: Option<Tool>,
    tool_result: Option<Tool>,
    reasoning_content: Option<Reasoning>,
    citations_content: Option<Cited>,
    image: Option<Image>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tool {
    tool_use_id: String,
    name: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    input: Option<Json>,
    content: Option<Json>,
    status: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reasoning {
    reasoning_text: Option<Text>,
}

#[derive(Deserialize)]
struct Text {
    text: Option<String>,
}

#[derive(Deserialize)]
struct Cited {
    content: Option<Vec<Text>>,
    citations: Option<Vec<Citation>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Citation {
    title: Option<String>,
    source: Option<String>,
    source_content: Option<Vec<Text>>,
    location: Option<Place>,
}

#[derive(Deserialize)]
struct Place {
    web: Option<Web>,
}

#[derive(Default, Deserialize)]
struct Web {
    url: Option<String>,
    domain: Option<String>,
}

#[derive(Deserialize)]
struct Image {
    format: Option<String>,
}

/// What became of a block while it streamed.
#[derive(Default)]
pub(super) struct Shown {
    /// Where its text starts in the answer.
    start: usize,
    pub(super) client_call: Option<String>,
    /// Arguments that are not JSON.
    pub(super) malformed: Option<String>,
}

/// A hosted call that waits for its result.
struct Waiting {
    id: String,
    key: String,
    family: Family,
}

#[derive(Default)]
pub(super) struct Reader {
    stop_reason: Option<String>,
    trace: Option<Json>,
    model_fields: Option<Json>,
    meter: Meter,
    waiting: Vec<Waiting>,
    /// The latest text. Nova's citations have none of their own, and follow the text that they support.
    passage: Range<usize>,
}

impl Shown {
    pub(super) fn here(draft: &Draft) -> Self {
        Self { start: draft.text.len(), ..Self::default() }
    }
}

impl Head<'_> {
    /// Shows the text that the block holds so far.
    pub(super) fn show(&self, draft: &mut Draft) -> Shown {
        let mut shown = Shown::here(draft);
        draft.push_text(self.text.as_deref().unwrap_or_default());
        draft.push_text(joined(self.citations_content.iter().flat_map(|cited| &cited.content).flatten()));
        draft.push_reasoning(joined(self.reasoning_content.iter().flat_map(|reasoning| &reasoning.reasoning_text)));
        if self.tool_result.is_some() || self.tool_use.as_ref().is_some_and(Tool::is_hosted) {
            draft.separate(Boundary::HostedCall);
        }
        let call = self.tool_use.as_ref().filter(|call| !call.is_hosted());
        shown.client_call = call.map(|call| draft.begin_call(Some(&call.tool_use_id), &call.name));
        shown
    }
}

impl Tool {
    /// A client call has no type, or the type `tool_use`.
    fn is_hosted(&self) -> bool {
        self.kind.as_deref() == Some("server_tool_use")
    }
}

impl Reader {
    pub(super) fn has_stop_reason(&self) -> bool {
        self.stop_reason.is_some()
    }

    pub(super) fn response(&mut self, response: Response<'_>, draft: &mut Draft) -> Result<(), Fault> {
        let message = response.output.and_then(|output| output.message);
        for block in message.into_iter().flat_map(|message| message.content).map(Json::from) {
            let shown = block.decode::<Head>()?.show(draft);
            self.block(block, shown, draft)?;
        }
        self.stop_reason = response.stop_reason.or(self.stop_reason.take());
        self.trace = response.trace.or(self.trace.take());
        self.model_fields = response.additional_model_response_fields.or(self.model_fields.take());
        let service = object! {"serviceTier": response.service_tier, "performanceConfig": response.performance_config};
        draft.bill_details.service.note(&service.to_json().to_value());
        response.usage.map_or(Ok(()), |usage| self.meter.update(usage, draft))
    }

    pub(super) fn block(&mut self, raw: Json, shown: Shown, draft: &mut Draft) -> Result<(), Fault> {
        let head: Head = raw.decode()?;
        let has_text = draft.text.get(shown.start..).is_some_and(|text| !text.trim().is_empty());
        let role = if head.text.is_some() || head.citations_content.is_some() {
            if has_text {
                self.passage = shown.start..draft.text.len();
            }
            let citations = head.citations_content.and_then(|cited| cited.citations);
            citations.into_iter().flatten().for_each(|citation| draft.cite(citation.source(&self.passage)));
            if has_text { BlockRole::Text } else { BlockRole::Unsendable }
        } else if let Some(call) = head.tool_use {
            if call.is_hosted() { self.hosted_call(call, draft) } else { client_call(call, shown, draft) }
        } else if let Some(result) = head.tool_result {
            self.result(result, draft)
        } else if head.reasoning_content.is_some() {
            BlockRole::Reasoning
        } else if head.image.is_some() {
            // Only a user's message may hold an image.
            BlockRole::Unsendable
        } else {
            draft.unknown.extend(Node::from(&raw).fields().and_then(|fields| Some(fields.first()?.0.to_string())));
            if raw.get() == "{}" { BlockRole::Unsendable } else { BlockRole::Other }
        };
        draft.blocks.push(Block::new(raw.clone(), role));
        if let Some(format) = head.image.and_then(|image| image.format) {
            draft.produce_inline(&format!("image/{format}"), "/image/source/bytes");
        }
        Ok(())
    }

    fn hosted_call(&mut self, call: Tool, draft: &mut Draft) -> BlockRole {
        let (key, family) = (draft.key(Some(&call.tool_use_id)), Family::of(&call.name));
        let is_its =
            |provider_tool: &&DeclaredTool| provider_tool.text("/systemTool/name").as_ref() == Some(&call.name);
        let provider_tool =
            draft.tool_set().provider_tools.iter().find(is_its).map(|provider_tool| provider_tool.name.clone());
        if family == Family::OTHER {
            draft.unknown.push(call.name.clone());
        }
        self.meter.note(family, provider_tool.as_ref().unwrap_or(&call.name), draft);
        self.waiting.push(Waiting { id: call.tool_use_id, key: key.clone(), family });
        let input = call.input.unwrap_or_else(Json::empty_object);
        draft.start(Hosted { key: key.clone(), name: call.name, family, provider_tool, input });
        // A search's result is the word `[HIDDEN]` and its citations cannot go back, so text tells the model more.
        draft.blocks_lack_hosted_calls |= family == Family::WEB_SEARCH;
        if family == Family::WEB_SEARCH { BlockRole::Unsendable } else { BlockRole::Hosted(key) }
    }

    fn result(&mut self, result: Tool, draft: &mut Draft) -> BlockRole {
        let Some(index) = self.waiting.iter().position(|call| call.id == result.tool_use_id) else {
            return BlockRole::Unsendable;
        };
        let Waiting { key, family, .. } = self.waiting.remove(index);
        let output = result.content.unwrap_or_else(Json::null);
        let is_error = result.status.as_deref() == Some("error") || code_failed(&output);
        draft.finish(&key, output, is_error);
        if family == Family::WEB_SEARCH { BlockRole::Unsendable } else { BlockRole::Result(key) }
    }

    pub(super) fn end(&mut self, draft: &mut Draft) -> Result<(), Fault> {
        let reason = self.stop_reason.take().unwrap_or_default();
        // No result comes in a later response, so nothing stays open.
        for call in self.waiting.drain(..) {
            draft.finish(&call.key, Json::string("Bedrock returned no result."), true);
        }
        self.meter.end(draft);
        let metadata = object! {
            "usage": self.meter.stated(),
            "trace": self.trace.as_ref(),
            "additionalModelResponseFields": self.model_fields.as_ref(),
        };
        draft.metadata = Some(object! {"bedrock": metadata}.to_json());
        draft.stop(ending::judge(&reason, draft)?, &reason);
        Ok(())
    }
}

impl Citation {
    fn source(self, passage: &Range<usize>) -> Source {
        let web = self.location.and_then(|location| location.web).unwrap_or_default();
        let quote = joined(self.source_content.iter().flatten());
        let (start, end) = (!passage.is_empty()).then_some((passage.start, passage.end)).unzip();
        let cited_text = (!quote.is_empty()).then_some(quote);
        Source {
            url: web.url.or(self.source).filter(|url| url != Findings::SUMMARY_SOURCE),
            title: self.title.or(web.domain),
            cited_text,
            start,
            end,
            ..Source::default()
        }
    }
}

fn client_call(call: Tool, shown: Shown, draft: &mut Draft) -> BlockRole {
    let (key, id) = (shown.client_call.unwrap_or_default(), Some(&*call.tool_use_id));
    let mut call = match &shown.malformed {
        Some(arguments) => Call::parse(key, id, &call.name, arguments),
        None => Call::new(key, id, &call.name, call.input.unwrap_or_else(Json::empty_object)),
    };
    if !draft.tool_set().has_function(&call.name) {
        call.provider_tool = draft
            .tool_set()
            .provider_tools
            .iter()
            .find(|provider_tool| provider_tool.name == call.name)
            .map(|provider_tool| provider_tool.name.clone());
    }
    draft.calls.push(call);
    BlockRole::Call
}

/// The interpreter reports a failure inside its result, which is an object or that object's text.
fn code_failed(content: &Json) -> bool {
    let first = &content.to_value()[0];
    let parsed = first["text"].as_str().and_then(|text| serde_json::from_str(text).ok());
    parsed.as_ref().unwrap_or(&first["json"])["isError"] == true
}

fn joined<'a>(texts: impl Iterator<Item = &'a Text>) -> String {
    texts.filter_map(|text| text.text.as_deref()).collect()
}
