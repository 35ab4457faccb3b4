//! Ollama's own chat API.
//!
//! A response is one message. Its blocks are that message's `thinking` and `content`, as strings, and each tool call.

mod error;
mod request;
mod response;
mod schema;
mod settings;
mod stream;
mod usage;

use super::{
    ApiError, Cause, DeclaredTool, Decoder, Encoded, Framing, Function, Intake, Prompt, SettingRules, ToolSet, Traits,
    Wire,
};
use crate::{json::Json, message::Attachment};

pub(crate) struct Ollama;

const TRAITS: Traits = Traits {
    name: "ollama",
    framing: Framing::JsonLines,
    reserved: &["model", "messages", "tools", "stream"],
    headers: &[],
    shares_blocks_across_models: true,
    signs_reasoning_over_history: false,
    reasoning_needs_next_block: false,
    blocks_hold_container_id: false,
    rereads_blocks: false,
};

impl Wire for Ollama {
    fn traits(&self) -> &'static Traits {
        &TRAITS
    }

    fn refuses(&self, _model: &str, provider_tool: &DeclaredTool, _tool_set: &ToolSet) -> Option<String> {
        Some(format!("Ollama has no built-in tools: pin `{}` to its provider, or use a function", provider_tool.name))
    }

    fn takes(&self, file: &Attachment, _tool_set: &ToolSet) -> Intake {
        if file.is_image() { Intake::Inline } else { Intake::Refused }
    }

    fn declare(&self, _model: &str, function: &Function) -> Function {
        schema::declare(function)
    }

    /// A `format` constrains every token, which leaves the model no way to call a function.
    fn combines_schema(&self, _model: &str, _schema: &Json, tool_set: &ToolSet, _has_pdf: bool) -> bool {
        tool_set.is_empty()
    }

    fn setting_rules(&self, model: &str) -> SettingRules {
        settings::rules(model)
    }

    fn encode<'a>(&self, prompt: &'a Prompt<'a>) -> Encoded<'a> {
        request::encode(prompt)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<stream::Stream>::default()
    }

    fn diagnose(&self, api_error: &ApiError) -> Option<Cause> {
        error::diagnose(api_error)
    }
}
