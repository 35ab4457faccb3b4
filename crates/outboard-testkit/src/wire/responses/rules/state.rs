//! What only the provider can vouch for: stored items, encrypted content, containers and files.

use serde_json::Value;

use crate::json::Json;
use crate::ledger::{Container, Ledger};
use crate::protocol::Wire;
use crate::rejection::{Rejection, Verdict, require};
use crate::request::Request;
use crate::seal::Seal;
use crate::wire::responses::{compaction, is_third_party};

pub(super) fn check(request: &Request, ledger: &Ledger) -> Verdict {
    let body = request.body();
    stored(request, ledger)?;
    for item in body.list("input") {
        encrypted(request, item, ledger)?;
    }
    for holder in body.list("tools").iter().chain(body.list("input")) {
        let ids = [&holder["container"], &holder["container_id"], &holder["environment"]["container_id"]];
        ids.into_iter().filter_map(Value::as_str).try_for_each(|id| container(request, id, ledger))?;
    }

    let mounted = body.list("tools").iter().flat_map(|tool| tool["container"].list("file_ids"));
    let attached = body.list("input").iter().flat_map(|item| item.list("content")).map(|part| &part["file_id"]);
    match mounted.chain(attached).filter_map(Value::as_str).find(|id| !ledger.has_file(Wire::Responses, id)) {
        Some(id) => Err(Rejection::new("unknown-file", format!("Files [{id}] were not found")).with_status(404)),
        None => Ok(()),
    }
}

/// <https://developers.openai.com/api/docs/guides/conversation-state>
fn stored(request: &Request, ledger: &Ledger) -> Verdict {
    let body = request.body();
    // <https://openrouter.ai/docs/api_reference/responses/overview>
    let stateful = body["store"] == true || body.has("previous_response_id");
    let openrouter = request.is_gateway() && request.path().starts_with("/api/v1/");
    require!(!(stateful && openrouter), "unsupported", "`store` and `previous_response_id` are not supported.");

    if let Some(id) =
        body["previous_response_id"].as_str().filter(|id| !ledger.stored.contains(*id) && !ledger.trusts(id))
    {
        let message = format!("Previous response with id '{id}' not found.");
        return Err(Rejection::new("unknown-state", message).with_code("previous_response_not_found"));
    }
    // Other vendors' reasoning is plain text, which stands by itself.
    let is_reference = |item: &&Value| match item.kind() {
        "reasoning" => item.has("id") && !item.has("encrypted_content") && !is_third_party(request.model()),
        kind => kind == "item_reference",
    };
    let is_stored = |id: &str| ledger.stored.contains(id) || (body["store"] != false && ledger.trusts(id));
    match body.list("input").iter().filter(is_reference).map(|item| item.str("id")).find(|id| !is_stored(id)) {
        Some(id) => {
            let message = format!(
                "Item with id '{id}' not found. Items are not persisted when `store` is set to false. Try again with \
                 `store` set to true, or remove this item from your input."
            );
            Err(Rejection::new("unstored-item", message).with_status(404))
        }
        None => Ok(()),
    }
}

/// <https://developers.openai.com/api/docs/guides/reasoning>
fn encrypted(request: &Request, item: &Value, ledger: &Ledger) -> Verdict {
    let (value, content) = match item.kind() {
        "reasoning" if item.has("encrypted_content") => (item.str("encrypted_content"), item.str("id")),
        "compaction" => compaction::sealed(item),
        "program" => (item.str("fingerprint"), item.str("code")),
        _ => return Ok(()),
    };
    Seal::verify(request, ledger, value, content).map(drop).map_err(|flaw| {
        let message = format!("The encrypted content for item {} could not be verified.", item.str("id"));
        Rejection::new(flaw.rule(), message).with_code("invalid_encrypted_content")
    })
}

/// <https://developers.openai.com/api/docs/guides/tools-code-interpreter>
fn container(request: &Request, id: &str, ledger: &Ledger) -> Verdict {
    match ledger.container(id, request.account()) {
        Container::Live => Ok(()),
        Container::Expired => Err(Rejection::new("dead-container", "Container is expired.")),
        Container::OtherAccount | Container::Unknown => {
            Err(Rejection::new("dead-container", format!("Container with id '{id}' not found.")).with_status(404))
        }
    }
}
