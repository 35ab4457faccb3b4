//! Assembles the message from its pieces, and reads it into the draft.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::hosted::Executed;
use crate::{
    conversation::{Block, Call, Json, Node, Role, Source, object},
    wire::{
        Draft, Fault, Str,
        openai::markers::{self, Live, Marked},
    },
};

/// A piece of the message, or all of it.
#[derive(Deserialize)]
pub(super) struct Delta<'a> {
    /// A string, or on Mistral a list of chunks.
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Option<String>,
    reasoning: Option<String>,
    reasoning_content: Option<String>,
    reasoning_details: Option<Vec<Json>>,
    /// Gemini's thought signature.
    extra_content: Option<Json>,
    #[serde(borrow)]
    tool_calls: Option<Vec<CallDelta<'a>>>,
    annotations: Option<Vec<Json>>,
    executed_tools: Option<Vec<Json>>,
    images: Option<Vec<Json>>,
    provider_metadata: Option<Json>,
}

#[derive(Deserialize)]
struct CallDelta<'a> {
    index: Option<u64>,
    id: Option<String>,
    #[serde(borrow)]
    function: Option<Invocation<'a>>,
    #[serde(borrow)]
    custom: Option<Invocation<'a>>,
    extra_content: Option<Json>,
}

#[derive(Default, Deserialize)]
struct Invocation<'a> {
    name: Option<String>,
    /// JSON text, or from some hosts the object itself.
    #[serde(borrow, alias = "input")]
    arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Chunk {
    text: Option<String>,
    /// A list of text chunks, or from some hosts a string.
    thinking: Option<Json>,
    signature: Option<Json>,
}

struct PartialCall {
    index: Option<u64>,
    id: Option<String>,
    key: String,
    name: String,
    arguments: String,
    is_custom: bool,
    extra_content: Option<Json>,
}

/// An entry of OpenRouter's `reasoning_details`, whose text comes in fragments.
struct Detail {
    fields: serde_json::Map<String, Value>,
    text: String,
}

#[derive(Default)]
pub(super) struct Message {
    live: Live,
    content: String,
    refusal: String,
    reasoning: String,
    reasoning_content: String,
    /// Mistral's reasoning, which is part of `content`.
    thinking: String,
    signature: Option<Json>,
    details: Vec<Detail>,
    extra_content: Option<Json>,
    calls: Vec<PartialCall>,
    annotations: Vec<Json>,
    images: Vec<Json>,
    pub(super) executed: Executed,
    pub(super) provider_metadata: Option<Json>,
}

impl Message {
    pub(super) fn has_refused(&self) -> bool {
        !self.refusal.is_empty()
    }

    pub(super) fn add(&mut self, delta: Delta<'_>, is_streamed: bool, draft: &mut Draft) -> Result<(), Fault> {
        self.reasoning.extend(delta.reasoning.as_deref());
        self.reasoning_content.extend(delta.reasoning_content.as_deref());
        // Some hosts write the same text under both names.
        if let Some(thought) = delta.reasoning_content.filter(|thought| !thought.is_empty()).or(delta.reasoning) {
            draft.think(thought);
        }
        delta.reasoning_details.iter().flatten().for_each(|detail| self.add_detail(detail, is_streamed));
        delta.executed_tools.into_iter().flatten().try_for_each(|tool| self.executed.add(tool, draft))?;
        match delta.content.map(RawValue::get) {
            Some(chunks) if chunks.starts_with('[') => {
                serde_json::from_str::<Vec<Chunk>>(chunks)?.into_iter().for_each(|chunk| self.add_chunk(chunk, draft));
            }
            Some(text) => self.add_text(serde_json::from_str(text)?, draft),
            None => {}
        }
        if let Some(refusal) = delta.refusal {
            self.refusal.push_str(&refusal);
            self.add_text(refusal, draft);
        }
        delta.tool_calls.into_iter().flatten().try_for_each(|call| self.add_call(call, is_streamed, draft))?;
        self.annotations.extend(delta.annotations.into_iter().flatten());
        self.images.extend(delta.images.into_iter().flatten());
        self.extra_content = delta.extra_content.or(self.extra_content.take());
        self.provider_metadata = delta.provider_metadata.or(self.provider_metadata.take());
        Ok(())
    }

    fn add_text(&mut self, text: String, draft: &mut Draft) {
        self.content.push_str(&text);
        self.live.say(text, draft);
    }

