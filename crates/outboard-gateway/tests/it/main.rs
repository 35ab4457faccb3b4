//! The gateway against the strict fake, in one process and on virtual time. Every fixture is synthetic.

mod agents;
mod background;
mod claude_code;
mod client;
mod codex;
mod errors;
mod formats;
mod forwarding;
mod harness;
mod input;
mod memory;
mod served;
mod simulation;
mod stored;
mod streams;
mod translation;
