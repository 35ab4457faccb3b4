//! The items that tell of work the provider did, as a call's input and output.

use super::{client, item::Item};
use crate::{
    json::{Json, Node, object},
    message::Source,
    wire::{DeclaredTool, Family, Hosted, ToolSet, openai},
};

/// How an item tells of a hosted call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// It holds both the call and the result.
    Whole,
    /// The result is an item of its own.
    Call,
    Result,
}

/// The tools whose result is an item of its own: the types of the call and of the result.
const PAIRS: &[(&str, &str)] = &[
    ("shell_call", "shell_call_output"),
    ("tool_search_call", "tool_search_output"),
    ("program", "program_output"),
    ("clock_call", "clock_call_output"),
    ("video_read_call", "video_read_call_output"),
];

/// Items that are not named after the type of their tool. Most are Perplexity's.
const TOOLS: &[(&str, &str)] = &[
    ("program", "programmatic_tool_calling"),
    ("custom_tool_call", "x_search"),
    ("search_results", "web_search"),
    ("fetch_url_results", "fetch_url"),
    ("people_search_results", "people_search"),
    ("finance_results", "finance_search"),
    ("advisor_result", "advisor"),
    ("view_image_call", "web_search"),
    ("view_x_video_call", "x_search"),
];

const INPUT: &[&str] = &["queries", "code", "prompt", "revised_prompt", "url", "file_path"];

/// Fields that are neither input nor output, or that are opaque.
const ENVELOPE: &[&str] = &[
    "id",
    "type",
    "call_id",
    "name",
    "execution",
    "environment",
    "container_id",
    "action",
    "arguments",
    "input",
    "fingerprint",
    "encrypted_content",
];

/// DeepSeek passes this through queries and URLs to find the results again.
const DEEPSEEK_TAG: &str = "ws_call_id=";

/// `None` for an item that is no hosted work. Ask [`client::is_ours`] first.
pub(super) fn shape(item: &Item) -> Option<Shape> {
    let kind = &*item.kind;
    if PAIRS.iter().any(|(call, _)| *call == kind) {
        Some(Shape::Call)
    } else if PAIRS.iter().any(|(_, result)| *result == kind) {
        Some(Shape::Result)
    } else {
        // Listing a server's tools is no call, but its failure explains why none follows.
        let is_call = kind.ends_with("_call") || kind == "mcp_list_tools" && has_failed(item);
        let is_named =
            kind.contains(':') || kind.starts_with("sandbox_") || TOOLS.iter().any(|(named, _)| *named == kind);
        (is_call || is_named).then_some(Shape::Whole)
    }
}

/// Whether `result` is the result of `call`. A hosted tool search may have a null `call_id` on either.
pub(super) fn answers(result: &Item, call: &Item) -> bool {
    let [called, answered] = [call, result].map(|item| item.text("call_id"));
    let is_unnamed = (called.is_none() || answered.is_none()) && call.text("execution").as_deref() == Some("server");
    PAIRS.contains(&(&call.kind, &result.kind)) && (called == answered || is_unnamed)
}

/// The type of the tool that an item is about.
fn tool(item: &Item) -> &str {
    let named = TOOLS.iter().find(|(kind, _)| *kind == item.kind);
    named.map_or_else(|| item.kind.trim_end_matches("_call"), |(_, tool)| tool)
}

pub(super) fn family(item: &Item) -> Family {
    Family::of(tool(item))
}

pub(super) fn is_known(item: &Item) -> bool {
    family(item) != Family::OTHER || shape(item) != Some(Shape::Whole) || !item.kind.ends_with("_call")
}

pub(super) fn call(item: &Item, key: String, tool_set: &ToolSet) -> Hosted {
    let (tool, family) = (tool(item), family(item));
    let declares = |provider_tool: &&DeclaredTool| match tool {
        _ if family == Family::MCP => {
            provider_tool.family == family && provider_tool.text("/server_label") == item.text("server_label")
        }
        "shell" => client::is_hosted_shell(provider_tool),
        _ => provider_tool.kind == tool,
    };
    let provider_tool = tool_set.provider_tools.iter().find(declares).map(|provider_tool| provider_tool.name.clone());
    Hosted { key, name: item.text("name").unwrap_or_else(|| tool.into()), family, provider_tool, input: input(item) }
}

fn input(item: &Item) -> Json {
    if let Some(arguments) = item.filled("arguments").or(item.filled("input")) {
        return openai::arguments(&arguments.to_text());
    }
    let Some(mut action) = item.get("action").filter(|action| action.is_object()).map(Node::from) else {
        let fields = item.fields().filter(|(key, _)| INPUT.contains(key));
        return Node::Object(fields.map(|(key, value)| (key.into(), value.into())).collect()).to_json();
    };
    action.remove("sources");
    if let Some(queries) = action.get("queries").and_then(Node::items) {
        queries.retain(|query| !query.to_json().to_text().starts_with(DEEPSEEK_TAG));
    }
    if let Some(url) = action.get("url")
        && let Some((page, _)) = url.to_json().to_text().split_once(&format!("#{DEEPSEEK_TAG}"))
    {
        *url = page.to_owned().into();
    }
    action.to_json()
}

pub(super) fn output(item: &Item) -> Json {
    let mut output = object! {"sources": Node::from(item.get("action")).take("sources")};
    let is_output =
        |key: &str| !ENVELOPE.contains(&key) && !INPUT.contains(&key) && (key != "status" || has_failed(item));
    item.fields().filter(|(key, _)| is_output(key)).for_each(|(key, value)| output.set(key, value));
    without_images(item, output).to_json()
}

/// The pages that one of Perplexity's searches found. Its answers point at them by number, with no annotations.
pub(super) fn found(item: &Item) -> Vec<Source> {
    let pages = if item.kind == "search_results" { item.list("results").unwrap_or_default() } else { Vec::new() };
    pages.into_iter().filter(|page: &Source| page.url.is_some()).collect()
}

/// Takes out the megabytes of base64, which belong in files and not in events.
pub(super) fn without_images<'a>(item: &Item, mut fields: Node<'a>) -> Node<'a> {
    if family(item) == Family::IMAGE {
        fields.remove("result");
    }
    if item.get("outputs").is_some_and(|outputs| outputs.get().contains(r#""url":"data:"#)) {
        fields.remove("outputs.url");
    }
    fields
}

pub(super) fn has_failed(item: &Item) -> bool {
    let status = item.text("status");
    item.filled("error").is_some() || matches!(status.as_deref(), Some("failed" | "incomplete" | "timed_out"))
}
