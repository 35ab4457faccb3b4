use serde_json::{Value, json};

use crate::json::{Json, push, with};
use crate::step::{Step, Stop, Turn};
use crate::wire::CREATED_AT;

pub(super) fn render(steps: &[Step], turn: &mut Turn) -> Value {
    let mut message = json!({"role": "assistant", "content": ""});
    for step in steps {
        match step {
            Step::Text { text, .. } => message["content"] = format!("{}{text}", message.str("content")).into(),
            Step::Thinking(text) => message["thinking"] = format!("{}{text}", message.str("thinking")).into(),
            Step::Call { name, input, .. } => {
                let function = json!({"index": message.list("tool_calls").len(), "name": name, "arguments": input});
                push(&mut message["tool_calls"], json!({"id": turn.id("call_"), "function": function}));
            }
            Step::Block(fields) => message = with(&message, turn.verbatim(fields)),
            _ => {}
        }
    }
    // The reason is `stop` even after calls, and there is none for a refusal.
    let done_reason = if turn.stop == Some(Stop::MaxTokens) { "length" } else { "stop" };
    let mut response = json!({
        "model": turn.request.model(), "created_at": CREATED_AT, "message": message,
        "done": true, "done_reason": done_reason, "total_duration": 1_000_000,
    });
    if let Some(used) = turn.usage {
        response["prompt_eval_count"] = used.total_input().into();
        response["eval_count"] = used.output.into();
    }
    response
}
