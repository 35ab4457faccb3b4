//! The fake, tested through its public API.

mod anthropic;
mod background;
mod bedrock;
mod chat;
mod client;
mod corpus;
mod google;
mod interactions;
mod ollama;
mod responses;
mod script;
