//! The fake, tested through its public API.

mod client;
mod corpus;
