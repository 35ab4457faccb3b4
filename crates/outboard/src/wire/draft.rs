//! The response being read. Every decoder writes into one, so they all report in the same way.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use super::{
    DeclaredTool, Family, ToolSet,
    paragraphs::{Boundary, Breaks, is_open_json, paragraph_break},
};
use crate::{
    cost::{BillDetails, Usd},
    json::Json,
    message::{Block, BlockRole, Call, File, Location, Source, Stop, Usage},
};

/// What a decoder may need to know about the request.
#[derive(Clone, Default)]
pub(crate) struct Setting {
    /// The attempt's number in the session.
    pub(crate) request: u64,
    pub(crate) model: String,
    pub(crate) tool_set: Arc<ToolSet>,
    /// The `providerMetadata` of the response before, if it was in this turn.
    pub(crate) previous: Option<Json>,
    /// The caller wants citations as they come, and not only with the whole answer.
    pub(crate) streams_citations: bool,
    /// The response is passed on as it comes, whether or not we can read it.
    pub(crate) is_forwarded: bool,
}

/// Something to tell the caller before the response is complete.
#[derive(Debug)]
pub(crate) enum Piece {
    Text {
        offset: usize,
        text: String,
    },
    /// A separator is our own break between two passages of reasoning.
    Reasoning {
        offset: usize,
        text: String,
        is_separator: bool,
    },
    /// With a span in the text so far. Only if [`Setting::streams_citations`].
    Cited(Box<Source>),
    /// A call that we answer has begun. It is void unless it ends up among [`Draft::calls`].
    Call {
        key: String,
        name: String,
    },
    Arguments {
        key: String,
        offset: usize,
        text: String,
    },
    Started(Hosted),
    Finished {
        key: String,
        output: Json,
        is_error: bool,
    },
}

/// A call that the provider runs.
#[derive(Debug)]
pub(crate) struct Hosted {
    /// From [`Draft::key`].
    pub(crate) key: String,
    /// The provider's own name for it.
    pub(crate) name: String,
    pub(crate) family: Family,
    /// The provider tool that it belongs to, where the family does not settle that.
    pub(crate) provider_tool: Option<String>,
    pub(crate) input: Json,
}

#[derive(Default)]
pub(crate) struct Draft {
    pub(crate) setting: Setting,
    pub(crate) pieces: Vec<Piece>,
    /// Only if [`Setting::is_forwarded`].
    pub(crate) frames: Vec<super::Frame>,
    /// The answer for display, which [`push_text`](Self::push_text) builds.
    pub(crate) text: String,
    pub(crate) sources: Vec<Source>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) calls: Vec<Call>,
    /// The family of each hosted call that has started.
    pub(crate) hosted_calls: Vec<Family>,
    pub(crate) files: Vec<(File, Location)>,
    pub(crate) container: Option<String>,
    /// Keep it current as the stream goes on: an attempt that breaks off is billed by it.
    pub(crate) usage: Usage,
    /// The usage came with the response's end, so it is all that is billed even if the response failed.
    pub(crate) has_final_usage: bool,
    /// The prompt's size in the provider's last round, only where that is known. Billed tokens are a sum over rounds.
    pub(crate) context_tokens: Option<u64>,
    /// The model that answered, where a provider may serve, and bill, another than was asked for.
    pub(crate) served_by: Option<String>,
    /// What the provider says that the request cost.
    pub(crate) stated_cost: Option<Usd>,
    pub(crate) bill_details: BillDetails,
    /// What was used but cannot be counted, such as container time.
    pub(crate) uncounted: Vec<String>,
    /// The fee that applies to each name in `usage.server_tool_requests`.
    pub(crate) fees: BTreeMap<String, String>,
    /// `providerMetadata`: an object keyed by vendor.
    pub(crate) metadata: Option<Json>,
    /// The types of blocks that we do not know.
    pub(crate) unknown: Vec<String>,
    /// If the response broke off in the middle of an event, how much of that event had come.
    pub(crate) unread_bytes: usize,
    /// The provider's reasons for leaving replayed reasoning out of the prompt.
    pub(crate) dropped_reasoning: Vec<String>,
    /// Hosted work was marked unsendable, so later requests send it as text.
    pub(crate) blocks_lack_hosted_calls: bool,
    /// The answer's final passage starts here, where commentary comes before it.
    pub(crate) final_text: usize,
    /// Set if the text is no longer what the pieces showed: where each stretch of it between hosted calls ends.
    pub(crate) replaced_text: Option<Vec<usize>>,
    pub(crate) stopped: Option<(Stop, String)>,
    /// What lies between the text so far and the next.
    boundary: Option<Boundary>,
    breaks: Breaks,
    reasoning_bytes: usize,
    argument_bytes: BTreeMap<String, usize>,
    keys: HashSet<String>,
    cited: HashSet<Source>,
    shown_citations: HashSet<Source>,
}

