//! The library from outside, against the strict fake provider. Every fixture is synthetic.

mod approvals;
mod chat;
mod context;
mod declarations;
mod examples;
mod files;
mod fixtures;
mod functions;
mod gateways;
mod harness;
mod kimi;
mod ladder;
mod limits;
mod output;
mod pauses;
mod recovery;
mod replay;
mod responses;
mod spans;
mod streams;
mod turns;
