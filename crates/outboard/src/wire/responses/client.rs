//! The calls that we answer: which items they are, and the item that answers each.

use serde_json::Value;

use super::item::Item;
use crate::{
    json::{Json, Node, object},
    message::{Call, Image, Outcome},
    wire::{Answer, DeclaredTool, Family, ToolSet},
};

/// A one-pixel PNG. A computer call has to be answered with a screenshot, even when it failed.
const BLANK_SCREEN: &str = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";

/// Whether `item` is ours to answer. Its type does not settle that: a shell may be in the provider's container, and
/// xAI reports its own X search as a custom tool.
pub(super) fn is_ours(item: &Item, tool_set: &ToolSet) -> bool {
    match &*item.kind {
        "function_call" | "local_shell_call" | "apply_patch_call" | "computer_call" | "mcp_approval_request" => true,
        "tool_search_call" => item.text("execution").as_deref() == Some("client"),
        "custom_tool_call" => {
            let is_xais = item.text("call_id").is_some_and(|id| id.starts_with("xs_call"));
            provider_tool(item, tool_set).is_some() || !is_xais && tool_set.find(Family::X_SEARCH).is_none()
        }
        "shell_call" => {
            let is_declared_hosted = tool_set.provider_tools.iter().any(is_hosted_shell);
            let place = item.inner("environment", "type");
            place.is_none_or(|place| place == "local")
                && (provider_tool(item, tool_set).is_some() || !is_declared_hosted)
        }
        _ => false,
    }
}

pub(super) fn is_hosted_shell(provider_tool: &DeclaredTool) -> bool {
    provider_tool.kind == "openrouter:shell" || provider_tool.kind == "shell" && !is_local(provider_tool)
}

fn is_local(shell: &DeclaredTool) -> bool {
    shell.text("/environment/type").is_none_or(|place| place == "local")
}

fn provider_tool<'a>(item: &Item, tool_set: &'a ToolSet) -> Option<&'a DeclaredTool> {
    let names = |provider_tool: &DeclaredTool, pointer, key| {
        provider_tool.text(pointer).is_some_and(|name| Some(name) == item.text(key))
    };
    tool_set.provider_tools.iter().find(|provider_tool| match (&*item.kind, &*provider_tool.kind) {
        ("function_call" | "custom_tool_call", "namespace") => names(provider_tool, "/name", "namespace"),
        ("function_call", "function") | ("custom_tool_call", "custom") => names(provider_tool, "/name", "name"),
        ("mcp_approval_request", "mcp") => names(provider_tool, "/server_label", "server_label"),
        ("shell_call", "shell") => is_local(provider_tool),
        ("shell_call", _) => false,
        ("computer_call", kind) => kind.starts_with("computer"),
        (call, kind) => call.strip_suffix("_call") == kind.rsplit(':').next(),
    })
}

pub(super) fn call(item: &Item, key: String, tool_set: &ToolSet) -> Call {
    let approval = item.kind == "mcp_approval_request";
    let id = item.text(if approval { "id" } else { "call_id" });
    let name = item.call_name();
    let field = |key| item.get(key).cloned();
    let with =
        |input: Option<Json>| Call::new(key.clone(), id.as_deref(), &name, input.unwrap_or_else(Json::empty_object));
    let mut call = match (&*item.kind, item.get("arguments")) {
        ("custom_tool_call", _) => with(field("input").or_else(|| Some(Json::string("")))),
        ("apply_patch_call", _) => with(field("operation")),
        ("computer_call", _) => {
            let (action, actions, checks) = (field("action"), field("actions"), item.filled("pending_safety_checks"));
            with(Some(object! {"action": action, "actions": actions, "pending_safety_checks": checks}.to_json()))
        }
        (_, Some(arguments)) => Call::parse(key.clone(), id.as_deref(), &name, &arguments.to_text()),
        (_, None) => with(field("action")),
    };
    if item.kind != "function_call" || !tool_set.has_function(&name) {
        call.provider_tool = provider_tool(item, tool_set).map(|provider_tool| provider_tool.name.clone());
    }
    call.approval = approval;
    if item.kind != "function_call" || item.get("caller").is_some() {
        call.echo = Some(object! {"type": &item.kind, "caller": item.get("caller")}.to_json());
    }
    call
}

