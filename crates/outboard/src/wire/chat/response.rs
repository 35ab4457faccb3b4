//! Assembles the message from its pieces, and reads it into the draft.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{
    client::{CallDelta, Calls},
    hosted::Executed,
};
use crate::{
    json::{Json, Node, object},
    message::{Block, BlockRole, Source},
    wire::{
        Draft, Fault,
        openai::{
            lenient,
            markers::{Live, Marked},
        },
        paragraphs::Boundary,
    },
};

/// A piece of the message, or all of it.
#[derive(Deserialize)]
pub(super) struct Delta<'a> {
    /// A string, or on Mistral a list of chunks.
    #[serde(borrow)]
    pub(super) content: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "lenient")]
    refusal: Option<String>,
    #[serde(default, deserialize_with = "lenient")]
    reasoning: Option<String>,
    #[serde(default, deserialize_with = "lenient")]
    reasoning_content: Option<String>,
    #[serde(default, deserialize_with = "lenient")]
    reasoning_details: Option<Vec<Json>>,
    /// Gemini's thought signature.
    extra_content: Option<Json>,
    #[serde(borrow)]
    tool_calls: Option<Vec<CallDelta<'a>>>,
    /// Set where Mistral gives the result of a call that it ran itself.
    tool_call_id: Option<Json>,
    #[serde(default, deserialize_with = "lenient")]
    annotations: Option<Vec<Json>>,
    executed_tools: Option<Vec<Json>>,
    #[serde(default, deserialize_with = "lenient")]
    images: Option<Vec<Json>>,
    provider_metadata: Option<Json>,
}

#[derive(Deserialize)]
struct Chunk {
    text: Option<String>,
    /// A list of text chunks, or from some hosts a string.
    thinking: Option<Json>,
    signature: Option<Json>,
    /// A `tool_reference` has these two.
    url: Option<Json>,
    title: Option<Json>,
}

/// One item of OpenRouter's `reasoning_details`, whose text comes in fragments.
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
    calls: Calls,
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
        let result = delta.tool_call_id.as_ref().zip(delta.content).filter(|_| delta.tool_calls.is_none());
        if let Some((id, output)) = result
            && let Some(call) = self.calls.remove(&id.to_text())
        {
            let run = object! {"name": call.name, "arguments": call.arguments, "output": output};
            return self.executed.add(run.to_json(), draft);
        }
        self.reasoning.extend(delta.reasoning.as_deref());
        self.reasoning_content.extend(delta.reasoning_content.as_deref());
        // Some hosts write the same text under both names.
        if let Some(thought) = delta.reasoning_content.filter(|thought| !thought.is_empty()).or(delta.reasoning) {
            draft.push_reasoning(thought);
        }
        delta.reasoning_details.iter().flatten().for_each(|detail| self.add_detail(detail, is_streamed));
        delta.executed_tools.into_iter().flatten().try_for_each(|tool| self.executed.add(tool, draft))?;
        match delta.content.map(RawValue::get) {
            Some(chunks) if chunks.starts_with('[') => {
                serde_json::from_str::<Vec<Chunk>>(chunks)?.into_iter().for_each(|chunk| self.add_chunk(chunk, draft));
            }
            Some(text) if text.starts_with(['"', '{']) => self.add_text(serde_json::from_str(text)?, draft),
            // Some hosts write a token that is all digits as a number.
            Some(number) => self.add_text(number.into(), draft),
            None => {}
        }
        if let Some(refusal) = delta.refusal {
            self.refusal.push_str(&refusal);
            self.add_text(refusal, draft);
        }
        delta.tool_calls.into_iter().flatten().try_for_each(|call| self.calls.add(call, is_streamed, draft))?;
        self.annotations.extend(delta.annotations.into_iter().flatten());
        self.images.extend(delta.images.into_iter().flatten());
        self.extra_content = delta.extra_content.or(self.extra_content.take());
        self.provider_metadata = delta.provider_metadata.or(self.provider_metadata.take());
        Ok(())
    }

    pub(super) fn add_text(&mut self, text: String, draft: &mut Draft) {
        self.content.push_str(&text);
        self.live.push_text(text, draft);
    }

    fn add_chunk(&mut self, chunk: Chunk, draft: &mut Draft) {
        if let Some(thinking) = chunk.thinking {
            let joined = |chunks: Vec<Chunk>| chunks.into_iter().filter_map(|chunk| chunk.text).collect();
            let thought: String = thinking.decode().map(joined).or_else(|_| thinking.decode()).unwrap_or_default();
            self.thinking.push_str(&thought);
            draft.push_reasoning(thought);
        }
        self.signature = chunk.signature.or(self.signature.take());
        self.annotations.extend(chunk.url.map(|url| object! {"url": url, "title": chunk.title}.to_json()));
        chunk.text.into_iter().for_each(|text| self.add_text(text, draft));
    }

    /// Fragments of one type and index are one item, until a signature has closed it.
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

    /// `listed` are the sources that came beside the message.
    pub(super) fn record(self, listed: Vec<Source>, draft: &mut Draft) {
        let marked = Marked::new(&self.content);
        draft.settle_text(&[(Boundary::Message, &marked.shown())]);
        self.annotations.iter().filter_map(|note| source(note, &marked)).for_each(|source| draft.cite_written(source));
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
        keep("reasoning", filled(&self.reasoning), if is_copy { BlockRole::Unsendable } else { BlockRole::Reasoning });
        keep("reasoning_content", filled(&self.reasoning_content), BlockRole::Reasoning);
        keep("reasoning_details", details, BlockRole::Reasoning);
        keep("extra_content", self.extra_content.as_ref().map(Node::from), BlockRole::Reasoning);
        keep("content", self.content(), BlockRole::Text);
        keep(
            "annotations",
            (!self.annotations.is_empty()).then(|| self.annotations.iter().collect()),
            BlockRole::Unsendable,
        );

        for image in &self.images {
            let url = image.to_value()["image_url"]["url"].take();
            if let Some((media_type, data)) =
                url.as_str().and_then(|url| url.strip_prefix("data:")?.split_once(";base64,"))
            {
                draft.blocks.push(Block::new(object! {"image": data}.to_json(), BlockRole::Unsendable));
                draft.produce_inline(media_type, "/image");
            }
        }
        self.executed.record(draft);
        self.calls.record(draft);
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
    Some(Source {
        url: Some(word("url")?),
        title: word("title"),
        cited_text: word("content"),
        start,
        end,
        ..Source::default()
    })
}
