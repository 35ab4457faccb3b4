//! Readings of a conversation that both rendering and the rules need.

use std::fmt;

use serde_json::{Value, json};

use crate::json::{Json, fingerprint};
use crate::seal::Binding;

pub(super) fn blocks(body: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    body.list("messages").iter().flat_map(|message| message.list("content"))
}

pub(super) fn is_thinking(block: &Value) -> bool {
    matches!(block.kind(), "thinking" | "redacted_thinking")
}

pub(super) fn is_hosted_call(block: &Value) -> bool {
    matches!(block.kind(), "server_tool_use" | "mcp_tool_use")
}

pub(super) fn is_hosted_result(block: &Value) -> bool {
    block.kind().ends_with("_tool_result")
}

/// Hosted calls with no result anywhere in the conversation.
pub(super) fn open_calls(body: &Value) -> Vec<&Value> {
    let mut open = Vec::new();
    for block in blocks(body) {
        if is_hosted_call(block) {
            open.push(block);
        } else if is_hosted_result(block) {
            open.retain(|call| call["id"] != block["tool_use_id"]);
        }
    }
    open
}

/// Whether a system message has withdrawn the tool and none has brought it back.
pub(super) fn is_removed(body: &Value, name: &str) -> bool {
    let mut changes = blocks(body).filter(|block| matches!(block.kind(), "tool_removal" | "tool_addition"));
    changes.rfind(|change| change["tool"].str("name") == name).is_some_and(|change| change.kind() == "tool_removal")
}

/// The type of the block that answers a hosted call.
pub(super) fn result_type(call: &Value) -> String {
    match call.str("name") {
        _ if call.kind() == "mcp_tool_use" => "mcp_tool_result".into(),
        name if name.starts_with("tool_search") => "tool_search_tool_result".into(),
        name => format!("{name}_tool_result"),
    }
}

/// Identifies a block, apart from what a client may add or leave off.
pub(super) fn block_fingerprint(block: &Value) -> u64 {
    match block {
        Value::String(text) => block_fingerprint(&json!({"type": "text", "text": text})),
        _ => fingerprint(block, "cache_control citations caller"),
    }
}

/// The blocks of a content, where a bare string counts as one.
pub(super) fn content_blocks(content: &Value) -> &[Value] {
    match content {
        Value::Array(blocks) => blocks,
        Value::Null => &[],
        text => std::slice::from_ref(text),
    }
}

/// What a thinking signature is bound to before any message: `system` and `tools`.
pub(super) fn opening_binding(body: &Value) -> Binding {
    let mut binding = Binding::default();
    content_blocks(&body["system"]).iter().for_each(|block| bind(&mut binding, "system", block));
    for tool in body.list("tools").iter().filter(|tool| tool["defer_loading"] != true) {
        binding.push("tools", fingerprint(tool, "cache_control"), false);
    }
    binding
}

pub(super) fn bind(binding: &mut Binding, role: &str, block: &Value) {
    if !is_blank(block) {
        binding.push(role, block_fingerprint(block), is_thinking(block));
    }
}

/// The API writes blank text that it does not take back, so no signature can depend on it.
pub(super) fn is_blank(block: &Value) -> bool {
    block.kind() == "text" && block.str("text").trim().is_empty()
}

/// A block and where it stands. It displays as the path that error messages start with.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub(super) role: &'a str,
    pub(super) block: &'a Value,
    message: usize,
    index: usize,
}

impl fmt::Display for Placed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "messages.{}.content.{}", self.message, self.index)
    }
}

pub(super) fn placed(body: &Value) -> Vec<Placed<'_>> {
    let mut all = Vec::new();
    for (message, value) in body.list("messages").iter().enumerate() {
        let blocks = content_blocks(&value["content"]).iter().enumerate();
        all.extend(blocks.map(|(index, block)| Placed { role: value.role(), block, message, index }));
    }
    all
}

/// The messages as the server sees them, with neighbours of one role joined. None is empty.
pub(super) fn joined<'a, 'b>(blocks: &'a [Placed<'b>]) -> impl DoubleEndedIterator<Item = &'a [Placed<'b>]> {
    blocks.chunk_by(|a, b| a.role == b.role)
}
