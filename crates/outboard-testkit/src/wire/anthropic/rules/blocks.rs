//! The shape of each message and block, by `api/messages/create`.

use serde_json::Value;

use super::has_beta;
use crate::json::{Json, is_identifier, is_one_of};
use crate::ledger::Ledger;
use crate::rejection::{Verdict, refuse, reject, require};
use crate::request::Request;
use crate::wire::anthropic::history::{self, Placed};
use crate::wire::claude;

pub(super) fn check(request: &Request, blocks: &[Placed], ledger: &Ledger) -> Verdict {
    let body = request.body();
    let messages = body.list("messages");
    for (index, message) in messages.iter().enumerate() {
        let role = message.role();
        require!(
            is_one_of(role, "user assistant system"),
            "invalid-role",
            "messages.{index}.role: Unexpected role \"{role}\"."
        );
        refuse!(
            key = message.unknown_key("role content"),
            "unknown-field",
            "messages.{index}.{key}: Extra inputs are not permitted"
        );
        require!(
            !history::content_blocks(&message["content"]).is_empty()
                || (role == "assistant" && index + 1 == messages.len()),
            "empty-content",
            "messages.{index}: all messages must have non-empty content except for the optional final assistant message"
        );
    }
    for at in blocks.iter().filter(|at| !at.block.is_string()) {
        fields(at, ledger)?;
        values(request, at)?;
    }
    history::joined(blocks).try_for_each(texts)?;

    let all = body.list("tools").iter().chain(body.list("system")).chain(blocks.iter().map(|at| at.block));
    claude::cache_marks(all.chain([body]).filter_map(|block| block.get("cache_control")))
}

fn fields(at: &Placed, ledger: &Ledger) -> Verdict {
    let (block, kind) = (at.block, at.block.kind());
    let (roles, known) = match kind {
        "text" => ("user assistant system", "text citations"),
        "image" => ("user", "source transformations"),
        "document" => ("user", "source citations context title"),
        "search_result" => ("user", "content source title citations"),
        "container_upload" => ("user", "file_id"),
        "tool_result" => ("user", "tool_use_id content is_error status toolset_name"),
        "tool_addition" | "tool_removal" => ("system", "tool"),
        "thinking" => ("assistant", "thinking signature"),
        "redacted_thinking" => ("assistant", "data"),
        "tool_use" => ("assistant", "id name input caller toolset_name"),
        "server_tool_use" => ("assistant", "id name input caller"),
        "mcp_tool_use" => ("assistant", "id name input server_name"),
        "mcp_tool_result" => ("assistant", "tool_use_id content is_error"),
        "mcp_tool_listing" => ("assistant", "mcp_server_name tools"),
        "compaction" => ("assistant", "content encrypted_content signature tool_changes"),
        "fallback" => ("assistant", "from to trigger"),
        _ if history::is_hosted_result(block) => ("assistant", "tool_use_id content caller"),
        _ if ledger.served(kind) => return Ok(()),
        _ => reject!(
            "unknown-block",
            "{at}: Input tag '{kind}' found using 'type' does not match any of the expected tags"
        ),
    };
    require!(is_one_of(at.role, roles), "invalid-role", "{at}: `{kind}` blocks can only be in `{roles}` messages");
    // The API sends `citations` on a fetch result and does not take it back.
    let output_only = |key: &str| key == "citations" && kind == "web_fetch_tool_result";
    let allowed = |key: &str| {
        is_one_of(key, "type cache_control") || is_one_of(key, known) || (ledger.served(key) && !output_only(key))
    };
    refuse!(
        key = block.keys().find(|key| !allowed(key)),
        "unknown-field",
        "{at}.{kind}.{key}: Extra inputs are not permitted"
    );
    Ok(())
}

fn values(request: &Request, at: &Placed) -> Verdict {
    let (block, kind) = (at.block, at.block.kind());
    let id = block.str("id");
    match kind {
        "tool_use" => {
            require!(
                is_identifier(id, "_-", usize::MAX),
                "foreign-id",
                "{at}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
            );
            require!(
                is_identifier(block.str("name"), "_-", 200),
                "invalid-name",
                "{at}.tool_use.name: String should match pattern '^[a-zA-Z0-9_-]{{1,200}}$'"
            );
        }
        "server_tool_use" => {
            let own = id.strip_prefix("srvtoolu_").is_some_and(|rest| is_identifier(rest, "_", usize::MAX));
            require!(
                own,
                "foreign-id",
                "{at}.server_tool_use.id: String should match pattern '^srvtoolu_[a-zA-Z0-9_]+$'"
            );
        }
        "tool_result" => {
            require!(
                !block.list("content").iter().any(|part| text(part) == Some("")),
                "empty-content",
                "{at}: text content blocks must be non-empty"
            );
            let empty = block["content"] == "" || history::content_blocks(&block["content"]).is_empty();
            require!(
                block["is_error"] != true || !empty,
                "empty-content",
                "{at}.tool_result: content cannot be empty if `is_error` is true"
            );
        }
        // `build-with-claude/vision`
        "image" if block["source"].kind() == "base64" => {
            require!(
                is_one_of(block["source"].str("media_type"), "image/jpeg image/png image/gif image/webp"),
                "invalid-value",
                "{at}.image.source.base64.media_type: Input should be 'image/jpeg', 'image/png', 'image/gif' or \
                 'image/webp'"
            );
        }
        "tool_removal" => {
            require!(
                has_beta(request, "mid-conversation-tool-changes"),
                "missing-beta",
                "{at}: Input tag '{kind}' found using 'type' does not match any of the expected tags"
            );
        }
        _ => {}
    }
    require!(
        !kind.ends_with("tool_use") || block["input"].is_object(),
        "invalid-value",
        "{at}.{kind}.input: Input should be a valid dictionary"
    );
    Ok(())
}

/// Cited answers have blank blocks between the others, so an assistant's message is judged whole.
fn texts(message: &[Placed]) -> Verdict {
    let is_blank = |at: &Placed| text(at.block).is_some_and(|text| text.trim().is_empty());
    for at in message.iter().filter(|at| is_blank(at)) {
        require!(text(at.block) != Some(""), "empty-content", "{at}: text content blocks must be non-empty");
        require!(
            at.role == "assistant" && !message.iter().all(is_blank),
            "empty-content",
            "{at}: text content blocks must contain non-whitespace text"
        );
    }
    Ok(())
}

fn text(block: &Value) -> Option<&str> {
    block.as_str().or((block.kind() == "text").then(|| block.str("text")))
}
