//! The fake, tested through its public API.

mod anthropic;
mod bedrock;
mod chat;
mod client;
mod corpus;
mod google;
mod ollama;
mod responses;
mod script;
