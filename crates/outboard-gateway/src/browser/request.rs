//! What a browser may ask for, in either dialect.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use outboard::event::{self, CallPending, Needs};
use outboard::{Attachment, Json};
use serde::{Deserialize, Serialize};

use super::field::{Field, Invalid};

const MAX_FILES: usize = 32;
const MAX_NAME_BYTES: usize = 255;
/// The library's limit on a tool's output.
const MAX_RESULT_BYTES: usize = 16 << 20;
const CONTEXT_START: &str = "\n\n<context>\n";
const CONTEXT_END: &str = "\n</context>";

/// All that is taken from a browser's request.
#[derive(Debug)]
#[non_exhaustive]
pub struct Request {
    /// The session's id.
    pub session: String,
    /// The last message, if it is the user's.
    pub message: Option<UserMessage>,
    /// What is meant if the session has that message already.
    pub intent: Intent,
    /// The client's own name for this request, by which a repeat is known.
    pub key: Option<String>,
    /// The turn whose answer the request ends with, if it says so.
    pub turn: Option<u64>,
    /// What the client says of the latest calls. Only an answer that [fits](CallAnswer::fits) a pending call may count.
    pub answers: Vec<CallAnswer>,
    /// Turn options that declare the client's own tools, and nothing else.
    pub options: Option<Json>,
}

/// Why a client sends a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// It is new. If the session has it, the request is a repeat.
    Send,
    /// It takes the place of the message with its id, and of all that followed.
    Edit,
    /// It is to be answered again.
    Regenerate {
        /// The turn whose answer is not wanted, if the client names it.
        turn: Option<u64>,
    },
    /// Any of the others: the dialect does not say.
    Run,
}

/// A message from the user.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UserMessage {
    /// The client's id for it.
    pub id: String,
    /// Its text, as the model gets it.
    pub text: String,
    /// What is attached.
    pub files: Vec<Attachment>,
}

impl UserMessage {
    /// A message that is stored.
    pub fn new(id: String, text: String, files: Vec<Attachment>) -> UserMessage {
        UserMessage { id, text, files }
    }

    /// Joins the parts that were read from `content`.
    pub(crate) fn of_parts(
        id: String,
        texts: &[String],
        files: Vec<Attachment>,
        content: &Field<'_>,
    ) -> Result<UserMessage, Invalid> {
        let text = texts.join("\n\n");
        if text.trim().is_empty() && files.is_empty() {
            return Err(content.invalid("has no text and no file"));
        }
        if files.len() > MAX_FILES {
            return Err(content.too_large(format!("has more than {MAX_FILES} files")));
        }
        Ok(UserMessage { id, text, files })
    }

    /// Adds what the page says of itself. It goes with the user's words, since a browser may not write the system prompt.
    pub(crate) fn add_context(&mut self, context: &Json) {
        self.text.extend([CONTEXT_START, context.get(), CONTEXT_END]);
    }

    /// The text without the page's context.
    pub(crate) fn typed_text(&self) -> &str {
        without_context(&self.text)
    }

    /// Whether the user wrote and attached the same in `stored`.
    pub fn is_same_as(&self, stored: &event::UserMessage) -> bool {
        let own = self.files.iter().map(|file| (file.name(), Some(file.data().len() as u64)));
        self.typed_text() == without_context(&stored.text) && own.eq(stored.files.iter().map(|it| (&*it.name, it.size)))
    }
}

fn without_context(text: &str) -> &str {
    text.strip_suffix(CONTEXT_END).and_then(|text| text.rsplit_once(CONTEXT_START)).map_or(text, |(typed, _)| typed)
}

/// A client's answer to a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum CallAnswer {
    /// Whether the call may run.
    Decision {
        /// The call's id.
        call: String,
        /// False denies it.
        approve: bool,
        /// Why.
        reason: Option<String>,
    },
    /// What a tool that the client runs gave.
    Result {
        /// The call's id.
        call: String,
        /// Its result, or its error.
        output: Json,
        /// Whether it failed.
        is_error: bool,
    },
}

impl CallAnswer {
    /// `output` was read from `field`.
    pub(crate) fn result(call: String, output: Json, is_error: bool, field: &Field<'_>) -> Result<CallAnswer, Invalid> {
        if output.get().len() > MAX_RESULT_BYTES {
            return Err(field.too_large(format!("is larger than the limit of {} MiB", MAX_RESULT_BYTES >> 20)));
        }
        Ok(CallAnswer::Result { call, output, is_error })
    }

    /// Whether it is what `pending` waits for. A result never fits a call that the server runs.
    pub fn fits(&self, pending: &CallPending) -> bool {
        match self {
            CallAnswer::Decision { call, .. } => *call == pending.call_id && pending.needs == Needs::Decision,
            CallAnswer::Result { call, .. } => *call == pending.call_id && pending.needs == Needs::Result,
        }
    }
}

/// A file's content as a `data:` URL.
pub fn data_url(media_type: &str, data: &[u8]) -> String {
    format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(data))
}

/// The file in a `data:` URL. Any other URL is refused, as fetching it would give a browser the server's network.
pub(crate) fn attachment_of_url(
    url: &Field<'_>,
    name: Option<Field<'_>>,
    media_type: Option<String>,
) -> Result<Attachment, Invalid> {
    let text = url.string()?;
    let content = text.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let (stated, base64) = content.ok_or_else(|| url.invalid("must be a base64 `data:` URL: no URL is fetched"))?;
    attachment(base64, url, name, media_type.filter(|given| !given.is_empty()).unwrap_or_else(|| stated.to_owned()))
}

/// `base64` was read from `field`.
pub(crate) fn attachment(
    base64: &str,
    field: &Field<'_>,
    name: Option<Field<'_>>,
    media_type: String,
) -> Result<Attachment, Invalid> {
    let data = BASE64_STANDARD.decode(base64).map_err(|why| field.invalid(format!("is not valid base64: {why}")))?;
    let name = match name {
        Some(field) => Some(field.string()?)
            .filter(|name| name.len() <= MAX_NAME_BYTES)
            .ok_or_else(|| field.invalid(format!("is longer than {MAX_NAME_BYTES} bytes")))?,
        None => String::new(),
    };
    let file = Attachment::new(if name.is_empty() { "file" } else { &name }, data);
    // Browsers give one of these for a file whose type they do not know, and then its name says more.
    let is_unknown = matches!(&*media_type, "" | "application/octet-stream");
    Ok(if is_unknown { file } else { file.with_media_type(media_type) })
}
