//! The server as its clients meet it, over HTTP and against the fake provider.
//!
//! Every test runs on SQLite, or on PostgreSQL when `OUTBOARD_TEST_POSTGRES` holds a URL.

mod agents;
mod approvals;
mod files;
mod harness;
mod lifecycle;
mod protocol;
mod sessions;
mod streams;
