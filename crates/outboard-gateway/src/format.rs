//! Conversations in the vendors' own formats.

use outboard::{Conversation, Error, ErrorKind, Json, Message, Part, Result, Role, proxy::Native};

use crate::{
    chat::CHAT,
    dialect::Dialect,
    json::{Field, Node, short_strings},
    messages::MESSAGES,
    request::Request,
    responses::RESPONSES,
};

/// A vendor's form of a history: an object that has it as that API's request does.
///
/// ```
/// use outboard_gateway::Format;
///
/// let imported = Format::Chat.read(r#"{"messages": [{"role": "user", "content": "Hello"}]}"#)?;
/// let exported = Format::Messages.write(&imported.conversation);
/// assert_eq!(exported.get(), r#"{"messages":[{"role":"user","content":[{"type":"text","text":"Hello"}]}]}"#);
/// # Ok::<(), outboard::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Anthropic's Messages API: `{"messages": […]}`.
    Messages,
    /// OpenAI's Responses API: `{"input": […]}`.
    Responses,
    /// Chat Completions: `{"messages": […]}`.
    Chat,
}

/// What a vendor's history holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Imported {
    /// Its messages. Hosted work keeps its content, and reasoning is left out.
    pub conversation: Conversation,
    /// Its system prompt, which is no part of a conversation.
    pub system: Option<String>,
}

impl Format {
    /// Writes a history that the vendor accepts. An answer that came over the same API has the provider's own blocks,
    /// and any other has its hosted work and sources as text.
    pub fn write(self, conversation: &Conversation) -> Json {
        let (dialect, mut entries, mut call_ids) = (self.dialect(), Vec::new(), Vec::new());
        for message in &conversation.messages {
            if let Some(native) = Native::of(message).filter(|native| native.api == dialect.api) {
                entries.extend((dialect.forwarding.entries)(&native.blocks, &[]));
                call_ids = native.call_ids;
                continue;
            }
            let mut message = message.clone();
            for part in &mut message.parts {
                let Part::ToolResult(result) = part else { continue };
                if let Some((_, providers)) = call_ids.iter().find(|(ours, _)| *ours == result.call_id) {
                    result.call_id.clone_from(providers);
                }
            }
            (dialect.export)(&message, &mut entries);
        }
        Node::Object(vec![(dialect.history_key.into(), Node::from_iter(&entries))]).to_json()
    }

    /// Reads such an object, a whole request, or the bare list.
    ///
    /// Fails with [`ErrorKind::Usage`], naming the field, if it is malformed or has what only its vendor can read.
    pub fn read(self, json: &str) -> Result<Imported> {
        let (dialect, mut json) = (self.dialect(), json.parse::<Json>()?);
        if Field::root(&json).is_list() {
            json = Node::Object(vec![(dialect.history_key.into(), (&json).into())]).to_json();
        }
        read(dialect, &json).map_err(|problem| Error::new(ErrorKind::Usage, &problem.message))
    }

    fn dialect(self) -> &'static Dialect {
        match self {
            Self::Messages => &MESSAGES,
            Self::Responses => &RESPONSES,
            Self::Chat => &CHAT,
        }
    }
}

fn read(dialect: &Dialect, json: &Json) -> crate::problem::Result<Imported> {
    short_strings(json, drop)?;
    let body = Field::root(json).object()?;
    let (history, mut request) = (body.require(dialect.history_key)?, Request::empty(body.clone()));
    let given = ["system", "instructions"].iter().find_map(|key| body.get(key));
    request.system.extend(given.map(|system| system.to_json().to_text().into_owned()));
    if history.is_string() {
        let conversation = vec![Message::user(history.string()?)].into();
        return Ok(Imported { conversation, system: request.system.pop() });
    }
    history.list()?.try_for_each(|entry| (dialect.read_entry)(entry, &mut request))?;
    request.obstacle.map_or(Ok(()), Err)?;
    let messages = request.history.runs.into_iter().map(|run| run.message);
    let conversation =
        messages.filter(|message| message.role == Role::Assistant || !message.parts.is_empty()).collect();
    Ok(Imported { conversation, system: Some(request.system.join("\n\n")).filter(|system| !system.is_empty()) })
}
