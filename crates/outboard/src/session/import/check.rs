//! Refuses a conversation that is malformed or too large, before anything is stored or sent.

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    error::{Error, Result},
    history::ProviderData,
    json::Json,
    message::{Attachment, Conversation, Message, Part, Role},
};

/// A message that can be imported.
pub(crate) struct Checked<'a> {
    pub(crate) message: &'a Message,
    pub(super) data: Option<ProviderData>,
    /// Those of the turn that it begins. Only a fork has any.
    pub(in crate::session) options: Option<Json>,
}

/// An error names the message and the part, both counted from 1.
pub(crate) fn check(conversation: &Conversation) -> Result<Vec<Checked<'_>>> {
    if conversation.messages.len() > Conversation::MAX_MESSAGES {
        let limit = Conversation::MAX_MESSAGES;
        return Err(Error::usage(format!("message {}: a conversation may have {limit} messages at most", limit + 1)));
    }
    let mut total = 0;
    let mut check_message = |message| {
        let (data, size) = read(message)?;
        total += size;
        if total > Conversation::MAX_BYTES {
            return Err(format!("the conversation passes the limit of {} MiB here", Conversation::MAX_BYTES >> 20));
        }
        Ok(Checked { message, data, options: None })
    };
    let messages = conversation.messages.iter().zip(1..);
    messages
        .map(|(message, number)| check_message(message).map_err(|why| Error::usage(format!("message {number}: {why}"))))
        .collect()
}

fn read(message: &Message) -> Result<(Option<ProviderData>, usize), String> {
    let mut size = 0;
    for (part, number) in message.parts.iter().zip(1..) {
        size += size_of(part);
        let is_too_large = message.role == Role::User && size > Attachment::MAX_BYTES;
        let too_large = || format!("the message passes the limit of {} MiB here", Attachment::MAX_BYTES >> 20);
        if let Some(why) = flaw(part, message.role).or_else(|| is_too_large.then(too_large)) {
            return Err(format!("part {number}: {why}"));
        }
    }
    let json = message.provider_data.as_deref().filter(|json| message.role != Role::User && !json.is_empty());
    let data = json.map(ProviderData::read).transpose();
    let data =
        data.map_err(|why| format!("its `providerData` is damaged ({why}): store it unchanged, or remove it"))?;
    Ok((data, size + json.map_or(0, str::len)))
}

fn flaw(part: &Part, role: Role) -> Option<String> {
    let belongs = match part {
        Part::Text(_) => role != Role::Tool,
        Part::File(_) => role == Role::User,
        Part::ToolResult(_) => role != Role::Assistant,
        _ => role == Role::Assistant,
    };
    match part {
        _ if !belongs => Some(format!("a `{}` part cannot be in a message of the role `{role}`", part.name())),
        Part::ToolCall(call) if call.name.trim().is_empty() => Some("the call has no `name`".into()),
        Part::ToolResult(result) if result.images.iter().any(|it| BASE64_STANDARD.decode(&it.data).is_err()) => {
            Some("an image's `data` is not base64".into())
        }
        _ => None,
    }
}

fn size_of(part: &Part) -> usize {
    match part {
        Part::Text(text) => text.text.len(),
        Part::Reasoning(reasoning) => reasoning.text.len(),
        Part::File(file) => file.data().len(),
        Part::ProducedFile(file) => file.name.len(),
        Part::ToolCall(call) => call.input.get().len(),
        Part::ToolResult(result) => {
            result.output.get().len() + result.images.iter().map(|it| it.data.len()).sum::<usize>()
        }
        Part::HostedCall(call) => call.input.get().len(),
        Part::HostedResult(result) => result.output.get().len(),
    }
}
