//! Reads the API's errors, which are a bare string with no code.

use crate::wire::{ApiError, Cause};

/// A model that is too large for the machine gives a 500: "model requires more system memory".
pub(super) fn diagnose(api_error: &ApiError) -> Option<Cause> {
    api_error.mentions(&["more system memory"]).then_some(Cause::CannotServe)
}
