//! Readings of a conversation that both rendering and the rules need.

use serde_json::{Value, json};

use crate::json::{Json, fingerprint, hash};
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

/// What a thinking signature is bound to: `system`, `tools` and every earlier block.
///
/// Thinking blocks stay out of the prefix and form a chain instead, so either end of it can be omitted but no link
/// in the middle. <https://platform.claude.com/docs/en/build-with-claude/preserved-thinking/prefix-checks>
pub(super) struct Prefix(pub(super) Binding);

impl Prefix {
    pub(super) fn before_messages(body: &Value) -> Self {
        let mut prefix = Self(Binding::default());
        content_blocks(&body["system"]).iter().for_each(|block| prefix.push("system", block));
        for tool in body.list("tools").iter().filter(|tool| tool["defer_loading"] != true) {
            prefix.0.prefix = hash((prefix.0.prefix, fingerprint(tool, "cache_control")));
        }
        prefix
    }

    pub(super) fn after_messages(body: &Value) -> Self {
        let mut prefix = Self::before_messages(body);
        for message in body.list("messages") {
            content_blocks(&message["content"]).iter().for_each(|block| prefix.push(message.role(), block));
        }
        prefix
    }

    pub(super) fn push(&mut self, role: &str, block: &Value) {
        if is_thinking(block) {
            self.0.previous = block_fingerprint(block);
        } else {
            self.0.prefix = hash((self.0.prefix, role, block_fingerprint(block)));
        }
    }
}
