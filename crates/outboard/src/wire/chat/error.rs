//! Reads the errors that are particular to this wire.

use crate::wire::{ApiError, Cause, openai};

pub(super) fn diagnose(api_error: &ApiError) -> Option<Cause> {
    // Hosts keep reasoning in different fields of a message: "property 'reasoning_content' is unsupported".
    api_error.mentions(&["property 'reasoning"]).then_some(Cause::Opaque).or_else(|| openai::error::diagnose(api_error))
}
