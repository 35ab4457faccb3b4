//! The server as its clients meet it, over HTTP and against the fake provider.
//!
//! Each test runs on SQLite, and has an ignored twin for the PostgreSQL whose URL is in `OUTBOARD_TEST_POSTGRES`.

mod agents;
mod approvals;
mod cancels;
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
