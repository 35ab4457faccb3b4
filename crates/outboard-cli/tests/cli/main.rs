//! The real binary against the fake provider. Tools are `sh` scripts, so these tests need Unix.
#![cfg(unix)]

mod approvals;
mod check;
mod recovery;
mod run;
mod scene;
mod secrets;
mod stored;
mod terminal;
