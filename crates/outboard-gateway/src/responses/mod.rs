//! OpenAI's Responses API, and Open Responses.

pub(crate) mod background;
pub(crate) mod catch_up;
mod compact;
mod error;
mod export;
mod forward;
mod history;
mod item;
mod request;
mod response;
mod tools;

use crate::dialect::{Dialect, Forwarding, Writer};

pub(crate) const RESPONSES: Dialect = Dialect {
    api: "responses",
    history_key: "input",
    stores_responses: true,
    read: request::read,
    read_entry: history::read_entry,
    writer: response::WRITER,
    errors: error::ERRORS,
    forwarding: forward::FORWARDING,
    export: export::write,
};

/// Answers with a shorter history, which is itself no answer that a client sends back.
pub(crate) const COMPACT: Dialect = Dialect {
    stores_responses: false,
    read: |body| request::read(body).map(compact::ask_for_summary),
    writer: Writer { body: compact::body, entries: |_| Vec::new(), ..response::WRITER },
    forwarding: Forwarding { path_suffix: "/compact", entries: |_, _| Vec::new(), ..forward::FORWARDING },
    ..RESPONSES
};
