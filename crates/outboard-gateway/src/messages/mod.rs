//! Anthropic's Messages API.

mod error;
mod export;
mod forward;
mod history;
mod request;
mod response;

use crate::dialect::Dialect;

pub(crate) const MESSAGES: Dialect = Dialect {
    api: "messages",
    history_key: "messages",
    stores_responses: false,
    read: request::read,
    read_entry: history::read_entry,
    writer: response::WRITER,
    errors: error::ERRORS,
    forwarding: forward::FORWARDING,
    export: export::write,
};

/// A request to count tokens is one for a message, without its output cap.
pub(crate) const COUNT_TOKENS: Dialect = Dialect { read: request::read_prompt, ..MESSAGES };
