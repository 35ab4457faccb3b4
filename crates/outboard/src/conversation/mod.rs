//! What a conversation is made of. Plain data, with no knowledge of any provider.

mod attachment;
mod file;
mod json;
mod list;
mod media;
mod node;
mod record;
mod rope;
mod scan;
mod source;
mod text;
mod usage;

pub use attachment::{Attachment, Input};
pub use file::File;
pub(crate) use file::Location;
pub use json::Json;
pub(crate) use json::mend_surrogates;
pub(crate) use list::List;
pub(crate) use media::IMAGE_TOKENS;
pub(crate) use node::{Node, object};
pub(crate) use record::{Block, Call, Image, Origin, Outcome, Role, Stop};
pub(crate) use rope::Rope;
pub use source::{Source, footnoted};
pub(crate) use text::{Fingerprint, clip};
pub use usage::Usage;