    fn add_chunk(&mut self, chunk: Chunk, draft: &mut Draft) {
        if let Some(thinking) = chunk.thinking {
            let joined = |chunks: Vec<Chunk>| chunks.into_iter().filter_map(|chunk| chunk.text).collect();
            let thought: String = thinking.decode().map(joined).or_else(|_| thinking.decode()).unwrap_or_default();
            self.thinking.push_str(&thought);
            draft.think(thought);
        }
        self.signature = chunk.signature.or(self.signature.take());
        chunk.text.into_iter().for_each(|text| self.add_text(text, draft));
    }

    /// Fragments of one type and index are one entry, until a signature has closed it.
    fn add_detail(&mut self, fragment: &Json, is_streamed: bool) {
        let Value::Object(mut fields) = fragment.to_value() else { return };
        let text = Detail::text_key(&fields).and_then(|key| fields.get_mut(key)).map(Value::take);
        let text = text.as_ref().and_then(Value::as_str).unwrap_or_default();
        let continues = |last: &&mut Detail| {
            let is_signed = last.fields.get("signature").and_then(Value::as_str).is_some_and(|seal| !seal.is_empty());
            let is_same = ["type", "index"].iter().all(|key| last.fields.get(*key) == fields.get(*key));
            is_streamed && is_same && !is_signed && Detail::text_key(&fields).is_some()
        };
        match self.details.last_mut().filter(continues) {
            Some(last) => {
                last.text.push_str(text);
                fields.retain(|key, value| !value.is_null() || !last.fields.contains_key(key));
                last.fields.append(&mut fields);
            }
            None => self.details.push(Detail { fields, text: text.into() }),
        }
    }

    /// Hosts leave out indexes, reuse them, and send ids that are blank or repeated. A new id always opens a call.
    fn add_call(&mut self, delta: CallDelta<'_>, is_streamed: bool, draft: &mut Draft) -> Result<(), Fault> {
        let (id, is_custom) = (delta.id.filter(|id| !id.is_empty()), delta.custom.is_some());
        let Invocation { name, arguments } = delta.custom.or(delta.function).unwrap_or_default();
        let name = name.filter(|name| !name.is_empty());
        let arguments = match arguments.map(RawValue::get) {
            Some(text) if text.starts_with('"') => serde_json::from_str(text)?,
            whole => Str(whole.unwrap_or_default().into()),
        };
        let continues = |call: &PartialCall| {
            let is_same_place = delta.index.is_none() || call.index == delta.index;
            is_streamed && (id.is_none() || call.id == id) && (is_same_place || id.is_some() && name.is_none())
        };
        // With no id to tell them apart, a name after whole arguments is the next call.
        let is_next =
            |call: &PartialCall| name.is_some() && !arguments.is_empty() && call.arguments.parse::<Json>().is_ok();
        let found = self.calls.iter().rposition(continues).filter(|at| !is_next(&self.calls[*at]));
        let at = found.unwrap_or_else(|| {
            let (key, name, arguments) = (draft.key(id.as_deref()), String::new(), String::new());
            self.calls.push(PartialCall {
                index: delta.index,
                id,
                key,
                name,
                arguments,
                is_custom,
                extra_content: None,
            });
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        call.name = name.unwrap_or_else(|| std::mem::take(&mut call.name));
        call.arguments.push_str(&arguments);
        call.extra_content = delta.extra_content.or(call.extra_content.take());
        if is_streamed {
            draft.argue(&call.key, &arguments);
        }
        Ok(())
    }

    /// `listed` are the sources that came beside the message.
    pub(super) fn record(self, listed: Vec<Source>, draft: &mut Draft) {
        let marked = Marked::new(&self.content);
        markers::settle(marked.shown().into(), draft);
        self.annotations.iter().filter_map(|note| source(note, &marked)).for_each(|source| draft.cite(source));
        for source in listed.into_iter().chain(self.executed.sources()) {
            if draft.sources.iter().all(|known| known.url != source.url) {
                draft.cite(source);
            }
        }

        let mut keep = |key: &str, value: Option<Node<'_>>, role| {
            draft.blocks.extend(value.map(|value| Block::new(Node::Object(vec![(key.into(), value)]).to_json(), role)));
        };
        let details = (!self.details.is_empty()).then(|| self.details.iter().map(Detail::whole).collect());
        // `reasoning` is only a readable copy where there is another form.
        let is_copy = details.is_some() || !self.reasoning_content.is_empty();
        keep("reasoning", filled(&self.reasoning), if is_copy { Role::Unsendable } else { Role::Reasoning });
        keep("reasoning_content", filled(&self.reasoning_content), Role::Reasoning);
        keep("reasoning_details", details, Role::Reasoning);
        keep("extra_content", self.extra_content.as_ref().map(Node::from), Role::Reasoning);
        keep("content", self.content(), Role::Text);
        keep(
            "annotations",
            (!self.annotations.is_empty()).then(|| self.annotations.iter().collect()),
            Role::Unsendable,
        );

        for image in &self.images {
            let url = image.to_value()["image_url"]["url"].take();
            if let Some((media_type, data)) =
                url.as_str().and_then(|url| url.strip_prefix("data:")?.split_once(";base64,"))
            {
                draft.blocks.push(Block::new(object! {"image": data}.to_json(), Role::Unsendable));
                draft.produce_inline(media_type, "/image");
            }
        }
        self.executed.record(draft);
        self.calls.into_iter().for_each(|call| call.record(draft));
    }

    fn content(&self) -> Option<Node<'_>> {
        let Some(thinking) = filled(&self.thinking) else { return filled(&self.content) };
        let text = |text| object! {"type": "text", "text": text};
        let thinking =
            object! {"type": "thinking", "thinking": vec![text(thinking)], "signature": self.signature.as_ref()};
        Some(vec![thinking, filled(&self.content).map(text).into()].into())
    }
}

