//! Assembles a stream's events into the blocks that a plain response would have held.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::response::{Head, Message, Reader, Shown, is_result};
use crate::{
    json::{Json, Node},
    message::{Block, BlockRole},
    wire::{Decoder, Draft, Fault, Str},
};

#[derive(Default)]
pub(super) struct Stream {
    reader: Reader,
    open: BTreeMap<u64, Partial>,
    has_ended: bool,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", borrow, default)]
    kind: Str<'a>,
    #[serde(default)]
    index: u64,
    #[serde(borrow)]
    content_block: Option<&'a RawValue>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
    incomplete: Option<bool>,
}

/// A `content_block_delta`. Nearly all events are one, so it has a small type of its own for each kind of delta.
#[derive(Deserialize)]
struct BlockDelta<T> {
    #[serde(default)]
    index: u64,
    delta: Option<T>,
}

/// A delta that adds to what the block holds.
#[derive(Deserialize)]
struct Fragment<'a> {
    text: Option<String>,
    thinking: Option<String>,
    #[serde(borrow)]
    partial_json: Option<Str<'a>>,
    #[serde(borrow)]
    citation: Option<&'a RawValue>,
}

/// A delta that replaces a value.
#[derive(Deserialize)]
struct Values {
    signature: Option<Json>,
    content: Option<Json>,
    encrypted_content: Option<Json>,
}

/// A block whose deltas are still arriving.
struct Partial {
    seed: Json,
    shown: Shown,
    text: Option<String>,
    thinking: Option<String>,
    input: String,
    citations: Vec<Json>,
    replaced: Vec<(&'static str, Json)>,
}

impl Decoder for Stream {
    fn event(&mut self, name: &str, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        if name == "content_block_delta" {
            return self.delta(data, draft);
        }
        let event = match serde_json::from_str::<Event>(data) {
            Ok(event) => event,
            // Only an event that we know has to have the shape that we know.
            Err(_) if name == "error" => return Err(Fault::in_stream(data)),
            Err(_) if data == "[DONE]" || !(name.starts_with("message") || name.starts_with("content_block")) => {
                return Ok(());
            }
            Err(error) => return Err(error.into()),
        };
        match (&*event.kind, event.content_block, event.message) {
            ("content_block_delta", ..) => self.delta(data, draft)?,
            ("content_block_start", Some(seed), _) => {
                self.close(event.index, draft)?;
                self.open.insert(event.index, Partial::new(seed.into(), draft)?);
            }
            ("content_block_stop", ..) if event.incomplete == Some(true) => self.discard(event.index, draft),
            ("content_block_stop", ..) => self.close(event.index, draft)?,
            ("message_start", _, Some(message)) => self.reader.message(serde_json::from_str(message.get())?, draft)?,
            ("message_delta", ..) => {
                #[derive(Deserialize)]
                struct Update<'a> {
                    #[serde(borrow, default)]
                    delta: Message<'a>,
                }
                let Update { delta } = serde_json::from_str(data)?;
                self.reader.message(Message { usage: event.usage, ..delta }, draft)?;
            }
            ("message_stop", ..) => self.has_ended = true,
            (kind, ..) if kind == "error" || name == "error" => return Err(Fault::in_stream(data)),
            _ => {}
        }
        Ok(())
    }

    fn plain(&mut self, body: &str, draft: &mut Draft) -> Result<(), Fault> {
        let message: Message = serde_json::from_str(body)?;
        if message.content.is_none() {
            return Err(Fault::in_stream(body));
        }
        self.has_ended = true;
        self.reader.message(message, draft)
    }

    fn end(&mut self, draft: &mut Draft) -> Result<(), Fault> {
        if self.has_ended || self.reader.stop_reason().is_some() {
            while let Some((&index, partial)) = self.open.first_key_value() {
                let is_whole = partial.text.is_some() || self.reader.stop_reason() == Some("tool_use");
                if is_whole { self.close(index, draft)? } else { self.discard(index, draft) }
            }
            self.reader.end(draft)?;
        }
        Ok(())
    }
}

impl Stream {
    fn delta(&mut self, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        let BlockDelta { index, delta } = serde_json::from_str(data)?;
        let (Some(partial), Some(fragment)) = (self.open.get_mut(&index), delta) else { return Ok(()) };
        if !partial.append(fragment, draft) {
            serde_json::from_str::<BlockDelta<Values>>(data)?.delta.into_iter().for_each(|values| partial.take(values));
        }
        Ok(())
    }

    fn close(&mut self, index: u64, draft: &mut Draft) -> Result<(), Fault> {
        let Some(mut partial) = self.open.remove(&index) else { return Ok(()) };
        let block = partial.assemble();
        self.reader.block(block, partial.shown, draft)
    }

    fn discard(&mut self, index: u64, draft: &mut Draft) {
        if let Some(mut partial) = self.open.remove(&index) {
            draft.blocks.push(Block::new(partial.assemble(), BlockRole::Unsendable));
        }
    }
}

impl Partial {
    fn new(seed: Json, draft: &mut Draft) -> Result<Self, Fault> {
        // A result is long, comes whole, and has nothing to show.
        let head = if is_result(&seed) { Head::default() } else { Head::of(&seed)? };
        let shown = head.show(draft);
        let (text, thinking) = (head.text.map(|text| text.0.into()), head.thinking.map(|text| text.0.into()));
        Ok(Self { seed, shown, text, thinking, input: String::new(), citations: Vec::new(), replaced: Vec::new() })
    }

    /// Says whether the delta held anything.
    fn append(&mut self, delta: Fragment<'_>, draft: &mut Draft) -> bool {
        if let Some(text) = delta.text {
            self.text.get_or_insert_default().push_str(&text);
            draft.push_text(text);
        } else if let Some(thinking) = delta.thinking {
            self.thinking.get_or_insert_default().push_str(&thinking);
            draft.push_reasoning(thinking);
        } else if let Some(fragment) = delta.partial_json {
            self.input.push_str(&fragment);
            self.shown.client_call.iter().for_each(|key| draft.push_arguments(key, &fragment));
        } else if let Some(citation) = delta.citation {
            self.citations.push(citation.into());
        } else {
            return false;
        }
        true
    }

    fn take(&mut self, Values { signature, content, encrypted_content }: Values) {
        let whole = [("signature", signature), ("content", content), ("encrypted_content", encrypted_content)];
        self.replaced.extend(whole.into_iter().filter_map(|(key, value)| Some((key, value?))));
    }

    fn assemble(&mut self) -> Json {
        let mut block = Node::from(&self.seed);
        for (key, text) in [("text", &self.text), ("thinking", &self.thinking)] {
            if let Some(text) = text {
                block.set(key, text);
            }
        }
        for (key, value) in &self.replaced {
            block.set(key, value);
        }
        if !self.citations.is_empty() {
            let seeded = block.get("citations").and_then(Node::items).map(std::mem::take).unwrap_or_default();
            block.set("citations", seeded.into_iter().chain(self.citations.iter().map(Node::from)).collect::<Node>());
        }
        // A call made from code comes with its input filled in and no fragments.
        if !self.input.trim().is_empty() {
            match self.input.parse::<Json>() {
                Ok(input) => block.set("input", input),
                Err(_) => self.shown.malformed = Some(self.input.clone()),
            }
        }
        if self.shown.client_call.is_some() && block.get("input").is_none() {
            block.set("input", Json::empty_object());
        }
        if matches!(block, Node::Raw(_) | Node::Long(_)) { self.seed.clone() } else { block.to_json() }
    }
}
