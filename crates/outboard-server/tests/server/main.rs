//! The server as its clients meet it, over HTTP and against the fake provider.
//!
//! Each test runs on SQLite, and has an ignored twin for the PostgreSQL whose URL is in `OUTBOARD_TEST_POSTGRES`.

mod ag_ui;
mod agents;
mod approvals;
mod browser;
mod cancels;
mod chat;
mod chat_calls;
mod chat_input;
mod configuration;
mod creation;
mod files;
mod harness;
mod history;
mod lifecycle;
mod mounted;
mod options;
mod protocol;
mod runs;
mod sessions;
mod streams;