impl Detail {
    fn text_key(fields: &serde_json::Map<String, Value>) -> Option<&'static str> {
        match fields.get("type")?.as_str()? {
            "reasoning.text" => Some("text"),
            "reasoning.summary" => Some("summary"),
            _ => None,
        }
    }

    fn whole(&self) -> Json {
        let mut fields = self.fields.clone();
        if let Some(text) = Self::text_key(&self.fields).and_then(|key| fields.get_mut(key)) {
            *text = self.text.clone().into();
        }
        Value::Object(fields).into()
    }
}

impl PartialCall {
    /// The key stands in for an id that is missing or repeated, since a result has to name its call.
    fn record(self, draft: &mut Draft) {
        let (key, name) = (&self.key, &self.name);
        let (kind, mut call) = match self.is_custom {
            true => ("custom", Call::new(key.clone(), Some(key), name, Json::string(&self.arguments))),
            false => ("function", Call::parse(key.clone(), Some(key), name, &self.arguments)),
        };
        let mut entries = draft.offer().entries.iter();
        let entry = entries.find(|entry| entry.text(&format!("/{kind}/name")).as_ref() == Some(name));
        call.entry = entry.map(|entry| entry.name.clone());

        // Hosts parse the arguments of earlier calls, and refuse the request if they cannot.
        let is_sound = call.malformed.is_none() && !self.arguments.trim().is_empty();
        let invocation = match self.is_custom {
            true => object! {"name": name, "input": &self.arguments},
            false => object! {"name": name, "arguments": if is_sound { &self.arguments } else { "{}" }},
        };
        let mut block = object! {"id": key, "type": kind};
        block.set(kind, invocation);
        block.set("extra_content", self.extra_content.as_ref());
        draft.blocks.push(Block::new(block.to_json(), Role::Call));
        draft.calls.push(call);
    }
}

fn filled(text: &str) -> Option<Node<'_>> {
    (!text.is_empty()).then(|| text.into())
}

/// OpenAI nests a citation under its type, and other hosts do not. A span from 0 to 0 stands for none.
fn source(annotation: &Json, text: &Marked<'_>) -> Option<Source> {
    let annotation = annotation.to_value();
    let citation = annotation.get("url_citation").unwrap_or(&annotation);
    let word = |key: &str| citation[key].as_str().filter(|word| !word.is_empty()).map(str::to_owned);
    let position = |key: &str| usize::try_from(citation[key].as_u64()?).ok();
    let end = position("end_index").filter(|end| *end > 0);
    let [start, end] = [end.and(position("start_index")), end].map(|at| at.map(|at| text.offset(at)));
    Some(Source { url: Some(word("url")?), title: word("title"), cited_text: word("content"), start, end })
}
