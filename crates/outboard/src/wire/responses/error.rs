//! Reads the error that points into a request of this wire.

use crate::wire::{ApiError, BlockField, Cause, openai};

pub(super) fn diagnose(api_error: &ApiError) -> Option<Cause> {
    unknown_field(api_error).or_else(|| openai::error::diagnose(api_error))
}

/// Reads `Unknown parameter: 'input[3].content[0].parsed'.`
fn unknown_field(api_error: &ApiError) -> Option<Cause> {
    let quoted = || api_error.message.split_once("Unknown parameter: '")?.1.split('\'').next();
    let place = api_error.param.as_deref().filter(|_| api_error.has_code(&["unknown_parameter"])).or_else(quoted)?;
    let (item, path) = place.strip_prefix("input[")?.split_once("].")?;
    let keys: Vec<_> = path.split('.').filter_map(|key| key.split('[').next()).collect();
    Some(Cause::UnknownField(BlockField { block: format!("/input/{item}"), path: keys.join(".") }.into()))
}
