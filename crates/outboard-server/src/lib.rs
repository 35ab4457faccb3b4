//! Outboard over HTTP: agents are registered, their sessions run in the background, and clients follow the events.
//!
//! One replica needs only a SQLite file. Any number can share a PostgreSQL database. `outboard serve` is this crate
//! with flags; use [`Server`] directly to serve agents whose functions are written in Rust, or to
//! [mount](Server::router) it in your own application.
//!
//! ```no_run
//! use outboard::Agent;
//! use outboard_server::Server;
//!
//! # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
//! let agent = Agent::builder().slug("assistant").model("anthropic/claude-opus-5").build()?;
//! let server = Server::builder(std::env::var("OUTBOARD_TOKEN")?).agent(agent).open("sessions.db").await?;
//! server.serve(tokio::net::TcpListener::bind("127.0.0.1:8787").await?, std::future::pending()).await;
//! # Ok(())
//! # }
//! ```
//!
//! Items that are hidden from this reference serve the `outboard` command. They are no part of the API.

mod access;
mod agents;
mod app;
mod connections;
mod console;
mod cors;
mod daily_usage;
mod database;
mod error;
mod extract;
mod gateway;
mod limits;
mod live;
mod log;
mod permissions;
mod problem;
mod produced;
mod retention;
mod routes;
mod server;
mod telemetry;
mod token;
mod upkeep;
#[doc(hidden)]
pub mod usage;
mod work;
mod workers;

pub use error::Error;
pub use server::{Server, ServerBuilder};
#[doc(hidden)]
pub use token::random_token;
