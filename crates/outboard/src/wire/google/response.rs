//! Reads whole parts, streamed or not, into the draft.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::{
    grounding::Grounding,
    is_computer, is_legacy,
    usage::{Meter, Tokens},
};
use crate::{
    json::{Json, Node, object},
    message::{Block, BlockRole, Call, Stop},
    wire::{Draft, Family, Fault, Hosted, Str, ending, paragraphs::Boundary},
};

/// The fields that we read from a part of any kind.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Head<'a> {
    #[serde(borrow)]
    pub(super) text: Option<Str<'a>>,
    thought: Option<bool>,
    #[serde(borrow)]
    pub(super) thought_signature: Option<Str<'a>>,
    #[serde(borrow)]
    function_call: Option<&'a RawValue>,
    #[serde(borrow)]
    tool_call: Option<&'a RawValue>,
    #[serde(borrow)]
    tool_response: Option<&'a RawValue>,
    #[serde(borrow)]
    executable_code: Option<&'a RawValue>,
    #[serde(borrow)]
    code_execution_result: Option<&'a RawValue>,
    #[serde(borrow)]
    inline_data: Option<&'a RawValue>,
    file_data: Option<IgnoredAny>,
}

/// The fields that we read from what a part holds.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Payload {
    id: Option<String>,
    name: Option<String>,
    tool_type: Option<String>,
    args: Option<Json>,
    response: Option<Json>,
    code: Option<String>,
    outcome: Option<String>,
    mime_type: Option<String>,
    will_continue: Option<bool>,
}

/// A hosted call that waits for its result.
struct Waiting {
    key: String,
    id: Option<String>,
    is_code: bool,
    family: Family,
}

#[derive(Default)]
pub(super) struct Reader {
    pub(super) id: Option<String>,
    pub(super) finish_reason: Option<String>,
    pub(super) finish_message: Option<String>,
    pub(super) prompt_feedback: Option<Json>,
    /// Why the prompt was refused.
    pub(super) block_reason: Option<String>,
    pub(super) continuation: Option<String>,
    pub(super) tokens: Tokens,
    pub(super) grounding: Grounding,
    meter: Meter,
    waiting: Vec<Waiting>,
}

impl Head<'_> {
    pub(super) fn is_signed(&self) -> bool {
        self.thought_signature.as_deref().is_some_and(|signature| !signature.is_empty())
    }

    pub(super) fn is_thought(&self) -> bool {
        self.thought == Some(true)
    }
}

impl Payload {
    fn of(raw: &RawValue) -> Result<Self, Fault> {
        Ok(serde_json::from_str(raw.get())?)
    }
}

impl Reader {
    pub(super) fn part(&mut self, raw: Json, draft: &mut Draft) -> Result<(), Fault> {
        let head: Head = raw.decode()?;
        let role = if let Some(call) = head.function_call {
            client_call(Payload::of(call)?, draft)?
        } else if let Some(call) = head.tool_call {
            self.tool_call(Payload::of(call)?, draft)
        } else if let Some(response) = head.tool_response {
            self.tool_response(Payload::of(response)?, draft)
        } else if let Some(code) = head.executable_code {
            self.code(code, draft)?
        } else if let Some(result) = head.code_execution_result {
            let Payload { id, outcome, .. } = Payload::of(result)?;
            let is_error = outcome.is_some_and(|outcome| outcome != "OUTCOME_OK");
            self.finish(id, true, without_id(result), is_error, draft)
        } else if head.text.is_some() {
            if head.is_thought() { BlockRole::Reasoning } else { BlockRole::Text }
        } else if head.inline_data.is_some() || head.file_data.is_some() {
            BlockRole::Other
        } else {
            unknown(&raw, draft)
        };
        if matches!(role, BlockRole::Hosted(_) | BlockRole::Result(_)) {
            draft.separate(Boundary::HostedCall);
        }
        let mut block = Block::new(raw.clone(), role);
        if head.thought_signature.is_some() && !head.is_signed() {
            block.omit.push("thoughtSignature".into());
        }
        draft.blocks.push(block);
        // An image marked as a thought is a sketch on the way to the real one.
        if let Some(data) = head.inline_data.filter(|_| !head.is_thought()) {
            let media_type = Payload::of(data)?.mime_type;
            draft.produce_inline(media_type.as_deref().unwrap_or("application/octet-stream"), "/inlineData/data");
        }
        Ok(())
    }

    fn tool_call(&mut self, call: Payload, draft: &mut Draft) -> BlockRole {
        let name = call.tool_type.unwrap_or_else(|| "toolCall".into());
        let family = Family::of(&name.to_lowercase());
        if family == Family::OTHER {
            draft.unknown.push(name.clone());
        }
        let (key, input) = (draft.key(call.id.as_deref()), call.args.unwrap_or_else(Json::empty_object));
        self.meter.note(family, &input);
        self.waiting.push(Waiting { key: key.clone(), id: call.id, is_code: false, family });
        draft.start(Hosted { key: key.clone(), name, family, provider_tool: None, input });
        BlockRole::Hosted(key)
    }

    fn tool_response(&mut self, response: Payload, draft: &mut Draft) -> BlockRole {
        let mut output = Node::from(response.response.unwrap_or_else(Json::empty_object));
        // This is the HTML of Google's search suggestions, which the metadata holds for display.
        output.remove("search_suggestions");
        let output = output.to_json();
        let is_error = output.get().contains("URL_RETRIEVAL_STATUS_") && !output.get().contains("_STATUS_SUCCESS");
        self.finish(response.id, false, output, is_error, draft)
    }

