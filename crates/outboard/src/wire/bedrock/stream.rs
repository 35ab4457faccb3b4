//! Assembles a stream's events into the blocks that a plain response would have held.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::response::{Head, Reader, Response, Shown};
use crate::{
    json::{Json, Node, object},
    wire::{Decoder, Draft, Fault, Str},
};

#[derive(Default)]
pub(super) struct Stream {
    reader: Reader,
    open: BTreeMap<u64, Partial>,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "contentBlockIndex", default)]
    index: u64,
    start: Option<Json>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Delta<'a> {
    text: Option<String>,
    #[serde(borrow)]
    tool_use: Option<Input<'a>>,
    tool_result: Option<Vec<Json>>,
    reasoning_content: Option<Reasoning>,
    citation: Option<Json>,
    image: Option<Image>,
}

#[derive(Deserialize)]
struct Input<'a> {
    #[serde(borrow, default)]
    input: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reasoning {
    text: Option<String>,
    signature: Option<String>,
    redacted_content: Option<String>,
}

#[derive(Deserialize)]
struct Image {
    source: Option<Source>,
}

#[derive(Deserialize)]
struct Source {
    bytes: Option<String>,
}

/// A block whose deltas are still arriving. Only tool blocks and images have a start event, which is the seed.
#[derive(Default)]
struct Partial {
    seed: Option<Json>,
    shown: Shown,
    text: Option<String>,
    reasoning: Option<String>,
    signature: Option<String>,
    /// The content of redacted reasoning or of an image. Each piece is base64 by itself.
    bytes: Vec<String>,
    input: String,
    results: Vec<Json>,
    citations: Vec<Json>,
}

impl Decoder for Stream {
    fn event(&mut self, name: &str, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        match name {
            "contentBlockDelta" => {
                let Event { index, delta: Some(delta), .. } = serde_json::from_str(data)? else { return Ok(()) };
                if self.open.get(&index).is_none_or(|partial| partial.ends_before(&delta)) {
                    self.make_way(index, draft)?;
                }
                let partial = self.open.entry(index).or_insert_with(|| Partial::new(None, Shown::here(draft)));
                if !partial.add(delta, draft) && partial.seed.is_none() {
                    partial.seed = Some(unknown_delta(data)?);
                }
            }
            "contentBlockStart" => {
                let Event { index, start, .. } = serde_json::from_str(data)?;
                self.make_way(index, draft)?;
                if let Some(seed) = start.filter(|seed| seed.get() != "{}") {
                    let shown = seed.decode::<Head>()?.show(draft);
                    self.open.insert(index, Partial::new(Some(seed), shown));
                }
            }
            "contentBlockStop" => self.close(serde_json::from_str::<Event>(data)?.index, draft)?,
            "messageStop" | "metadata" => self.reader.response(serde_json::from_str(data)?, draft)?,
            _ => {}
        }
        Ok(())
    }

    fn plain(&mut self, body: &str, draft: &mut Draft) -> Result<(), Fault> {
        let response: Response = serde_json::from_str(body)?;
        if response.stop_reason.is_none() {
            return Err(Fault::in_stream(body));
        }
        self.reader.response(response, draft)
    }

    fn end(&mut self, draft: &mut Draft) -> Result<(), Fault> {
        if self.reader.has_stop_reason() {
            while let Some(&index) = self.open.keys().next() {
                self.close(index, draft)?;
            }
            self.reader.end(draft)?;
        }
        Ok(())
    }
}

impl Stream {
    /// A block begins at `index`. Text and reasoning before it have ended, even if no event said so.
    fn make_way(&mut self, index: u64, draft: &mut Draft) -> Result<(), Fault> {
        while let Some((&earlier, _)) = self.open.range(..index).find(|(_, partial)| partial.seed.is_none()) {
            self.close(earlier, draft)?;
        }
        self.close(index, draft)
    }

