//! Finds the provider tool that a refusal is about.

use super::request::Request;
use crate::{
    agent::{Verdict, binding::ToolSupport},
    model::Failure,
    wire::{Cause, DeclaredTool, Family},
};

/// The optional provider tool that a refusal points at.
pub(super) fn refused_tool(request: &Request<'_>, failure: &Failure) -> Option<String> {
    let is_optional = |support: &ToolSupport| !support.required;
    pointed_at(request, failure, is_optional).filter(|_| failure.cause == Cause::Rejected).map(Into::into)
}

/// The native preset with a next way that a refusal is about. Little is lost by a wrong guess, so a word such as
/// "search" is enough.
pub(super) fn refused_native_way<'r>(request: &'r Request<'_>, failure: &Failure) -> Option<&'r str> {
    if !matches!(failure.cause, Cause::Rejected | Cause::CannotServe) {
        return None;
    }
    pointed_at(request, failure, |support| support.next_way.is_some()).or_else(|| {
        let said = failure.message.to_lowercase();
        let is_mentioned = |tool: &&DeclaredTool| {
            let words: &[&str] = match tool.family {
                Family::WEB_SEARCH => &["search", "grounding"],
                Family::WEB_FETCH => &["fetch", "url context"],
                _ => &["code execution", "code interpreter"],
            };
            request.candidate.giving_way(&tool.name).is_some() && words.iter().any(|word| said.contains(word))
        };
        request.terms.tool_set.provider_tools.iter().find(is_mentioned).map(|tool| &*tool.name)
    })
}

/// The provider tool that a refusal points at, by its place in `tools`, else by its type or name, if it is `wanted`.
fn pointed_at<'r>(request: &'r Request<'_>, failure: &Failure, wanted: fn(&ToolSupport) -> bool) -> Option<&'r str> {
    let said = format!("{} {}", failure.param.as_deref().unwrap_or_default(), failure.message);
    let words: Vec<_> = said.split(|letter: char| !letter.is_alphanumeric() && !"_:-".contains(letter)).collect();
    let words: Vec<_> = words.iter().map(|word| word.trim_matches([':', '-'])).collect();
    let provider_tools = &request.terms.tool_set.provider_tools;
    let by_place = words.windows(2).find_map(|pair| pair[1].parse::<usize>().ok().filter(|_| pair[0] == "tools"));
    let is_wanted =
        |provider_tool: &&DeclaredTool| {
            request.candidate.tool_support.iter().any(|support| {
                support.name == provider_tool.name && support.verdict == Verdict::Sent && wanted(support)
            })
        };
    let is_named =
        |provider_tool: &&DeclaredTool| words.contains(&&*provider_tool.kind) || words.contains(&&*provider_tool.name);
    let provider_tool = match by_place {
        Some(place) => provider_tools.get(place).filter(is_wanted),
        None => provider_tools.iter().filter(is_wanted).find(is_named),
    };
    provider_tool.map(|provider_tool| &*provider_tool.name)
}
