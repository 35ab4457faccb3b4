//! One attempt at a response, while it runs.

use tracing::Span;

use super::{layout::Layout, request::Request};
use crate::{agent::limits::Meter, model::Exchange, wire::Markers};

pub(super) struct Attempt<'r> {
    pub(super) number: u64,
    pub(super) span: Span,
    pub(super) request: &'r Request<'r>,
    pub(super) exchange: Exchange<'r>,
    /// The hosted calls that began in it.
    pub(super) hosted: Vec<Begun>,
    /// The hosted calls whose results it brought.
    pub(super) finished_hosted: Vec<String>,
    pub(super) layout: Layout,
    /// Only under a budget.
    pub(super) meter: Option<Meter<'r>>,
    /// Only if the request has numbered results for the model to cite.
    pub(super) markers: Option<Markers>,
    /// It reads a background run that an earlier attempt started.
    pub(super) is_attached: bool,
}

/// A hosted call that began in this attempt.
pub(super) struct Begun {
    /// The provider's id for it.
    pub(super) key: String,
    /// Its id in the session.
    pub(super) id: String,
    pub(super) span: Option<Span>,
}
