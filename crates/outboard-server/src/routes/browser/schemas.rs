//! The dialects' bodies, for the OpenAPI description. They say what is required: other fields are allowed.

#![expect(dead_code, reason = "these types only describe JSON")]

use serde::Deserialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

/// What `useChat` posts.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ChatRequest {
    /// The id of the chat, and of its session.
    #[schema(min_length = 1, max_length = 256)]
    id: String,
    /// `UIMessage`s. Only the last is read, and the tool parts of the one before it.
    #[schema(min_items = 1, example = json!([{"id": "m1", "role": "user", "parts": [{"type": "text", "text": "Hi"}]}]))]
    messages: Vec<Value>,
    #[schema(inline)]
    trigger: Option<Trigger>,
    /// The message that is edited or regenerated.
    message_id: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
enum Trigger {
    SubmitMessage,
    RegenerateMessage,
}

/// AG-UI's input. `state` and `forwardedProps` are ignored.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunAgentInput {
    /// The id of the thread, and of its session.
    #[schema(min_length = 1, max_length = 256)]
    thread_id: String,
    /// A repeat of the request with the same id adds nothing.
    #[schema(min_length = 1, max_length = 256)]
    run_id: String,
    /// Only the last user's message counts, or the results that follow it. With none, the run restores the thread.
    #[schema(value_type = Vec<Object>, example = json!([{"id": "m1", "role": "user", "content": "Hi"}]))]
    messages: Vec<Map<String, Value>>,
    /// Tools that the client runs: `{name, description, parameters}`.
    #[schema(value_type = Option<Vec<Object>>)]
    tools: Option<Vec<Map<String, Value>>>,
    /// Goes to the model with the user's message: `{description, value}`.
    #[schema(value_type = Option<Vec<Object>>)]
    context: Option<Vec<Map<String, Value>>>,
    /// Answers to interrupts: `{interruptId, status, payload: {approved, reason?}}`.
    #[schema(value_type = Option<Vec<Object>>)]
    resume: Option<Vec<Map<String, Value>>>,
}
