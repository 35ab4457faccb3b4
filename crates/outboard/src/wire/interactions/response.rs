//! Reads whole steps, streamed or not, into the draft.
//!
//! A stream's steps may come a second time, in the whole interaction. Only what was not shown yet is then shown.

use serde::Deserialize;

use super::{
    hosted,
    step::{Content, Step},
    usage::{self, Counts},
};
use crate::{
    json::{Json, Node, object},
    message::{Block, BlockRole, Call, Stop},
    wire::{Draft, Family, Fault, ending, google, paragraphs::Boundary},
};

/// A plain response, or what the first and the last event of a stream say about the whole.
#[derive(Deserialize)]
pub(super) struct Interaction {
    id: Option<String>,
    pub(super) status: Option<String>,
    model: Option<String>,
    service_tier: Option<String>,
    continuation_token: Option<String>,
    pub(super) steps: Option<Vec<Json>>,
    pub(super) usage: Option<Counts>,
    errors: Option<Vec<Json>>,
}

#[derive(Default)]
pub(super) struct Reader {
    is_agent: bool,
    id: Option<String>,
    counts: Counts,
    calls: Vec<KnownCall>,
    text: Progress,
    reasoning: Progress,
    suggestions: Vec<String>,
    /// The error that a step of output ended with.
    error: Option<Json>,
}

/// How many bytes of a text have been shown, and how many have been read in whole steps.
#[derive(Default)]
struct Progress {
    shown: usize,
    read: usize,
}

/// A call of a function or of a built-in tool that the draft has been told of.
struct KnownCall {
    /// Such as `google_search` or `function`.
    kind: String,
    id: Option<String>,
    key: String,
    input: Option<Json>,
    is_read: bool,
    has_result: bool,
    /// A function's arguments, or a built-in tool's result, have been shown.
    is_shown_whole: bool,
}

impl Progress {
    /// Reads `text`, and returns the part of it that has not been shown.
    fn read<'t>(&mut self, text: &'t str) -> &'t str {
        let unseen = text.get(self.shown.saturating_sub(self.read)..).unwrap_or_default();
        self.read += text.len();
        self.shown = self.shown.max(self.read);
        unseen
    }
}

impl Reader {
    pub(super) fn new(is_agent: bool) -> Self {
        Self { is_agent, ..Self::default() }
    }

    /// Shows text of a step that is not whole yet.
    pub(super) fn show_text(&mut self, text: &str, draft: &mut Draft) {
        self.text.shown += text.len();
        draft.push_text(text);
    }

    /// The same for a thought's summary.
    pub(super) fn show_reasoning(&mut self, text: &str, draft: &mut Draft) {
        self.reasoning.shown += text.len();
        draft.push_reasoning(text);
    }

    /// Shows that a call has begun, unless it has been shown, and returns its place among the known calls.
    pub(super) fn announce(&mut self, kind: &str, step: &Step, draft: &mut Draft) -> usize {
        let known = self.calls.iter().position(|call| !call.is_read && call.kind == kind && call.id == step.id);
        known.unwrap_or_else(|| {
            let key = draft.key(step.id.as_deref());
            if kind == "function" {
                draft.show_call(&key, step.name.as_deref().unwrap_or_default());
            } else {
                draft.separate(Boundary::HostedCall);
                draft.start(hosted::call(&key, kind, step, draft.tool_set()));
            }
            let (kind, id, input) = (kind.into(), step.id.clone(), step.arguments.clone());
            let (is_read, has_result, is_shown_whole) = Default::default();
            self.calls.push(KnownCall { kind, id, key, input, is_read, has_result, is_shown_whole });
            self.calls.len() - 1
        })
    }

    /// Shows part of the arguments of the call at this `place`.
    pub(super) fn show_arguments(&mut self, place: usize, text: &str, draft: &mut Draft) {
        let call = &mut self.calls[place];
        call.is_shown_whole |= !text.is_empty();
        draft.push_arguments(&call.key, text);
    }

    pub(super) fn count(&mut self, counts: Counts, draft: &mut Draft) {
        counts.read_tokens(self.is_agent, draft);
        self.counts = counts;
    }

