//! A conversation as a value.

use std::{fmt, ops::Deref};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;

use super::{Origin, Part, Text, ToolResult};

/// The messages of a conversation, oldest first.
///
/// Give one to [`Agent::run`](crate::Agent::run), and append [what the report gives](crate::Report::messages). You may
/// add, remove and edit messages in between.
///
/// ```
/// use outboard::{Conversation, Message};
///
/// let conversation = Conversation::from(vec![Message::user("Who wrote Emma?"), Message::assistant("Jane Austen.")]);
/// let json = serde_json::to_string(&conversation)?;
/// assert_eq!(serde_json::from_str::<Conversation>(&json)?, conversation);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Conversation {
    /// The messages.
    pub messages: Vec<Message>,
}

impl Conversation {
    /// The most messages that a conversation may have.
    pub const MAX_MESSAGES: usize = 100_000;
    /// The most that its messages may hold together: 256 MiB.
    pub const MAX_BYTES: usize = 256 << 20;

    /// Adds a message at the end.
    pub fn push(&mut self, message: Message) {
        self.messages.push(message);
    }
}

impl From<Vec<Message>> for Conversation {
    fn from(messages: Vec<Message>) -> Self {
        Self { messages }
    }
}

impl FromIterator<Message> for Conversation {
    fn from_iter<I: IntoIterator<Item = Message>>(messages: I) -> Self {
        Vec::from_iter(messages).into()
    }
}

impl Extend<Message> for Conversation {
    fn extend<I: IntoIterator<Item = Message>>(&mut self, messages: I) {
        self.messages.extend(messages);
    }
}

/// Reads `{"messages": […]}` or the bare list, with `serde_json` only. An error names the message and the part.
impl<'de> Deserialize<'de> for Conversation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(expecting = "an object with `messages`")]
        struct Wrapped<'a> {
            #[serde(borrow)]
            messages: Vec<&'a RawValue>,
        }

        let json = Box::<RawValue>::deserialize(deserializer)?;
        let messages = match json.get().starts_with('[') {
            true => serde_json::from_str(json.get()),
            false => serde_json::from_str(json.get()).map(|Wrapped { messages }| messages),
        };
        let messages = messages.map_err(|error| de::Error::custom(reason(&error)))?;
        if messages.len() > Self::MAX_MESSAGES {
            return Err(de::Error::custom(format_args!("there are more than {} messages", Self::MAX_MESSAGES)));
        }
        numbered("message", &messages).map(Self::from).map_err(de::Error::custom)
    }
}

/// What one side said.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Message {
    /// Who said it.
    pub role: Role,
    /// What it holds, in order.
    pub parts: Vec<Part>,
    /// The model that wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// Why the model stopped writing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finish_reason: Option<FinishReason>,
    /// The provider's own blocks, signatures and container, and what had to be repaired to get the answer.
    ///
    /// Store it as it is. If you edit `parts`, the blocks are no longer used, and the message goes as you edited it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider_data: Option<String>,
}

impl Message {
    /// A message of these parts.
    pub fn new(role: Role, parts: impl IntoIterator<Item = Part>) -> Self {
        Self { role, parts: Vec::from_iter(parts), origin: None, finish_reason: None, provider_data: None }
    }

    /// A user's text.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, [Part::Text(Text::new(text))])
    }

    /// A model's text.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::new(Role::Assistant, [Part::Text(Text::new(text))])
    }

    /// The answer to a call.
    pub fn tool_result(result: ToolResult) -> Self {
        Self::new(Role::Tool, [Part::ToolResult(result)])
    }

    /// Its text parts, joined.
    pub fn text(&self) -> String {
        self.parts
            .iter()
            .filter_map(|part| if let Part::Text(text) = part { Some(&*text.text) } else { None })
            .collect()
    }
}

/// With `serde_json` only. `"content": "…"` may stand for one text part.
impl<'de> Deserialize<'de> for Message {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase", expecting = "an object with `role` and `parts`")]
        struct Fields {
            role: Role,
            parts: Option<Vec<Box<RawValue>>>,
            content: Option<String>,
            origin: Option<Origin>,
            finish_reason: Option<FinishReason>,
            provider_data: Option<String>,
            #[serde(rename = "tool_calls", alias = "tool_call_id")]
            in_chat_format: Option<de::IgnoredAny>,
        }

        let Fields { role, parts, content, origin, finish_reason, provider_data, in_chat_format } =
            Fields::deserialize(deserializer)?;
        let parts = match (parts, content) {
            _ if in_chat_format.is_some() => Err("write calls and results as `toolCall` and `toolResult` parts".into()),
            (Some(parts), None) => numbered("part", &parts),
            (None, Some(text)) => Ok(vec![Part::Text(Text::new(text))]),
            _ => Err("it needs either `parts` or `content`".into()),
        };
        Ok(Self { role, parts: parts.map_err(de::Error::custom)?, origin, finish_reason, provider_data })
    }
}

/// Who a message is from. Instructions are no message: they are the agent's system prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The person.
    User,
    /// The model.
    Assistant,
    /// The tools that the model called.
    Tool,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Tool => "tool",
        })
    }
}

/// Why a response ended, in the same words for every provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FinishReason {
    /// The model finished its answer.
    Stop,
    /// The model waits for the results of its calls.
    ToolCalls,
    /// The provider paused it, and goes on when it is asked again.
    Pause,
    /// It was cut short, such as at the output cap.
    Length,
    /// The provider stopped it on grounds of policy or safety.
    ContentFilter,
    /// A cancel or the budget stopped it.
    Cancelled,
}

/// Reads each item, and names the one that is wrong by its number from 1.
fn numbered<T: de::DeserializeOwned>(what: &str, items: &[impl Deref<Target = RawValue>]) -> Result<Vec<T>, String> {
    let items = items.iter().map(|item| serde_json::from_str(item.get())).zip(1..);
    items.map(|(item, number)| item.map_err(|error| format!("{what} {number}: {}", reason(&error)))).collect()
}

/// An error's line and column count from the start of one item, so they would mislead.
fn reason(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.strip_suffix(&format!(" at line {} column {}", error.line(), error.column())).unwrap_or(&message).into()
}
