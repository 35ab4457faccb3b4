//! Gemini's `generateContent`, on the Gemini API and on Vertex.

pub(super) mod error;
mod grounding;
mod request;
mod response;
pub(super) mod schema;
pub(super) mod settings;
mod stream;
mod usage;

use super::{
    ApiError, Cause, DeclaredTool, Decoder, Encoded, Family, Framing, Function, Intake, Prompt, SettingRules, ToolSet,
    Traits, Wire,
};
use crate::{json::Json, message::Attachment};

/// The wire, with the quirks of one host.
pub(crate) struct GenerateContent {
    /// Vertex files models under their publisher, and shows searches only as metadata.
    pub(crate) vertex: bool,
}

const TRAITS: Traits = Traits {
    name: "gemini",
    framing: Framing::LooseEvents,
    reserved: &["model", "contents", "systemInstruction", "system_instruction", "tools", "continuationToken"],
    headers: &[],
    shares_blocks_across_models: false,
    signs_reasoning_over_history: false,
    reasoning_needs_next_block: false,
    blocks_hold_container_id: false,
    rereads_blocks: true,
};

/// How the block starts that ends a response which has to be continued. It is no part, and never goes back as one.
const CONTINUATION: &str = r#"{"continuationToken":"#;

impl Wire for GenerateContent {
    fn traits(&self) -> &'static Traits {
        &TRAITS
    }

    fn refuses(&self, model: &str, provider_tool: &DeclaredTool, tool_set: &ToolSet) -> Option<String> {
        refuses_beside_functions(model, provider_tool, tool_set)
    }

    /// Gemini 2 bills for a whole response, so no call has a fee of its own.
    fn billed(&self, model: &str, provider_tool: &DeclaredTool, input: &Json, _is_error: bool) -> Option<u64> {
        (provider_tool.kind.starts_with("google") && !is_legacy(model))
            .then(|| usage::queries(input))
            .filter(|count| *count > 0)
    }

    /// The code sandbox reads data files that are parts of the message.
    fn takes(&self, file: &Attachment, tool_set: &ToolSet) -> Intake {
        match file.media_type().split_once('/') {
            Some(("image", "svg+xml")) => Intake::Refused,
            Some(("image" | "audio" | "video", _) | ("application", "pdf")) => Intake::Inline,
            Some(("text", _)) if tool_set.find(Family::CODE).is_some() => Intake::Inline,
            _ => Intake::Refused,
        }
    }

    fn declare(&self, _model: &str, function: &Function) -> Function {
        Function { input: schema::adapt(&function.input), ..function.clone() }
    }

    fn combines_schema(&self, model: &str, _schema: &Json, tool_set: &ToolSet, _has_pdf: bool) -> bool {
        tool_set.is_empty() || !is_legacy(model)
    }

    fn setting_rules(&self, model: &str) -> SettingRules {
        settings::rules(model)
    }

    fn description_path(&self, model: &str) -> Option<String> {
        (!self.vertex).then(|| request::resource(self, model))
    }

    fn encode<'a>(&self, prompt: &'a Prompt<'a>) -> Encoded<'a> {
        request::encode(self, prompt)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<stream::Stream>::default()
    }

    fn diagnose(&self, api_error: &ApiError) -> Option<Cause> {
        error::diagnose(api_error)
    }
}

pub(super) fn refuses_beside_functions(
    model: &str,
    provider_tool: &DeclaredTool,
    tool_set: &ToolSet,
) -> Option<String> {
    let function = tool_set.functions.first().filter(|_| is_legacy(model) && !is_computer(provider_tool))?;
    Some(format!(
        "{model} cannot combine the built-in tool `{}` with functions such as `{}`: use Gemini 3 or later",
        provider_tool.name, function.name
    ))
}

/// Whether a model is older than Gemini 3. An alias such as `gemini-flash-latest` is not.
pub(super) fn is_legacy(model: &str) -> bool {
    let version = model.split_once("gemini-").and_then(|(_, rest)| rest.split(['.', '-']).next());
    matches!(version, Some("1" | "2"))
}

/// Computer use is the one keyed tool that we run. Its calls are function calls under names that nobody declared.
pub(super) fn is_computer(provider_tool: &DeclaredTool) -> bool {
    matches!(&*provider_tool.kind, "computerUse" | "computer_use")
}
