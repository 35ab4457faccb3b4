//! What a conversation is made of: plain data, with no knowledge of any provider.
//!
//! A [`Conversation`] is a list of [`Message`]s, and a message is a list of [`Part`]s. All of them serialise with
//! `serde_json`, so you can keep a conversation in your own database and lose nothing.

mod attachment;
mod conversation;
mod file;
mod findings;
mod hosted;
mod input;
mod media;
mod origin;
mod part;
mod record;
mod source;
mod span;
mod usage;

pub use attachment::Attachment;
pub use conversation::{Conversation, FinishReason, Message, Role};
pub use file::File;
pub(crate) use file::Location;
pub(crate) use findings::{Citable, Findings};
pub use hosted::{CodeRun, Page};
pub use input::Input;
pub(crate) use media::IMAGE_TOKENS;
pub use origin::Origin;
pub use part::{HostedCall, HostedResult, Image, Part, Reasoning, Text, ToolCall, ToolResult};
pub(crate) use record::{Block, BlockRole, Call, Outcome, Stop};
pub use source::Source;
#[doc(hidden)]
pub use source::footnoted;
pub(crate) use span::{SpanCounter, measure_spans};
pub use usage::Usage;
