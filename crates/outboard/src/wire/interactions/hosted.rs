//! Reads the calls and results of built-in tools.

use serde_json::Value;

use super::step::Step;
use crate::{
    json::{Json, Node, object},
    wire::{DeclaredTool, Family, Hosted, ToolSet},
};

/// The call that `step` makes of a tool of this `kind`.
pub(super) fn call(key: &str, kind: &str, step: &Step, tool_set: &ToolSet) -> Hosted {
    let is_its_server = |tool: &&DeclaredTool| step.server_name.is_some() && tool.text("/name") == step.server_name;
    let tools = || tool_set.provider_tools.iter();
    let provider_tool = tools().find(is_its_server).or_else(|| tools().find(|tool| tool.kind == kind));
    Hosted {
        key: key.into(),
        name: step.name.as_deref().unwrap_or(kind).into(),
        family: Family::of(kind),
        provider_tool: provider_tool.map(|tool| tool.name.clone()),
        input: step.arguments.clone().unwrap_or_else(Json::empty_object),
    }
}

/// The output of a tool of this `kind`, and whether it is an error.
pub(super) fn output(kind: &str, step: &Step) -> (Json, bool) {
    let (result, is_error) = (step.result.clone().unwrap_or_else(Json::empty_object), step.is_error == Some(true));
    match kind {
        // All that it holds is the HTML of the search suggestions. The pages show only as citations.
        "google_search" if !is_error => (Node::Array(Vec::new()).to_json(), false),
        "url_context" => {
            let pages = result.to_value();
            let has_failed = |page: &Value| page["status"].as_str().is_some_and(|status| status != "success");
            (result, is_error || pages.as_array().is_some_and(|it| !it.is_empty() && it.iter().all(has_failed)))
        }
        "code_execution" => {
            let text = match result.to_value() {
                Value::Array(content) => content.iter().filter_map(|it| it["text"].as_str()).collect(),
                result => result.as_str().unwrap_or_default().to_owned(),
            };
            let output = if is_error {
                object! {"stderr": text}
            } else {
                object! {"stdout": text}
            };
            (output.to_json(), is_error)
        }
        _ => (result, is_error),
    }
}

/// The HTML that Google's terms require beside an answer that rests on this search.
pub(super) fn search_suggestions(step: &Step) -> Vec<String> {
    let result = step.result.as_ref().filter(|_| step.kind == "google_search_result").map(Json::to_value);
    let items = result.iter().filter_map(Value::as_array).flatten();
    items.filter_map(|item| Some(item["search_suggestions"].as_str()?.to_owned())).collect()
}