    fn code(&mut self, code: &RawValue, draft: &mut Draft) -> Result<BlockRole, Fault> {
        let Payload { id, code: source, .. } = Payload::of(code)?;
        // Gemini 2.5 shows a file search as code that gets no result.
        let searches_files = draft.tool_set().find(Family::FILE_SEARCH).is_some()
            && source.is_some_and(|code| code.contains("file_search."));
        let (name, family) =
            if searches_files { ("fileSearch", Family::FILE_SEARCH) } else { ("codeExecution", Family::CODE) };
        let (key, input) = (draft.key(id.as_deref()), without_id(code));
        self.meter.note(family, &input);
        self.waiting.push(Waiting { key: key.clone(), id, is_code: true, family });
        draft.start(Hosted { key: key.clone(), name: name.into(), family, provider_tool: None, input });
        Ok(BlockRole::Hosted(key))
    }

    /// Gemini 2 gives no ids, and then results come in the order of their calls. Its file search gets none.
    fn finish(
        &mut self,
        id: Option<String>,
        is_code: bool,
        output: Json,
        is_error: bool,
        draft: &mut Draft,
    ) -> BlockRole {
        let by_id = self.waiting.iter().position(|call| id.is_some() && call.id == id);
        let of_its_kind = self.waiting.iter().enumerate().filter(|(_, call)| call.is_code == is_code);
        let next = of_its_kind.min_by_key(|(_, call)| call.is_code && call.family == Family::FILE_SEARCH);
        let Some(index) = by_id.or(next.map(|(index, _)| index)) else { return BlockRole::Unsendable };
        let key = self.waiting.remove(index).key;
        draft.finish(&key, output, is_error);
        BlockRole::Result(key)
    }

    pub(super) fn end(&mut self, draft: &mut Draft) -> Result<(), Fault> {
        let Some(reason) = self.block_reason.clone().or(self.finish_reason.take()) else { return Ok(()) };
        let adjustments = self.grounding.read(draft);
        adjustments.cite(draft);
        // No result comes in a later response, so nothing stays open.
        for call in self.waiting.drain(..) {
            let found = adjustments.output(call.family);
            let is_error = found.is_none();
            draft.finish(&call.key, found.unwrap_or_else(|| Json::string("Gemini returned no result.")), is_error);
        }
        let queries = self.meter.end(&adjustments, is_legacy(draft.model()), draft);

        let mut metadata = object! {
            "responseId": self.id.as_ref(),
            "modelVersion": draft.served_by.as_ref(),
            "finishMessage": self.finish_message.as_ref(),
            "promptFeedback": self.prompt_feedback.as_ref(),
            "turnQueries": (!queries.is_empty()).then(|| Node::from_iter(queries)),
        };
        metadata.merge(self.grounding.take());
        draft.metadata = Some(object! {"google": metadata}.to_json());
        let stop = self.stop(&reason, draft)?;
        draft.stop(stop, &reason);
        Ok(())
    }

    fn stop(&self, reason: &str, draft: &mut Draft) -> Result<Stop, Fault> {
        match (reason, &self.continuation) {
            _ if self.block_reason.is_some() => Ok(Stop::Policy),
            ("CONTINUATION", Some(token)) if draft.calls.is_empty() => {
                draft.blocks.push(Block::new(object! {"continuationToken": token}.to_json(), BlockRole::Other));
                Ok(Stop::Pause)
            }
            ("CONTINUATION", Some(_)) => Ok(Stop::End),
            // This one refuses the history, so the same request would meet it again.
            ("MISSING_THOUGHT_SIGNATURE", _) => {
                let message = self.finish_message.as_deref().unwrap_or("a call is missing a thought signature");
                let error = object! {"code": 400_u64, "status": reason, "message": message};
                Err(Fault::in_stream(error.to_json().get()))
            }
            _ => ending::judge(reason, draft),
        }
    }
}

fn client_call(payload: Payload, draft: &mut Draft) -> Result<BlockRole, Fault> {
    // The rest of its arguments would follow in later parts, and it must not run without them.
    if payload.will_continue == Some(true) {
        return Err(Fault::Broken("Gemini sent a call in pieces: turn `streamFunctionCallArguments` off".into()));
    }
    let (id, name) = (payload.id.as_deref(), payload.name.unwrap_or_default());
    let (key, input) = (draft.begin_call(id, &name), payload.args.unwrap_or_else(Json::empty_object));
    draft.push_arguments(&key, input.get());
    let mut call = Call::new(key, id, &name, input);
    let computer = draft.tool_set().provider_tools.iter().find(|provider_tool| is_computer(provider_tool));
    call.provider_tool =
        computer.filter(|_| !draft.tool_set().has_function(&name)).map(|provider_tool| provider_tool.name.clone());
    draft.calls.push(call);
    Ok(BlockRole::Call)
}

/// A part that holds nothing but a signature is refused when it comes back.
fn unknown(part: &Json, draft: &mut Draft) -> BlockRole {
    let mut part = Node::from(part);
    let mut keys = part.fields().into_iter().flatten().map(|(key, _)| &**key);
    let Some(kind) = keys.find(|key| !matches!(*key, "thought" | "thoughtSignature" | "partMetadata")) else {
        return BlockRole::Unsendable;
    };
    draft.unknown.push(kind.into());
    BlockRole::Other
}

fn without_id(payload: &RawValue) -> Json {
    let mut payload = Node::from(payload);
    payload.remove("id");
    payload.to_json()
}
