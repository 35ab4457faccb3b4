//! Anthropic's Messages API.

mod error;
mod request;
mod response;
mod settings;
mod stream;
mod usage;

use super::{
    ApiError, Cap, Cause, CompactionApi, DeclaredTool, Decoder, Encoded, Family, Framing, Function, Intake, Prompt,
    Refusals, SettingRules, ToolSet, Traits, Wire,
    cache::is_claude,
    schema::StrictMode,
    segment,
    setting_rules::{has_any, version},
};
use crate::{json::Json, message::Attachment};

/// The wire, with the quirks of one host.
pub(crate) struct Messages {
    /// Vertex takes the model in the path and the API version in the body.
    pub(crate) vertex: bool,
    /// The host has the Files API, so data can be uploaded into the code sandbox.
    pub(crate) files: bool,
    /// The headers that hold the beta flags.
    pub(crate) beta_headers: &'static [&'static str],
    /// The host passes on a `cache_control` for the whole request. If not, the last block is marked.
    pub(crate) caches_request: bool,
    /// The host has compaction on demand.
    pub(crate) compacts: bool,
    pub(crate) refusals: Refusals,
}

impl Messages {
    pub(crate) const ANTHROPIC: Self = Self {
        vertex: false,
        files: true,
        beta_headers: &["anthropic-beta"],
        caches_request: true,
        compacts: true,
        refusals: &[],
    };
}

const TRAITS: Traits = Traits {
    name: "messages",
    framing: Framing::ServerSentEvents,
    reserved: &["model", "messages", "system", "tools", "stream"],
    headers: &[("anthropic-version", "2023-06-01")],
    shares_blocks_across_models: true,
    signs_reasoning_over_history: true,
    reasoning_needs_next_block: false,
    blocks_hold_container_id: false,
    rereads_blocks: true,
};

impl Wire for Messages {
    fn traits(&self) -> &'static Traits {
        &TRAITS
    }

    fn refuses(&self, _model: &str, provider_tool: &DeclaredTool, _tool_set: &ToolSet) -> Option<String> {
        provider_tool.refused_by(self.refusals)
    }

    fn can_resume(&self, call: &str, tool: &str, tool_set: &ToolSet) -> bool {
        let is_declared = tool_set.provider_tools.iter().any(|provider_tool| provider_tool.name == tool);
        is_declared || Family::of(call) == Family::CODE && runs_code(tool_set)
    }

    fn cap(&self, provider_tool: &DeclaredTool) -> Cap {
        let is_web = provider_tool.kind.starts_with("web_search_") || provider_tool.kind.starts_with("web_fetch_");
        if is_web { Cap::Definition("max_uses") } else { Cap::None }
    }

    /// The API requires a cap. Thinking counts towards it, so anything under the model's maximum can cut an answer short.
    fn default_output_cap(&self, model: &str) -> Option<u64> {
        Some(super::max_output_tokens(model))
    }

    fn billed(&self, _model: &str, provider_tool: &DeclaredTool, _input: &Json, is_error: bool) -> Option<u64> {
        (provider_tool.family == Family::WEB_SEARCH).then_some(u64::from(!is_error))
    }

    fn takes(&self, file: &Attachment, tool_set: &ToolSet) -> Intake {
        if file.is_image() || file.is_pdf() {
            Intake::Inline
        } else if self.files && tool_set.find(Family::CODE).is_some() {
            Intake::Upload { path: "/v1/files", fields: &[("expires_in_seconds", super::UPLOAD_SECONDS)] }
        } else {
            Intake::Refused
        }
    }

    fn declare(&self, _model: &str, function: &Function) -> Function {
        function.for_claude()
    }

    /// The sandbox brings these tools with it: "Auto-injecting tools would conflict with existing tool names".
    fn reserves(&self, _model: &str, name: &str, tool_set: &ToolSet) -> bool {
        matches!(name, "code_execution" | "bash_code_execution" | "text_editor_code_execution") && runs_code(tool_set)
    }

    fn cites_results(&self, model: &str) -> bool {
        is_claude(model) && !model.contains("claude-3-haiku")
    }

    /// Citations with `output_config.format` are a 400, and the web tools cite.
    fn combines_schema(&self, _model: &str, schema: &Json, tool_set: &ToolSet, _has_pdf: bool) -> bool {
        let cites = tool_set.find(Family::WEB_SEARCH).or(tool_set.find(Family::WEB_FETCH)).is_some();
        !cites && StrictMode::CLAUDE.form_of(schema).is_some()
    }

    fn setting_rules(&self, model: &str) -> SettingRules {
        settings::rules(model)
    }

    fn compaction(&self, model: &str) -> Option<CompactionApi> {
        let oldest = if model.contains("haiku") { (5, 5) } else { (4, 6) };
        let is_able = has_any(model, &["fable", "mythos"]) || version(model, "claude").is_some_and(|it| it >= oldest);
        (self.compacts && is_able).then_some(CompactionApi::InRequest)
    }

    fn description_path(&self, model: &str) -> Option<String> {
        (!self.vertex).then(|| format!("/v1/models/{}", segment(model)))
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

/// The web tools run inside the sandbox from this version on.
const SANDBOXED_WEB_TOOLS: &str = "20260209";

/// The sandbox also comes, undeclared, with the newer web tools and with a function that code may call.
fn runs_code(tool_set: &ToolSet) -> bool {
    let mut bodies = tool_set.functions.iter().filter_map(|function| function.body.as_ref());
    let is_direct =
        |provider_tool: &DeclaredTool| provider_tool.definition.get().contains(r#""allowed_callers":["direct"]"#);
    tool_set.find(Family::CODE).is_some()
        || sandboxed_web_tools(tool_set).any(|provider_tool| !is_direct(provider_tool))
        || bodies.any(|body| body.get().contains("\"code_execution_"))
}

fn sandboxed_web_tools(tool_set: &ToolSet) -> impl Iterator<Item = &DeclaredTool> {
    let web = tool_set
        .provider_tools
        .iter()
        .filter(|provider_tool| [Family::WEB_SEARCH, Family::WEB_FETCH].contains(&provider_tool.family));
    web.filter(|provider_tool| {
        provider_tool.kind.rsplit_once("_2").is_some_and(|(_, date)| date >= &SANDBOXED_WEB_TOOLS[1..])
    })
}
