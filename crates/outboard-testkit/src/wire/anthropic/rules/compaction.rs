//! Compaction on demand, by `build-with-claude/compaction-on-demand`.

use super::has_beta;
use crate::json::{Json, is_one_of};
use crate::ledger::Ledger;
use crate::rejection::{Verdict, refuse, require};
use crate::request::Request;
use crate::seal::Seal;
use crate::wire::anthropic::history::{self, Placed};

pub(super) fn check(request: &Request, blocks: &[Placed], ledger: &Ledger) -> Verdict {
    let (body, has_beta) = (request.body(), has_beta(request, "compact-2026-09-04"));
    if request.is_compaction() {
        require!(has_beta, "missing-beta", "compaction: Extra inputs are not permitted");
        let is_plain = !["context_management", "stop_sequences"].iter().any(|key| body.has(key))
            && !body["output_config"].has("format")
            && !is_one_of(body["tool_choice"].kind(), "any tool");
        require!(is_plain, "unsupported", "compaction: cannot be combined with a field that steers the answer");
        let is_settled = history::open_calls(body).is_empty();
        require!(is_settled, "open-hosted-call", "compaction: the messages end in a tool call that has no result");
    }
    let is_signed = |(_, at): &(usize, &Placed)| at.block.kind() == "compaction" && at.block.has("signature");
    for (index, at) in blocks.iter().enumerate().filter(is_signed) {
        let signature = at.block.str("signature");
        require!(
            has_beta || ledger.trusts(signature),
            "missing-beta",
            "{at}.signature: Extra inputs are not permitted"
        );
        require!(index == 0, "misplaced-compaction", "{at}: a `compaction` block must be the conversation's first");
        let flaw = Seal::verify(request, ledger, signature, at.block.str("content")).err();
        refuse!(flaw = flaw, flaw.rule(), "{at}: Invalid `signature` in `compaction` block");
    }
    Ok(())
}