/// The items that answer a step's calls.
pub(super) fn answers<'a>(answers: &'a [Answer<'a>]) -> Vec<Node<'a>> {
    let mut remarks = Vec::new();
    let mut items: Vec<_> = answers.iter().map(|answer| output(answer, &mut remarks)).collect();
    if !remarks.is_empty() {
        items.push(object! {"type": "message", "role": "user", "content": remarks});
    }
    items
}

/// What the answering item has no place for is added to `remarks`, the parts of a message that follows.
fn output<'a>(answer: &'a Answer<'a>, remarks: &mut Vec<Node<'a>>) -> Node<'a> {
    let (id, outcome) = (&*answer.id, answer.outcome);
    let mut echo = Node::from(answer.native.and_then(|call| call.echo.as_ref()));
    let kind = echo.get("type").map_or("function_call".into(), |kind| kind.to_json().to_text().into_owned());
    let mut item = object! {"type": format!("{kind}_output"), "call_id": id, "caller": echo.take("caller")};
    item.merge(match &*kind {
        "mcp_approval_request" => {
            let reason = (outcome.is_error && outcome.has_text()).then_some(&outcome.text);
            return object! {"type": "mcp_approval_response", "approval_request_id": id, "approve": !outcome.is_error, "reason": reason};
        }
        "shell_call" => {
            let limit = answer.native.and_then(|call| call.input.to_value()["max_output_length"].as_u64());
            object! {"max_output_length": limit, "output": shell_output(outcome)}
        }
        "apply_patch_call" => {
            object! {"status": if outcome.is_error { "failed" } else { "completed" }, "output": &outcome.text}
        }
        "tool_search_call" => object! {"type": "tool_search_output", "execution": "client", "tools": list(outcome, "tools").unwrap_or_else(|| Node::Array(Vec::new()))},
        "computer_call" => {
            if outcome.is_error || outcome.images.is_empty() {
                let output = outcome.text.to_text();
                remarks.push(text(format!("[Output of the computer tool for {id}, not from the user: {output}]")));
            }
            let screen = outcome.images.last().map_or_else(|| BLANK_SCREEN.into(), Image::data_url);
            // Only the handler can say that a person has seen a safety warning.
            let acknowledged = list(outcome, "acknowledged_safety_checks");
            let screenshot = object! {"type": "computer_screenshot", "image_url": screen};
            object! {"output": screenshot, "acknowledged_safety_checks": acknowledged}
        }
        _ if outcome.images.is_empty() || kind == "local_shell_call" => object! {"output": &outcome.text},
        _ => {
            let images = outcome.images.iter().map(|picture| image(picture.data_url()));
            object! {"output": outcome.has_text().then(|| text(&outcome.text)).into_iter().chain(images).collect::<Node>()}
        }
    });
    item
}

/// A handler may return the API's own list, with an item for each command. Anything else is one command's output.
fn shell_output(outcome: &Outcome) -> Node<'_> {
    let is_provider_tool = |provider_tool: &Value| {
        provider_tool["stdout"].is_string()
            && provider_tool["stderr"].is_string()
            && provider_tool["outcome"].is_object()
    };
    let is_native = |list: &Node| {
        list.to_json().to_value().as_array().is_some_and(|all| !all.is_empty() && all.iter().all(is_provider_tool))
    };
    list(outcome, "output").filter(is_native).unwrap_or_else(|| {
        let (output, nothing) = (Node::from(&outcome.text), Node::from(""));
        let (stdout, stderr) = if outcome.is_error { (nothing, output) } else { (output, nothing) };
        let exit = object! {"type": "exit", "exit_code": u64::from(outcome.is_error)};
        vec![object! {"stdout": stdout, "stderr": stderr, "outcome": exit}].into()
    })
}

/// The list that a handler returned as JSON or printed, alone or under `key`.
fn list(outcome: &Outcome, key: &str) -> Option<Node<'static>> {
    let mut returned = Node::from(outcome.text.to_text().parse::<Json>().ok()?);
    let mut list = returned.take(key).unwrap_or(returned);
    list.items().is_some().then_some(list)
}

pub(super) fn text<'a>(text: impl Into<Node<'a>>) -> Node<'a> {
    object! {"type": "input_text", "text": text.into()}
}

pub(super) fn image<'a>(url: String) -> Node<'a> {
    object! {"type": "input_image", "image_url": url, "detail": "auto"}
}
