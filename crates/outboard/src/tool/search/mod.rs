//! Services that search the web and fetch pages for a model that cannot do so itself.
//!
//! [`Builtin`] has Brave, Exa, Tavily, Kimi, SearXNG and a local fetcher. Implement [`Service`] to add your own.
//! Whichever service does the work, Outboard enforces the [`Domains`] and bounds the size of the results.
//!
//! ```
//! use outboard::message::Page;
//! use outboard::search::{Found, Query, Service, ServiceFuture};
//!
//! #[derive(Debug)]
//! struct Handbook;
//!
//! impl Service for Handbook {
//!     fn name(&self) -> &str {
//!         "handbook"
//!     }
//!
//!     fn search<'a>(&'a self, query: &'a Query) -> ServiceFuture<'a> {
//!         Box::pin(async move {
//!             let mut page = Page::default();
//!             page.url = Some("https://handbook.example.com/leave".into());
//!             page.snippet = Some("Everyone has 30 days of leave.".into());
//!             Ok(Found::new(query.text.contains("leave").then_some(page)))
//!         })
//!     }
//! }
//! ```

mod api;
mod builtin;
mod checked;
mod domains;
#[cfg(feature = "fetch")]
mod local;
mod service;
mod web_url;

pub use builtin::Builtin;
pub(crate) use checked::{cost_of_failure, fetch, search};
pub use domains::Domains;
pub use service::{Fetch, Found, Query, Service, ServiceFuture};
