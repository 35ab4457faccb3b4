//! The library from outside, against the strict fake provider. Every fixture is synthetic.

mod answers;
mod anthropic;
mod approvals;
mod bedrock;
mod budgets;
mod cancels;
mod chat;
#[cfg(any(feature = "aws", feature = "gcp", feature = "mcp"))]
mod child;
mod context;
mod corpus;
mod declarations;
mod errors;
mod examples;
mod fallback;
mod faulty_store;
mod files;
mod fixtures;
mod full_disk;
mod functions;
mod gateways;
mod google;
mod harness;
mod kimi;
mod layers;
mod limits;
mod live;
mod manual;
#[cfg(feature = "mcp")]
mod mcp;
mod ollama;
mod output;
mod pauses;
mod prices;
mod produced_files;
mod recovery;
mod replay;
mod requests;
mod responses;
mod schemas;
mod simulation;
mod spans;
mod streams;
mod testing_guide;
mod trials;
mod turns;
