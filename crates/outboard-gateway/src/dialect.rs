//! What the gateway needs of a vendor's API. A dialect does no I/O.
//!
//! Each has the same files: `request` and `history` read, `response` writes an answer, `error` writes a problem,
//! `forward` knows the vendor's own responses, and `export` writes a stored conversation.

use axum::http::StatusCode;
use outboard::{Cost, Json, Message, proxy::Frame};

use crate::{
    answer::{Answer, Ending, Layout, Step},
    events::Events,
    json::{Field, Node, Object},
    problem::{Problem, Result},
    request::Request,
};

pub(crate) struct Dialect {
    /// The library's name for the same API.
    pub(crate) api: &'static str,
    /// The body's key for the history.
    pub(crate) history_key: &'static str,
    /// A later request may name a response, and a client may ask for it again.
    pub(crate) stores_responses: bool,
    pub(crate) read: for<'a> fn(Object<'a>) -> Result<Request<'a>>,
    /// Adds one message or item to the request's history.
    pub(crate) read_entry: for<'a> fn(Field<'a>, &mut Request<'a>) -> Result<()>,
    pub(crate) writer: Writer,
    pub(crate) errors: Errors,
    pub(crate) forwarding: Forwarding,
    /// The history's entries for a message that has no blocks of this API.
    pub(crate) export: fn(&Message, &mut Vec<Json>),
}

/// Writes a translated answer.
pub(crate) struct Writer {
    pub(crate) layout: Layout,
    /// How the ids of calls start.
    pub(crate) call_prefix: &'static str,
    pub(crate) start: fn(&Shown<'_>, &mut Events),
    pub(crate) step: fn(&Shown<'_>, Step, &mut Events),
    /// Only after `start`.
    pub(crate) keep_alive: fn(&Shown<'_>, &mut Events),
    pub(crate) finish: fn(&Shown<'_>, &Ending, &mut Events),
    /// The whole answer, as a client gets it that does not stream.
    pub(crate) body: fn(&Shown<'_>, &Ending) -> Json,
    /// The answer as the client will send it back in its history.
    pub(crate) entries: fn(&Answer) -> Vec<Json>,
}

/// An answer, and the body of the request that it is for.
pub(crate) struct Shown<'a> {
    pub(crate) answer: &'a Answer,
    pub(crate) request: &'a Object<'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct Errors {
    pub(crate) response: fn(&Problem) -> (StatusCode, Json),
    /// Ends a stream. The frame is the first that the provider sent, if the client has had it.
    pub(crate) event: fn(&Shown<'_>, Option<&Frame>, &Problem, &mut Events),
    /// Whether the client understands this problem only inside a stream.
    pub(crate) needs_stream: fn(&Object<'_>, &Problem) -> bool,
}

/// Passes a request to the dialect's own vendor, and the response back.
#[derive(Clone, Copy)]
pub(crate) struct Forwarding {
    /// The providers that are that vendor.
    pub(crate) providers: &'static [&'static str],
    /// What follows the API's usual path.
    pub(crate) path_suffix: &'static str,
    /// The only headers of the client's that a provider gets.
    pub(crate) headers: &'static [&'static str],
    /// The body's keys for the output cap. The first is used if the client has none.
    pub(crate) cap_keys: &'static [&'static str],
    /// Adds what the gateway needs, or an earlier answer does. The string is the container that the last one used.
    pub(crate) complete: for<'a> fn(&Request<'a>, Option<&'a str>, &mut Node<'a>),
    /// An entry without the ids, signatures and hosted work that we wrote for another vendor's answer.
    pub(crate) without_ours: for<'a> fn(Field<'a>) -> Result<Node<'a>>,
    /// The history's entries for the provider's blocks, in place of those that the client sent for the same answer.
    pub(crate) entries: fn(&[Json], &[Field<'_>]) -> Vec<Json>,
    /// How many blocks these entries hold.
    pub(crate) count_blocks: fn(&[Field<'_>]) -> usize,
    pub(crate) place: fn(&Frame) -> Place,
    /// A closing frame's data as the client gets it, with the cost in its usage. `None` leaves it out.
    pub(crate) closing: fn(&Frame, &Object<'_>, &Cost) -> Option<String>,
    /// The flag says whether the client has had the opening frames.
    pub(crate) keep_alive: fn(bool, &mut Events),
}

/// Where a provider's event stands in its stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// It says nothing yet, so it waits until there is content, and another attempt can still be made.
    Opening,
    Content,
    /// It and all after it wait until the request is stored, since the client may then go on at once.
    Closing,
    /// The same, and the stream is complete with it.
    Last,
}
