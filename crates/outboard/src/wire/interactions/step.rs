//! The fields that we read from a step of any kind.

use serde::{Deserialize, de::IgnoredAny};

use crate::{json::Json, message::Source, wire::Fault};

#[derive(Default, Deserialize)]
pub(super) struct Step {
    #[serde(rename = "type", default)]
    pub(super) kind: String,
    pub(super) id: Option<String>,
    pub(super) call_id: Option<String>,
    pub(super) name: Option<String>,
    pub(super) server_name: Option<String>,
    pub(super) arguments: Option<Json>,
    pub(super) result: Option<Json>,
    pub(super) is_error: Option<bool>,
    pub(super) signature: Option<String>,
    pub(super) summary: Option<Vec<Content>>,
    pub(super) content: Option<Vec<Content>>,
    pub(super) error: Option<Json>,
}

/// A text or a file.
#[derive(Deserialize)]
pub(super) struct Content {
    pub(super) text: Option<String>,
    pub(super) annotations: Option<Vec<Annotation>>,
    pub(super) mime_type: Option<String>,
    pub(super) data: Option<IgnoredAny>,
}

/// A citation of a page, a file or a place.
#[derive(Deserialize)]
pub(super) struct Annotation {
    url: Option<String>,
    title: Option<String>,
    name: Option<String>,
    file_name: Option<String>,
    document_uri: Option<String>,
    /// The passage of a file.
    source: Option<String>,
    start_index: Option<usize>,
    end_index: Option<usize>,
}

impl Step {
    /// Only a step of a kind that we know has to have the shape that we know.
    pub(super) fn read(raw: &Json) -> Result<Self, Fault> {
        raw.decode().or_else(|error| {
            let step = Self { kind: raw.text_at("/type").unwrap_or_default().into(), ..Self::default() };
            let is_read = matches!(&*step.kind, "thought" | "model_output") || step.call_of().is_some();
            if is_read || !raw.is_object() { Err(error.into()) } else { Ok(step) }
        })
    }

    /// The kind of tool that it calls, such as `google_search` or `function`.
    pub(super) fn call_of(&self) -> Option<&str> {
        self.kind.strip_suffix("_call")
    }

    /// The kind of tool whose result it is.
    pub(super) fn result_of(&self) -> Option<&str> {
        self.kind.strip_suffix("_result")
    }

    /// Whether it is part of the input, which a stored interaction repeats before its output.
    pub(super) fn is_input(&self) -> bool {
        matches!(&*self.kind, "user_input" | "system_input" | "function_result")
    }

    /// What it adds to the answer.
    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        let content = self.content.iter().flatten().filter(|_| self.kind == "model_output");
        content.filter_map(|content| content.text.as_deref())
    }
}

impl Annotation {
    /// Its offsets are UTF-8 bytes of its own text, which starts at the byte `base` of the answer.
    pub(super) fn source(&self, base: usize, text: &str) -> Option<Source> {
        let title = [&self.title, &self.name, &self.file_name, &self.document_uri].into_iter().flatten().next();
        let place = |index: usize| base + index.min(text.len());
        (self.url.is_some() || title.is_some()).then(|| Source {
            url: self.url.clone(),
            title: title.cloned(),
            cited_text: self.source.clone(),
            start: self.end_index.map(|_| place(self.start_index.unwrap_or(0))),
            end: self.end_index.map(place),
            ..Source::default()
        })
    }
}
