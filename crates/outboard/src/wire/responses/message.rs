//! Reads the text of messages and of reasoning, with its citations and files.

use std::ops::Range;

use serde::Deserialize;

use super::{
    item::Item,
    response::{Side, Slot},
};
use crate::{
    json::Json,
    message::{File, Location, Source},
    wire::{
        Draft, Fault,
        openai::{lenient, markers::Marked},
        paragraphs::Boundary,
        segment,
    },
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part {
    #[serde(rename = "type")]
    kind: String,
    text: Option<String>,
    refusal: Option<String>,
    #[serde(deserialize_with = "lenient")]
    annotations: Option<Vec<Json>>,
}

/// Positions count the characters of one part, and the end is exclusive.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Annotation {
    #[serde(rename = "type")]
    kind: String,
    url: Option<String>,
    #[serde(deserialize_with = "lenient")]
    title: Option<String>,
    filename: Option<String>,
    file_id: Option<String>,
    container_id: Option<String>,
    #[serde(deserialize_with = "lenient")]
    start_index: Option<usize>,
    #[serde(deserialize_with = "lenient")]
    end_index: Option<usize>,
    #[serde(deserialize_with = "lenient")]
    index: Option<usize>,
}

impl Part {
    fn marked(&self) -> Marked<'_> {
        let text = self.text.as_deref().filter(|_| self.kind != "reasoning_text");
        Marked::new(text.or(self.refusal.as_deref()).unwrap_or_default())
    }
}

/// Some hosts write a message's content as one string.
fn parts(message: &Item) -> Result<Vec<Part>, Fault> {
    match message.get("content").filter(|content| content.is_string()) {
        Some(text) => Ok(vec![Part { text: Some(text.to_text().into()), ..Part::default() }]),
        None => message.list("content"),
    }
}

/// A message's text for display.
pub(super) fn text(message: &Item) -> Result<String, Fault> {
    Ok(parts(message)?.iter().map(|part| part.marked().shown()).collect())
}

/// The paragraphs of a reasoning item.
pub(super) fn thoughts(reasoning: &Item) -> impl Iterator<Item = String> {
    let parts = ["summary", "content"].into_iter().flat_map(|key| reasoning.list::<Part>(key).unwrap_or_default());
    parts.filter_map(|part| part.text).filter(|text| !text.is_empty())
}

/// What the messages of a response say.
struct Answer {
    text: String,
    passages: Vec<(Boundary, Range<usize>)>,
    sources: Vec<Source>,
    /// They also name the files that the response made.
    annotations: Vec<Annotation>,
    has_refused: bool,
}

/// Makes the messages among `slots` the draft's answer. Says whether the model refused.
pub(super) fn settle(slots: &[Slot], draft: &mut Draft) -> Result<bool, Fault> {
    let Answer { text, passages, sources, annotations, has_refused } = read(slots)?;
    annotations.iter().for_each(|annotation| annotation.produce(draft));
    draft.settle_text(&passages.into_iter().map(|(boundary, at)| (boundary, &text[at])).collect::<Vec<_>>());
    sources.into_iter().for_each(|source| draft.cite_written(source));
    Ok(has_refused)
}

/// Shows the citations of a message that has just ended. [`settle`] decides which ones are kept.
pub(super) fn cite_early(message: &Slot, draft: &mut Draft) {
    if draft.setting.streams_citations
        && let Ok(Answer { text, sources, .. }) = read(std::slice::from_ref(message))
        && !sources.is_empty()
    {
        let before = draft.written_text().strip_suffix(&text).map(str::len);
        sources.iter().filter_map(|source| Some(source.shifted(before?))).for_each(|source| draft.cite_early(source));
    }
}

/// Gives the text that was shown before a response broke off its sources: those of the `whole` messages, and those
/// that had come for the `unfinished` one.
pub(super) fn cite_so_far(whole: &[Slot], unfinished: &[Slot], draft: &mut Draft) {
    let Ok(Answer { text, mut sources, annotations, .. }) = read(whole) else { return };
    annotations.iter().for_each(|annotation| annotation.produce(draft));
    let written = draft.written_text().into_owned();
    let Some(rest) = written.strip_prefix(&text).map(Marked::new) else { return };
    let annotations = unfinished.iter().flat_map(|slot| &slot.annotations);
    for annotation in annotations.filter_map(|(_, annotation)| annotation.decode::<Annotation>().ok()) {
        annotation.produce(draft);
        sources.extend(annotation.source(&rest).map(|source| source.shifted(text.len())));
    }
    sources.into_iter().for_each(|source| draft.cite_written(source));
}

fn read(slots: &[Slot]) -> Result<Answer, Fault> {
    let (mut answer, mut passages, mut sources, mut has_refused) = (String::new(), Vec::new(), Vec::new(), false);
    let (mut boundary, mut all_annotations) = (Boundary::Message, Vec::new());
    for message in slots {
        if matches!(message.side, Some(Side::Hosted { .. } | Side::Result(_))) {
            boundary = Boundary::HostedCall;
        }
        if message.item.kind != "message" {
            continue;
        }
        let (parts, start) = (parts(&message.item)?, answer.len());
        for (place, part) in parts.iter().enumerate() {
            let (marked, before) = (part.marked(), answer.len());
            answer.push_str(&marked.shown());
            has_refused |= part.refusal.as_ref().is_some_and(|refusal| !refusal.is_empty());
            let own = part.annotations.as_deref().unwrap_or_default();
            let streamed = message.annotations.iter().filter(|(of, _)| *of == place && own.is_empty());
            let annotations = own.iter().chain(streamed.map(|(_, annotation)| annotation));
            for annotation in annotations.filter_map(|annotation| annotation.decode::<Annotation>().ok()) {
                sources.extend(annotation.source(&marked).map(|source| source.shifted(before)));
                all_annotations.push(annotation);
            }
        }
        passages.push((std::mem::replace(&mut boundary, Boundary::Message), start..answer.len()));
    }
    Ok(Answer { text: answer, passages, sources, annotations: all_annotations, has_refused })
}

impl Annotation {
    fn source(&self, text: &Marked<'_>) -> Option<Source> {
        // A span from 0 to 0 stands for none.
        let end = self.end_index.or(self.index).filter(|end| *end > 0);
        let start = end.map(|end| self.start_index.unwrap_or(end));
        let title = self.title.as_ref().or(self.filename.as_ref()).filter(|title| !title.is_empty());
        let title = title.or(self.file_id.as_ref()).cloned();
        let is_citation = self.url.is_some() || title.is_some() && (end.is_some() || self.kind == "file_citation");
        let [start, end] = [start, end].map(|at| at.map(|at| text.offset(at)));
        is_citation.then(|| Source { url: self.url.clone(), title, start, end, ..Source::default() })
    }

    /// Adds the file that it names, if the provider made it.
    pub(super) fn produce(&self, draft: &mut Draft) {
        let Some(id) = &self.file_id else { return };
        let content = match &self.container_id {
            Some(container) => format!("/containers/{}/files/{}/content", segment(container), segment(id)),
            None if self.kind == "file_path" => format!("/files/{}/content", segment(id)),
            None => return,
        };
        let file = File { container: self.container_id.clone(), ..File::new(id, self.filename.as_deref()) };
        draft.produce(file, Location::Remote { content, metadata: None });
    }
}
