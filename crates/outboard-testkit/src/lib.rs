//! A strict, scripted fake of seven model-provider APIs, for testing agents with no key and no network.
//!
//! A [`Fake`] speaks Anthropic Messages, OpenAI Responses, Chat Completions, Gemini's `generateContent` and
//! Interactions, Bedrock Converse and Ollama, picking the [`Wire`] from the path. You script it with wire-neutral
//! [`Reply`] values and read back each [`Request`]. A request that the real provider would refuse gets that provider's
//! error and is kept as a [`Rejection`]. It also plays each [`SearchService`].
//!
//! ```
//! use outboard_testkit::{Fake, Reply};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let fake = Fake::start().await;
//! fake.script([
//!     Reply::new().search("rust release", &[("https://blog.rust-lang.org", "Rust Blog")]).pause(),
//!     Reply::new().cited("There is a new release.", "https://blog.rust-lang.org", "Rust Blog"),
//! ]);
//!
//! // Point the client under test at `fake.url()` and run it. Then:
//! assert_eq!(fake.rejections(), []);
//! # }
//! ```

mod background;
mod batch;
mod batch_controls;
mod body;
mod fake;
mod file;
mod file_routes;
mod json;
mod ledger;
mod model_routes;
mod protocol;
mod provider;
mod rejection;
mod reply;
mod request;
mod seal;
mod search;
mod server;
mod step;
mod usage;
mod wire;

pub use background::Run;
pub use batch::{BatchFault, ReceivedBatch};
pub use body::Body;
pub use fake::Fake;
pub use file::Upload;
pub use protocol::Wire;
pub use rejection::Rejection;
pub use reply::Reply;
pub use request::Request;
pub use search::{SearchReply, SearchRequest, SearchService, WebPage};
pub use step::Stop;
pub use usage::Usage;
