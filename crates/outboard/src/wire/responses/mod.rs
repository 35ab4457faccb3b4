//! OpenAI's Responses API, used statelessly: every request has the whole history, and only background runs are stored.

mod background;
mod client;
mod error;
mod hosted;
mod item;
mod message;
mod record;
mod request;
mod response;
mod slot;
mod stream;
mod usage;

use super::{
    ApiError, Cap, Cause, CompactionApi, DeclaredTool, Decoder, Encoded, Family, Framing, Function, Intake, Prompt,
    Refusals, SettingRules, ToolSet, Traits, Wire, background::Background, openai, setting_rules::version,
};
use crate::{json::Json, message::Attachment};

/// The wire, with the quirks of one host.
#[derive(Clone, Copy)]
pub(crate) struct Responses {
    /// The values of `include` that the host knows.
    pub(crate) includes: &'static [Include],
    /// Users name the models, so an unknown name may be that of a model that does not reason.
    pub(crate) has_deployments: bool,
    /// The host's own tools, whose names no function may have.
    pub(crate) reserved_names: &'static [&'static str],
    /// Reasoning can go back as plain text, with no `encrypted_content`.
    pub(crate) plain_reasoning: bool,
    /// Output items are valid input. If not, only text and function calls go back.
    pub(crate) replays_items: bool,
    /// The models come from several vendors, so one cannot read another's items.
    pub(crate) mixes_vendors: bool,
    /// The highest `max_tool_calls` that the host takes, if it honours the field.
    pub(crate) most_calls: Option<u64>,
    /// The host has the Files API, so data can be uploaded into a container.
    pub(crate) files: bool,
    pub(crate) pdf: bool,
    /// The host has `/responses/compact`.
    pub(crate) compacts: bool,
    /// The host can run a request in the background.
    pub(crate) background: bool,
    /// A schema goes in `response_format`, as on Chat Completions, instead of `text.format`.
    pub(crate) response_format: bool,
    /// Which settings a model takes at this host.
    pub(crate) settings: fn(&str) -> SettingRules,
    pub(crate) refusals: Refusals,
}

/// Output that comes only when it is asked for.
pub(crate) struct Include {
    value: &'static str,
    /// The start of the type of the tool that it is about, or empty.
    tool: &'static str,
    /// Models that do not reason refuse it: "Encrypted content is not supported with this model."
    needs_reasoning: bool,
}

impl Include {
    pub(crate) const REASONING: Self = Self { value: "reasoning.encrypted_content", tool: "", needs_reasoning: true };
    pub(crate) const SOURCES: Self = Self::of("web_search", "web_search_call.action.sources");
    pub(crate) const FILE_RESULTS: Self = Self::of("file_search", "file_search_call.results");
    const RESULTS: Self = Self { needs_reasoning: true, ..Self::of("web_search", "web_search_call.results") };
    const CODE_OUTPUTS: Self = Self::of("code_interpreter", "code_interpreter_call.outputs");

    const fn of(tool: &'static str, value: &'static str) -> Self {
        Self { value, tool, needs_reasoning: false }
    }
}

impl Responses {
    pub(crate) const OPENAI: Self = Self {
        includes: &[
            Include::REASONING,
            Include::SOURCES,
            Include::RESULTS,
            Include::FILE_RESULTS,
            Include::CODE_OUTPUTS,
        ],
        has_deployments: false,
        reserved_names: &[],
        plain_reasoning: false,
        replays_items: true,
        mixes_vendors: false,
        most_calls: Some(u64::MAX),
        files: true,
        pdf: true,
        compacts: true,
        background: true,
        response_format: false,
        settings: openai::settings::openai,
        refusals: &[],
    };

    /// What can be assumed of a host that copies the API.
    pub(crate) const COMPATIBLE: Self = Self {
        includes: &[],
        plain_reasoning: true,
        most_calls: None,
        files: false,
        compacts: false,
        background: false,
        settings: openai::settings::compatible,
        ..Self::OPENAI
    };
}

const TRAITS: Traits = Traits {
    name: "responses",
    framing: Framing::ServerSentEvents,
    reserved: &[
        "model",
        "input",
        "instructions",
        "tools",
        "stream",
        "store",
        "previous_response_id",
        "conversation",
        "background",
    ],
    headers: &[],
    shares_blocks_across_models: true,
    signs_reasoning_over_history: false,
    reasoning_needs_next_block: true,
    blocks_hold_container_id: true,
    rereads_blocks: false,
};

impl Wire for Responses {
    fn traits(&self) -> &'static Traits {
        if self.mixes_vendors { &Traits { shares_blocks_across_models: false, ..TRAITS } } else { &TRAITS }
    }

    fn refuses(&self, _model: &str, provider_tool: &DeclaredTool, _tool_set: &ToolSet) -> Option<String> {
        provider_tool.refused_by(self.refusals)
    }

    fn cap(&self, provider_tool: &DeclaredTool) -> Cap {
        if self.most_calls.is_some() && provider_tool.family.is_metered() { Cap::Request } else { Cap::None }
    }

    /// Other hosts state a count or a cost for the whole response. Opening a page or finding in it is free.
    fn billed(&self, _model: &str, provider_tool: &DeclaredTool, input: &Json, is_error: bool) -> Option<u64> {
        let is_free = || is_error || input.text_at("/type").is_some_and(|action| action != "search");
        let has_fee =
            self.most_calls.is_some() && [Family::WEB_SEARCH, Family::FILE_SEARCH].contains(&provider_tool.family);
        has_fee.then(|| u64::from(!is_free()))
    }

    fn takes(&self, file: &Attachment, tool_set: &ToolSet) -> Intake {
        if file.is_image() || self.pdf && file.is_pdf() {
            Intake::Inline
        } else if self.files
            && tool_set.provider_tools.iter().any(|provider_tool| request::file_slot(provider_tool).is_some())
        {
            const FIELDS: &[(&str, &str)] = &[
                ("purpose", "user_data"),
                ("expires_after[anchor]", "created_at"),
                ("expires_after[seconds]", super::UPLOAD_SECONDS),
            ];
            Intake::Upload { path: "/files", fields: FIELDS }
        } else {
            Intake::Refused
        }
    }

    fn declare(&self, model: &str, function: &Function) -> Function {
        openai::request::declare(model, function)
    }

    fn reserves(&self, model: &str, name: &str, _tool_set: &ToolSet) -> bool {
        self.reserved_names.contains(&name) || openai::request::reserves(model, name)
    }

    fn combines_schema(&self, model: &str, schema: &Json, _tool_set: &ToolSet, _has_pdf: bool) -> bool {
        openai::request::json_schema(model, schema).is_some()
    }

    fn setting_rules(&self, model: &str) -> SettingRules {
        openai::settings::on_responses((self.settings)(model))
    }

    fn compaction(&self, model: &str) -> Option<CompactionApi> {
        let is_able = version(model, "gpt").is_some_and(|it| it >= (5, 0)) && !model.contains("-chat");
        (self.compacts && is_able).then_some(CompactionApi::OwnRoute)
    }

    fn description_path(&self, _model: &str) -> Option<String> {
        Some("/models".into())
    }

    fn encode<'a>(&self, prompt: &'a Prompt<'a>) -> Encoded<'a> {
        request::encode(self, prompt)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(stream::Stream::new(*self))
    }

    fn background(&self, model: &str) -> Option<Background> {
        let is_default = model.contains("deep-research");
        self.background.then_some(Background { api: &background::API, is_default, is_required: false })
    }

    fn diagnose(&self, api_error: &ApiError) -> Option<Cause> {
        error::diagnose(api_error)
    }
}
