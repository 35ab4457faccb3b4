//! Joins a stream's events into the steps that a plain response would have held.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::{
    response::{Interaction, Reader},
    step::Step,
    usage::Counts,
};
use crate::{
    json::{Json, Node, object},
    wire::{Decoder, Draft, Fault, Str},
};

pub(super) struct Stream {
    reader: Reader,
    /// By their indexes.
    open: BTreeMap<u64, Partial>,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, default)]
    event_type: Str<'a>,
    index: Option<u64>,
    step: Option<Json>,
    #[serde(borrow)]
    delta: Option<&'a RawValue>,
    interaction: Option<Box<Interaction>>,
    usage: Option<Box<Counts>>,
    metadata: Option<Box<Metadata>>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Metadata {
    total_usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(rename = "type", borrow, default)]
    kind: Str<'a>,
    #[serde(borrow)]
    text: Option<Str<'a>>,
    annotations: Option<Vec<Json>>,
    content: Option<Json>,
    arguments: Option<Json>,
}

/// A step that has started and not stopped.
struct Partial {
    /// All but what is in the other fields.
    fields: Node<'static>,
    /// The content of an output, or the summary of a thought.
    content: Vec<Item>,
    arguments: String,
    /// Its place among the reader's calls, if it calls a function.
    call: Option<usize>,
}

enum Item {
    Text { text: String, annotations: Vec<Json> },
    Whole(Json),
}

impl Decoder for Stream {
    fn event(&mut self, name: &str, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        if data == "[DONE]" || draft.stopped.is_some() {
            return Ok(());
        }
        let event: Event = serde_json::from_str(data)?;
        let snapshot = event.usage.map(|counts| *counts).or(event.metadata.and_then(|it| it.total_usage));
        snapshot.into_iter().for_each(|counts| self.reader.count(counts, draft));
        let index = event.index.unwrap_or(0);
        match (if event.event_type.is_empty() { name } else { &event.event_type }, event.interaction) {
            ("interaction.completed", Some(interaction)) => self.complete(*interaction, draft),
            (kind, _) if kind == "error" || event.error.is_some() => Err(Fault::in_stream(data)),
            (_, Some(mut interaction)) => {
                self.reader.note(&mut interaction, draft);
                Ok(())
            }
            ("step.start", _) => event.step.map_or(Ok(()), |step| self.start(index, step, draft)),
            ("step.delta", _) => event.delta.map_or(Ok(()), |delta| self.add(index, delta, draft)),
            ("step.stop", _) => self.stop(index, draft),
            _ => Ok(()),
        }
    }

    fn plain(&mut self, body: &str, draft: &mut Draft) -> Result<(), Fault> {
        let interaction: Interaction = serde_json::from_str(body)?;
        if interaction.status.is_none() && interaction.steps.is_none() {
            return Err(Fault::in_stream(body));
        }
        self.complete(interaction, draft)
    }

    fn end(&mut self, _draft: &mut Draft) -> Result<(), Fault> {
        Ok(())
    }

    fn break_off(&mut self, draft: &mut Draft) {
        for raw in std::mem::take(&mut self.open).into_values().map(Partial::finish) {
            match Step::read(&raw) {
                Ok(step) if step.kind == "model_output" => drop(self.reader.step(raw, draft)),
                Ok(step) => drop(step.call_of().map(|kind| self.reader.announce(kind, &step, draft))),
                Err(_) => {}
            }
        }
    }
}

impl Stream {
    pub(super) fn new(is_agent: bool) -> Self {
        Self { reader: Reader::new(is_agent), open: BTreeMap::new() }
    }

    fn start(&mut self, index: u64, raw: Json, draft: &mut Draft) -> Result<(), Fault> {
        self.stop(index, draft)?;
        let step = Step::read(&raw)?;
        let call = (step.kind == "function_call").then(|| self.reader.announce("function", &step, draft));
        let mut partial = Partial { fields: raw.into(), content: Vec::new(), arguments: String::new(), call };
        // A step may start with some of its content.
        let key = match &*step.kind {
            "model_output" => Some("content"),
            "thought" => Some("summary"),
            _ => None,
        };
        let content = key.and_then(|key| partial.fields.take(key)?.to_json().decode::<Vec<Json>>().ok());
        for item in content.into_iter().flatten() {
            let text = partial.push_item(item);
            match &*step.kind {
                "thought" => self.reader.show_reasoning(&text, draft),
                _ => self.reader.show_text(&text, draft),
            }
        }
        self.open.insert(index, partial);
        Ok(())
    }

