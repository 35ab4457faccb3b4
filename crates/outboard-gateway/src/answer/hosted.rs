//! The hosted calls that every dialect has a form for.

use outboard::{message, proxy};
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Work {
    Search,
    Fetch,
    Code,
}

pub(crate) struct HostedCall {
    pub(crate) work: Work,
    /// The queries, the URL or the code. Never empty.
    pub(crate) inputs: Vec<String>,
}

impl HostedCall {
    /// `None` for a call that clients have no form for.
    pub(super) fn of(call: &message::HostedCall) -> Option<Self> {
        let input = call.input.to_value();
        let (work, keys): (_, &[_]) = match proxy::family(call) {
            // OpenAI's search tool also opens pages.
            "web_search" if input["url"].is_string() => (Work::Fetch, &["url"]),
            "web_search" => (Work::Search, &["queries", "query"]),
            "web_fetch" => (Work::Fetch, &["url", "urls"]),
            "code_execution" => (Work::Code, &["code", "command", "commands"]),
            _ => return None,
        };
        let unnamed = || vec![if work == Work::Code { call.input.to_text().into() } else { String::new() }];
        let inputs = keys.iter().map(|key| texts(&input[key])).find(|texts| !texts.is_empty()).unwrap_or_else(unnamed);
        Some(Self { work, inputs })
    }

    /// For a dialect that has one string for the input.
    pub(crate) fn input(&self) -> String {
        self.inputs.join(if self.work == Work::Code { "\n" } else { "; " })
    }
}

fn texts(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(Into::into).collect()
}
