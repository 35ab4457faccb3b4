//! Reads a candidate's metadata: what was searched and fetched, and which passages of the answer rest on it.

use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    json::{Json, Node, object},
    message::Source,
    wire::{Draft, Family},
};

/// The metadata of every chunk so far, under its own keys.
#[derive(Default)]
pub(super) struct Grounding(Node<'static>);

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Adjustments {
    #[serde(rename = "groundingMetadata")]
    pub(super) grounding: Metadata,
    #[serde(rename = "urlContextMetadata")]
    pages: Pages,
    #[serde(rename = "citationMetadata")]
    recited: Recited,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub(super) web_search_queries: Option<Vec<String>>,
    pub(super) image_search_queries: Vec<String>,
    pub(super) retrieval_queries: Vec<String>,
    grounding_chunks: Vec<Chunk>,
    grounding_supports: Vec<Support>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Chunk {
    #[serde(alias = "image")]
    web: Option<Place>,
    maps: Option<Place>,
    retrieved_context: Option<Place>,
}

#[derive(Deserialize)]
struct Place {
    #[serde(alias = "sourceUri")]
    uri: Option<String>,
    title: Option<String>,
    text: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Support {
    segment: Segment,
    grounding_chunk_indices: Vec<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Segment {
    start_index: usize,
    end_index: usize,
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Pages {
    url_metadata: Vec<Page>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Page {
    pub(super) retrieved_url: String,
    url_retrieval_status: String,
}

/// Where text that the model recited comes from.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Recited {
    #[serde(alias = "citations")]
    citation_sources: Vec<Place>,
}

impl Grounding {
    pub(super) fn update(
        &mut self,
        grounding: Option<&RawValue>,
        pages: Option<&RawValue>,
        recited: Option<&RawValue>,
    ) {
        for (key, later) in
            [("groundingMetadata", grounding), ("urlContextMetadata", pages), ("citationMetadata", recited)]
        {
            let Some(later) = later.filter(|later| later.get() != "{}") else { continue };
            for (field, value) in Node::from(later).fields().map(std::mem::take).unwrap_or_default() {
                overlay(self.0.entry(key).entry(field.into_owned()), value.into_owned());
            }
        }
    }

    /// Metadata of a shape that we do not know is reported and kept, so that it does not cost the answer.
    pub(super) fn read(&self, draft: &mut Draft) -> Adjustments {
        let adjustments = self.0.to_json().decode::<Option<_>>();
        draft.unknown.extend(adjustments.is_err().then(|| "groundingMetadata".into()));
        adjustments.ok().flatten().unwrap_or_default()
    }

    pub(super) fn take(&mut self) -> Node<'static> {
        if self.0.fields().is_some() {
            std::mem::take(&mut self.0)
        } else {
            object! {}
        }
    }
}

/// A later list either repeats the earlier one or holds only what is new. Nothing empty replaces anything.
fn overlay(earlier: &mut Node<'static>, mut later: Node<'static>) {
    if let (Some(earlier), Some(later)) = (earlier.items(), later.items()) {
        let repeated = earlier.iter().zip(&*later).take_while(|(a, b)| a.to_json() == b.to_json()).count();
        let skipped = if repeated == earlier.len().min(later.len()) { repeated } else { 0 };
        return earlier.extend(later.drain(skipped..));
    }
    let text = later.to_json();
    if text.get() != "null" && (text.get() != "{}" || matches!(earlier, Node::Absent)) {
        *earlier = later;
    }
}

impl Adjustments {
    /// A chunk that supports no passage is still a source, with no span.
    pub(super) fn cite(&self, draft: &mut Draft) {
        let chunks = &self.grounding.grounding_chunks;
        let mut is_cited = vec![false; chunks.len()];
        let written = draft.written_text().into_owned();
        for support in &self.grounding.grounding_supports {
            let span = support.segment.locate(&written);
            for &index in &support.grounding_chunk_indices {
                if let Some((_, place)) = chunks.get(index).and_then(Chunk::place) {
                    is_cited[index] = true;
                    draft.cite_written(place.source(span.clone()));
                }
            }
        }
        let rest = chunks.iter().zip(is_cited).filter(|(_, is_cited)| !is_cited).filter_map(|(chunk, _)| chunk.place());
        let recited = self.recited.citation_sources.iter().filter(|place| place.uri.is_some());
        rest.map(|(_, place)| place).chain(recited).for_each(|place| draft.cite(place.source(None)));
    }

    pub(super) fn pages(&self) -> &[Page] {
        &self.pages.url_metadata
    }

    /// What a tool of `family` found, if anything.
    pub(super) fn output(&self, family: Family) -> Option<Json> {
        let found: Vec<_> = if family == Family::WEB_FETCH {
            self.pages()
                .iter()
                .map(|page| object! {"url": &page.retrieved_url, "status": &page.url_retrieval_status})
                .collect()
        } else {
            let places =
                self.grounding.grounding_chunks.iter().filter_map(Chunk::place).filter(|(of, _)| *of == family);
            places
                .map(|(_, it)| object! {"url": it.uri.as_ref(), "title": it.title.as_ref(), "text": it.text.as_ref()})
                .collect()
        };
        (!found.is_empty()).then(|| Node::from(found).to_json())
    }
}

impl Page {
    pub(super) fn was_read(&self) -> bool {
        self.url_retrieval_status.ends_with("SUCCESS")
    }
}

impl Chunk {
    fn place(&self) -> Option<(Family, &Place)> {
        let places = [
            (Family::WEB_SEARCH, &self.web),
            (Family::MAPS, &self.maps),
            (Family::FILE_SEARCH, &self.retrieved_context),
        ];
        places.into_iter().find_map(|(family, place)| Some((family, place.as_ref()?)))
    }
}

impl Place {
    fn source(&self, span: Option<Range<usize>>) -> Source {
        let (start, end) = span.map(|span| (span.start, span.end)).unzip();
        Source {
            url: self.uri.clone(),
            title: self.title.clone(),
            cited_text: self.text.clone(),
            start,
            end,
            ..Source::default()
        }
    }
}

impl Segment {
    /// The offsets are UTF-8 bytes, but can be a byte off or count from a later part. The text settles it.
    fn locate(&self, answer: &str) -> Option<Range<usize>> {
        let stated = self.start_index..self.end_index;
        match answer.get(stated.clone()) {
            Some(passage) if !passage.is_empty() && (self.text.is_empty() || passage == self.text) => Some(stated),
            _ if self.text.is_empty() => None,
            _ => {
                let starts = answer.match_indices(&self.text).map(|(start, _)| start);
                starts.min_by_key(|start| start.abs_diff(self.start_index)).map(|start| start..start + self.text.len())
            }
        }
    }
}
