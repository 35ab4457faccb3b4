//! AG-UI, the Agent User Interaction protocol.

mod ids;
mod messages;
mod request;
mod response;

pub use self::response::Response;
use crate::browser::{Invalid, Request};

/// Reads a `RunAgentInput`. The response leaves out what the request shows that the client has.
pub fn read(body: &[u8]) -> Result<(Request, Response), Invalid> {
    request::read(body).map(|(request, client)| (request, Response::new(client)))
}