    fn add(&mut self, index: u64, raw: &RawValue, draft: &mut Draft) -> Result<(), Fault> {
        let Some(partial) = self.open.get_mut(&index) else {
            return Err(Fault::Broken(format!("the response adds to its step {index}, which is not open")));
        };
        let delta: Delta = serde_json::from_str(raw.get())?;
        match &*delta.kind {
            "text" | "text_annotation_delta" => {
                let text = delta.text.unwrap_or_default();
                partial.push_text(&text, delta.annotations.unwrap_or_default());
                self.reader.show_text(&text, draft);
            }
            "thought_summary" => {
                let text = delta.content.map(|item| partial.push_item(item)).unwrap_or_default();
                self.reader.show_reasoning(&text, draft);
            }
            "arguments_delta" => {
                let text = delta.arguments.as_ref().map(Json::to_text).unwrap_or_default();
                partial.arguments += &text;
                partial.call.into_iter().for_each(|call| self.reader.show_arguments(call, &text, draft));
            }
            "image" | "audio" | "video" | "document" => partial.content.push(Item::Whole(raw.into())),
            // A signature, or the fields of a built-in tool's call or result.
            kind if kind == "thought_signature" || partial.is(kind) => {
                let mut fields = Node::from(raw).into_owned();
                fields.take("type");
                partial.fields.merge(fields);
            }
            kind => draft.unknown.push(kind.into()),
        }
        Ok(())
    }

    fn stop(&mut self, index: u64, draft: &mut Draft) -> Result<(), Fault> {
        self.open.remove(&index).map_or(Ok(()), |partial| self.reader.step(partial.finish(), draft))
    }

    fn complete(&mut self, mut interaction: Interaction, draft: &mut Draft) -> Result<(), Fault> {
        draft.has_final_usage = interaction.usage.is_some();
        // What it used counts even if a step cannot be read.
        self.reader.note(&mut interaction, draft);
        let open = std::mem::take(&mut self.open);
        match interaction.steps.take().filter(|steps| !steps.is_empty()) {
            Some(steps) => self.reader.all_steps(steps, interaction.status.as_deref() == Some("cancelled"), draft)?,
            None => open.into_values().try_for_each(|partial| self.reader.step(partial.finish(), draft))?,
        }
        self.reader.end(interaction, draft)
    }
}

impl Partial {
    fn is(&mut self, kind: &str) -> bool {
        self.fields.get("type").is_some_and(|own| own.to_json().to_text() == kind)
    }

    fn push_text(&mut self, more: &str, mut further: Vec<Json>) {
        let is_text = |item: &&mut Item| matches!(item, Item::Text { .. });
        // Citations that come after a file are still about the text before it.
        let latest = if more.is_empty() { self.content.iter_mut().rfind(is_text) } else { self.content.last_mut() };
        if let Some(Item::Text { text, annotations }) = latest {
            text.push_str(more);
            annotations.append(&mut further);
        } else {
            self.content.push(Item::Text { text: more.into(), annotations: further });
        }
    }

    /// Adds a text or a file, and returns the text.
    fn push_item(&mut self, item: Json) -> String {
        let Ok(Delta { text: Some(text), annotations, .. }) = item.decode() else {
            self.content.push(Item::Whole(item));
            return String::new();
        };
        self.push_text(&text, annotations.unwrap_or_default());
        text.to_string()
    }

    fn finish(mut self) -> Json {
        if !self.content.is_empty() {
            let key = if self.is("thought") { "summary" } else { "content" };
            self.fields.set(key, Node::from_iter(self.content.into_iter().map(Item::into_node)));
        }
        if !self.arguments.trim().is_empty() {
            // Arguments that were cut off are kept as their text.
            self.fields.set("arguments", self.arguments.parse().unwrap_or_else(|_| Json::string(&self.arguments)));
        }
        self.fields.to_json()
    }
}

impl Item {
    fn into_node(self) -> Node<'static> {
        match self {
            Self::Whole(json) => json.into(),
            Self::Text { text, annotations } => {
                let annotations = (!annotations.is_empty()).then(|| Node::from_iter(annotations));
                object! {"type": "text", "text": text, "annotations": annotations}
            }
        }
    }
}
