//! Writes a problem.

use crate::{dialect::Errors, json::object, openai::error};

pub(super) const ERRORS: Errors = Errors {
    response: error::response,
    event: |_, _, problem, events| events.unnamed(&object! {"error": error::error(problem)}),
    needs_stream: |_, _| false,
};
