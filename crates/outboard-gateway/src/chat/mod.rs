//! OpenAI's Chat Completions API.

mod error;
mod export;
mod forward;
mod history;
mod request;
mod response;

use crate::dialect::Dialect;

pub(crate) const CHAT: Dialect = Dialect {
    api: "chat",
    history_key: "messages",
    stores_responses: false,
    read: request::read,
    read_entry: history::read_entry,
    writer: response::WRITER,
    errors: error::ERRORS,
    forwarding: forward::FORWARDING,
    export: export::write,
};
