//! The shape of each input item, on OpenAI's own models.

use serde_json::Value;

use super::{function_name, id_length, unknown_parameter};
use crate::json::{Json, is_one_of};
use crate::ledger::Ledger;
use crate::rejection::{Verdict, refuse, require};

pub(super) fn check(body: &Value, ledger: &Ledger) -> Verdict {
    for (index, item) in body.list("input").iter().enumerate() {
        let at = format!("input[{index}]");
        id_length(&format!("{at}.id"), item.str("id"), 64)?;
        id_length(&format!("{at}.call_id"), item.str("call_id"), 64)?;
        fields(&at, item, ledger)?;
        match item.kind() {
            "" | "message" => message(&at, item)?,
            "function_call" => {
                function_name(&format!("{at}.name"), item.str("name"))?;
                require!(
                    item["arguments"].is_string(),
                    "invalid-value",
                    "Invalid type for '{at}.arguments': expected a string."
                );
            }
            _ => {}
        }
    }
    Ok(())
}

/// The union of items has dozens of members and grows, so one that is not listed here passes.
fn fields(at: &str, item: &Value, ledger: &Ledger) -> Verdict {
    let (prefix, required, optional) = match item.kind() {
        "" | "message" => ("msg", "role content", "status phase"),
        "reasoning" => ("rs", "summary", "content encrypted_content"),
        "function_call" => ("fc", "call_id name arguments", "status caller namespace async"),
        "function_call_output" => ("fc", "call_id output", "status caller name namespace"),
        "custom_tool_call" => ("ctc", "call_id name input", "status caller namespace"),
        "web_search_call" => ("ws", "id", "status action results"),
        "code_interpreter_call" => ("ci", "id container_id", "status code outputs"),
        "mcp_approval_request" => ("mcpr", "id server_label name arguments", ""),
        "mcp_approval_response" => ("", "approval_request_id approve", "reason"),
        "mcp_call" => ("mcp", "id server_label name arguments", "status approval_request_id output error"),
        _ => return Ok(()),
    };
    // The API sends `status` on reasoning and does not take it back.
    let output_only = |key: &str| key == "status" && item.kind() == "reasoning";
    let known = |key: &str| ["type id", required, optional].iter().any(|keys| is_one_of(key, keys));
    if let Some(key) = item.keys().find(|key| !known(key) && (output_only(key) || !ledger.served(key))) {
        return Err(unknown_parameter(&format!("{at}.{key}")));
    }
    let missing = required.split(' ').find(|key| !item.has(key));
    refuse!(key = missing, "missing-field", "Missing required parameter: '{at}.{key}'.");
    let foreign = item["id"].as_str().filter(|id| !id.starts_with(prefix) && !ledger.served(id));
    refuse!(id = foreign, "foreign-id", "Invalid '{at}.id': '{id}'. Expected an ID that begins with '{prefix}'.");
    Ok(())
}

fn message(at: &str, item: &Value) -> Verdict {
    let role = item.role();
    require!(
        is_one_of(role, "user assistant system developer"),
        "invalid-role",
        "Invalid value for '{at}.role': '{role}'."
    );
    let kinds =
        if role == "assistant" { "output_text refusal" } else { "input_text input_image input_file input_audio" };
    for (index, part) in item.list("content").iter().enumerate() {
        let (at, kind) = (format!("{at}.content[{index}]"), part.kind());
        require!(
            is_one_of(kind, kinds),
            "unknown-block",
            "Invalid value for '{at}': '{kind}'. Supported values are: {kinds}."
        );
        require!(
            !part["image_url"].is_object(),
            "invalid-value",
            "Invalid type for '{at}.image_url': expected an image URL, but got an object instead."
        );
        require!(
            !part.has("file_data") || part.has("filename"),
            "missing-field",
            "Missing required parameter: '{at}.filename'."
        );
    }
    Ok(())
}