impl Draft {
    pub(crate) fn new(setting: Setting) -> Self {
        Self { setting, ..Self::default() }
    }

    pub(crate) fn tool_set(&self) -> &ToolSet {
        &self.setting.tool_set
    }

    /// The model that is answering.
    pub(crate) fn model(&self) -> &str {
        self.served_by.as_ref().unwrap_or(&self.setting.model)
    }

    /// Adds to the answer.
    pub(crate) fn push_text(&mut self, text: impl Into<String>) {
        let mut text = text.into();
        if !text.is_empty() {
            if let Some(boundary) = self.boundary {
                self.open_passage(boundary, &mut text);
            }
            let offset = self.text.len();
            self.text.push_str(&text);
            self.pieces.push(Piece::Text { offset, text });
        }
    }

    /// Has the next text start a paragraph.
    pub(crate) fn separate(&mut self, boundary: Boundary) {
        self.boundary = self.boundary.max(Some(boundary));
    }

    /// The break goes after any white space that `text` starts with, so that it does not matter how deltas are split.
    #[cold]
    fn open_passage(&mut self, boundary: Boundary, text: &mut String) {
        let Some(start) = text.find(|character: char| !character.is_whitespace()) else { return };
        self.boundary = None;
        if is_open_json(&self.text[self.final_text..]) {
            return;
        }
        let is_spaced = start > 0 || self.text.ends_with(char::is_whitespace);
        let gap = if boundary == Boundary::Message && is_spaced { "" } else { paragraph_break(&self.text, text) };
        text.insert_str(start, gap);
        let at = self.text.len() + start;
        self.final_text = at + gap.len();
        if !gap.is_empty() {
            self.breaks.add(at..self.final_text);
        }
    }

