//! Chat Completions, as OpenAI and the many hosts that copy it speak it.
//!
//! A response is one message. It is stored as a block for each field that goes back, and one for each call.

mod client;
mod error;
mod hosted;
mod request;
mod response;
mod stream;
mod usage;

pub(super) use self::request::function;
use super::{
    ApiError, Cap, Cause, DeclaredTool, Decoder, Encoded, Framing, Function, Intake, Prompt, Refusals, SettingRules,
    ToolSet, Traits, Wire, openai,
};
use crate::{json::Json, message::Attachment};

/// The wire, with the quirks of one host.
pub(crate) struct Chat {
    /// The name of the output cap. OpenAI's reasoning models refuse `max_tokens`, and some hosts know no other.
    pub(crate) max_tokens: &'static str,
    /// A stream has usage only if `stream_options` asks for it. Hosts that send it anyway may refuse the field.
    pub(crate) asks_usage: bool,
    /// Every assistant message needs the field: "The `reasoning_content` in the thinking mode must be passed back".
    pub(crate) needs_reasoning_content: bool,
    /// Mistral's rules: a call id is nine letters or digits, and no user message follows a tool's.
    pub(crate) strict_history: bool,
    /// The highest `max_tool_calls` that the host takes, if it honours the field.
    pub(crate) most_calls: Option<u64>,
    pub(crate) images: bool,
    pub(crate) pdf: bool,
    pub(crate) schemas: Schemas,
    /// Claude's `cache_control` goes on a message, and not on the last part of its content.
    pub(crate) marks_messages: bool,
    /// Which settings a model takes at this host.
    pub(crate) settings: fn(&str) -> SettingRules,
    pub(crate) refusals: Refusals,
}

/// What a host can do with a schema for the answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Schemas {
    BesideTools,
    WithoutTools,
    /// It can be held to JSON, but not to a schema.
    AnyJson,
}

impl Chat {
    /// What can be assumed of a host that copies the API.
    pub(crate) const COMPATIBLE: Self = Self {
        max_tokens: "max_tokens",
        asks_usage: true,
        needs_reasoning_content: false,
        strict_history: false,
        most_calls: None,
        images: true,
        pdf: true,
        schemas: Schemas::WithoutTools,
        marks_messages: false,
        settings: openai::settings::compatible,
        refusals: &[],
    };
}

const TRAITS: Traits = Traits {
    name: "chat",
    framing: Framing::ServerSentEvents,
    reserved: &["model", "messages", "tools", "stream", "store"],
    headers: &[],
    shares_blocks_across_models: false,
    signs_reasoning_over_history: false,
    reasoning_needs_next_block: false,
    blocks_hold_container_id: false,
    rereads_blocks: false,
};

impl Wire for Chat {
    fn traits(&self) -> &'static Traits {
        &TRAITS
    }

    fn refuses(&self, _model: &str, provider_tool: &DeclaredTool, tool_set: &ToolSet) -> Option<String> {
        // Vercel's gateway shows its tools to the model as functions of these names.
        let clash = provider_tool.kind.strip_prefix("vercel:").filter(|name| tool_set.has_function(name));
        let clash =
            clash.map(|name| format!("the function `{name}` has the name that the gateway gives it: rename it"));
        clash.or_else(|| provider_tool.refused_by(self.refusals))
    }

    fn cap(&self, provider_tool: &DeclaredTool) -> Cap {
        if self.most_calls.is_some() && provider_tool.family.is_metered() { Cap::Request } else { Cap::None }
    }

    fn takes(&self, file: &Attachment, _tool_set: &ToolSet) -> Intake {
        if self.images && file.is_image() || self.pdf && file.is_pdf() { Intake::Inline } else { Intake::Refused }
    }

    fn declare(&self, model: &str, function: &Function) -> Function {
        openai::request::declare(model, function)
    }

    fn reserves(&self, model: &str, name: &str, _tool_set: &ToolSet) -> bool {
        openai::request::reserves(model, name)
    }

    fn combines_schema(&self, model: &str, schema: &Json, tool_set: &ToolSet, _has_pdf: bool) -> bool {
        let has_room =
            self.schemas == Schemas::BesideTools || self.schemas == Schemas::WithoutTools && tool_set.is_empty();
        has_room && openai::request::json_schema(model, schema).is_some()
    }

    fn setting_rules(&self, model: &str) -> SettingRules {
        (self.settings)(model)
    }

    fn description_path(&self, _model: &str) -> Option<String> {
        Some("/models".into())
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