    fn close(&mut self, index: u64, draft: &mut Draft) -> Result<(), Fault> {
        let Some(mut partial) = self.open.remove(&index) else { return Ok(()) };
        let block = partial.assemble();
        self.reader.block(block, partial.shown, draft)
    }
}

/// A delta has the shape of its block, so the first one stands for a block of a kind that we do not know.
fn unknown_delta(data: &str) -> Result<Json, Fault> {
    #[derive(Deserialize)]
    struct Event<'a> {
        #[serde(borrow)]
        delta: &'a RawValue,
    }
    Ok(serde_json::from_str::<Event>(data)?.delta.into())
}

/// The content is opaque, so pieces that do not decode go back as they came.
fn join_base64(pieces: &[String]) -> String {
    let mut bytes = Vec::new();
    let decoded = pieces.iter().try_for_each(|piece| BASE64_STANDARD.decode_vec(piece, &mut bytes));
    decoded.map_or_else(|_| pieces.concat(), |()| BASE64_STANDARD.encode(bytes))
}

impl Partial {
    fn new(seed: Option<Json>, shown: Shown) -> Self {
        Self { seed, shown, ..Self::default() }
    }

    /// No block holds both text and reasoning, whatever their indexes say.
    fn ends_before(&self, delta: &Delta<'_>) -> bool {
        self.reasoning.is_some() && delta.text.as_ref().is_some_and(|text| !text.is_empty())
            || self.text.as_ref().is_some_and(|text| !text.is_empty()) && delta.reasoning_content.is_some()
    }

    /// Says whether the delta is of a kind that we know.
    fn add(&mut self, delta: Delta<'_>, draft: &mut Draft) -> bool {
        if let Some(text) = delta.text {
            self.text.get_or_insert_default().push_str(&text);
            draft.push_text(text);
        } else if let Some(Reasoning { text, signature, redacted_content }) = delta.reasoning_content {
            self.reasoning.get_or_insert_default().push_str(text.as_deref().unwrap_or_default());
            draft.push_reasoning(text.unwrap_or_default());
            signature.into_iter().for_each(|signature| self.signature.get_or_insert_default().push_str(&signature));
            self.bytes.extend(redacted_content);
        } else if let Some(Input { input }) = delta.tool_use {
            self.input.push_str(&input);
            self.shown.client_call.iter().for_each(|key| draft.push_arguments(key, &input));
        } else if let Some(results) = delta.tool_result {
            self.results.extend(results);
        } else if let Some(citation) = delta.citation {
            self.citations.push(citation);
        } else if let Some(image) = delta.image {
            self.bytes.extend(image.source.and_then(|source| source.bytes));
        } else {
            return false;
        }
        true
    }

    fn assemble(&mut self) -> Json {
        let bytes = Some(join_base64(&self.bytes)).filter(|bytes| !bytes.is_empty());
        let mut block = Node::from(self.seed.as_ref());
        if let Some(call) = block.get("toolUse") {
            let input = self.input.parse::<Json>();
            self.shown.malformed = (input.is_err() && !self.input.trim().is_empty()).then(|| self.input.clone());
            call.set("input", input.unwrap_or_else(|_| Json::empty_object()));
        } else if let Some(result) = block.get("toolResult") {
            result.set("content", Node::from_iter(&self.results));
        } else if let Some(image) = block.get("image") {
            image.set("source", object! {"bytes": bytes});
        } else if let Some(reasoning) = &self.reasoning {
            let text = || object! {"reasoningText": object! {"text": reasoning, "signature": self.signature.as_ref()}};
            block = object! {"reasoningContent": bytes.map_or_else(text, |bytes| object! {"redactedContent": bytes})};
        } else if !self.citations.is_empty() {
            let content = self.text.as_ref().map(|text| vec![object! {"text": text}]);
            block = object! {"citationsContent": object! {"content": content, "citations": Node::from_iter(&self.citations)}};
        } else if self.text.is_some() || self.seed.is_none() {
            block = object! {"text": self.text.as_deref().unwrap_or_default()};
        }
        block.to_json()
    }
}
