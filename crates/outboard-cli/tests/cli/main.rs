//! The real binary against the fake provider. Tools are `sh` scripts, so these tests need Unix.
#![cfg(unix)]

mod approvals;
mod check;
mod connection;
mod databases;
mod failover;
mod later;
mod recovery;
mod released;
mod replica;
mod run;
mod scene;
mod secrets;
mod serve;
mod stored;
mod support;
mod terminal;
