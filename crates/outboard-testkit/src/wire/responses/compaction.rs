//! `POST /responses/compact`, by <https://developers.openai.com/api/docs/guides/compaction>.

use serde_json::{Value, json};

use super::response::usage;
use crate::json::{Json, with};
use crate::seal::Seal;
use crate::step::{Step, Turn, text_of};
use crate::wire::CREATED;

pub(super) const FIELDS: &str = "input instructions model previous_response_id prompt_cache_key service_tier";

/// The user's messages, and one item for all the rest. It holds the summary after its seal, so that tests can read it.
pub(super) fn render(steps: &[Step], turn: &mut Turn) -> Value {
    let messages = turn.request.body().list("input").iter().filter(|item| item.role() == "user");
    let mut output: Vec<_> = messages
        .map(|item| with(item, json!({"id": turn.id("msg_"), "type": "message", "status": "completed"})))
        .collect();
    let summary = text_of(steps);
    let sealed = format!("{} {summary}", Seal::issue(turn.request, &*summary));
    output.push(json!({"type": "compaction", "id": turn.id("cmp_"), "encrypted_content": sealed}));
    json!({
        "id": turn.id("resp_"), "object": "response.compaction", "created_at": CREATED, "output": output,
        "usage": turn.usage.map(usage),
    })
}

/// The seal of a compaction item, and what it seals.
pub(super) fn sealed(item: &Value) -> (&str, &str) {
    let content = item.str("encrypted_content");
    content.split_once(' ').unwrap_or((content, ""))
}
