//! The AI SDK's UI message stream, which `useChat` speaks.

mod ids;
mod messages;
mod request;
mod response;

pub use self::messages::messages;
pub use self::response::Response;
use crate::browser::{Invalid, Request};

/// The header by which a client knows the stream.
pub const HEADER: (&str, &str) = ("x-vercel-ai-ui-message-stream", "v1");

/// Reads the body that `useChat` posts. The response leaves out what the request shows that the page has.
pub fn read(body: &[u8]) -> Result<(Request, Response), Invalid> {
    request::read(body).map(|(request, seen)| (request, Response::continuing(seen)))
}
