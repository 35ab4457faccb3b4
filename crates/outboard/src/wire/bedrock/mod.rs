//! Amazon Bedrock's Converse API.

mod error;
mod request;
mod response;
mod settings;
mod stream;
mod usage;

use super::{
    ApiError, Cause, DeclaredTool, Decoder, Encoded, Framing, Function, Intake, Prompt, SettingRules, ToolSet, Traits,
    Wire,
    cache::is_claude,
    schema::{self, StrictMode},
};
use crate::{json::Json, message::Attachment};

pub(crate) struct Converse;

const TRAITS: Traits = Traits {
    name: "converse",
    framing: Framing::AwsEventStream,
    reserved: &["modelId", "messages", "system", "toolConfig"],
    headers: &[],
    shares_blocks_across_models: false,
    signs_reasoning_over_history: true,
    reasoning_needs_next_block: false,
    blocks_hold_container_id: false,
    rereads_blocks: true,
};

impl Wire for Converse {
    fn traits(&self) -> &'static Traits {
        &TRAITS
    }

    fn refuses(&self, model: &str, provider_tool: &DeclaredTool, _tool_set: &ToolSet) -> Option<String> {
        let tool = provider_tool.text("/systemTool/name").filter(|tool| tool.starts_with("nova_"))?;
        // The ARN of an application inference profile does not say which model is behind it.
        let may_be_nova = model.contains("nova") || model.starts_with("arn:") || !model.contains('.');
        (!may_be_nova).then(|| format!("{model} cannot use `{tool}`: it needs an Amazon Nova model"))
    }

    /// Bedrock holds the whole cap against the account's tokens per minute, so the very highest would be throttled.
    fn default_output_cap(&self, model: &str) -> Option<u64> {
        Quirks::of(model).low_default_cap.then(|| super::max_output_tokens(model).min(64_000))
    }

    fn takes(&self, file: &Attachment, _tool_set: &ToolSet) -> Intake {
        if file.is_image() || document_format(file).is_some() { Intake::Inline } else { Intake::Refused }
    }

    /// Some models write an argument as a string if its schema is a `$ref`.
    fn declare(&self, model: &str, function: &Function) -> Function {
        let function = Function { input: schema::inlined(&function.input), ..function.clone() };
        // The ARN of an application inference profile may stand for a Claude.
        if is_claude(model) || model.starts_with("arn:") { function.for_claude() } else { function }
    }

    fn can_forbid_tools(&self) -> bool {
        false
    }

    fn cites_results(&self, model: &str) -> bool {
        Quirks::of(model).cites_results
    }

    /// Citations cannot go with structured output, and a PDF needs them.
    fn combines_schema(&self, model: &str, schema: &Json, _tool_set: &ToolSet, has_pdf: bool) -> bool {
        Quirks::of(model).structured_output && !has_pdf && StrictMode::CLAUDE.form_of(schema).is_some()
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

/// What differs between the vendors behind Converse. A model whose id names none, such as an ARN, has no quirk.
#[derive(Clone, Copy)]
struct Quirks {
    /// It takes `cachePoint` blocks anywhere. A model without prompt caching refuses them.
    cache_points: bool,
    /// With no `maxTokens` it stops at 4,096 tokens, far short of what it can write.
    low_default_cap: bool,
    /// It takes `outputConfig.textFormat`.
    structured_output: bool,
    /// It sees the charts and scans in a PDF only if citations are on. Otherwise it gets the extracted text.
    cites_pdfs: bool,
    /// It takes `searchResult` blocks in a tool result.
    cites_results: bool,
    /// A message with tool results may hold nothing else.
    lone_results: bool,
    /// A tool result may have no `status`.
    no_status: bool,
    /// A call's id must be exactly nine letters or digits.
    short_ids: bool,
}

impl Quirks {
    fn of(model: &str) -> Self {
        let is = |names: &[&str]| names.iter().any(|name| model.contains(name));
        let is_claude_4 = is(&["anthropic.claude"]) && !is(&["claude-3", "claude-v", "claude-instant"]);
        Self {
            cache_points: is_claude_4,
            low_default_cap: is_claude_4,
            structured_output: is_claude_4 && !is(&["-4-2025", "-4-1-"]),
            cites_pdfs: is_claude_4 || is(&["claude-3-7-", "claude-3-5-sonnet-20241022"]),
            cites_results: is_claude_4,
            lone_results: is(&["meta.llama", "writer.", "mistral."]),
            no_status: is(&["writer."]),
            short_ids: is(&["mistral."]),
        }
    }
}

/// The `format` of a document that is not plain text.
fn document_format(file: &Attachment) -> Option<&'static str> {
    Some(match file.media_type().strip_prefix("application/")? {
        "pdf" => "pdf",
        "msword" => "doc",
        "vnd.ms-excel" => "xls",
        "vnd.openxmlformats-officedocument.wordprocessingml.document" => "docx",
        "vnd.openxmlformats-officedocument.spreadsheetml.sheet" => "xlsx",
        _ => return None,
    })
}
