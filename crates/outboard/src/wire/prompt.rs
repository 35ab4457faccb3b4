//! What an encoder is given. The history in it is already legal: paired, trimmed and free of foreign state.

use std::borrow::Cow;

use super::ToolSet;
use crate::{
    json::{Json, Node},
    message::{Attachment, BlockRole, Call, Outcome},
};

pub(crate) struct Prompt<'a> {
    pub(crate) model: &'a str,
    pub(crate) system: Option<&'a str>,
    /// Starts with a user message, or with the provider's own compaction. Two messages of one side may follow each other.
    pub(crate) messages: Vec<Message<'a>>,
    pub(crate) tool_set: &'a ToolSet,
    pub(crate) stream: bool,
    /// Ask for prompt caching, where it has to be asked for.
    pub(crate) cache: bool,
    pub(crate) max_tokens: Option<u64>,
    /// For provider tools whose cap is [`Cap::Request`](super::Cap::Request).
    pub(crate) max_tool_calls: Option<u64>,
    /// The tools stay declared, but the model may call none.
    pub(crate) forbid_tools: bool,
    /// The request fields for the agent's settings.
    pub(crate) settings: Option<Json>,
    /// One of those fields makes the model call a tool.
    pub(crate) forces_call: bool,
    /// The latest container of this account.
    pub(crate) container: Option<&'a str>,
    /// The provider has given a container for these same tools, whether or not one of them is known to run code.
    pub(crate) is_sandboxed: bool,
    /// A JSON Schema that the answer must fit.
    pub(crate) schema: Option<&'a Json>,
    /// The size that the history is trimmed to, for a server that has to be told how much to read.
    pub(crate) context_window: Option<u64>,
    /// The model's own `body`.
    pub(crate) body: Option<&'a Json>,
    pub(crate) in_background: bool,
    /// Asks the provider to [compact](super::Wire::compaction) the messages, with these instructions, and not to answer.
    pub(crate) compaction: Option<&'a str>,
}

impl Prompt<'_> {
    pub(super) fn add_settings<'a>(&'a self, body: &mut Node<'a>) {
        if let Some(settings) = &self.settings {
            body.merge(settings.into());
        }
    }

    /// The user's top-level fields, in the order in which they are merged into the encoded request.
    pub(crate) fn bodies(&self) -> impl Iterator<Item = &Json> {
        self.tool_set.provider_tools.iter().filter_map(|provider_tool| provider_tool.body.as_ref()).chain(self.body)
    }
}

pub(crate) enum Message<'a> {
    User(Vec<Part<'a>>),
    /// Blocks that this account wrote, to go back in this order. Never empty.
    Native(Vec<Replayed<'a>>),
    /// Another model's response, in terms that every wire has. It has text, calls, or both.
    Foreign {
        text: Option<Cow<'a, Json>>,
        calls: Vec<ForeignCall<'a>>,
    },
    /// One answer for each client call of the message before, in their order.
    Answers(Vec<Answer<'a>>),
}

impl Message<'_> {
    /// The token, as JSON, by which Gemini continues this response. It is in a last block that starts with `opening`.
    pub(super) fn continuation(&self, opening: &str) -> Option<&str> {
        let Message::Native(blocks) = self else { return None };
        blocks.last()?.json.get().strip_prefix(opening)?.strip_suffix('}')
    }
}

pub(crate) enum Part<'a> {
    /// A JSON string that is not blank.
    Text(Cow<'a, Json>),
    Media(&'a Attachment),
    /// The provider's id for an uploaded file.
    Upload(&'a str),
}

pub(crate) struct Replayed<'a> {
    pub(crate) json: Cow<'a, Json>,
    pub(crate) role: &'a BlockRole,
}

/// A call to be written as a function call, whatever it was.
pub(crate) struct ForeignCall<'a> {
    /// Fits `[a-z0-9_]{21}`.
    pub(crate) id: String,
    /// Fits `[A-Za-z0-9_-]{1,64}`.
    pub(crate) name: Cow<'a, str>,
    /// Always an object.
    pub(crate) input: Cow<'a, Json>,
}

pub(crate) struct Answer<'a> {
    /// The id and name that the call has in this request.
    pub(crate) id: Cow<'a, str>,
    pub(crate) name: Cow<'a, str>,
    /// The call, if it went back in its own blocks.
    pub(crate) native: Option<&'a Call>,
    pub(crate) outcome: &'a Outcome,
}

impl<'a> From<&'a Replayed<'a>> for Node<'a> {
    fn from(block: &'a Replayed<'a>) -> Self {
        Node::from(&*block.json)
    }
}
