//! Passes JSON through the SDK unchanged, on either transport.
//!
//! The SDK reads each message into `serde_json::Value`, which rounds long numbers, and gives up on a whole message for
//! half a surrogate pair or one odd tool. So arguments, results and tools pass through it as strings of JSON text.

use rmcp::model::{CallToolRequestParams, CallToolResult, JsonObject, Tool};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    json::{Json, Node, object},
    tool::MAX_OUTPUT_BYTES,
    variables::Secrets,
};

/// The most that one message may hold. Written as a string, JSON text is up to twice as long.
pub(super) const MAX_MESSAGE_BYTES: usize = 2 * MAX_OUTPUT_BYTES + (1 << 20);

/// The key under which JSON text passes through the SDK. It is never sent to a server.
const EXACT: &str = "outboard/exact";

/// JSON-RPC's code for an internal error.
const INTERNAL_ERROR: &str = "-32603";

/// A call whose arguments [`outgoing`] writes as they are in `input`.
pub(super) fn call(name: &str, input: &Json) -> CallToolRequestParams {
    // The SDK copies some arguments into HTTP headers, so it gets them as values too.
    let mut arguments: JsonObject = input.decode().unwrap_or_default();
    arguments.insert(EXACT.into(), input.get().into());
    let mut request = CallToolRequestParams::new(name.to_owned());
    request.arguments = Some(arguments);
    request
}

/// A result as the server wrote it.
pub(super) fn result(result: &CallToolResult) -> Json {
    exact(result.structured_content.as_ref())
}

/// A tool as the server listed it.
pub(super) fn tool(tool: &Tool) -> Json {
    exact(tool.meta.as_ref().and_then(|meta| meta.get(EXACT)))
}

fn exact(text: Option<&Value>) -> Json {
    text.and_then(|text| text.as_str()?.parse().ok()).unwrap_or_else(Json::empty_object)
}

/// What to send for a message that the SDK wrote.
pub(super) fn outgoing(message: &str) -> String {
    let mut node = Node::Raw(message.into());
    let Some(arguments) = node.get("params").and_then(|params| params.get("arguments")) else { return message.into() };
    if let Some(exact) = arguments.take(EXACT) {
        *arguments = Node::Raw(exact.to_json().to_text().into_owned().into());
    }
    node.to_json().to_string()
}

/// What the SDK is to read for a server's message, cleared of `secrets`. `None` if it is no JSON object.
pub(super) fn incoming(message: &str, secrets: &Secrets) -> Option<String> {
    let message = message.trim_start_matches('\u{feff}').parse().ok().filter(Json::is_object)?;
    let mut node = Node::from(&message);
    node.set("jsonrpc", "2.0");
    hide(node.get("params"), secrets);
    if let Some(error) = node.take("error").map(|error| error.to_json()).filter(|error| !error.is_null()) {
        node.take("result");
        node.set("error", well_formed(secrets.hide_in(&error)));
    } else if let Some(result) = node.get("result") {
        wrap(result, secrets);
    }
    Some(node.to_json().to_string())
}

/// The SDK would pass over an error that lacks a code or a message, and its request would wait for ever.
fn well_formed(error: Json) -> Node<'static> {
    #[derive(Deserialize)]
    struct Required {
        #[serde(rename = "code")]
        _code: i32,
        #[serde(rename = "message")]
        _message: String,
    }

    if error.is_object() && error.decode::<Required>().is_ok() {
        return error.into();
    }
    object! {"code": Node::Raw(INTERNAL_ERROR.into()), "message": error.to_text().into_owned()}
}

fn wrap(result: &mut Node<'_>, secrets: &Secrets) {
    let is_complete = result.get("resultType").is_none_or(|kind| kind.to_json().to_text() == "complete");
    if is_complete && ["content", "structuredContent", "isError"].iter().any(|key| result.get(key).is_some()) {
        let exact = secrets.hide_in(&result.to_json()).to_string();
        *result = object! {"content": Vec::<Node<'_>>::new(), "structuredContent": exact};
    } else if let Some(tools) = result.get("tools").and_then(Node::items) {
        *tools = tools.drain(..).filter_map(|tool| wrap_tool(tool, secrets)).collect();
    } else {
        hide(result.get("instructions"), secrets);
    }
}

/// `None` for a tool with no name, which nobody could call.
fn wrap_tool(mut tool: Node<'_>, secrets: &Secrets) -> Option<Node<'static>> {
    let name = tool.get("name").map(|name| name.to_json()).filter(Json::is_string)?;
    hide(tool.get("title"), secrets);
    hide(tool.get("description"), secrets);
    // The SDK finds in the schema which arguments go into HTTP headers.
    let schema = tool.get("inputSchema").and_then(|schema| schema.to_json().decode::<JsonObject>().ok());
    let meta = Node::Object(vec![(EXACT.into(), tool.to_json().to_string().into())]);
    Some(object! {"name": name, "inputSchema": Json::from(Value::Object(schema.unwrap_or_default())), "_meta": meta})
}

fn hide(node: Option<&mut Node<'_>>, secrets: &Secrets) {
    if let Some(node) = node {
        *node = secrets.hide_in(&node.to_json()).into();
    }
}
