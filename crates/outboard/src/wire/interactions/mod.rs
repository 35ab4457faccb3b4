//! Gemini's Interactions API, for models and for the Deep Research agents. Every request has the whole history.

mod background;
mod error;
mod hosted;
mod request;
mod response;
mod settings;
mod step;
mod stream;
mod usage;

use super::{
    ApiError, Cause, DeclaredTool, Decoder, Encoded, Family, Framing, Function, Intake, Prompt, SettingRules, ToolSet,
    Traits, Wire, background::Background, google, segment,
};
use crate::{json::Json, message::Attachment};

/// The wire, for one kind of recipient.
pub(crate) struct Interactions {
    /// The name is that of a Deep Research agent, which takes no functions, settings or system prompt.
    is_agent: bool,
}

impl Interactions {
    pub(crate) const MODEL: Self = Self { is_agent: false };
    pub(crate) const DEEP_RESEARCH: Self = Self { is_agent: true };
}

const TRAITS: Traits = Traits {
    name: "interactions",
    framing: Framing::ServerSentEvents,
    reserved: &[
        "model",
        "agent",
        "input",
        "system_instruction",
        "tools",
        "stream",
        "store",
        "background",
        "previous_interaction_id",
        "continuation_token",
    ],
    headers: &[],
    shares_blocks_across_models: true,
    signs_reasoning_over_history: false,
    reasoning_needs_next_block: false,
    blocks_hold_container_id: false,
    rereads_blocks: true,
};

/// How the block starts that ends a response which has to be continued. It is no step, and never goes back as one.
const CONTINUATION: &str = r#"{"continuation_token":"#;

impl Wire for Interactions {
    fn traits(&self) -> &'static Traits {
        if self.is_agent { &Traits { shares_blocks_across_models: false, ..TRAITS } } else { &TRAITS }
    }

    fn refuses(&self, model: &str, provider_tool: &DeclaredTool, tool_set: &ToolSet) -> Option<String> {
        if provider_tool.text("/type").is_none() {
            Some(r#"the Interactions API names a tool by its `type`, as in {"type": "google_search"}"#.into())
        } else if provider_tool.text("/execution").as_deref() == Some("client") {
            Some("a tool search that the client runs is not supported on this API: leave `execution` out".into())
        } else {
            google::refuses_beside_functions(model, provider_tool, tool_set)
        }
    }

    fn takes_functions(&self) -> bool {
        !self.is_agent
    }

    /// Gemini 2 bills for a whole response, so no call has a fee of its own.
    fn billed(&self, model: &str, provider_tool: &DeclaredTool, input: &Json, _is_error: bool) -> Option<u64> {
        (provider_tool.kind.starts_with("google") && !google::is_legacy(model))
            .then(|| usage::queries([input]).len() as u64)
            .filter(|count| *count > 0)
    }

    /// The code sandbox reads a CSV file that is part of the message.
    fn takes(&self, file: &Attachment, tool_set: &ToolSet) -> Intake {
        match file.media_type().split_once('/') {
            Some(("image", "svg+xml")) => Intake::Refused,
            Some(("image" | "audio" | "video", _) | ("application", "pdf")) => Intake::Inline,
            Some(("text", "csv")) if tool_set.find(Family::CODE).is_some() => Intake::Inline,
            _ => Intake::Refused,
        }
    }

    fn declare(&self, _model: &str, function: &Function) -> Function {
        Function { input: google::schema::adapt(&function.input), ..function.clone() }
    }

    /// An agent is told the schema in words, since a request of its own for the typed answer would research again.
    fn combines_schema(&self, model: &str, _schema: &Json, tool_set: &ToolSet, _has_pdf: bool) -> bool {
        tool_set.is_empty() || !google::is_legacy(model)
    }

    fn setting_rules(&self, model: &str) -> SettingRules {
        if self.is_agent { settings::AGENT } else { settings::rules(model) }
    }

    fn description_path(&self, model: &str) -> Option<String> {
        (!self.is_agent).then(|| format!("/models/{}", segment(model)))
    }

    fn encode<'a>(&self, prompt: &'a Prompt<'a>) -> Encoded<'a> {
        request::encode(self, prompt)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(stream::Stream::new(self.is_agent))
    }

    fn background(&self, _model: &str) -> Option<Background> {
        Some(Background { api: &background::API, is_default: self.is_agent, is_required: self.is_agent })
    }

    fn diagnose(&self, api_error: &ApiError) -> Option<Cause> {
        error::diagnose(api_error)
    }
}
