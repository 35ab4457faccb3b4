//! The answer to a request for compaction, by <https://platform.claude.com/docs/en/build-with-claude/compaction-on-demand>.

use serde_json::{Value, json};

use super::response::usage;
use crate::json::with;
use crate::seal::Seal;
use crate::step::{Step, Stop, Turn, text_of};
use crate::usage::Usage;

/// A compaction that fails has no content, and is billed all the same.
pub(super) fn render(steps: &[Step], turn: &mut Turn) -> Value {
    let summary = text_of(steps);
    let block = json!({"type": "compaction", "content": summary, "signature": Seal::issue(turn.request, &summary)});
    let (content, stop_reason) = match turn.stop {
        Some(Stop::MaxTokens) => (json!([]), "max_tokens"),
        Some(Stop::Refusal) => (json!([]), "refusal"),
        _ if summary.is_empty() => (json!([]), "end_turn"),
        _ => (json!([block]), "compaction"),
    };
    let mut message = json!({
        "id": turn.id("msg_"), "type": "message", "role": "assistant", "model": turn.request.model(),
        "content": content, "stop_reason": stop_reason, "stop_sequence": null,
    });
    if let Some(used) = turn.usage {
        let iteration = with(&usage(used), json!({"type": "compaction"}));
        message["usage"] = with(&usage(Usage::default()), json!({"iterations": [iteration]}));
    }
    message
}