    pub(super) fn step(&mut self, raw: Json, draft: &mut Draft) -> Result<(), Fault> {
        let step = Step::read(&raw)?;
        let role = match (&*step.kind, step.call_of(), step.result_of()) {
            _ if step.is_input() => return Ok(()),
            ("model_output", ..) => self.output(&step, draft),
            ("thought", ..) => self.thought(&step, draft),
            ("function_call", ..) => self.client_call(&step, draft),
            (_, Some(kind), _) => self.hosted_call(kind, &step, draft),
            (_, _, Some(kind)) => self.hosted_result(kind, &step, draft),
            (kind, ..) => {
                draft.unknown.push(kind.into());
                BlockRole::Other
            }
        };
        let mut block = Block::new(raw, role);
        block.omit.extend((step.signature.as_deref() == Some("")).then(|| "signature".into()));
        block.omit.extend(step.error.as_ref().map(|_| "error".into()));
        draft.blocks.push(block);

        let of_code = step.result.as_ref().filter(|_| step.kind == "code_execution_result");
        produce("result", &of_code.and_then(|result| result.decode::<Vec<_>>().ok()).unwrap_or_default(), draft);
        produce("content", step.content.as_deref().filter(|_| step.kind == "model_output").unwrap_or_default(), draft);
        Ok(())
    }

    fn output(&mut self, step: &Step, draft: &mut Draft) -> BlockRole {
        self.error = step.error.clone().or(self.error.take());
        for content in step.content.iter().flatten() {
            let (base, text) = (self.text.read, content.text.as_deref().unwrap_or_default());
            draft.push_text(self.text.read(text));
            let sources = content.annotations.iter().flatten().filter_map(|it| it.source(base, text));
            sources.for_each(|source| draft.cite_written(source));
        }
        let is_empty = step.content.iter().flatten().all(|content| content.text.as_deref() == Some(""));
        if is_empty { BlockRole::Unsendable } else { BlockRole::Text }
    }

    /// A thought that has no signature is refused when it comes back.
    fn thought(&mut self, step: &Step, draft: &mut Draft) -> BlockRole {
        for text in step.summary.iter().flatten().filter_map(|content| content.text.as_deref()) {
            draft.push_reasoning(self.reasoning.read(text));
        }
        if step.signature.as_ref().is_some_and(|it| !it.is_empty()) {
            BlockRole::Reasoning
        } else {
            BlockRole::Unsendable
        }
    }

    fn client_call(&mut self, step: &Step, draft: &mut Draft) -> BlockRole {
        let (place, name) = (self.announce("function", step, draft), step.name.as_deref().unwrap_or_default());
        let arguments = step.arguments.as_ref().map_or("{}".into(), Json::to_text);
        if !self.calls[place].is_shown_whole {
            self.show_arguments(place, &arguments, draft);
        }
        self.calls[place].is_read = true;
        let mut call = Call::parse(self.calls[place].key.clone(), step.id.as_deref(), name, &arguments);
        let tool_set = draft.tool_set();
        let computer = tool_set.provider_tools.iter().find(|provider_tool| google::is_computer(provider_tool));
        call.provider_tool = computer.filter(|_| !tool_set.has_function(name)).map(|computer| computer.name.clone());
        draft.calls.push(call);
        BlockRole::Call
    }

    fn hosted_call(&mut self, kind: &str, step: &Step, draft: &mut Draft) -> BlockRole {
        if Family::of(kind) == Family::OTHER && kind != "processing" {
            draft.unknown.push(step.kind.clone());
        }
        let place = self.announce(kind, step, draft);
        self.calls[place].is_read = true;
        BlockRole::Hosted(self.calls[place].key.clone())
    }

    /// A result whose `call_id` is that of no call belongs to the first call of its kind that waits.
    fn hosted_result(&mut self, kind: &str, step: &Step, draft: &mut Draft) -> BlockRole {
        let waiting = self.calls.iter_mut().filter(|call| call.kind == kind && call.is_read && !call.has_result);
        let Some(call) = waiting.min_by_key(|call| call.id != step.call_id) else { return BlockRole::Unsendable };
        call.has_result = true;
        if !std::mem::replace(&mut call.is_shown_whole, true) {
            let (output, is_error) = hosted::output(kind, step);
            draft.separate(Boundary::HostedCall);
            draft.finish(&call.key, output, is_error);
            self.suggestions.extend(hosted::search_suggestions(step));
        }
        BlockRole::Result(call.key.clone())
    }

    /// Reads all the steps of the response, in place of those that were read so far.
    ///
    /// One that was cancelled may have kept less than its stream showed, and is then left as it was shown.
    pub(super) fn all_steps(&mut self, raw: Vec<Json>, is_cancelled: bool, draft: &mut Draft) -> Result<(), Fault> {
        let steps = raw.iter().map(Step::read).collect::<Result<Vec<_>, _>>()?;
        let first = steps.iter().rposition(Step::is_input).map_or(0, |input| input + 1);
        let text: String = steps[first..].iter().flat_map(Step::texts).collect();
        if !text.starts_with(&*draft.written_text()) {
            if is_cancelled {
                return Ok(());
            }
            draft.settle_text(&[(Boundary::Message, &text)]);
            self.text.shown = text.len();
        }
        (draft.blocks, draft.calls, draft.files, self.text.read, self.reasoning.read) = Default::default();
        self.calls.iter_mut().for_each(|call| (call.is_read, call.has_result) = (false, false));
        raw.into_iter().skip(first).try_for_each(|step| self.step(step, draft))
    }

