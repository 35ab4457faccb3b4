//! The library from outside, against the strict fake provider. Every fixture is synthetic.

mod chat;
mod fixtures;
mod gateways;
mod harness;
mod kimi;
mod responses;
mod turns;
