//! JSON that is kept as the exact text it came in, and edited without parsing more than an edit needs.

mod node;
mod raw;
mod request_body;
pub mod scan;

pub use node::Node;
pub(crate) use node::{List, object};
pub use raw::Json;
pub(crate) use raw::mend_surrogates;
pub(crate) use request_body::RequestBody;
