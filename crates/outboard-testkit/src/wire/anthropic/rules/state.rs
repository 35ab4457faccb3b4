//! What only the provider can vouch for: signatures, encrypted content, containers and files.

use super::has_beta;
use super::tools::runs_code;
use crate::json::{Json, hash};
use crate::ledger::{Container, Ledger};
use crate::protocol::Wire;
use crate::rejection::{Rejection, Verdict, refuse, reject, require};
use crate::request::Request;
use crate::seal::{Flaw, Seal};
use crate::wire::anthropic::container_id;
use crate::wire::anthropic::history::{self, Placed};
use crate::wire::claude;

const MODIFIED: &str = "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified. \
    These blocks must remain as they were in the original response.";

pub(super) fn check(request: &Request, blocks: &[Placed], ledger: &Ledger) -> Verdict {
    let latest = history::joined(blocks).rfind(|message| message[0].role == "assistant").unwrap_or_default();
    order(latest, ledger)?;
    signatures(request, blocks, ledger)?;
    searches(request, blocks, ledger)?;
    container(request, ledger)?;

    // `build-with-claude/files`
    let mut files =
        blocks.iter().filter_map(|at| at.block["file_id"].as_str().or(at.block["source"]["file_id"].as_str()));
    match files.find(|id| !ledger.has_file(Wire::Anthropic, id)) {
        Some(id) => Err(Rejection::new("unknown-file", format!("File not found: {id}")).with_status(404)),
        None => Ok(()),
    }
}

/// `api/errors`: thinking in the latest assistant message still follows the blocks that it followed, and no others
/// of its response.
fn order(message: &[Placed], ledger: &Ledger) -> Verdict {
    let message: Vec<&Placed> = message.iter().filter(|at| !history::is_blank(at.block)).collect();
    let sent: Vec<u64> = message.iter().map(|at| history::block_fingerprint(at.block)).collect();
    for (index, at) in message.iter().enumerate() {
        let Some(served) = ledger.orders.get(&sent[index]) else { continue };
        let (before, after) = served.split_at(served.iter().position(|block| *block == sent[index]).unwrap_or(0));
        let overtaken = sent[..index].iter().any(|block| {
            let count = |blocks: &[u64]| blocks.iter().filter(|other| *other == block).count();
            count(&sent[index..]) < count(after)
        });
        require!(sent[..index].ends_with(before) && !overtaken, "reordered-state", "{at}: {MODIFIED}");
    }
    Ok(())
}

/// `build-with-claude/preserved-thinking/prefix-checks`
fn signatures(request: &Request, blocks: &[Placed], ledger: &Ledger) -> Verdict {
    let body = request.body();
    let drops = body["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block"
        && has_beta(request, "thinking-binding-controls");
    let bound = claude::binds_thinking(request.model()) && !drops;
    let mut binding = history::opening_binding(body);
    for at in blocks {
        let block = at.block;
        if history::is_thinking(block) {
            let key = if block.kind() == "thinking" { "signature" } else { "data" };
            match Seal::verify(request, ledger, block.str(key), block.str("thinking")) {
                Ok(Some(seal)) => {
                    require!(
                        !bound || binding.admits(seal.binding),
                        "changed-prefix",
                        "{at}: {}",
                        claude::BOUND_ELSEWHERE
                    );
                }
                // Another organization's thinking is dropped without an error.
                Ok(None) | Err(Flaw::OtherAccount) => {}
                Err(flaw) => reject!(flaw.rule(), "{at}: Invalid `{key}` in `{}` block", block.kind()),
            }
        }
        history::bind(&mut binding, at.role, block);
    }
    Ok(())
}

/// `agents-and-tools/tool-use/web-search-tool`
fn searches(request: &Request, blocks: &[Placed], ledger: &Ledger) -> Verdict {
    let mut found = Vec::new();
    for at in blocks {
        for result in at.block.list("content").iter().filter(|result| result.kind() == "web_search_result") {
            let flaw = Seal::verify(request, ledger, result.str("encrypted_content"), result.str("url")).err();
            refuse!(flaw = flaw, flaw.rule(), "{at}: Invalid `encrypted_content` in `search_result` block");
            found.push(hash(result.str("url")));
        }
        for citation in at.block.list("citations").iter().filter(|cited| cited.kind() == "web_search_result_location") {
            match Seal::verify(request, ledger, citation.str("encrypted_index"), citation.str("url")) {
                Ok(seal) => {
                    let result = seal.map_or(0, |seal| seal.binding.prefix);
                    require!(
                        result == 0 || found.contains(&result),
                        "orphan-citation",
                        "{at}: Could not find search result for citation index."
                    );
                }
                Err(flaw) => reject!(flaw.rule(), "{at}: Invalid `encrypted_index` in `text` block"),
            }
        }
    }
    Ok(())
}

/// `agents-and-tools/tool-use/code-execution-tool`
fn container(request: &Request, ledger: &Ledger) -> Verdict {
    let Some(id) = container_id(request.body()) else { return Ok(()) };
    require!(
        runs_code(request.body()),
        "undeclared-tool",
        "container: Container identifier can only be provided when using the code execution tool"
    );
    match ledger.container(id, request.account()) {
        Container::Live => Ok(()),
        _ => Err(Rejection::new("dead-container", format!("Container not found: {id}")).with_status(404)),
    }
}
