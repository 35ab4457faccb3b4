//! Follows a stream. Its deltas are shown, but only whole items are kept.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Responses, client, hosted,
    item::Item,
    message,
    response::{Reader, Response},
};
use crate::{
    json::{Json, Node},
    wire::{Decoder, Draft, Fault, Str, openai::markers::Live, paragraphs::Boundary, text_pattern::TextPattern},
};

pub(super) struct Stream {
    reader: Reader,
    live: Live,
    /// The item whose text is being shown.
    speaking: Option<u64>,
    /// Where that text starts in the written answer.
    speech_start: usize,
    /// The first delta of that text.
    pattern: TextPattern,
    /// The item and the part of its summary that are being shown.
    thinking: Option<(u64, u64)>,
}

/// What any event has, with the piece of text that most are about.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", borrow, default)]
    kind: Str<'a>,
    output_index: Option<u64>,
    summary_index: Option<u64>,
    #[serde(borrow)]
    delta: Option<Str<'a>>,
    #[serde(borrow)]
    item: Option<&'a RawValue>,
    #[serde(borrow)]
    response: Option<Box<Response<'a>>>,
}

/// The fields that only a few rare events have.
#[derive(Deserialize)]
struct Detail<'a> {
    content_index: Option<usize>,
    #[serde(borrow)]
    annotation: Option<&'a RawValue>,
    #[serde(borrow)]
    code: Option<&'a RawValue>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

/// The values in which one item's text deltas differ.
#[derive(Deserialize)]
struct Changing<'a> {
    #[serde(borrow)]
    delta: &'a RawValue,
    #[serde(borrow)]
    sequence_number: Option<&'a RawValue>,
    #[serde(borrow)]
    obfuscation: Option<&'a RawValue>,
}

/// The events whose `delta` or `response` is read.
const READ: &[&str] = &[
    "output_text.delta",
    "refusal.delta",
    "reasoning_summary_text.delta",
    "reasoning_text.delta",
    "reasoning.delta",
    "function_call_arguments.delta",
    "custom_tool_call_input.delta",
    "completed",
    "incomplete",
    "failed",
    "done",
];

fn is_read(event: &str) -> bool {
    let event = event.parse::<Json>().ok();
    let kind = event.as_ref().and_then(|event| event.text_at("/type"));
    kind.is_some_and(|kind| READ.contains(&kind.trim_start_matches("response.")))
}

