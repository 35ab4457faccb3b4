//! The vendors' own APIs, answered by any model with its hosted tools.
//!
//! A program that speaks Anthropic's Messages API, or OpenAI's Responses or Chat Completions, changes its base URL and
//! nothing else. `outboard serve` and `outboard_server::Server` have the [`Gateway`] built in. To mount it alone, give
//! it a [`Host`] and a place for its [`Records`].
//!
//! A request to the client's own vendor is **forwarded** as it was written. Any other is **translated**: its dialect
//! reads it into a conversation, and writes the model's answer back in the client's form.
//!
//! Items that are hidden from this reference serve `outboard-server`, and are no part of the API. Among them are the
//! dialects of browsers, whose routes are the server's because they need its sessions.

#[doc(hidden)]
pub mod ag_ui;
#[doc(hidden)]
pub mod ai_sdk;
#[doc(hidden)]
pub mod browser;

mod activity;
mod answer;
mod cache;
mod caller;
mod chat;
mod dialect;
mod events;
mod exchange;
mod format;
mod further_models;
mod gateway;
mod host;
mod ids;
mod json;
mod limits;
mod memory;
mod messages;
mod models;
mod openai;
mod outlet;
mod problem;
mod request;
mod responses;
mod routes;
mod shared;
mod stored;
mod tokens;

pub use format::{Format, Imported};
#[doc(hidden)]
pub use further_models::further_models;
pub use gateway::{Gateway, GatewayBuilder};
pub use host::{Caller, Denial, Host, HostFuture, Record, Records};
#[doc(hidden)]
pub use memory::{claim, find_others_id, made_ids};
