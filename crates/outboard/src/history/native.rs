//! A message as its provider wrote it.

use super::provider_data::{ProviderData, digest_of_parts};
use crate::{
    json::Json,
    message::{BlockRole, Message},
};

/// The provider's own form of a model's message.
pub struct Native {
    /// Such as `messages`.
    pub api: String,
    /// The blocks that the provider takes back.
    pub blocks: Vec<Json>,
    /// For each call to a function, its id in the message's parts and its id in the blocks.
    pub call_ids: Vec<(String, String)>,
    /// The container that its code ran in.
    pub container: Option<String>,
}

impl Native {
    /// `None` if the message has no blocks, or has been edited.
    pub fn of(message: &Message) -> Option<Self> {
        let data = ProviderData::read(message.provider_data.as_deref()?).ok()?;
        let reply = data.reply.filter(|_| data.parts_digest == digest_of_parts(&message.parts))?;
        Self::of_reply(&reply)
    }

    pub(crate) fn of_reply(reply: &super::record::Reply) -> Option<Self> {
        let blocks = reply.blocks.iter().filter(|block| block.role != BlockRole::Unsendable);
        let call_ids =
            reply.calls.iter().map(|call| (call.id.clone(), call.wire_id.as_ref().unwrap_or(&call.id).clone()));
        Some(Self {
            api: reply.origin.wire.clone(),
            blocks: blocks.map(|block| block.sent().clone()).collect(),
            call_ids: call_ids.collect(),
            container: reply.container.clone(),
        })
        .filter(|native| !native.blocks.is_empty())
    }
}
