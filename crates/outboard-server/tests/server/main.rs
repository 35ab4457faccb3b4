//! The server as its clients meet it, over HTTP and against the fake provider.
//!
//! Each test runs on SQLite, and has an ignored twin for the PostgreSQL whose URL is in `OUTBOARD_TEST_POSTGRES`.

mod ag_ui;
mod agents;
mod approvals;
mod background;
mod browser;
mod budgets;
mod cancels;
mod chat;
mod chat_calls;
mod chat_input;
mod configuration;
mod creation;
mod files;
mod gateway;
mod harness;
mod history;
mod isolation;
mod keys;
mod lifecycle;
mod listing;
mod mounted;
mod options;
mod protocol;
mod reports;
mod retention;
mod runs;
mod sessions;
mod streams;
mod usage;
