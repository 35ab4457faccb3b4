//! Reads the error that points into a request of this wire.

use crate::wire::{Cause, Complaint, openai};

pub(super) fn diagnose(complaint: &Complaint) -> Option<Cause> {
    unknown_field(complaint).or_else(|| openai::error::diagnose(complaint))
}

/// Reads `Unknown parameter: 'input[3].content[0].parsed'.`
fn unknown_field(complaint: &Complaint) -> Option<Cause> {
    let quoted = || complaint.message.split_once("Unknown parameter: '")?.1.split('\'').next();
    let place = complaint.param.as_deref().filter(|_| complaint.has_code(&["unknown_parameter"])).or_else(quoted)?;
    let (item, path) = place.strip_prefix("input[")?.split_once("].")?;
    let keys: Vec<_> = path.split('.').filter_map(|key| key.split('[').next()).collect();
    Some(Cause::UnknownField { block: format!("/input/{item}").into(), path: keys.join(".").into() })
}