    /// The answer as the provider wrote it, without our paragraph breaks.
    pub(crate) fn written_text(&self) -> Cow<'_, str> {
        self.breaks.removed_from(&self.text)
    }

    /// Makes these passages the answer. Deltas are for display, and some hosts leave part of them out.
    pub(crate) fn settle_text(&mut self, passages: &[(Boundary, &str)]) {
        let whole: String = passages.iter().map(|(_, text)| *text).collect();
        let (written, shown_pieces) = (self.written_text(), self.pieces.len());
        let continues = whole.starts_with(&*written);
        let mut skipped = if continues { written.len() } else { 0 };
        if !continues {
            self.clear_text();
        }
        self.boundary = None;
        let mut ends = Vec::new();
        for (boundary, text) in passages {
            if *boundary == Boundary::HostedCall {
                ends.push(self.text.len());
            }
            if skipped == 0 {
                self.separate(*boundary);
            }
            self.push_text(text.get(skipped..).unwrap_or_default());
            skipped = skipped.saturating_sub(text.len());
        }
        // A delta cannot take back what was shown.
        if !continues {
            self.pieces.truncate(shown_pieces);
            ends.push(self.text.len());
            ends.dedup();
            ends.retain(|end| *end > 0);
            self.replaced_text = Some(ends);
        }
    }

    /// Takes the answer back, with its sources.
    pub(crate) fn clear_text(&mut self) {
        (self.text, self.sources, self.cited, self.breaks, self.final_text) = Default::default();
        self.replaced_text = Some(Vec::new());
    }

    /// Whether the response holds no answer, call or file. Reasoning alone is none of these.
    pub(crate) fn is_empty(&self) -> bool {
        let is_idle =
            |block: &Block| matches!(block.role, BlockRole::Text | BlockRole::Reasoning | BlockRole::Unsendable);
        self.text.trim().is_empty() && self.keys.is_empty() && self.files.is_empty() && self.blocks.iter().all(is_idle)
    }

    /// Shows reasoning.
    pub(crate) fn push_reasoning(&mut self, text: impl Into<String>) {
        self.show_reasoning(text.into(), false);
    }

    /// Has the next reasoning start a paragraph.
    pub(crate) fn separate_reasoning(&mut self) {
        self.show_reasoning("\n\n".into(), true);
    }

    fn show_reasoning(&mut self, text: String, is_separator: bool) {
        if !text.is_empty() {
            let offset = self.reasoning_bytes;
            self.reasoning_bytes += text.len();
            self.pieces.push(Piece::Reasoning { offset, text, is_separator });
        }
    }

    /// Shows that a client call has begun, and gives its [`key`](Self::key).
    pub(crate) fn begin_call(&mut self, id: Option<&str>, name: &str) -> String {
        let key = self.key(id);
        self.show_call(&key, name);
        key
    }

    /// The same, for a call that has its key already.
    pub(crate) fn show_call(&mut self, key: &str, name: &str) {
        self.pieces.push(Piece::Call { key: key.into(), name: name.into() });
    }

    /// Shows part of a client call's arguments.
    pub(crate) fn push_arguments(&mut self, key: &str, text: &str) {
        if !text.is_empty() {
            let sent = self.argument_bytes.entry(key.into()).or_default();
            self.pieces.push(Piece::Arguments { key: key.into(), offset: *sent, text: text.into() });
            *sent += text.len();
        }
    }

    /// A key for a new call or file: the provider's id, unless it is absent or this response has used it already.
    pub(crate) fn key(&mut self, id: Option<&str>) -> String {
        let key = match id.filter(|id| !id.is_empty() && !self.keys.contains(*id)) {
            Some(id) => id.to_owned(),
            None => format!("call_{}_{}", self.setting.request, self.keys.len() + 1),
        };
        self.keys.insert(key.clone());
        key
    }

    /// Reports a hosted call whose input is known.
    pub(crate) fn start(&mut self, call: Hosted) {
        self.hosted_calls.push(call.family);
        self.pieces.push(Piece::Started(call));
    }

    /// Reports the result of a hosted call, of this response or an earlier one. Leave opaque state out of `output`.
    pub(crate) fn finish(&mut self, key: &str, output: Json, is_error: bool) {
        self.pieces.push(Piece::Finished { key: key.into(), output, is_error });
    }

    /// Adds a source unless it is there already. A span that does not fit the text so far is pulled in.
    pub(crate) fn cite(&mut self, source: Source) {
        let source = self.fitted(source);
        if self.cited.insert(source.clone()) {
            self.show_citation(&source);
            self.sources.push(source);
        }
    }

    /// Adds a source whose span is in the [`written_text`](Self::written_text).
    pub(crate) fn cite_written(&mut self, source: Source) {
        self.cite(self.with_breaks(source));
    }

    /// Shows a source now that will be given to [`cite_written`](Self::cite_written) at the response's end.
    pub(crate) fn cite_early(&mut self, source: Source) {
        let source = self.fitted(self.with_breaks(source));
        self.show_citation(&source);
    }

    fn show_citation(&mut self, source: &Source) {
        // A span in a text that was replaced does not fit the text that was shown.
        let is_wanted = self.setting.streams_citations && self.replaced_text.is_none();
        if is_wanted && self.shown_citations.insert(source.clone()) {
            self.pieces.push(Piece::Cited(source.clone().into()));
        }
    }

    fn with_breaks(&self, source: Source) -> Source {
        let [start, end] = [source.start, source.end].map(|at| at.map(|at| self.breaks.shift(at)));
        Source { start, end, ..source }
    }

    fn fitted(&self, mut source: Source) -> Source {
        source.end = source.end.map(|end| self.text.floor_char_boundary(end));
        source.start = source.end.map(|end| self.text.floor_char_boundary(source.start.unwrap_or(0)).min(end));
        source.start = source.start.zip(source.end).map(|(start, end)| self.breaks.skip(&self.text, start..end));
        source
    }

    /// Adds a produced file unless it is there already.
    pub(crate) fn produce(&mut self, file: File, location: Location) {
        if self.files.iter().all(|(known, _)| known.id != file.id) {
            self.files.push((file, location));
        }
    }

    /// Adds a produced file whose base64 is at `pointer` in the block that was pushed last.
    pub(crate) fn produce_inline(&mut self, media_type: &str, pointer: &str) {
        let id = format!("file_{}_{}", self.setting.request, self.files.len() + 1);
        let subtype = media_type.rsplit('/').next().unwrap_or_default();
        let known = mime_guess::get_mime_extensions_str(media_type).unwrap_or_default();
        let extension = known.iter().find(|known| **known == subtype).or(known.first()).unwrap_or(&"bin");
        let file = File { media_type: Some(media_type.into()), ..File::new(&id, Some(&format!("{id}.{extension}"))) };
        self.produce(file, Location::Inline { block: self.blocks.len().saturating_sub(1), pointer: pointer.into() });
    }

    /// Sets an activity counter of `serverToolUse`.
    pub(crate) fn count(&mut self, counter: &str, count: u64) {
        self.usage.server_tool_use.insert(counter.into(), count);
    }

    /// Sets how many requests of `family` are billed. A zero for a family that was not declared says nothing.
    pub(crate) fn bill(&mut self, family: Family, count: u64) {
        let provider_tool = self.setting.tool_set.find(family);
        if count > 0 || provider_tool.is_some() {
            let name = provider_tool.map_or(family.name(), |provider_tool| &provider_tool.name);
            self.fees.insert(name.into(), provider_tool.map_or(family.name(), DeclaredTool::fee).into());
            self.usage.server_tool_requests.insert(name.into(), count);
        }
    }

    /// Names something that was used and has no count.
    pub(crate) fn leave_uncounted(&mut self, what: &str) {
        if !self.uncounted.iter().any(|known| known == what) {
            self.uncounted.push(what.into());
        }
    }

    /// Marks the response as complete. `reason` is the provider's own word.
    pub(crate) fn stop(&mut self, stop: Stop, reason: &str) {
        self.stopped = Some((stop, reason.into()));
    }
}
