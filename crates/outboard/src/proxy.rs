//! What `outboard-gateway` needs from the library. It is no part of the public API, and changes without notice.
//!
//! A **client** is a program that owns its history and runs its own functions. Its request is either **translated**
//! into a conversation, or **forwarded** as it was written to a provider that speaks the client's own API.

pub use crate::{
    agent::{
        Batch, ClientOptions, Forward, ForwardSize, ModelFacts, ModelUse, Progress, ProxyTurn, Refusal, RefusalKind,
        Support,
    },
    history::Native,
    json::{Node, scan},
    session::{Entries, Transcript},
    wire::Frame,
};
use crate::{
    event::{CallCompleted, CallStarted},
    json::Json,
    message::{HostedCall, HostedResult},
    tool::{ProviderTool, Tool},
    wire::{Family, results::hosted_result},
};

/// A client's function. Its calls go back to the client unchecked.
pub fn function(name: &str, description: &str, input: Json) -> Tool {
    let mut tool = Tool::run_by_caller(name, description).input(input);
    tool.settings.is_clients = true;
    tool
}

/// A provider tool that a client wrote, in which `$env` is plain data. `None` if it is no valid tool.
pub fn provider_tool(mut tool: ProviderTool) -> Option<ProviderTool> {
    tool.settings.is_clients = true;
    tool.checked_name().is_ok().then_some(tool)
}

/// `name` in a form that every provider accepts.
pub fn portable_name(name: &str) -> String {
    crate::tool::portable(name)
}

/// The kind of tool that a hosted call belongs to, such as `web_search`, `web_fetch` or `code_execution`.
pub fn family(call: &HostedCall) -> &'static str {
    Some(Family::of_call(&call.name)).filter(|it| *it != Family::OTHER).unwrap_or_else(|| Family::of(&call.tool)).name()
}

/// A served call as the hosted one that it stands for, whose `name` is its preset. `None` for any other call.
pub fn served_call(call: &CallStarted) -> Option<HostedCall> {
    let CallStarted { call_id: id, name, tool, input, .. } = call.via.as_ref().map(|_| call.clone())?;
    Some(HostedCall { id, name, tool, input })
}

/// The result of such a call, with its `pages` or its `run`.
pub fn served_result(end: &CallCompleted) -> Option<HostedResult> {
    end.via.as_ref().map(|_| hosted_result(&end.call_id, &end.name, &end.output, end.is_error))
}

/// About how many tokens a model reads for `file`.
pub fn file_tokens(file: &crate::message::Attachment) -> u64 {
    file.text().map_or_else(|| file.media_tokens(), |text| text.len() as u64 / 4)
}

/// How many tokens a model may read for `text`, erring on the high side.
pub fn text_tokens(text: &str) -> u64 {
    crate::agent::text_tokens(text)
}

/// Whether `name` is `pattern`, in which `*` stands for any text.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    crate::config::Pattern::new(pattern).map_or(pattern == name, |pattern| pattern.matches(name))
}