impl Decoder for Stream {
    fn event(&mut self, name: &str, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        if draft.stopped.is_some() {
            return Ok(());
        }
        if name == "error" {
            return Err(Fault::in_stream(data));
        }
        if let Some(text) = self.pattern.text_of(data) {
            self.live.push_text(text, draft);
            return Ok(());
        }
        match serde_json::from_str::<Event>(data) {
            Ok(event) => self.read(event, data, draft),
            // Only an event that we know has to have the shape that we know.
            Err(error) if error.is_data() && !is_read(data) || !data.starts_with('{') => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn plain(&mut self, body: &str, draft: &mut Draft) -> Result<(), Fault> {
        let response: Response = serde_json::from_str(body)?;
        if response.output.is_none() && !matches!(response.status.as_deref(), Some("completed" | "incomplete")) {
            return Err(Fault::in_stream(body));
        }
        self.finish_speaking(&response, draft)?;
        self.reader.end(response, body, draft)
    }

    fn end(&mut self, _draft: &mut Draft) -> Result<(), Fault> {
        Ok(())
    }

    fn break_off(&mut self, draft: &mut Draft) {
        self.reader.break_off(draft);
    }
}

impl Stream {
    pub(super) fn new(wire: Responses) -> Self {
        let (live, speaking, speech_start, pattern, thinking) = Default::default();
        Self { reader: Reader::new(wire), live, speaking, speech_start, pattern, thinking }
    }

    fn read(&mut self, event: Event<'_>, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        // Ids change between events on some hosts, so an item is known by its index.
        let index = event.output_index.unwrap_or_else(|| self.reader.last_index());
        let (delta, detail) = (event.delta.unwrap_or_default().0, || serde_json::from_str::<Detail>(data));
        match (event.kind.strip_prefix("response.").unwrap_or(&event.kind), event.item, event.response) {
            ("output_text.delta" | "refusal.delta", ..) => {
                if self.speaking.replace(index) != Some(index) {
                    self.reader.mark_shown(index);
                    (self.live, self.speech_start) = (Live::default(), draft.written_text().len());
                    draft.separate(Boundary::Message);
                    // With no index, a delta of the next item could look the same.
                    match serde_json::from_str(data).ok().filter(|_| event.output_index.is_some()) {
                        Some(Changing { delta, sequence_number, obfuscation }) => {
                            self.pattern.learn(data, delta, &[sequence_number, obfuscation])
                        }
                        None => self.pattern.forget(),
                    }
                }
                self.live.push_text(delta.into(), draft);
            }
            ("output_text.annotation.added", ..) => {
                let Detail { content_index, annotation, .. } = detail()?;
                self.reader.annotate(index, content_index.unwrap_or(0), annotation);
            }
            ("reasoning_summary_text.delta" | "reasoning_text.delta" | "reasoning.delta", ..) => {
                let part = (index, event.summary_index.unwrap_or(0));
                if self.thinking.replace(part) != Some(part) {
                    self.reader.mark_shown(index);
                    self.reader.start_thought(draft);
                }
                draft.push_reasoning(delta);
            }
            ("function_call_arguments.delta" | "custom_tool_call_input.delta", ..) => {
                if let Some(key) = self.reader.client_key(index) {
                    draft.push_arguments(key, &delta);
                }
            }
            ("code_interpreter_call_code.done", ..) => self.start_early(index, "code", detail()?.code, draft)?,
            ("mcp_call_arguments.done", ..) => self.start_early(index, "arguments", detail()?.arguments, draft)?,
            (kind @ ("output_item.added" | "output_item.done"), Some(item), _) => {
                let item = Item::read(item.into())?;
                let index = event.output_index.unwrap_or_else(|| self.reader.index_of(&item));
                match kind {
                    "output_item.added" => self.reader.announce(index, item, draft),
                    _ => self.reader.complete(index, item, draft)?,
                }
            }
            (kind @ ("completed" | "incomplete" | "failed" | "done"), _, Some(mut response)) => {
                // The event's name wins over a status that was left as it began.
                if matches!(kind, "incomplete" | "failed") || response.status.as_deref() == Some("in_progress") {
                    response.status = Some(kind.into());
                }
                self.reader.end(*response, data, draft)?;
            }
            ("error" | "failed", ..) => return Err(Fault::in_stream(data)),
            ("", ..) if detail()?.error.is_some() => return Err(Fault::in_stream(data)),
            _ => {}
        }
        Ok(())
    }

    /// Shows the rest of the message in which the stream stopped, since what follows it is about to be shown.
    fn finish_speaking(&mut self, response: &Response<'_>, draft: &mut Draft) -> Result<(), Fault> {
        let index = self.speaking.filter(|index| self.reader.stub(*index).is_some());
        let Some(whole) = index.and_then(|index| response.output.as_ref()?.get(index as usize)) else { return Ok(()) };
        let text = message::text(&Item::read((*whole).into())?)?;
        let rest = draft.written_text().get(self.speech_start..).and_then(|shown| text.strip_prefix(shown));
        draft.push_text(rest.unwrap_or_default());
        Ok(())
    }

    /// Code and MCP calls can run for minutes, and their input is known before they do.
    fn start_early(
        &mut self,
        index: u64,
        field: &str,
        input: Option<&RawValue>,
        draft: &mut Draft,
    ) -> Result<(), Fault> {
        let Some(stub) = self.reader.stub(index) else { return Ok(()) };
        if input.is_some() && !client::is_ours(stub, draft.tool_set()) && hosted::shape(stub).is_some() {
            let mut item = Node::from(&stub.raw);
            item.set(field, input.map(Json::from));
            let item = Item::read(item.to_json())?;
            self.reader.announce(index, item, draft);
            self.reader.start(index, draft);
        }
        Ok(())
    }
}
