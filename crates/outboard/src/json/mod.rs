//! JSON that is kept as the exact text it came in, and edited without parsing more than an edit needs.

mod node;
mod raw;
mod request_body;
mod scan;

pub(crate) use node::{List, Node, object};
pub use raw::Json;
pub(crate) use raw::mend_surrogates;
pub(crate) use request_body::RequestBody;