    /// Takes in what is said about the whole, but for its steps and its status.
    pub(super) fn note(&mut self, interaction: &mut Interaction, draft: &mut Draft) {
        self.id = interaction.id.take().filter(|id| !id.is_empty()).or(self.id.take());
        draft.served_by = interaction.model.take().filter(|_| !self.is_agent).or(draft.served_by.take());
        draft.bill_details.service.note_tier(interaction.service_tier.as_deref());
        interaction.usage.take().into_iter().for_each(|counts| self.count(counts, draft));
    }

    /// Counts the uses of built-in tools so far, and returns the queries of its searches.
    pub(super) fn count_tools(&self, draft: &mut Draft) -> Vec<String> {
        let none = Json::empty_object();
        let calls: Vec<_> = self.calls.iter().map(|call| (&*call.kind, call.input.as_ref().unwrap_or(&none))).collect();
        self.counts.read_tools(&calls, self.is_agent, draft);
        usage::queries(calls.iter().filter(|(kind, _)| *kind == "google_search").map(|(_, input)| *input))
    }

    pub(super) fn end(&mut self, mut interaction: Interaction, draft: &mut Draft) -> Result<(), Fault> {
        self.note(&mut interaction, draft);
        let queries = self.count_tools(draft);
        // The same place as on `generateContent`, so that whatever shows the suggestions finds them.
        let entry_point =
            (!self.suggestions.is_empty()).then(|| object! {"renderedContent": self.suggestions.concat()});
        let has_searched = !queries.is_empty() || entry_point.is_some();
        let grounding = object! {"webSearchQueries": Node::from_iter(queries), "searchEntryPoint": entry_point};
        let metadata = object! {
            "interactionId": self.id.as_ref(),
            "modelVersion": draft.served_by.as_ref(),
            "groundingMetadata": has_searched.then_some(grounding),
        };
        draft.metadata = Some(object! {"google": metadata}.to_json());

        let (stop, reason) = self.stop(interaction, draft)?;
        // No result comes in a later response, so nothing stays open.
        for call in self.calls.iter().filter(|call| call.kind != "function" && !call.has_result) {
            if !call.is_shown_whole {
                draft.finish(&call.key, Json::string("Gemini returned no result."), true);
            }
            let own =
                draft.blocks.iter_mut().filter(|it| matches!(&it.role, BlockRole::Hosted(key) if *key == call.key));
            own.for_each(|block| block.role = BlockRole::Unsendable);
        }
        draft.stop(stop, &reason);
        Ok(())
    }

    fn stop(&mut self, interaction: Interaction, draft: &mut Draft) -> Result<(Stop, String), Fault> {
        let status = interaction.status.unwrap_or_else(|| "completed".into());
        let error = interaction.errors.into_iter().flatten().next().or(self.error.take());
        let code = error.as_ref().and_then(|error| error.text_at("/code"));
        if let Some(code) = code.filter(|code| ending::is_policy(code)) {
            return Ok((Stop::Policy, code.into()));
        }
        let stop = match (&*status, interaction.continuation_token) {
            ("failed", _) => {
                let unexplained = || Fault::Broken("the interaction failed, and the provider gave no reason".into());
                let said = |error| Fault::in_stream(object! {"error": error}.to_json().get());
                return Err(error.map_or_else(unexplained, said));
            }
            ("queued" | "in_progress" | "cancelled", _) => {
                return Err(Fault::Broken(format!("the provider gave no answer, because the interaction is {status}")));
            }
            ("requires_continuation", Some(token)) if draft.calls.is_empty() => {
                draft.blocks.push(Block::new(object! {"continuation_token": token}.to_json(), BlockRole::Other));
                Stop::Pause
            }
            ("requires_action" | "requires_continuation", _) if !draft.calls.is_empty() => Stop::End,
            _ if error.is_some() => Stop::Incomplete,
            (status, _) => ending::judge(status, draft)?,
        };
        Ok((stop, status))
    }
}

/// Adds the files among `content`, which is under `key` in the block that was pushed last.
fn produce(key: &str, content: &[Content], draft: &mut Draft) {
    for (index, file) in content.iter().enumerate().filter(|(_, content)| content.data.is_some()) {
        let media_type = file.mime_type.as_deref().unwrap_or("application/octet-stream");
        draft.produce_inline(media_type, &format!("/{key}/{index}/data"));
    }
}
